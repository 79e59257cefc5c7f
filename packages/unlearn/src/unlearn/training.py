"""Training by a recipe, which is also all that Retrain does."""

import copy
import math

import torch
from torch import Tensor, nn

from unlearn import batches, state
from unlearn.adapter import LossAdapter
from unlearn.batches import Batch, Dataset
from unlearn.checkpoint import Checkpoint, Keeper
from unlearn.checks import check, dataset_problem
from unlearn.errors import Diverged, SetupError, require
from unlearn.recipe import Recipe
from unlearn.result import Result, changed_share
from unlearn.stopwatch import Stopwatch
from unlearn.trainer import Epoch, Phase, Progress, Trainer


def train(
    dataset: Dataset,
    *,
    adapter: LossAdapter,
    recipe: Recipe,
    seed: int = 0,
    model: nn.Module | None = None,
    device: torch.device | str | None = None,
    checkpoint_at: float | None = None,
    progress: Progress | None = None,
) -> Result:
    """Train a copy of ``model``, or else a new one from ``recipe.fit`` or ``recipe.init``.

    The result is in eval mode, on ``device`` if one is given. It does not depend on the global
    random state, nor change it. With ``checkpoint_at``, it also has the state at that share of the
    training, for Rewind; the recipe's own ``fit`` leaves none.

    Raises:
        Diverged: A loss or a weight stopped being finite.
    """
    require(
        (isinstance(recipe, Recipe), "a recipe is needed: Recipe(epochs, batch_size, lr)"),
        (
            checkpoint_at is None or 0 <= checkpoint_at < 1,
            f"checkpoint_at must be in [0, 1): {checkpoint_at}",
        ),
    )
    stopwatch = Stopwatch()
    history: list[Epoch] = []
    checkpoint = None
    with state.seeded(seed), torch.enable_grad():
        if model is None and recipe.fit is not None:
            if problem := dataset_problem(dataset):
                raise SetupError(f"the training set {problem}")
            trained = recipe.fit(dataset, seed).to(device)
        else:
            start = _starting_model(model, recipe, seed).to(device)
            check(start, {"training": dataset}, adapter, recipe)
            trainer = Trainer(start, adapter, recipe, seed, progress)
            checkpoint = follow_recipe(trainer, dataset, checkpoint_at=checkpoint_at)
            trained, history = trainer.finish(), trainer.history
    seconds = stopwatch.seconds(state.device_of(trained))
    if progress is not None:
        progress(1.0)
    changed = 1.0 if model is None else changed_share(trained, model)
    return Result(trained.eval(), seconds, changed, history, checkpoint=checkpoint)


def _starting_model(model: nn.Module | None, recipe: Recipe, seed: int) -> nn.Module:
    if model is not None:
        return copy.deepcopy(model)
    if recipe.init is None:
        raise SetupError("there is nothing to train: pass a model, or a recipe with init or fit")
    return recipe.init(seed)


def follow_recipe(
    trainer: Trainer,
    dataset: Dataset,
    *,
    start: Checkpoint | None = None,
    checkpoint_at: float | None = None,
) -> Checkpoint | None:
    """Train to the recipe's end, from its beginning or from ``start``."""
    recipe, schedule = trainer.recipe, trainer.recipe.schedule
    behind, earlier = (0.0, ()) if start is None else (start.done, start.losses)
    losses: list[float] = []  # One an epoch: on the validation set, or else in training.
    best: dict[str, Tensor] = {}
    end = 1.0  # The share of the run at which the weights to return were reached.
    keeper = None
    if checkpoint_at is not None:
        earliest_end = 1.0 if recipe.validation is None else 1 / recipe.epochs
        keeper = Keeper(checkpoint_at, earliest_end=earliest_end)

    def overall(done: float) -> float:
        return behind + (1 - behind) * done

    def descend(batch: Batch) -> None:
        if keeper is not None and keeper.due(trainer.done, trainer.steps):
            model, optimizer = trainer.model, trainer.optimizer
            keeper.keep(Checkpoint.of(model, optimizer, done=trainer.done, losses=losses))
        _, example_losses = trainer.forward(batch, "train_loss")
        trainer.descend(example_losses.mean())

    def after_epoch(entry: Epoch) -> bool:
        nonlocal end
        if recipe.validation is None:
            losses.append(entry["train_loss"])
            return False
        parts = batches.in_order(len(recipe.validation), recipe.batch_size)
        loss = trainer.losses(recipe.validation, parts, seed=trainer.seed).mean().item()
        if not math.isfinite(loss):
            reason = f"validation_loss became {loss} in epoch {len(losses) + 1}"
            raise Diverged(reason, trainer.history)
        if loss < min(losses, default=math.inf):
            best.update(copy.deepcopy(trainer.model.state_dict()))
            end = entry["epoch"] / recipe.epochs
            if keeper is not None:
                keeper.settle(end)
        losses.append(loss)
        entry["validation_loss"] = loss
        return len(losses) - 1 - losses.index(min(losses)) == recipe.patience

    rate = None if schedule is None else lambda done: schedule(overall(done), [*earlier, *losses])
    if start is not None:
        start.restore(trainer.model, trainer.optimizer)
    trainer.loop(
        (1 - behind) * recipe.epochs,
        Phase(dataset, descend),
        rate=rate,
        view=lambda dataset, done: recipe.at(dataset, overall(done)),
        after_epoch=after_epoch,
    )
    if best:
        trainer.model.load_state_dict(best)
    return None if keeper is None else keeper.settle(end)
