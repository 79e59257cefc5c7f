"""Methods that single out some of the weights."""

import itertools
from abc import abstractmethod
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from unlearn.batches import Batch
from unlearn.job import Job
from unlearn.method import Update
from unlearn.parts import FisherUnit, fisher, largest, perturb
from unlearn.schedules import WarmupCosine
from unlearn.settings import Count, NonNegative, Positive, Share, Signed
from unlearn.trainer import Phase


@dataclass(frozen=True)
class _Perturbation(Update):
    """Add N(0, ``noise``²) to a ``share`` of the weights, then descend Lr + ``js_weight`` JS(θ0).

    The JS term is on the forget set. A positive weight pulls the model back to θ0 there, as in the
    study, and a negative one pushes it away. With no epochs, only the noise is added.
    """

    needs = ("distance",)

    epochs: NonNegative
    share: Share = 0.01
    noise: NonNegative = 0.1
    js_weight: Signed = 0.1

    @abstractmethod
    def scores(self, job: Job) -> list[Tensor]:
        """The weights with the highest scores get the noise."""

    def apply(self, job: Job) -> None:
        def repair(batch: Batch) -> None:
            retain_loss = job.on_retain().loss
            js = job.on_forget(batch).distance(job.original, symmetric=True)
            job.descend(retain_loss + self.js_weight * js)

        perturb(job.weights, largest(self.scores(job), self.share), self.noise)
        if self.epochs:
            job.loop(job.recipe.scale(self.epochs), Phase(job.forget, repair))


@dataclass(frozen=True)
class TopK(_Perturbation):
    """Perturb the weights with the largest Fisher value on the forget set, then repair."""

    epochs: NonNegative = 10
    fisher_per: FisherUnit = "batch"

    def scores(self, job: Job) -> list[Tensor]:
        return fisher(job, job.forget, per=self.fisher_per)


@dataclass(frozen=True)
class RandomK(_Perturbation):
    """Perturb weights chosen at random, then repair."""

    epochs: NonNegative = 4

    def scores(self, job: Job) -> list[Tensor]:
        # Not torch's generator: under the seed that built the model, it would repeat the draws of
        # the initial weights, and so choose the largest of those.
        return [torch.tensor(job.rng.random(w.shape, "float32")).to(w.device) for w in job.weights]


@dataclass(frozen=True)
class SFROn(Update):
    """Ascend ``forget_weight`` Lu where Fisher(forget) > Fisher(retain), between steps down Lr.

    Attributes:
        epochs: Of the forget set. Every batch of it brings one retain step.
        clip_norm: The largest norm of the masked ascent gradient.
        ascend_every: Only one forget batch in so many is ascended.
        loss_power: Examples count in proportion to their loss to the power of minus this, so that
            those already forgotten are left alone.
        decay: How ``forget_weight`` falls over the run.
        fast_share: The share of each round's change that is kept; the rest is the slow weights'.
    """

    label = "SFR-on"

    epochs: Positive = 10
    forget_weight: Positive = 25.0
    clip_norm: Positive = 7.0
    ascend_every: Count = 5
    loss_power: NonNegative = 0.5
    decay: Literal["cosine", "none"] = "cosine"
    fast_share: Share = 1.0
    fisher_per: FisherUnit = "batch"

    def apply(self, job: Job) -> None:
        on_forget = fisher(job, job.forget, per=self.fisher_per)
        on_retain = fisher(job, job.retain, per=self.fisher_per)
        mask = [forget > retain for forget, retain in zip(on_forget, on_retain, strict=True)]
        decay = WarmupCosine(final_share=0.0 if self.decay == "cosine" else 1.0)
        steps = itertools.count()

        def ascend(batch: Batch) -> None:
            losses = job.on_forget(batch).losses
            emphasis = (losses.detach().abs() + 1e-15) ** -self.loss_power
            loss = (emphasis * losses).sum() / emphasis.sum()
            gradient = job.gradient(-self.forget_weight * decay(job.done, ()) * loss)
            job.step_along(gradient, mask=mask, clip_norm=self.clip_norm)

        def update(batch: Batch) -> None:
            slow = [weight.detach().clone() for weight in job.weights if self.fast_share < 1]
            if next(steps) % self.ascend_every == 0:
                ascend(batch)
            job.descend(job.on_retain().loss)
            for weight, old in zip(job.weights, slow, strict=False):
                weight.detach().lerp_(old, 1 - self.fast_share)

        job.loop(job.recipe.scale(self.epochs), Phase(job.forget, update))


@dataclass(frozen=True)
class SSD(Update):
    """Selective synaptic dampening, with no training.

    Where Fisher(forget) > ``alpha`` Fisher(all), a weight is multiplied by
    min(``dampening`` Fisher(all) / Fisher(forget), 1). Per example, the ratio cannot exceed 1 over
    the share forgotten, so an ``alpha`` of 10 then selects nothing once that is a tenth or more.
    """

    alpha: Positive = 10.0
    dampening: NonNegative = 1.0
    fisher_per: FisherUnit = "batch"

    def apply(self, job: Job) -> None:
        on_forget = fisher(job, job.forget, per=self.fisher_per)
        on_all = fisher(job, job.forget, job.retain, per=self.fisher_per)
        for weight, forget, overall in zip(job.weights, on_forget, on_all, strict=True):
            factor = (self.dampening * overall / forget).clamp(max=1)
            weight.detach().mul_(factor.where(forget > self.alpha * overall, 1))
