"""A request to forget, and which trips fall under it."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Self
from zoneinfo import ZoneInfo, available_timezones

import numpy as np

from trajdata import DataError, Projection, Trajectories, clean, ragged
from trajdata.arrays import Bools
from trajmu.errors import SettingsError

# What the reader adds to the id of a trip's later pieces.
_PIECE = re.compile(r"#\d+$")


@dataclass(frozen=True, kw_only=True)
class Request:
    """What to forget: give exactly one of these.

    Attributes:
        users, trips: Ids, as the file spells them. A trip's id takes its pieces ``#2``, ``#3`` too.
        area: Longitude, latitude and a radius in metres. It takes every trip that enters.
        before: It takes every trip that starts earlier. With no time zone, it is in the one that
            the trips are read in.
    """

    users: Sequence[str] = ()
    trips: Sequence[str] = ()
    area: tuple[float, float, float] | None = None
    before: datetime | None = None

    def __post_init__(self) -> None:
        for name in ("users", "trips"):
            ids = [given] if np.isscalar(given := getattr(self, name)) else given
            object.__setattr__(self, name, tuple(dict.fromkeys(map(str, ids))))
        if sum(map(bool, (self.users, self.trips, self.area, self.before))) != 1:
            raise SettingsError("say what to forget with one of --user, --trip, --area, --before")
        if self.area is not None:
            lon, lat, radius_m = self.area
            if not (abs(lon) <= 180 and abs(lat) <= 90 and 0 < radius_m < math.inf):
                raise SettingsError("an area is a longitude, a latitude and a radius above 0 m")
        if not isinstance(self.before, datetime | None):
            raise SettingsError(f"before takes a datetime, not {self.before!r}")

    def __str__(self) -> str:
        if self.area is not None:
            return "every trip within {2:g} m of {0},{1}".format(*self.area)
        if self.before is not None:
            return f"every trip that starts before {self.before.isoformat()}"
        ids = self.users or self.trips
        noun = ("user" if self.users else "trip") + "s" * (len(ids) > 1)
        return f"{noun} {', '.join(map(repr, ids))}"

    def in_zone(self, zone: str) -> Self:
        """This request, with a date that states no time zone placed in ``zone``."""
        if self.before is None or self.before.tzinfo is not None:
            return self
        if zone == "UTC":
            return replace(self, before=self.before.replace(tzinfo=UTC))
        # The reader takes a zone's name in any case.
        known = {name.lower(): name for name in available_timezones()}
        if zone.lower() not in known:
            raise SettingsError(f"give --before its offset in {zone}, as in 2024-03-01T00:00+01:00")
        return replace(self, before=self.before.replace(tzinfo=ZoneInfo(known[zone.lower()])))

    def takes(self, trips: Trajectories) -> Bools:
        """Whether each trip falls under the request. An id that none has is a ``DataError``."""
        if self.area is not None:
            # A stray fix bends the line away from where the trip went, and what a model learned.
            return _enters(trips, *self.area) | _enters(clean(trips, min_points=0)[0], *self.area)
        if self.before is not None:
            moment = self.before if self.before.tzinfo else self.before.replace(tzinfo=UTC)
            return trips.time[trips.offsets[:-1]] < moment.timestamp()
        if self.users and trips.user_ids is None:
            raise DataError("these trips name no users: give their column with --user-column")
        if unknown := self.unmatched(trips):
            raise DataError(
                f"no trip in the file has the {'user' if self.users else 'trip'} id "
                f"{', '.join(map(repr, unknown))}: forgetting needs a file that still holds them"
            )
        wanted = {*self.users, *self.trips}
        return np.array([not wanted.isdisjoint(names) for names in self._names(trips)])

    def unmatched(self, trips: Trajectories) -> list[str]:
        """The request's ids that none of these trips has."""
        present = set().union(*self._names(trips))
        return [name for name in (*self.users, *self.trips) if name not in present]

    def _names(self, trips: Trajectories) -> list[tuple[str, ...]]:
        if self.users and trips.user_ids is not None:
            return [(name,) for name in trips.user_ids]
        return [(name, _PIECE.sub("", name)) for name in trips.trip_ids]


def _enters(trips: Trajectories, lon: float, lat: float, radius_m: float) -> Bools:
    """By the line through the points, since a trip can cross a small area between two of them."""
    start = Projection(lon, lat).to_metres(trips.lon, trips.lat)
    step = np.diff(start, axis=0, append=start[-1:])
    step[trips.offsets[1:] - 1] = 0
    along = -(start * step).sum(axis=1) / np.maximum((step**2).sum(axis=1), 1e-9)
    nearest = start + along.clip(0, 1)[:, None] * step
    return ragged.sums(np.hypot(*nearest.T) <= radius_m, trips.offsets) > 0
