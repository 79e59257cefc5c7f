"""Gradient direction rectification and gradient magnitude adjustment."""

from collections import deque
from dataclasses import dataclass

import torch
from torch import Tensor

from unlearn import batches, state
from unlearn.batches import Batch
from unlearn.job import Job
from unlearn.method import Update
from unlearn.parts import summed_loss
from unlearn.settings import NonNegative, Positive, PositiveOrNone
from unlearn.trainer import PerWeight, Phase

GATE_EXAMPLES = 256


@dataclass(frozen=True)
class GDRGMA(Update):
    """Step along (1 − λ) a + λ b, where a = ∇Lr and b = −∇Lu are first projected off each other.

    The projection is per tensor, where the two conflict. From the second epoch, the last tensor's
    b is projected off the mean of the last epoch's that conflict with it, beforehand. The gate is
    λ = 1 / (1 + exp(``steepness`` (Lr / ``gate_loss`` − 1))).

    Attributes:
        gate_loss: The retain loss at which λ is a half; by default, that of θ0. The published
            1 / (1 + exp(100 (Lr − 0.02))) is ``gate_loss=0.02``, and keeps λ near 0 for any loss
            much above that.
    """

    label = "GDR-GMA"

    epochs: Positive = 10
    steepness: NonNegative = 2.0
    gate_loss: PositiveOrNone = None

    def apply(self, job: Job) -> None:
        level = self.gate_loss or _starting_retain_loss(job)
        slope = self.steepness / max(abs(level), 1e-12)
        per_epoch = batches.count_batches(len(job.forget), job.recipe.batch_size)
        bank: deque[Tensor] = deque(maxlen=per_epoch)

        def update(batch: Batch) -> None:
            retain_loss = job.on_retain().loss
            keep = job.gradient(retain_loss)
            forget = job.gradient(-job.on_forget(batch).loss)
            last = forget[-1]
            if len(bank) == per_epoch:
                against = _sum_of_conflicting(bank, last)
                along, _ = _conflicts([last], [against])
                forget[-1] = last - along[0] * against
            bank.append(last)
            gate = torch.sigmoid(slope * (level - retain_loss.detach()))
            job.record("gate", gate[None])
            job.step_along(_rectified_mix(keep, forget, gate))

        job.loop(job.recipe.scale(self.epochs), Phase(job.forget, update))


def _rectified_mix(a: PerWeight, b: PerWeight, gate: Tensor) -> PerWeight:
    """(1 − λ) (a − p b) + λ (b − q a), gathered so that each tensor is scaled only once."""
    p, q = _conflicts(a, b)
    mix = torch._foreach_mul(list(a), (1 - gate - gate * q).unbind())
    torch._foreach_addcmul_(mix, list(b), (gate - (1 - gate) * p).unbind())
    return mix


def _conflicts(a: PerWeight, b: PerWeight) -> tuple[Tensor, Tensor]:
    """For each pair of tensors, ⟨a, b⟩ / ⟨b, b⟩ and ⟨a, b⟩ / ⟨a, a⟩ if they conflict, else 0."""

    def dots(first: PerWeight, second: PerWeight) -> Tensor:
        return torch.stack([x.flatten() @ y.flatten() for x, y in zip(first, second, strict=True)])

    conflict = dots(a, b).clamp(max=0)
    tiny = torch.finfo(conflict.dtype).tiny
    return conflict / dots(b, b).clamp(min=tiny), conflict / dots(a, a).clamp(min=tiny)


@torch.no_grad()
def _starting_retain_loss(job: Job) -> float:
    """As the steps will see it. Without dropout it can be so much lower that λ stays at 0."""
    state.set_training(job.model)
    parts = batches.sample(len(job.retain), GATE_EXAMPLES, job.recipe.batch_size, job.rng)
    total = sum(summed_loss(job, job.retain, part).item() for part in parts)
    return total / sum(map(len, parts))


def _sum_of_conflicting(bank: deque[Tensor], gradient: Tensor) -> Tensor:
    """It has the direction of their mean, which is all that a projection needs."""
    rows = torch.stack(list(bank)).reshape(len(bank), -1)
    conflicts = rows @ gradient.flatten() < 0
    return (conflicts.to(rows.dtype) @ rows).view(gradient.shape)
