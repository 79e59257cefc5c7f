"""Methods that teach the model wrong targets for the forget set."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

import numpy as np
from torch import Tensor

from unlearn import batches
from unlearn.adapter import Relabel
from unlearn.batches import Batch, Indices
from unlearn.job import Job
from unlearn.method import Update
from unlearn.parts import largest, saliency
from unlearn.settings import Positive, Share
from unlearn.trainer import Phase


@dataclass(frozen=True)
class RandLabel(Update):
    """Descend the loss on the retain set and on the forget set with the adapter's wrong targets.

    An example keeps its wrong target for the whole run, unless its dataset draws it anew. The two
    sets' batches are shuffled together.
    """

    needs = ("relabel",)

    epochs: Positive = 4

    def apply(self, job: Job) -> None:
        descend = self.step(job)
        order = job.rng.permutation(len(job.forget))
        job.loop(
            job.recipe.scale(self.epochs),
            Phase(
                _Relabelled(job),
                lambda batch: descend(job.on_forget(batch).loss),
                indices=order,
                shuffle=False,
            ),
            Phase(job.retain, lambda batch: descend(job.on_retain(batch).loss)),
            interleave=True,
        )

    def step(self, job: Job) -> Callable[[Tensor], None]:
        """How to descend a loss."""
        return job.descend


@dataclass(frozen=True)
class SalUn(RandLabel):
    """RandLabel on the ``share`` of weights with the largest summed gradient on the forget set."""

    share: Share = 0.5

    def step(self, job: Job) -> Callable[[Tensor], None]:
        mask = largest(saliency(job, job.forget), self.share)
        return lambda loss: job.step_along(job.gradient(loss), mask=mask)


@dataclass(frozen=True)
class _Relabelled:
    """The forget set with wrong targets, which are the same whenever the batch is."""

    job: Job

    def fetch(self, indices: Indices, rng: np.random.Generator) -> Batch:
        job, size = self.job, self.job.recipe.batch_size
        fixed = np.random.default_rng([job.seed, *indices.tolist()])
        (donors,) = batches.sample(len(job.retain), size, size, fixed)
        batch, other = job.fetch(job.forget, indices, rng), job.fetch(job.retain, donors, fixed)
        return cast(Relabel, job.adapter.relabel)(batch, other, fixed)
