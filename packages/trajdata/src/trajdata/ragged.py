"""Rows of unequal length, stored end to end: row ``i`` is ``flat[offsets[i]:offsets[i + 1]]``."""

import numpy as np
from numpy.typing import ArrayLike

from trajdata.arrays import Bools, Floats, Ints


def offsets_of(lengths: ArrayLike) -> Ints:
    """The offsets of rows with these lengths."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def owners(offsets: Ints) -> Ints:
    """The row of each element."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def positions(offsets: Ints) -> Ints:
    """The place of each element within its row."""
    return np.arange(offsets[-1]) - np.repeat(offsets[:-1], np.diff(offsets))


def ranges(starts: Ints, lengths: Ints) -> tuple[Ints, Ints]:
    """``range(start, start + length)`` for each pair, end to end, and the offsets of those rows."""
    offsets = offsets_of(lengths)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths), offsets


def gather(offsets: Ints, rows: Ints) -> tuple[Ints, Ints]:
    """The flat indices of these rows' elements, and the offsets that they then have."""
    starts = offsets[rows]
    return ranges(starts, offsets[rows + 1] - starts)


def compress(offsets: Ints, keep: Bools) -> Ints:
    """The offsets once only the elements marked in ``keep`` remain."""
    return offsets_of(keep)[offsets]


def ends(offsets: Ints) -> Bools:
    """Whether each element is the first or the last of its row."""
    marked = np.zeros(offsets[-1], dtype=np.bool_)
    filled = np.diff(offsets) > 0
    marked[offsets[:-1][filled]] = marked[offsets[1:][filled] - 1] = True
    return marked


def sums(values: ArrayLike, offsets: Ints) -> Floats:
    """The sum of each row; 0 for an empty one."""
    totals = np.bincount(owners(offsets), np.asarray(values), minlength=len(offsets) - 1)
    return totals.astype(np.float64, copy=False)
