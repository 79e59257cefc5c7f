"""Mirrored canaries: an exact test that needs no reference model.

Make twins x + ξ and x − ξ of some examples, train on one of each pair by a coin flip, and unlearn
those. After exact unlearning, the model has the lower loss on the trained twin of a pair with a
chance of exactly a half, whatever the model and the data.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from unlearn.errors import require


@dataclass(frozen=True)
class CanaryTest:
    """How often the lower loss picks out the twin that was trained on.

    Attributes:
        right: Pairs whose trained twin has the lower loss.
        wrong: Pairs whose other twin has.
        tied: Pairs with equal losses, which say nothing.
        p_value: The chance, after exact unlearning, of a split at least as uneven either way.
    """

    right: int
    wrong: int
    tied: int
    p_value: float


def canary_test(trained: ArrayLike, held_out: ArrayLike) -> CanaryTest:
    """The exact two-sided binomial test, on the losses of each pair's two twins.

    >>> test = canary_test([0.1] * 9 + [0.7], [0.5] * 10)
    >>> test.right, test.wrong, round(test.p_value, 4)
    (9, 1, 0.0215)
    """
    first, second = np.asarray(trained, dtype=np.float64), np.asarray(held_out, dtype=np.float64)
    require(
        (
            first.ndim == 1 and first.shape == second.shape and first.size > 0,
            f"give one loss for each twin of at least one pair: {first.shape} and {second.shape}",
        ),
        (not (np.isnan(first).any() or np.isnan(second).any()), "some losses are not numbers"),
    )
    right, wrong = int((first < second).sum()), int((first > second).sum())
    n = right + wrong
    tail = math.fsum(
        math.exp(math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1) - n * math.log(2))
        for k in range(min(right, wrong) + 1)
    )
    return CanaryTest(right, wrong, len(first) - n, min(2 * tail, 1.0))
