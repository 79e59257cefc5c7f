"""The sparse copies of trips that the road tasks' models see."""

import numpy as np

from trajdata import ragged
from trajdata.arrays import Bools, Ints


def sparse_copy(offsets: Ints, kept_share: float, rng: np.random.Generator) -> Bools:
    """Mark both ends of each trip and ``kept_share`` of its other points, rounded, at random."""
    owner, lengths = ragged.owners(offsets), np.diff(offsets)
    # Within each trip the ends sort first, and the other points follow in a random order.
    order = np.argsort(2 * owner + np.where(ragged.ends(offsets), -0.5, rng.random(len(owner))))
    quota = 2 + np.rint(kept_share * np.maximum(lengths - 2, 0))
    kept = np.empty(len(owner), dtype=np.bool_)
    kept[order] = ragged.positions(offsets) < quota[owner]
    return kept
