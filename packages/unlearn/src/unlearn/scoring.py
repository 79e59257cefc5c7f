"""Running a model over a dataset without training it."""

import copy
from collections.abc import Iterable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from unlearn import batches, state
from unlearn.adapter import Loss, LossAdapter
from unlearn.batches import Batch, Dataset, Indices
from unlearn.errors import SetupError, require

DRAWS = 4


class Scorer:
    """A model, in float32 or wider, with the means to feed it."""

    def __init__(self, model: nn.Module, adapter: LossAdapter) -> None:
        self.half_dtypes = state.half_dtypes(model)
        self.model = state.widen(copy.deepcopy(model)) if self.half_dtypes else model
        self.adapter = adapter
        self.device = state.device_of(model)

    def fetch(self, dataset: Dataset, indices: Indices, rng: np.random.Generator) -> Batch:
        batch = batches.fetch(dataset, indices, rng, self.adapter.collate)
        if self.device.type == "cpu" and not self.half_dtypes:
            return batch
        return batches.move(batch, self.device, widen=bool(self.half_dtypes))

    def losses(
        self, dataset: Dataset, parts: Iterable[Indices], *, seed: int, loss: Loss | None = None
    ) -> Tensor:
        """Each example's loss in eval mode. The same seed draws the same batches for any model."""
        loss = loss or self.adapter.loss
        rng = np.random.default_rng(seed)
        found = []
        with torch.no_grad(), state.evaluating(self.model), state.seeded(seed):
            for indices in parts:
                batch = self.fetch(dataset, indices, rng)
                values = loss(self.adapter.forward(self.model, batch), batch)
                found.append(one_per_example(values, len(indices), "loss"))
        return torch.cat(found).cpu().double()


def one_per_example(values: object, n_examples: int, name: str) -> Tensor:
    if isinstance(values, Tensor) and values.shape == (n_examples,):
        return values
    got = f"shape {tuple(values.shape)}" if isinstance(values, Tensor) else type(values).__name__
    raise SetupError(
        f"the {name} must return one value per example, shape ({n_examples},), but returned {got}:"
        ' use reduction="none", and average over every axis but the first'
    )


def example_losses(
    model: nn.Module,
    dataset: Dataset,
    *,
    adapter: LossAdapter,
    draws: int = DRAWS,
    seed: int = 0,
    batch_size: int = 256,
) -> NDArray[np.float64]:
    """Each example's audit loss in eval mode, averaged over ``draws`` of the batch's randomness.

    Calls with the same ``draws``, ``seed`` and ``batch_size`` show every model the same batches.
    """
    require(
        (len(dataset) > 0, "the dataset is empty"),
        (draws > 0, f"draws must be positive: {draws}"),
        (batch_size > 0, f"batch_size must be positive: {batch_size}"),
    )
    parts = batches.in_order(len(dataset), batch_size) * draws
    losses = Scorer(model, adapter).losses(dataset, parts, seed=seed, loss=adapter.audit_loss)
    return losses.reshape(draws, -1).mean(0).numpy()
