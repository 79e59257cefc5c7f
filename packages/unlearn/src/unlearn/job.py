"""What a method works with: a copy of the model, the two sets, and the parts that need them."""

import copy
import itertools
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from unlearn import batches, state
from unlearn.adapter import LossAdapter
from unlearn.batches import Batch, Dataset
from unlearn.fresh import fresh_model
from unlearn.recipe import Recipe
from unlearn.trainer import Phase, Progress, Trainer

STATISTICS_BATCHES = 32


@dataclass(frozen=True)
class Request:
    """The arguments of one run. ``model`` is the caller's, and must not be changed."""

    model: nn.Module
    forget: Dataset
    retain: Dataset
    adapter: LossAdapter
    recipe: Recipe
    seed: int
    progress: Progress | None


@dataclass(frozen=True)
class Pass:
    """One forward pass, which serves both the loss and any distance to a teacher."""

    adapter: LossAdapter
    batch: Batch
    output: Any
    losses: Tensor

    @property
    def loss(self) -> Tensor:
        return self.losses.mean()

    def distance(self, teacher: nn.Module, *, symmetric: bool = False) -> Tensor:
        with torch.no_grad():
            other = self.adapter.forward(teacher, self.batch)
        distance = self.adapter.distance_function(symmetric=symmetric)
        return distance(self.output, other, self.batch).mean()


class Job(Trainer):
    """A trainer on a copy of the trained model, with the sets as at the curriculum's end."""

    def __init__(self, request: Request) -> None:
        model, recipe = request.model, request.recipe
        super().__init__(
            copy.deepcopy(model), request.adapter, recipe, request.seed, request.progress
        )
        self.forget = recipe.at(request.forget, 1.0)
        self.retain = recipe.at(request.retain, 1.0)
        self.request = request
        self._norms = [m for m in state.norm_layers(self.model) if not state.is_frozen(m)]
        self._retain_batches = self.stream(self.retain)

    @cached_property
    def original(self) -> nn.Module:
        """The trained model θ0, as a teacher."""
        return state.widen(copy.deepcopy(self.request.model)).eval()

    @cached_property
    def untrained(self) -> nn.Module:
        """A model that has seen no data, as a teacher or a source of weights."""
        return state.widen(fresh_model(self.request.model, self.recipe, self.seed)).eval()

    def on_retain(self, batch: Batch | None = None) -> Pass:
        """A pass over this retain batch, or by default over the next of an endless supply."""
        if batch is None:
            batch = next(self._retain_batches)
        return Pass(self.adapter, batch, *self.forward(batch, "retain_loss"))

    def on_forget(self, batch: Batch) -> Pass:
        """A pass over a forget batch, on which batch norm uses its running statistics.

        The batch may be one example or one class, and must not enter those statistics. Where one
        objective has both kinds of pass, make the retain pass first, since it moves them.
        """
        with state.evaluating(*self._norms):
            return Pass(self.adapter, batch, *self.forward(batch, "forget_loss"))

    def fine_tuning(self) -> Phase:
        """The phase that descends the loss on the retain set."""
        return Phase(self.retain, lambda batch: self.descend(self.on_retain(batch).loss))

    @torch.no_grad()
    def renew_statistics(self) -> None:
        """Estimate batch norm's running statistics again, from the retain set alone."""
        if not self._norms:
            return
        momenta = [layer.momentum for layer in self._norms]
        available = batches.count_batches(len(self.retain), self.recipe.batch_size)
        chosen = itertools.islice(self.stream(self.retain), min(available, STATISTICS_BATCHES))
        with state.evaluating(self.model):
            for layer in self._norms:
                layer.train().reset_running_stats()
            for count, batch in enumerate(chosen, start=1):
                for layer in self._norms:
                    layer.momentum = 1 / count  # A plain mean over the batches.
                self.adapter.forward(self.model, batch)
        for layer, momentum in zip(self._norms, momenta, strict=True):
            layer.momentum = momentum
