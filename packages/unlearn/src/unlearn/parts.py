"""Parts that methods share: importance, masks and perturbations, one tensor for each weight."""

from typing import Literal, TypeAlias

import numpy as np
import torch
from torch import Tensor

from unlearn import batches, state
from unlearn.batches import Dataset, Indices
from unlearn.errors import Diverged
from unlearn.trainer import PerWeight, Trainer

FisherUnit: TypeAlias = Literal["batch", "example"]


def repeats(trainer: Trainer, dataset: Dataset, indices: Indices) -> int:
    """How many times :func:`summed_loss` shows the model each of these examples.

    A lone one goes in twice, since a bare ``squeeze()`` would drop its batch axis. Not so if
    training had batches of one, or if the dataset builds its batches and might draw two versions.
    """
    lone = len(indices) == 1 < trainer.recipe.batch_size
    return 2 if lone and not hasattr(dataset, "fetch") else 1


def summed_loss(trainer: Trainer, dataset: Dataset, indices: Indices) -> Tensor:
    """The loss of these examples, which enters no history."""
    times = repeats(trainer, dataset, indices)
    batch = trainer.fetch(dataset, indices.repeat(times), trainer.rng)
    return trainer.adapter.losses(trainer.model, batch).sum() / times


def saliency(trainer: Trainer, dataset: Dataset) -> list[Tensor]:
    """The size of the gradient of the dataset's summed loss, in eval mode."""
    totals = [torch.zeros_like(weight) for weight in trainer.weights]
    with state.differentiating(trainer.model):
        for part in batches.in_order(len(dataset), trainer.recipe.batch_size):
            torch._foreach_add_(totals, trainer.gradient(summed_loss(trainer, dataset, part)))
    return [total.abs_() for total in _finite(totals)]


def fisher(trainer: Trainer, *datasets: Dataset, per: FisherUnit = "batch") -> list[Tensor]:
    """The mean squared gradient, in eval mode, over the union of the datasets.

    Batches mix the datasets as batches of their union would. Squaring each set's gradients apart
    would give another value, since a batch's gradients partly cancel.
    """
    starts = np.cumsum([0, *map(len, datasets)])
    size = trainer.recipe.batch_size if per == "batch" else 1
    parts = batches.split(trainer.rng.permutation(starts[-1]), size)
    totals = [torch.zeros_like(weight) for weight in trainer.weights]
    with state.differentiating(trainer.model):
        for part in parts:
            sums = [
                summed_loss(trainer, dataset, own)
                for dataset, start, end in zip(datasets, starts[:-1], starts[1:], strict=True)
                if len(own := part[(start <= part) & (part < end)] - start)
            ]
            gradient = trainer.gradient(torch.stack(sums).sum() / len(part))
            torch._foreach_addcmul_(totals, gradient, gradient, 1 / len(parts))
    return _finite(totals)


def _finite(totals: list[Tensor]) -> list[Tensor]:
    if not state.all_finite(totals):
        raise Diverged("the trained model's gradients are not finite")
    return totals


def largest(scores: PerWeight, share: float) -> list[Tensor]:
    """A mask of exactly this share of all the weights (at least one), those that score highest."""
    flat = torch.cat([score.flatten() for score in scores])
    chosen = torch.zeros_like(flat, dtype=torch.bool)
    chosen[flat.topk(max(1, round(share * len(flat))), sorted=False).indices] = True
    pieces = torch.split(chosen, [score.numel() for score in scores])
    return [piece.view(score.shape) for piece, score in zip(pieces, scores, strict=True)]


@torch.no_grad()
def perturb(weights: PerWeight, mask: PerWeight, deviation: float) -> None:
    """Add Gaussian noise to the weights in the mask."""
    for weight, chosen in zip(weights, mask, strict=True):
        weight[chosen] += deviation * torch.randn_like(weight[chosen])


@torch.no_grad()
def jitter(weights: PerWeight, share: float) -> None:
    """Multiply every weight by 1 + N(0, share²)."""
    for weight in weights:
        weight.mul_(1 + share * torch.randn_like(weight))
