"""Finding every problem with a run's arguments before any work is done."""

import copy
from collections.abc import Collection, Iterator, Mapping
from typing import Literal, TypeAlias

import numpy as np
import torch
from torch import nn

from unlearn import state
from unlearn.adapter import LossAdapter
from unlearn.batches import Dataset
from unlearn.checkpoint import Checkpoint
from unlearn.errors import SetupError
from unlearn.recipe import Recipe
from unlearn.scoring import Scorer, one_per_example
from unlearn.taps import find_taps
from unlearn.trainer import Trainer

# What a method may want beyond a loss and three numbers.
Need: TypeAlias = Literal["distance", "relabel", "embedding", "checkpoint"]

TRIAL_EXAMPLES = 3


def check(
    model: object,
    datasets: Mapping[str, Dataset],
    adapter: object,
    recipe: Recipe | None,
    *,
    needs: Collection[Need] = (),
) -> Recipe:
    """The recipe, if all is well; else a :class:`SetupError` that lists all that is wrong."""
    problems = []
    if not isinstance(recipe, Recipe):
        problems.append("a recipe is needed: Recipe(epochs, batch_size, lr), as in training")
    elif recipe.validation is not None:
        datasets = {**datasets, "validation": recipe.validation}
    if not isinstance(adapter, LossAdapter):
        problems.append("an adapter is needed: LossAdapter(loss), or unlearn.classification()")
    if not isinstance(model, nn.Module):
        problems.append(f"the model must be a torch.nn.Module, not {type(model).__name__}")
    elif not state.trainable(model):
        problems.append("the model has no trainable weights")
    elif not state.all_finite(model.parameters()):
        problems.append("the model has weights that are not finite")

    if "relabel" in needs and isinstance(adapter, LossAdapter) and adapter.relabel is None:
        problems.append("wrong targets are needed: LossAdapter(relabel=...)")
    if "checkpoint" in needs and isinstance(recipe, Recipe):
        if not isinstance(recipe.checkpoint, Checkpoint):
            problems.append(
                "a checkpoint is needed: Recipe(checkpoint=...), from train(checkpoint_at=0.8)"
                " or Checkpoint.of(model, optimizer, done=0.8)"
            )
        elif isinstance(model, nn.Module) and not recipe.checkpoint.fits(model):
            problems.append("the checkpoint's weights are not those of this kind of model")
        elif not problems and isinstance(model, nn.Module) and isinstance(adapter, LossAdapter):
            problems += _resuming_problems(model, adapter, recipe, recipe.checkpoint)

    usable = {}
    for name, dataset in datasets.items():
        if problem := dataset_problem(dataset):
            problems.append(f"the {name} set {problem}")
        else:
            usable[name] = dataset
    if isinstance(model, nn.Module) and isinstance(adapter, LossAdapter):
        problems += _trial_problems(Scorer(model, adapter), usable, needs)
    if problems or recipe is None:
        raise SetupError(*dict.fromkeys(problems))
    return recipe


def dataset_problem(dataset: Dataset) -> str | None:
    indexed = hasattr(dataset, "__getitem__") or hasattr(dataset, "fetch")
    if not (indexed and hasattr(dataset, "__len__")):
        return f"needs __len__ and either __getitem__ or fetch, but is a {type(dataset).__name__}"
    return None if len(dataset) else "is empty"


def _resuming_problems(
    model: nn.Module, adapter: LossAdapter, recipe: Recipe, checkpoint: Checkpoint
) -> Iterator[str]:
    trainer = Trainer(copy.deepcopy(model), adapter, recipe, seed=0)
    try:
        with state.seeded(0):
            checkpoint.restore(trainer.model, trainer.optimizer)
            trainer.step_along([torch.zeros_like(weight) for weight in trainer.weights])
    except KeyError as error:
        yield (
            f"the checkpoint lacks the {error} of the recipe's optimiser:"
            " set Recipe(optimizer=...) to the one that training used"
        )


def _trial_problems(
    scorer: Scorer, datasets: dict[str, Dataset], needs: Collection[Need]
) -> Iterator[str]:
    model, adapter = scorer.model, scorer.adapter
    for name, dataset in datasets.items():
        size = min(len(dataset), TRIAL_EXAMPLES)
        try:
            with torch.no_grad(), state.evaluating(model), state.seeded(0):
                rng = np.random.default_rng(0)
                batch = scorer.fetch(dataset, np.arange(size), rng)
                output = adapter.forward(model, batch)
                one_per_example(adapter.loss(output, batch), size, "loss")
                if "distance" in needs:
                    distance = adapter.distance_function()
                    one_per_example(distance(output, output, batch), size, "distance")
                if "relabel" in needs and adapter.relabel is not None:
                    wrong = adapter.relabel(batch, batch, rng)
                    losses = adapter.losses(model, wrong)
                    one_per_example(losses, size, "loss of a relabelled batch")
                if "embedding" in needs:
                    find_taps(model, adapter, batch)
        except SetupError as error:
            yield str(error)
        except Exception as error:  # The user's code can raise anything.
            yield f"a batch of the {name} set fails with {type(error).__name__}: {error}"
