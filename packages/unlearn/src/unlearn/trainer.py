"""The one training loop, and the optimiser step that it is made of."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer, SparseAdam

from unlearn import batches, state
from unlearn.adapter import LossAdapter
from unlearn.batches import Batch, Dataset, Indices
from unlearn.errors import Diverged
from unlearn.recipe import Recipe
from unlearn.scoring import Scorer

Progress: TypeAlias = Callable[[float], None]
Epoch: TypeAlias = dict[str, float]
PerWeight: TypeAlias = Sequence[Tensor]  # One tensor for each of Trainer.weights.


@dataclass(frozen=True)
class Phase:
    """One pass in every epoch: ``update`` is called on each batch of ``dataset``.

    ``until`` ends the phase once that share of the run is done, and ``indices`` limits it to
    some of the examples. Without ``shuffle``, every epoch has the same batches.
    """

    dataset: Dataset
    update: Callable[[Batch], None]
    until: float = 1.0
    indices: Indices | None = None
    shuffle: bool = True

    def examples(self) -> Indices:
        return np.arange(len(self.dataset)) if self.indices is None else self.indices


class Trainer(Scorer):
    """Trains, in place, the model that it is given (or a float32 copy of a half-precision one)."""

    def __init__(
        self,
        model: nn.Module,
        adapter: LossAdapter,
        recipe: Recipe,
        seed: int,
        progress: Progress | None = None,
    ) -> None:
        super().__init__(model, adapter)
        self.recipe = recipe
        self.seed = seed
        self.rng = np.random.default_rng(seed)
        self.progress = progress
        self.weights = state.trainable(self.model)
        self.history: list[Epoch] = []
        self.steps = 0  # How many the loop is to take.
        self.done = 0.0  # The share of them that were taken before this one.
        self._recorded: defaultdict[str, list[Tensor]] = defaultdict(list)
        self._started = time.perf_counter()

    @cached_property
    def optimizer(self) -> Optimizer:
        return self.recipe.optimizer(self.weights, self.recipe.lr)

    def forward(self, batch: Batch, name: str) -> tuple[Any, Tensor]:
        """The output and each example's loss, whose mean enters the history under ``name``."""
        output = self.adapter.forward(self.model, batch)
        losses = self.adapter.loss(output, batch)
        self.record(name, losses)
        return output, losses

    def record(self, name: str, values: Tensor) -> None:
        # Kept on the device until the epoch ends, so that no step waits for it.
        self._recorded[name].append(values.detach())

    def stream(self, dataset: Dataset) -> Iterator[Batch]:
        """Shuffled batches without end, to pair with those of a phase."""
        while True:
            order = self.rng.permutation(len(dataset))
            for part in batches.split(order, self.recipe.batch_size):
                yield self.fetch(dataset, part, self.rng)

    def gradient(self, objective: Tensor) -> list[Tensor]:
        """The dense gradient for each weight; zeros where the objective does not depend on it."""
        self._backward(objective)
        found = [torch.zeros_like(w) if w.grad is None else w.grad for w in self.weights]
        self._clear()
        return found

    def descend(self, objective: Tensor) -> None:
        """One optimiser step down the objective."""
        self._backward(objective)
        self._step(self.recipe.clip_norm)

    def ascend(self, objective: Tensor) -> None:
        self.descend(-objective)

    @torch.no_grad()
    def step_along(
        self, gradient: PerWeight, *, mask: PerWeight | None = None, clip_norm: float | None = None
    ) -> None:
        """One optimiser step down this gradient, which moves no weight outside ``mask``."""
        if mask is not None:
            weights: list[Tensor] = list(self.weights)
            # As 0s and 1s, since arithmetic is several times faster than torch.where.
            free = [part.to(weight.dtype) for part, weight in zip(mask, weights, strict=True)]
            kept = [weight.clone() for weight in weights]
            self.step_along(torch._foreach_mul(list(gradient), free), clip_norm=clip_norm)
            # A zero gradient is not enough: momentum and weight decay would still move them.
            torch._foreach_lerp_(kept, weights, free)
            torch._foreach_copy_(weights, kept)
            return
        for weight, part in zip(self.weights, gradient, strict=True):
            weight.grad = part
        self._step(clip_norm or self.recipe.clip_norm)

    def loop(
        self,
        epochs: float,
        *phases: Phase,
        interleave: bool = False,
        rate: Callable[[float], float] | None = None,
        view: Callable[[Dataset, float], Dataset] | None = None,
        after_epoch: Callable[[Epoch], bool] | None = None,
    ) -> None:
        """Run the phases, epoch after epoch: in turn, or interleaved. Each takes at least a step.

        ``rate`` gives a multiple of the learning rate and ``view`` a version of the dataset, both
        from the share of the run that is done. ``after_epoch`` may add to the epoch's entry in the
        history, and returns whether to stop.
        """
        size = self.recipe.batch_size
        left = [
            max(1, round(epochs * phase.until * batches.count_batches(len(phase.examples()), size)))
            for phase in phases
        ]
        self.steps, taken = sum(left), 0
        groups = self.optimizer.param_groups
        base_rates = [group.setdefault("initial_lr", group["lr"]) for group in groups]
        state.set_training(self.model)
        while any(left):
            steps = []
            for index, phase in enumerate(phases):
                order = (
                    self.rng.permutation(phase.examples()) if phase.shuffle else phase.examples()
                )
                parts = batches.split(order, size)[: left[index]]
                left[index] -= len(parts)
                steps += [(phase, part) for part in parts]
            if interleave:
                steps = [steps[index] for index in self.rng.permutation(len(steps))]
            for phase, part in steps:
                self.done = taken / self.steps
                if rate is not None:
                    # At the step's middle, so that neither end of a schedule wastes one.
                    multiple = rate((taken + 0.5) / self.steps)
                    for group, base in zip(groups, base_rates, strict=True):
                        group["lr"] = base * multiple
                dataset = phase.dataset if view is None else view(phase.dataset, self.done)
                self._update(phase, self.fetch(dataset, part, self.rng))
                taken += 1
                if self.progress is not None:
                    self.progress(taken / self.steps)
            if self._end_epoch(epochs, after_epoch):
                break

    def finish(self) -> nn.Module:
        """The model, in the precision that it came in."""
        state.cast(self.model, self.half_dtypes)
        self._require_finite_weights()
        return self.model

    def _update(self, phase: Phase, batch: Batch) -> None:
        try:
            phase.update(batch)
        except (RuntimeError, ValueError, IndexError):
            # Finiteness is checked once an epoch, and some losses reject a NaN before then.
            self._require_finite_weights()
            raise

    def _end_epoch(self, epochs: float, after_epoch: Callable[[Epoch], bool] | None) -> bool:
        entry = {name: torch.cat(parts).mean().item() for name, parts in self._recorded.items()}
        self._recorded.clear()
        number = len(self.history) + 1
        for name, value in entry.items():
            if not math.isfinite(value):
                raise Diverged(f"{name} became {value} in epoch {number}", self.history)
        entry = {"epoch": min(number, epochs), "lr": self.optimizer.param_groups[0]["lr"], **entry}
        stop = after_epoch is not None and after_epoch(entry)
        self.history.append(entry | {"seconds": time.perf_counter() - self._started})
        return stop

    def _require_finite_weights(self) -> None:
        if not state.all_finite(self.weights):
            raise Diverged("the weights stopped being finite", self.history)

    def _backward(self, objective: Tensor) -> None:
        torch.autograd.backward(objective)
        for weight in self.weights:
            if weight.grad is not None and weight.grad.is_sparse:
                weight.grad = weight.grad.to_dense()

    def _step(self, clip_norm: float | None) -> None:
        if clip_norm is not None:
            nn.utils.clip_grad_norm_(self.weights, clip_norm, foreach=True)
        if isinstance(self.optimizer, SparseAdam):
            for weight in self.weights:
                weight.grad = None if weight.grad is None else weight.grad.to_sparse(1)
        self.optimizer.step()
        self._clear()

    def _clear(self) -> None:
        for weight in self.weights:
            weight.grad = None
