"""Training by a recipe, which is also all that Retrain does."""

import copy
import math

import numpy as np
import torch
from torch import Tensor, nn

from unlearn import batches, state
from unlearn.adapter import LossAdapter
from unlearn.batches import Batch, Dataset
from unlearn.checks import check, dataset_problem
from unlearn.errors import Diverged, SetupError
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
    progress: Progress | None = None,
) -> Result:
    """Train a copy of ``model``, or else a new one from ``recipe.fit`` or ``recipe.init``.

    The result is in eval mode, on ``device`` if one is given. It does not depend on the global
    random state, nor change it.
    """
    stopwatch = Stopwatch()
    history: list[Epoch] = []
    with state.seeded(seed), torch.enable_grad():
        if model is None and recipe.fit is not None:
            if problem := dataset_problem(dataset):
                raise SetupError(f"the training set {problem}")
            trained = recipe.fit(dataset, seed).to(device)
        else:
            start = _starting_model(model, recipe, seed).to(device)
            check(start, {"training": dataset}, adapter, recipe)
            trainer = Trainer(start, adapter, recipe, seed, progress)
            _follow_recipe(trainer, dataset)
            trained, history = trainer.finish(), trainer.history
    seconds = stopwatch.seconds(state.device_of(trained))
    if progress is not None:
        progress(1.0)
    changed = 1.0 if model is None else changed_share(trained, model)
    return Result(trained.eval(), seconds, changed, history)


def _starting_model(model: nn.Module | None, recipe: Recipe, seed: int) -> nn.Module:
    if model is not None:
        return copy.deepcopy(model)
    if recipe.init is None:
        raise SetupError("there is nothing to train: pass a model, or a recipe with init or fit")
    return recipe.init(seed)


def _follow_recipe(trainer: Trainer, dataset: Dataset) -> None:
    recipe, schedule = trainer.recipe, trainer.recipe.schedule
    losses: list[float] = []  # One an epoch: on the validation set, or else in training.
    best: dict[str, Tensor] = {}

    def descend(batch: Batch) -> None:
        _, example_losses = trainer.forward(batch, "train_loss")
        trainer.descend(example_losses.mean())

    def after_epoch(entry: Epoch) -> bool:
        if recipe.validation is None:
            losses.append(entry["train_loss"])
            return False
        parts = batches.split(np.arange(len(recipe.validation)), recipe.batch_size)
        loss = trainer.losses(recipe.validation, parts, seed=trainer.seed).mean().item()
        if not math.isfinite(loss):
            raise Diverged(f"validation_loss became {loss} in epoch {len(losses) + 1}")
        if loss < min(losses, default=math.inf):
            best.update(copy.deepcopy(trainer.model.state_dict()))
        losses.append(loss)
        entry["validation_loss"] = loss
        return len(losses) - 1 - losses.index(min(losses)) == recipe.patience

    trainer.loop(
        recipe.epochs,
        Phase(dataset, descend),
        rate=None if schedule is None else lambda done: schedule(done, losses),
        view=recipe.curriculum,
        after_epoch=after_epoch,
    )
    if best:
        trainer.model.load_state_dict(best)
