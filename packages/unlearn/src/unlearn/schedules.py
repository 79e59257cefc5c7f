"""Learning-rate schedules.

A schedule is a function of the share of the run that is done and of the losses of the finished
epochs (on the validation set, if there is one). It returns a multiple of the recipe's rate. Since
it sees shares and not steps, a shorter run compresses it. A plateau's patience stays in epochs.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from unlearn.errors import require

Schedule: TypeAlias = Callable[[float, Sequence[float]], float]


@dataclass(frozen=True)
class WarmupCosine:
    """A linear rise over ``warmup_share`` of the run, then a cosine down to ``final_share``.

    >>> [round(WarmupCosine(0.2, 0.1)(done, []), 2) for done in (0.1, 0.2, 0.6, 1.0)]
    [0.5, 1.0, 0.55, 0.1]
    """

    warmup_share: float = 0.0
    final_share: float = 0.0

    def __post_init__(self) -> None:
        require(
            (0 <= self.warmup_share < 1, f"warmup_share must be in [0, 1): {self.warmup_share}"),
            (0 <= self.final_share <= 1, f"final_share must be in [0, 1]: {self.final_share}"),
        )

    def __call__(self, done: float, losses: Sequence[float]) -> float:
        if done < self.warmup_share:
            return done / self.warmup_share
        angle = math.pi * (done - self.warmup_share) / (1 - self.warmup_share)
        return self.final_share + (1 - self.final_share) * (1 + math.cos(angle)) / 2


@dataclass(frozen=True)
class ReduceOnPlateau:
    """Multiplies the rate by ``factor`` whenever more than ``patience`` epochs bring no new low."""

    factor: float = 0.1
    patience: int = 10

    def __post_init__(self) -> None:
        require(
            (0 < self.factor < 1, f"factor must be in (0, 1): {self.factor}"),
            (self.patience >= 0, f"patience must not be negative: {self.patience}"),
        )

    def __call__(self, done: float, losses: Sequence[float]) -> float:
        multiple, best, waited = 1.0, math.inf, 0
        for loss in losses:
            best, waited = (loss, 0) if loss < best else (best, waited + 1)
            if waited > self.patience:
                multiple, waited = multiple * self.factor, 0
        return multiple
