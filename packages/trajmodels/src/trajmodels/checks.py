"""Checks of settings and trips that the tasks share."""

import math
from collections.abc import Container
from dataclasses import fields
from typing import Any

import numpy as np

from trajdata import DataError, Trajectories, ragged


def check_numbers(
    settings: Any, *, may_be_zero: Container[str] = (), shares: Container[str] = ()
) -> None:
    """Numbers are positive and finite, shares are at most 1, and a dropout leaves something."""
    for name in (each.name for each in fields(settings)):
        value = getattr(settings, name)
        if isinstance(value, bool) or not isinstance(value, int | float):
            continue
        if name == "dropout":
            if not 0 <= value < 1:
                raise ValueError(f"dropout must be in [0, 1), not {value}")
        elif not (0 < value < math.inf or (value == 0 and name in may_be_zero)):
            wanted = "zero or more" if name in may_be_zero else "positive"
            raise ValueError(f"{name} must be {wanted}, not {value}")
        elif name in shares and value > 1:
            raise ValueError(f"{name} is a share and must be at most 1, not {value}")


def check_heads(width: int, heads: int) -> None:
    if width % heads or width % 2:
        raise ValueError(f"width must be even and a multiple of {heads} heads, not {width}")


def require_finite(trips: Trajectories) -> None:
    broken = ~(np.isfinite(trips.lon) & np.isfinite(trips.lat) & np.isfinite(trips.time))
    if broken.any():
        trip = trips.trip_ids[ragged.owners(trips.offsets)[broken.argmax()]]
        raise DataError(f"trip {trip} has a coordinate or a time that is not finite")


def require_trips(count: int) -> None:
    if count == 0:
        raise DataError("there are no trips")


def require_points(trips: Trajectories) -> None:
    """There are trips, and each has points, all of them finite."""
    require_trips(len(trips))
    if not trips.lengths.all():
        raise DataError(f"trip {trips.trip_ids[trips.lengths.argmin()]} has no points")
    require_finite(trips)
