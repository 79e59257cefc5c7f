"""Distances between yes-or-no predictions, for the models that train on binary cross-entropy."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor


def bernoulli_kl(logits: Tensor, teacher_logits: Tensor) -> Tensor:
    """KL(teacher ‖ student), for each logit."""
    return _kl(_log_probabilities(teacher_logits), _log_probabilities(logits))


def bernoulli_js(logits: Tensor, other_logits: Tensor) -> Tensor:
    """The Jensen-Shannon divergence, for each logit."""
    one, other = _log_probabilities(logits), _log_probabilities(other_logits)
    middle = torch.logaddexp(one, other) - math.log(2)
    return (_kl(one, middle) + _kl(other, middle)) / 2


def _log_probabilities(logits: Tensor) -> Tensor:
    return F.logsigmoid(torch.stack([logits, -logits]))


def _kl(log_p: Tensor, log_q: Tensor) -> Tensor:
    return (log_p.exp() * (log_p - log_q)).sum(0)
