"""Adapters for the common kinds of task."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from unlearn.adapter import LossAdapter
from unlearn.batches import Batch, Collate, named_parts
from unlearn.distances import Distance, js_of_logits, kl_of_logits, main_tensor, per_example
from unlearn.errors import SetupError

IGNORED = -100  # The label that torch's cross-entropy skips.


def classification(*, target: str = "labels", collate: Collate | None = None) -> LossAdapter:
    """Cross-entropy on logits with classes last, or on a single logit; KL as the distance.

    A batch is a tuple of the model's arguments and then the labels, or a dict or dataclass of its
    keyword arguments and ``target``. Labels are class indices or probabilities.
    """

    def loss(logits: Tensor, labels: Tensor) -> Tensor:
        if logits.ndim == 1 or logits.shape[-1] == 1:
            labels = labels.reshape(logits.shape).to(logits.dtype)
            return F.binary_cross_entropy_with_logits(logits, labels, reduction="none")
        soft = labels.ndim == logits.ndim
        if logits.ndim > 2:  # torch wants the classes second.
            logits, labels = logits.movedim(-1, 1), labels.movedim(-1, 1) if soft else labels
        return F.cross_entropy(logits, labels if soft else labels.long(), reduction="none")

    return _supervised(loss, "kl", target, collate)


def regression(*, target: str = "labels", collate: Collate | None = None) -> LossAdapter:
    """Squared error as loss and as distance, on the batches that :func:`classification` takes."""

    def loss(predicted: Tensor, wanted: Tensor) -> Tensor:
        # Reshaped, since (B, 1) against (B,) would broadcast to a matrix.
        return (predicted - wanted.reshape(predicted.shape)).square()

    return _supervised(loss, "mse", target, collate)


def causal_lm(*, collate: Collate | None = None) -> LossAdapter:
    """Next-token cross-entropy and KL, each a mean over a sequence's real tokens.

    A batch is a tensor of token ids, a tuple that starts with one, or a dict or dataclass of
    ``input_ids``, the model's other keyword arguments such as ``attention_mask``, and optionally
    ``labels`` (unshifted, −100 where no loss is wanted). Hugging Face's models fit as they are.
    """

    def forward(model: nn.Module, batch: Batch) -> Tensor:
        arguments = {key: value for key, value in _text(batch).items() if key != "labels"}
        return main_tensor(model(arguments.pop("input_ids"), **arguments))

    def loss(logits: Tensor, batch: Batch) -> Tensor:
        wanted = _next_tokens(batch)
        losses = F.cross_entropy(logits.flatten(0, 1), wanted.flatten(), reduction="none")
        return _mean_over_tokens(losses.view(wanted.shape), wanted)

    def over_tokens(divergence: Callable[[Tensor, Tensor], Tensor]) -> Distance:
        return lambda logits, other, batch: _mean_over_tokens(
            divergence(logits, other), _next_tokens(batch)
        )

    return LossAdapter(
        loss,
        over_tokens(kl_of_logits),
        forward=forward,
        js_distance=over_tokens(js_of_logits),
        collate=collate,
    )


def _supervised(
    elementwise: Callable[[Tensor, Tensor], Tensor],
    distance: str,
    target: str,
    collate: Collate | None,
) -> LossAdapter:
    def forward(model: nn.Module, batch: Batch) -> Any:
        parts = named_parts(batch)
        if parts is None:
            return model(*batch[:-1])
        if target not in parts:
            raise SetupError(f"the batch has no {target!r}: set target= to one of {list(parts)}")
        return model(**{key: value for key, value in parts.items() if key != target})

    def loss(output: Any, batch: Batch) -> Tensor:
        parts = named_parts(batch)
        wanted = batch[-1] if parts is None else parts[target]
        return per_example(elementwise(main_tensor(output), wanted))

    return LossAdapter(loss, distance, forward=forward, collate=collate)


def _text(batch: Batch) -> Mapping[str, Tensor]:
    return named_parts(batch) or {"input_ids": batch if isinstance(batch, Tensor) else batch[0]}


def _next_tokens(batch: Batch) -> Tensor:
    """What each position should predict. The labels are shifted, since the logits are large."""
    text = _text(batch)
    labels = text["input_ids"] if text.get("labels") is None else text["labels"]
    wanted = labels[:, 1:].long()
    if (mask := text.get("attention_mask")) is not None:
        wanted = wanted.where(torch.logical_and(mask[:, :-1], mask[:, 1:]), IGNORED)
    return F.pad(wanted, (0, 1), value=IGNORED)


def _mean_over_tokens(values: Tensor, wanted: Tensor) -> Tensor:
    real = wanted != IGNORED
    return values.where(real, 0).sum(1) / real.sum(1).clamp(min=1)
