"""Methods that pull the model toward one teacher and push it from another."""

from dataclasses import dataclass
from typing import Literal

from unlearn.batches import Batch
from unlearn.job import Job
from unlearn.method import Update
from unlearn.parts import jitter
from unlearn.settings import NonNegative, Positive, Share
from unlearn.trainer import Phase


@dataclass(frozen=True)
class BadT(Update):
    """Bad teacher: learn from θ0 and from an untrained model.

    Attributes:
        objective: ``"imitate"`` descends d(untrained) on the forget set and d(θ0) on the retain
            set, with no task loss. ``"contrast"`` never sees the forget set, and descends
            Lr + ``distance_weight`` (d(θ0) − d(untrained)).
        retain_share: The share of the retain set that is used, drawn once.
        start: Whether the student starts as θ0 or as the untrained model.
    """

    needs = ("distance",)

    epochs: Positive = 1
    objective: Literal["imitate", "contrast"] = "imitate"
    retain_share: Share = 0.3
    distance_weight: NonNegative = 0.1
    start: Literal["original", "untrained"] = "original"

    def apply(self, job: Job) -> None:
        good, bad = job.original, job.untrained
        if self.start == "untrained":
            job.model.load_state_dict(bad.state_dict())

        def imitate_bad(batch: Batch) -> None:
            job.descend(job.on_forget(batch).distance(bad))

        def imitate_good(batch: Batch) -> None:
            job.descend(job.on_retain(batch).distance(good))

        def contrast(batch: Batch) -> None:
            kept = job.on_retain(batch)
            job.descend(
                kept.loss + self.distance_weight * (kept.distance(good) - kept.distance(bad))
            )

        n_used = max(2, round(self.retain_share * len(job.retain)))  # Batch norm needs two.
        used = job.rng.permutation(len(job.retain))[:n_used]
        if self.objective == "imitate":
            phases = [Phase(job.forget, imitate_bad), Phase(job.retain, imitate_good, indices=used)]
        else:
            phases = [Phase(job.retain, contrast, indices=used)]
        job.loop(job.recipe.scale(self.epochs), *phases, interleave=True)


@dataclass(frozen=True)
class SCRUB(Update):
    """Each epoch ascends on the forget set, then descends Lr + ``retain_distance_weight`` d(θ0).

    The ascent is on ``forget_loss_weight`` Lu + ``forget_distance_weight`` d(θ0).

    Attributes:
        ascent_share: The share of the epochs, from the first, that have an ascent.
        jitter: Relative noise on the weights at the start. At θ0 itself d has no gradient.
    """

    needs = ("distance",)

    epochs: Positive = 5
    ascent_share: Share = 0.4
    forget_loss_weight: NonNegative = 0.0
    forget_distance_weight: NonNegative = 1.0
    retain_distance_weight: NonNegative = 0.1
    jitter: NonNegative = 1e-3

    def apply(self, job: Job) -> None:
        def ascend(batch: Batch) -> None:
            gone = job.on_forget(batch)
            job.ascend(
                self.forget_loss_weight * gone.loss
                + self.forget_distance_weight * gone.distance(job.original)
            )

        def descend(batch: Batch) -> None:
            kept = job.on_retain(batch)
            job.descend(kept.loss + self.retain_distance_weight * kept.distance(job.original))

        jitter(job.weights, self.jitter)
        job.loop(
            job.recipe.scale(self.epochs),
            Phase(job.forget, ascend, until=self.ascent_share),
            Phase(job.retain, descend),
        )
