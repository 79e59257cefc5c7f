"""Methods that learn noise on the adapter's embedding, and train with it."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from unlearn import state
from unlearn.batches import Batch
from unlearn.job import Job
from unlearn.method import Update
from unlearn.settings import Count, NonNegative, Positive
from unlearn.taps import Tap, find_taps
from unlearn.trainer import Phase

FORGET_VECTORS = 128  # The most that DLFD compares a retain batch with.
SINKHORN_BLUR = 0.1
SINKHORN_ROUNDS = 30


@dataclass(frozen=True)
class UNSIR(Update):
    """Impair with noise that maximises θ0's loss on the forget set, then repair.

    Each epoch descends Lr + Lu with that noise, over the forget set, and then Lr over the retain
    set. Each forget batch gets its own noise.

    Attributes:
        bound: The largest noise, in standard deviations of the embedding.
        steps: Sign-gradient steps of equal size, in which the noise can reach its bound.
    """

    needs = ("embedding",)

    epochs: Positive = 1
    bound: Positive = 2.0
    steps: Count = 5

    def apply(self, job: Job) -> None:
        embedding, _ = _taps(job)

        def impair(batch: Batch) -> None:
            def slopes(noise: list[Tensor]) -> list[Tensor]:
                return _slopes(job.adapter.losses(job.original, batch).mean(), noise)

            noise = _climb(job.original, embedding, slopes, self.bound, self.steps)
            retain_loss = job.on_retain().loss
            with embedding.adding(job.model, noise):
                noisy_loss = job.on_forget(batch).loss
            job.descend(retain_loss + noisy_loss)

        job.loop(job.recipe.scale(self.epochs), Phase(job.forget, impair), job.fine_tuning())


@dataclass(frozen=True)
class DLFD(Update):
    """Descend Lr on retain batches whose features were first moved away from a forget batch's.

    The noise follows the sign of ∇W − ``loss_weight`` ∇Lr, where W is the Sinkhorn distance between
    the two batches' features under the cosine cost. Each gradient is first scaled to length 1, or
    the loss's unit would decide which of them counts.

    Attributes:
        bound: The largest noise, in standard deviations of the embedding.
        steps: Sign-gradient steps of equal size, in which the noise can reach its bound.
    """

    needs = ("embedding",)

    epochs: Positive = 1
    bound: Positive = 0.3
    steps: Count = 3
    loss_weight: NonNegative = 1.0

    def apply(self, job: Job) -> None:
        model, (embedding, features) = job.model, _taps(job)
        forget_batches = job.stream(job.forget)

        def loss_and_features(batch: Batch) -> tuple[Tensor, Tensor]:
            with features.reading(model) as found:
                return job.adapter.losses(model, batch).mean(), features.vectors(model, found)

        def update(batch: Batch) -> None:
            with torch.no_grad(), state.evaluating(model):
                _, gone = loss_and_features(next(forget_batches))
            gone = gone[torch.from_numpy(job.rng.permutation(len(gone))[:FORGET_VECTORS])]

            def slopes(noise: list[Tensor]) -> list[Tensor]:
                loss, kept = loss_and_features(batch)
                away, worse = _slopes(sinkhorn(kept, gone), noise), _slopes(loss, noise)
                return [a - self.loss_weight * b for a, b in zip(away, worse, strict=True)]

            noise = _climb(model, embedding, slopes, self.bound, self.steps)
            with embedding.adding(model, noise):
                job.descend(job.on_retain(batch).loss)

        job.loop(job.recipe.scale(self.epochs), Phase(job.retain, update))


def sinkhorn(vectors: Tensor, others: Tensor) -> Tensor:
    """The cost of the entropic transport plan between two sets, at 1 − cosine a pair.

    The plan is held fixed in the gradient, as its being optimal allows.
    """
    cost = 1 - F.normalize(vectors) @ F.normalize(others).T
    kernel = (cost.detach() / -SINKHORN_BLUR).exp_()  # At least exp(−20), so no logs are needed.
    by_other = torch.ones_like(kernel[0])
    for _ in range(SINKHORN_ROUNDS):
        by_vector = 1 / (len(vectors) * (kernel @ by_other))
        by_other = 1 / (len(others) * (by_vector @ kernel))
    distance: Tensor = by_vector @ (kernel * cost) @ by_other
    return distance


def _taps(job: Job) -> tuple[Tap, Tap]:
    return find_taps(job.model, job.adapter, next(job.stream(job.forget)))


def _slopes(objective: Tensor, noise: list[Tensor]) -> list[Tensor]:
    """The gradient for the noise, scaled to length 1."""
    found = torch.autograd.grad(objective, noise, retain_graph=True, materialize_grads=True)
    length = nn.utils.get_total_norm(found)
    return [part / length.clamp(min=torch.finfo(length.dtype).tiny) for part in found]


def _climb(
    model: nn.Module,
    tap: Tap,
    slopes: Callable[[list[Tensor]], list[Tensor]],
    bound: float,
    steps: int,
) -> list[Tensor]:
    """Noise at the tap that follows the sign of ``slopes``, which runs the model once."""
    noise: list[Tensor] = []
    strides: list[Tensor] = []

    def begin(values: Tensor) -> Tensor:
        # The first pass shows what shapes the noise needs, and so none is spent on that.
        noise.append(torch.zeros_like(values, requires_grad=True))
        strides.append(bound / steps * values.detach().std(correction=0))
        return values + noise[-1]

    with state.differentiating(model):
        for step in range(steps):
            with tap.adding(model, noise) if step else tap.changing(model, begin):
                found = slopes(noise)
            for part, slope, stride in zip(noise, found, strides, strict=True):
                part.detach().add_(stride * slope.sign())
    return [part.detach() for part in noise]
