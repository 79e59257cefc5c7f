"""All that the methods know of a task."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, TypeAlias

import numpy as np
from torch import Tensor, nn

from unlearn.batches import Batch, Collate
from unlearn.distances import DISTANCES, Distance
from unlearn.errors import require

Loss: TypeAlias = Callable[[Any, Batch], Tensor]
Relabel: TypeAlias = Callable[[Batch, Batch, np.random.Generator], Batch]


def call_model(model: nn.Module, batch: Batch) -> Any:
    """``model(batch[0])`` for a tuple or list, ``model(**batch)`` for a dict, else the batch."""
    if isinstance(batch, tuple | list):
        return model(batch[0])
    return model(**batch) if isinstance(batch, Mapping) else model(batch)


@dataclass(frozen=True)
class LossAdapter:
    """How to run a model on a batch, score its output, and compare it with another's.

    Attributes:
        loss: ``(output, batch)`` to one value per example, shape ``(B,)``.
        distance: ``"mse"``, ``"kl"`` or ``"js"`` (both on logits, classes last), or a function
            ``(output, teacher_output, batch)`` that returns shape ``(B,)``.
        forward: ``(model, batch)`` to the output.
        audit_loss: Replaces ``loss`` in the audit, where that depends on an example's
            batch-mates or on labels that only training examples have.
        js_distance: The distance that TopK and RandomK use. By default ``"js"`` where
            ``distance`` is ``"kl"``, and otherwise ``distance`` itself.
        collate: A list of examples to a batch, for datasets that have no ``fetch``.
        relabel: For RandLabel and SalUn: ``(batch, retain_batch, rng)`` to a copy of ``batch``
            with wrong targets, which it may take from ``retain_batch``.
        embedding: For UNSIR and DLFD: the name of the layer to whose output they add noise. By
            default they add it to the input of the first layer that has weights, or to its output
            if that input is ids.
        features: For DLFD: the name of the layer whose output it compares. By default, the input
            of the last layer that has weights and takes floats, or else the embedding.
    """

    loss: Loss
    distance: str | Distance = "mse"
    _: KW_ONLY
    forward: Callable[[Any, Batch], Any] = call_model
    audit_loss: Loss | None = None
    js_distance: str | Distance | None = None
    collate: Collate | None = None
    relabel: Relabel | None = None
    embedding: str | None = None
    features: str | None = None

    def __post_init__(self) -> None:
        require(
            (callable(self.loss), "loss must be a function of (output, batch)"),
            *(
                (
                    callable(distance) or distance in DISTANCES,
                    f"unknown distance {distance!r}: use {', '.join(DISTANCES)} or a function",
                )
                for distance in (self.distance, self.js_distance)
                if distance is not None
            ),
        )

    def losses(self, model: nn.Module, batch: Batch) -> Tensor:
        """Each example's loss, where the output itself is not needed."""
        return self.loss(self.forward(model, batch), batch)

    def distance_function(self, *, symmetric: bool = False) -> Distance:
        """``distance`` as a function, or with ``symmetric`` its Jensen-Shannon counterpart."""
        chosen = self.distance
        if symmetric:
            chosen = self.js_distance or ("js" if chosen == "kl" else chosen)
        return DISTANCES[chosen] if isinstance(chosen, str) else chosen
