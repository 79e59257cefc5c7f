"""Trips as flat arrays plus offsets."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from trajdata import ragged
from trajdata.arrays import Bools, Floats, Ints, Texts
from trajdata.errors import DataError
from trajdata.geometry import Box


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Trajectories:
    """A set of trips. Trip ``i`` is the points ``offsets[i]`` to ``offsets[i + 1]``, in time order.

    Attributes:
        lon, lat: WGS-84 degrees, per point.
        time: Seconds since 1970 in UTC, per point.
        offsets: One more than there are trips.
        trip_ids: Text, per trip.
        user_ids: Text, per trip, or ``None`` where the data names no users.
    """

    lon: Floats
    lat: Floats
    time: Floats
    offsets: Ints
    trip_ids: Texts
    user_ids: Texts | None = None

    def __post_init__(self) -> None:
        if len(self.offsets) == 0 or self.offsets[0] != 0 or (self.lengths < 0).any():
            raise DataError("offsets must start at 0 and never fall")
        if not len(self.lon) == len(self.lat) == len(self.time) == self.n_points:
            raise DataError(f"lon, lat and time must each hold {self.n_points} points")
        if any(ids is not None and len(ids) != len(self) for ids in (self.trip_ids, self.user_ids)):
            raise DataError(f"trip_ids and user_ids must each hold {len(self)} ids")

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self):,} trips, {self.n_points:,} points>"

    @property
    def n_points(self) -> int:
        return int(self.offsets[-1])

    @property
    def lengths(self) -> Ints:
        """The number of points in each trip."""
        return np.diff(self.offsets)

    @property
    def bounds(self) -> Box:
        return Box.of(self.lon, self.lat)

    def take(self, trips: Ints) -> Self:
        """These trips, in this order."""
        return type(self)(**self._fields_of(trips))  # type: ignore[arg-type]

    def keep_points(self, keep: Bools) -> "Trajectories":
        """The same trips with only the points marked in ``keep``."""
        return Trajectories(
            lon=self.lon[keep],
            lat=self.lat[keep],
            time=self.time[keep],
            offsets=ragged.compress(self.offsets, keep),
            trip_ids=self.trip_ids,
            user_ids=self.user_ids,
        )

    def _fields_of(self, trips: Ints) -> dict[str, object]:
        """The constructor's arguments for a subset; a subclass adds its own."""
        points, offsets = ragged.gather(self.offsets, trips)
        return {
            "lon": self.lon[points],
            "lat": self.lat[points],
            "time": self.time[points],
            "offsets": offsets,
            "trip_ids": self.trip_ids[trips],
            "user_ids": None if self.user_ids is None else self.user_ids[trips],
        }
