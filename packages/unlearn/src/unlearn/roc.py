"""How well a score tells members from non-members, and how sure that figure is."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from unlearn.batches import Indices

Floats: TypeAlias = NDArray[np.float64]

RESAMPLES = 500
COUNTS_AT_ONCE = 2**15  # So that the working arrays stay in the cache, however large the sets.
MIN_USERS = 5


def auc(members: Floats, others: Floats) -> float:
    """The chance that a member outscores a non-member, a tie counting half."""
    ordered = np.sort(others)
    beaten = np.searchsorted(ordered, members, "left") + np.searchsorted(ordered, members, "right")
    return float(beaten.mean() / (2 * len(others)))


def true_positive_rate(members: Floats, others: Floats, false_rate: float) -> float | None:
    """The share of members caught at that false-positive rate; None if too few others show it."""
    mistakes = int(false_rate * len(others))
    if not mistakes:
        return None
    return float((members > np.sort(others)[-mistakes - 1]).mean())


@dataclass(frozen=True)
class Bootstrap:
    """Resamples whole users, or single examples where there are none or too few to resample."""

    member_units: Indices
    other_units: Indices
    seed: int

    @classmethod
    def over(cls, member_users: NDArray[Any], other_users: NDArray[Any], seed: int) -> "Bootstrap":
        units = np.unique(np.concatenate([member_users, other_users]), return_inverse=True)[1]
        own = len(units) + np.arange(len(units))
        for side in (slice(len(member_users)), slice(len(member_users), None)):
            if _effective_count(units[side]) < MIN_USERS:
                units[side] = own[side]
        units = np.unique(units, return_inverse=True)[1]
        return cls(units[: len(member_users)], units[len(member_users) :], seed)

    def reach(self, members: Floats, others: Floats, tail: float) -> float:
        """How far the AUC may be from the truth on one side, but for a chance of ``tail``.

        It is the bootstrap's standard error times Student's t. Percentiles would be too narrow
        with few users.
        """
        n, m = len(members), len(others)
        units = max(min(map(_effective_count, (self.member_units, self.other_units))), 2)
        error = self._resampled_aucs(members, others).std() * math.sqrt(units / (units - 1))
        # A few examples that happen to separate would otherwise claim to have no error at all.
        error_by_chance = math.sqrt((n + m + 1) / (12 * n * m))
        return student_quantile(1 - tail, units - 1) * max(float(error), error_by_chance)

    def _resampled_aucs(self, members: Floats, others: Floats) -> Floats:
        # A resample is a count for each unit, so that the scores are sorted only once.
        ranked, order = np.argsort(members), np.argsort(others)
        member_units, other_units = self.member_units[ranked], self.other_units[order]
        below = np.searchsorted(others[order], members[ranked], "left")
        up_to = np.searchsorted(others[order], members[ranked], "right")
        n_units = max(member_units.max(), other_units.max()) + 1
        at_once = max(COUNTS_AT_ONCE // (len(members) + len(others)), 1)
        rng, found = np.random.default_rng(self.seed), []
        for done in range(0, RESAMPLES, at_once):
            drawn = rng.integers(n_units, size=(min(at_once, RESAMPLES - done), n_units))
            drawn += n_units * np.arange(len(drawn))[:, None]  # One bincount for all the rows.
            counts = np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape)
            weights = counts.take(member_units, axis=1)
            running = np.zeros((len(drawn), len(others) + 1), dtype=np.int64)
            counts.take(other_units, axis=1).cumsum(1, out=running[:, 1:])
            beaten = running.take(below, axis=1) + running.take(up_to, axis=1)
            wins, pairs = (weights * beaten).sum(1) / 2, weights.sum(1) * running[:, -1]
            found.append(wins[pairs > 0] / pairs[pairs > 0])
        return np.concatenate(found)


def student_quantile(share: float, freedom: float) -> float:
    """By the Cornish-Fisher series, which is within 1% of the usual quantiles from 3 degrees."""
    z = NormalDist().inv_cdf(share)
    terms = (
        z,
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return sum(term / freedom**power for power, term in enumerate(terms))


def _effective_count(units: Indices) -> float:
    """How many units of equal size would carry as much information (Kish)."""
    sizes = np.bincount(units)
    return float(sizes.sum() ** 2 / np.square(sizes).sum())
