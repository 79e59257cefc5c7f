"""Spending a budget of points on a set of trips: by a score, and in the classical ways.

Every function keeps both ends of each trip and ``budget`` other points in all, and returns a mask.
"""

import numpy as np

from trajdata import ragged
from trajdata.arrays import Bools, Floats, Ints

# The paper's rates all leave about five points of a trip. On a long, winding one so few miss its
# shape whichever they are, and every method has much the same SED.
_POINTS_PER_TRIP = 7
_LEAST_RATE, _GREATEST_RATE = 0.05, 0.5


def budget_of(offsets: Ints, rate: float | None) -> int:
    """How many points a rate leaves once the ends are kept: none, if it is too low."""
    n_points = int(offsets[-1])
    if rate is None:
        rate = _POINTS_PER_TRIP * (len(offsets) - 1) / max(n_points, 1)
        rate = min(max(rate, _LEAST_RATE), _GREATEST_RATE)
    return max(round(rate * n_points) - int(ragged.ends(offsets).sum()), 0)


def highest(score: Floats, offsets: Ints, budget: int) -> Bools:
    """The points with the highest scores."""
    kept = ragged.ends(offsets)
    if budget:
        inner = np.flatnonzero(~kept)
        kept[inner[np.argpartition(-score[inner], budget - 1)[:budget]]] = True
    return kept


def drawn(score: Floats, offsets: Ints, budget: int, seed: int) -> Bools:
    """A draw without replacement, in proportion to the scores (Efraimidis and Spirakis, 2006).

    A point's luck depends on the seed alone, so two draws differ only as far as their scores do.
    """
    luck = np.random.default_rng(seed).standard_exponential(len(score))
    return highest(score / luck, offsets, budget)


def uniform(offsets: Ints, budget: int) -> Bools:
    """Evenly spaced points, shared among the trips in proportion to their inner points."""
    lengths = np.diff(offsets)
    inner = ragged.offsets_of(np.maximum(lengths - 2, 0))
    quota_offsets = inner * budget // max(inner[-1], 1)
    trip, place = ragged.owners(quota_offsets), ragged.positions(quota_offsets) + 1
    step = (lengths[trip] - 1) / (np.diff(quota_offsets)[trip] + 1)
    kept = ragged.ends(offsets)
    kept[offsets[trip] + np.floor(place * step + 0.5).astype(np.int64)] = True
    return kept


def top_down(points: Floats, offsets: Ints, budget: int) -> Bools:
    """Top-down time-ratio (Meratnia and de By, 2004): keep the worst point of the whole set, again
    and again. ``points`` are rows of ``(x, y, t)``.

    All segments are split at once, level by level. A point ranks no higher than the one whose
    split exposed it, which gives the order of splitting one segment at a time.
    """
    start, end = offsets[:-1], offsets[1:] - 1
    limit = np.full(len(start), np.inf)
    chosen, rank = np.empty(0, dtype=np.int64), np.empty(0)
    while budget:
        worth = (end - start > 1) & (limit > (rank[-1] if len(rank) == budget else -1))
        if not worth.any():
            break
        start, end, limit = start[worth], end[worth], limit[worth]
        worst, error_m = _worst_points(points, start, end)
        limit = np.minimum(error_m, limit)
        chosen, rank = np.concatenate([chosen, worst]), np.concatenate([rank, limit])
        best = np.argsort(-rank, kind="stable")[:budget]
        chosen, rank = chosen[best], rank[best]
        start, end, limit = np.append(start, worst), np.append(worst, end), np.tile(limit, 2)
    kept = ragged.ends(offsets)
    kept[chosen] = True
    return kept


def _worst_points(points: Floats, start: Ints, end: Ints) -> tuple[Ints, Floats]:
    """In each segment, the point farthest from where the chord is at its time, and how far."""
    inner, offsets = ragged.ranges(start + 1, end - start - 1)
    segment = ragged.owners(offsets)
    offset, chord = points[inner] - points[start][segment], (points[end] - points[start])[segment]
    share = offset[:, 2:] / np.where(chord[:, 2:] > 0, chord[:, 2:], np.inf)
    error_m = np.hypot(*(offset[:, :2] - share * chord[:, :2]).T)
    greatest = np.maximum.reduceat(error_m, offsets[:-1])
    # The middle one of equals, or a parked car would lose one point a level.
    tied = np.flatnonzero(error_m == greatest[segment])
    bounds = np.searchsorted(tied, offsets)
    return inner[tied[(bounds[:-1] + bounds[1:]) // 2]], greatest
