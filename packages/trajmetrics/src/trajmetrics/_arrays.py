"""Array types, input checks and sums over trips stored end to end."""

from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Bools: TypeAlias = NDArray[np.bool_]
Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
# A length for each axis; ``None`` accepts any.
Shape: TypeAlias = tuple[int | None, ...]


def as_floats(name: str, values: ArrayLike, shape: Shape) -> Floats:
    array = np.asarray(values, dtype=np.float64)
    _check_shape(name, array.shape, shape)
    if not (finite := np.isfinite(array)).all():
        raise ValueError(f"{name} holds {np.count_nonzero(~finite):,} NaN or infinite values")
    return array


def as_ints(name: str, values: ArrayLike, length: int | None = None) -> Ints:
    array = np.asarray(values)
    _check_shape(name, array.shape, (length,))
    if array.size and array.dtype.kind not in "iu":
        raise ValueError(f"{name} must hold integers, not {array.dtype}")
    return array.astype(np.int64, copy=False)


def as_indices(name: str, values: ArrayLike, n_rows: int, length: int | None = None) -> Ints:
    indices = as_ints(name, values, length)
    if ((indices < 0) | (indices >= n_rows)).any():
        raise ValueError(f"{name} must hold indices from 0 to {n_rows - 1}")
    return indices


def as_mask(name: str, values: ArrayLike, length: int) -> Bools:
    mask = np.asarray(values)
    _check_shape(name, mask.shape, (length,))
    if mask.size and mask.dtype != np.bool_:
        raise ValueError(f"{name} must be a boolean mask, not {mask.dtype}")
    return mask.astype(np.bool_, copy=False)


def as_offsets(name: str, values: ArrayLike, n_points: int) -> Ints:
    offsets = as_ints(name, values)
    if not len(offsets) or offsets[0] or offsets[-1] != n_points or (np.diff(offsets) < 0).any():
        raise ValueError(f"{name} must run from 0 to {n_points} and never fall")
    return offsets


def check_time_order(time: Floats, offsets: Ints) -> None:
    trip = trip_of_each(offsets)
    if (falls := (np.diff(time) < 0) & (np.diff(trip) == 0)).any():
        raise ValueError(f"time runs backward within trip {trip[falls.argmax()]}")


def trip_of_each(offsets: Ints) -> Ints:
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def reduce_trips(operation: np.ufunc, values: Floats, offsets: Ints) -> Floats:
    """``operation`` folded over each trip's ``values``; NaN for a trip with none."""
    filled = np.diff(offsets) > 0
    reduced = np.full(len(filled), np.nan)
    reduced[filled] = operation.reduceat(values, offsets[:-1][filled])
    return reduced


def _check_shape(name: str, found: tuple[int, ...], wanted: Shape) -> None:
    if len(found) != len(wanted) or any(
        length not in (None, actual) for length, actual in zip(wanted, found, strict=True)
    ):
        lengths = ", ".join("any" if length is None else str(length) for length in wanted)
        raise ValueError(f"{name} must have shape ({lengths}), not {found}")
