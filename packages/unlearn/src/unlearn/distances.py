"""Distances between two models' outputs, one value per example."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import torch
from torch import Tensor

from unlearn.batches import Batch, named_parts
from unlearn.errors import SetupError

Distance: TypeAlias = Callable[[Any, Any, Batch], Tensor]


def main_tensor(output: Any) -> Tensor:
    """The output itself, else its ``logits``, else its first tensor that is not a scalar."""
    if isinstance(output, Tensor):
        return output
    if (named := named_parts(output)) is not None:
        output = [named.get("logits"), *named.values()]
    if isinstance(output, tuple | list):
        for part in output:
            if isinstance(part, Tensor) and part.ndim:
                return part
    raise SetupError("the model's output holds no tensor to compare: give a distance function")


def per_example(values: Tensor) -> Tensor:
    """The mean over every axis but the first."""
    return values.flatten(1).mean(1) if values.ndim > 1 else values


def log_probabilities(logits: Tensor) -> Tensor:
    """Classes lie on the last axis. A lone logit is a choice between no and yes."""
    if logits.ndim == 1:
        logits = logits[:, None]
    if logits.shape[-1] == 1:
        logits = torch.cat([torch.zeros_like(logits), logits], dim=-1)
    # A class masked with -inf would give inf - inf.
    return (
        logits.to(torch.promote_types(logits.dtype, torch.float32)).clamp(min=-1e9).log_softmax(-1)
    )


def kl_of_logits(logits: Tensor, teacher_logits: Tensor) -> Tensor:
    """KL(teacher ‖ student) over the last axis."""
    return _kl(log_probabilities(teacher_logits), log_probabilities(logits))


def js_of_logits(logits: Tensor, teacher_logits: Tensor) -> Tensor:
    """The Jensen-Shannon divergence over the last axis."""
    p, q = log_probabilities(logits), log_probabilities(teacher_logits)
    middle = torch.logaddexp(p, q) - math.log(2)
    return (_kl(p, middle) + _kl(q, middle)) / 2


def _kl(log_p: Tensor, log_q: Tensor) -> Tensor:
    return (log_p.exp() * (log_p - log_q)).sum(-1)


def _on_outputs(elementwise: Callable[[Tensor, Tensor], Tensor]) -> Distance:
    return lambda output, other, _: per_example(
        elementwise(main_tensor(output), main_tensor(other))
    )


DISTANCES: dict[str, Distance] = {
    "mse": _on_outputs(lambda values, others: (values - others).square()),
    "kl": _on_outputs(kl_of_logits),
    "js": _on_outputs(js_of_logits),
}
