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
# A rise of over half the limit may be a bad one that the sample hid: look at so many times more.
SECOND_LOOK = 4


class Diagnosis:
    """The losses of the request's model and of the new one."""

    def __init__(self, request: Request, model: nn.Module) -> None:
        self._request, recipe = request, request.recipe
        # On a copy, since even a forward pass can change weights (an embedding's max_norm does).
        self._scorers = [Scorer(m, request.adapter) for m in (copy.deepcopy(request.model), model)]
        self._retain = recipe.at(request.retain, 1.0)
        affordable = round(RETAIN_SHARE_OF_TRAINING * recipe.epochs * len(request.retain))
        self._n_retained = min(max(SAMPLE_EXAMPLES, affordable), MOST_RETAIN_EXAMPLES)
        self.retain_loss = self._change(self._retain, self._n_retained)
        self.forget_loss = self._change(recipe.at(request.forget, 1.0), SAMPLE_EXAMPLES)

    def harmed(self) -> bool:
        """Whether the retain loss rose badly, and the validation loss too if there is one.

        A model that only stops overfitting the retain set has lost nothing.
        """
        request, before = self._request, self.retain_loss.before
        rise = _rise(self.retain_loss)
        if rise <= BAD_SHARE_OF_LOSS * abs(before):
            return False
        if request.recipe.validation is not None:
            held_out = self._change(request.recipe.validation, SAMPLE_EXAMPLES)
            if _rise(held_out) <= HARMLESS_VALIDATION_SHARE * abs(held_out.before):
                return False
        untrained = fresh_model(request.model, request.recipe, request.seed)
        at_start = self._loss(Scorer(untrained, request.adapter), self._retain, SAMPLE_EXAMPLES)
        limit = BAD_SHARE_OF_LEARNING * (at_start - before)
        if limit / 2 < rise <= limit and self._n_retained < len(self._retain):
            rise = _rise(self._change(self._retain, SECOND_LOOK * self._n_retained))
        return rise > limit

    def _change(self, dataset: Dataset, size: int) -> Change:
        return Change(*(self._loss(scorer, dataset, size) for scorer in self._scorers))

    def _loss(self, scorer: Scorer, dataset: Dataset, size: int) -> float:
        rng = np.random.default_rng(0)
        parts = batches.sample(len(dataset), size, self._request.recipe.batch_size, rng)
        return scorer.losses(dataset, parts, seed=0).mean().item()


def _rise(change: Change) -> float:
    return change.after - change.before
