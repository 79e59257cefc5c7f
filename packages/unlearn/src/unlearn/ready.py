"""Adapters for the common kinds of task."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from unlearn.adapter import LossAdapter
from unlearn.batches import Batch, Collate, named_parts, with_part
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

    def wrong(labels: Tensor, others: Tensor, rng: np.random.Generator) -> Tensor:
        if _are_vectors(labels, others):
            return _other_values(labels, others, rng)
        # Any classifier has the classes 0 and 1, so there is always a wrong one to draw.
        known = torch.cat([others[others != IGNORED], others.new_tensor([0, 1])])
        return _other_values(labels, known, rng).where(labels != IGNORED, labels)

    return _supervised(loss, wrong, "kl", target, collate)


def regression(*, target: str = "labels", collate: Collate | None = None) -> LossAdapter:
    """Squared error as loss and as distance, on the batches that :func:`classification` takes."""

    def loss(predicted: Tensor, wanted: Tensor) -> Tensor:
        # Reshaped, since (B, 1) against (B,) would broadcast to a matrix.
        return (predicted - wanted.reshape(predicted.shape)).square()

    return _supervised(loss, _other_values, "mse", target, collate)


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

    def relabel(batch: Batch, other: Batch, rng: np.random.Generator) -> Batch:
        labels, known = _labels(batch), _text(other)["input_ids"]
        wrong = _other_values(labels, known.to(labels.dtype), rng)
        return {**_text(batch), "labels": wrong.where(labels != IGNORED, labels)}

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
        relabel=relabel,
    )


def _supervised(
    elementwise: Callable[[Tensor, Tensor], Tensor],
    wrong: Callable[[Tensor, Tensor, np.random.Generator], Tensor],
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

    def targets(batch: Batch) -> Any:
        parts = named_parts(batch)
        return batch[-1] if parts is None else parts[target]

    def loss(output: Any, batch: Batch) -> Tensor:
        return per_example(elementwise(main_tensor(output), targets(batch)))

    def relabel(batch: Batch, other: Batch, rng: np.random.Generator) -> Batch:
        drawn = wrong(targets(batch), targets(other), rng)
        if named_parts(batch) is None:
            return *batch[:-1], drawn
        return with_part(batch, target, drawn)

    return LossAdapter(loss, distance, forward=forward, collate=collate, relabel=relabel)


def _are_vectors(targets: Tensor, others: Tensor) -> bool:
    """Whether each example's target is one vector, and not a number or a sequence of numbers."""
    alike = targets.shape[1:] == others.shape[1:]
    return alike and targets.is_floating_point() and targets[0].numel() > 1


def _other_values(targets: Tensor, others: Tensor, rng: np.random.Generator) -> Tensor:
    """For each target, one of the distinct values of ``others``: not its own, if there are two."""
    width = targets[0].numel() if _are_vectors(targets, others) else 1
    own, pool = targets.reshape(-1, width), torch.unique(others.reshape(-1, width), dim=0)
    drawn = own.new_tensor(rng.integers(len(pool), size=len(own)), dtype=torch.long)
    onward = drawn.new_tensor(rng.integers(1, max(len(pool), 2), size=len(own)))
    drawn = (drawn + onward * (pool[drawn] == own).all(1)) % len(pool)
    wrong: Tensor = pool[drawn].view(targets.shape)
    return wrong


def _text(batch: Batch) -> Mapping[str, Tensor]:
    return named_parts(batch) or {"input_ids": batch if isinstance(batch, Tensor) else batch[0]}


def _labels(batch: Batch) -> Tensor:
    text = _text(batch)
    return text["input_ids"] if text.get("labels") is None else text["labels"]


def _next_tokens(batch: Batch) -> Tensor:
    """What each position should predict. The labels are shifted, since the logits are large."""
    wanted = _labels(batch)[:, 1:].long()
    if (mask := _text(batch).get("attention_mask")) is not None:
        wanted = wanted.where(torch.logical_and(mask[:, :-1], mask[:, 1:]), IGNORED)
    return F.pad(wanted, (0, 1), value=IGNORED)


def _mean_over_tokens(values: Tensor, wanted: Tensor) -> Tensor:
    real = wanted != IGNORED
    return values.where(real, 0).sum(1) / real.sum(1).clamp(min=1)
