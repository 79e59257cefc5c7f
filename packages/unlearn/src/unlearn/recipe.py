"""How a model was trained."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any

import torch
from torch import nn
from torch.optim import Optimizer

from unlearn.batches import Dataset
from unlearn.checkpoint import Checkpoint
from unlearn.errors import require
from unlearn.schedules import Schedule


def adam(weights: list[nn.Parameter], lr: float) -> Optimizer:
    """Adam, as one fused kernel where the device has it."""
    fused = all(w.device.type in ("cpu", "cuda") and w.is_floating_point() for w in weights)
    return torch.optim.Adam(weights, lr, fused=fused or None)


@dataclass(frozen=True)
class Recipe:
    """Enough to train the model again. Every method takes its step size and length from here.

    Attributes:
        epochs: Passes over the data, which may be fractional.
        batch_size: The most examples in a batch. An epoch's batches are of nearly equal size.
        lr: The learning rate.
        init: ``seed`` to an untrained model. By default each layer's ``reset_parameters()``,
            which would also wipe pre-trained weights that are not frozen.
        optimizer: ``(weights, lr)`` to an optimiser.
        schedule: See :mod:`unlearn.schedules`. Methods that start from the trained model ignore it.
        clip_norm: The largest norm of a gradient.
        validation: A dataset. Training from scratch returns the epoch with the least loss on it.
        patience: Stop after this many epochs without a better validation loss.
        curriculum: ``(dataset, share of the run done)`` to the same examples as they are to be
            seen at that point. It is called for every batch, so keep it cheap. Methods that
            start from the trained model use a share of 1.
        fit: ``(dataset, seed)`` to a trained model, in place of the library's loop wherever a
            whole training is needed.
        checkpoint: The state part-way through the training, from which Rewind goes on.
    """

    epochs: float
    batch_size: int
    lr: float
    _: KW_ONLY
    init: Callable[[int], nn.Module] | None = None
    optimizer: Callable[[list[nn.Parameter], float], Optimizer] = adam
    schedule: Schedule | None = None
    clip_norm: float | None = None
    validation: Dataset | None = None
    patience: int | None = None
    curriculum: Callable[[Any, float], Dataset] | None = None
    fit: Callable[[Any, int], nn.Module] | None = None
    checkpoint: Checkpoint | None = None

    def __post_init__(self) -> None:
        require(
            (0 < self.epochs < math.inf, f"epochs must be positive: {self.epochs}"),
            (
                isinstance(self.batch_size, Integral) and self.batch_size > 0,
                f"batch_size must be a positive whole number: {self.batch_size}",
            ),
            (0 < self.lr < math.inf, f"lr must be positive: {self.lr}"),
            (
                self.clip_norm is None or self.clip_norm > 0,
                f"clip_norm must be positive: {self.clip_norm}",
            ),
            (
                self.patience is None or self.patience > 0,
                f"patience must be positive: {self.patience}",
            ),
            (
                self.patience is None or self.validation is not None,
                "patience needs a validation set",
            ),
        )

    def at(self, dataset: Dataset, done: float) -> Dataset:
        """The dataset as the curriculum shows it once this share of training is done."""
        return dataset if self.curriculum is None else self.curriculum(dataset, done)

    def scale(self, epochs: float) -> float:
        """A number of epochs chosen for a training of 30 to 50, in proportion to this one.

        >>> [Recipe(n, 64, 1e-3).scale(4) for n in (3, 30, 50, 200)]
        [0.4, 4.0, 4.0, 16.0]
        """
        return epochs * self.epochs / min(max(self.epochs, 30), 50)
