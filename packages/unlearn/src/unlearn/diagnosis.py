"""A cheap look at what a run did, on a fixed sample of each set."""

import copy

import numpy as np
from torch import nn

from unlearn import batches
from unlearn.batches import Dataset
from unlearn.fresh import fresh_model
from unlearn.job import Request
from unlearn.result import Change
from unlearn.scoring import Scorer

SAMPLE_EXAMPLES = 128
# Harm often falls on a few examples, so the retain set gets more, as far as that stays cheap.
MOST_RETAIN_EXAMPLES = 1024
RETAIN_SHARE_OF_TRAINING = 0.02
# A rise in the retain loss is bad when it passes both. The second spares a loss that was near 0.
BAD_SHARE_OF_LOSS = 0.25
BAD_SHARE_OF_LEARNING = 0.02
HARMLESS_VALIDATION_SHARE = 0.1


def loss_changes(request: Request, model: nn.Module, *datasets: Dataset) -> list[Change]:
    """The loss on a sample of each dataset, for the original and for ``model``."""
    # On a copy, since even a forward pass can change weights (an embedding's max_norm does).
    models = copy.deepcopy(request.model), model
    return [Change(*(_sample_loss(request, m, dataset) for m in models)) for dataset in datasets]


def harmed(request: Request, model: nn.Module, retain_loss: Change) -> bool:
    """Whether the retain loss rose badly, and the validation loss too if there is one.

    A model that only stops overfitting the retain set has lost nothing.
    """
    rise = retain_loss.after - retain_loss.before
    if rise <= BAD_SHARE_OF_LOSS * abs(retain_loss.before):
        return False
    if request.recipe.validation is not None:
        (held_out,) = loss_changes(request, model, request.recipe.validation)
        if held_out.after - held_out.before <= HARMLESS_VALIDATION_SHARE * abs(held_out.before):
            return False
    untrained = fresh_model(request.model, request.recipe, request.seed)
    learned = _sample_loss(request, untrained, request.retain) - retain_loss.before
    return rise > BAD_SHARE_OF_LEARNING * learned


def _sample_loss(request: Request, model: nn.Module, dataset: Dataset) -> float:
    recipe, rng = request.recipe, np.random.default_rng(0)
    size = SAMPLE_EXAMPLES
    if dataset is request.retain:
        affordable = round(RETAIN_SHARE_OF_TRAINING * recipe.epochs * len(dataset))
        size = min(max(size, affordable), MOST_RETAIN_EXAMPLES)
    parts = batches.sample(len(dataset), size, recipe.batch_size, rng)
    if dataset is not recipe.validation:
        dataset = recipe.at(dataset, 1.0)
    return Scorer(model, request.adapter).losses(dataset, parts, seed=0).mean().item()
