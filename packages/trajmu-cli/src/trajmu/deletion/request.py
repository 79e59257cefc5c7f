"""A request to forget, and which of a model's trips it takes."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Self

import numpy as np

from trajdata import DataError, Projection, Trajectories, ragged
from trajdata.arrays import Bools, Ints, Texts
from trajmodels import Role, Roster
from trajmu.errors import SettingsError

# What the reader adds to the id of a trip's later pieces.
_PIECE = re.compile(r"#\d+$")


@dataclass(frozen=True, kw_only=True)
class Request:
    """What to forget: give exactly one of these.

    Attributes:
        users, trips: Ids, as the file spells them. A trip's id takes its pieces ``#2``, ``#3`` too.
        area: Longitude, latitude and a radius in metres. It takes every trip that enters.
        before: It takes every trip that starts earlier. With no time zone it is in UTC.
    """

    users: Sequence[str] = ()
    trips: Sequence[str] = ()
    area: tuple[float, float, float] | None = None
    before: datetime | None = None

    def __post_init__(self) -> None:
        for name in ("users", "trips"):
            ids = [given] if isinstance(given := getattr(self, name), str | int) else given
            object.__setattr__(self, name, tuple(dict.fromkeys(map(str, ids))))
        if sum(map(bool, (self.users, self.trips, self.area, self.before))) != 1:
            raise SettingsError("say what to forget with one of --user, --trip, --area, --before")
        if self.area is not None:
            lon, lat, radius_m = self.area
            if not (abs(lon) <= 180 and abs(lat) <= 90 and 0 < radius_m < math.inf):
                raise SettingsError("an area is a longitude, a latitude and a radius above 0 m")
        if self.before is not None and self.before.tzinfo is None:
            object.__setattr__(self, "before", self.before.replace(tzinfo=UTC))

    def __str__(self) -> str:
        if self.area is not None:
            return "every trip within {2:g} m of {0},{1}".format(*self.area)
        if self.before is not None:
            return f"every trip that starts before {self.before.isoformat()}"
        ids = self.users or self.trips
        noun = ("user" if self.users else "trip") + "s" * (len(ids) > 1)
        return f"{noun} {', '.join(map(repr, ids))}"

    def takes(self, trips: Trajectories) -> Bools:
        """Whether each trip falls under the request. An id that none has is a ``DataError``."""
        if self.area is not None:
            return _enters(trips, *self.area)
        if self.before is not None:
            return trips.time[trips.offsets[:-1]] < self.before.timestamp()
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


@dataclass(frozen=True, eq=False, kw_only=True)
class Selection:
    """What a request takes from a model. The arrays have a value for each entry of ``roster``.

    Attributes:
        row: The trip in the file, or -1 if the file lacks it.
        going: Whether the request takes it.
        doubtful: Whether the file lacks it, so that nothing shows if the request takes it.
        trip_ids: The file's ids of the trips that go.
        unlisted: How many more of the file's trips fall under the request: those that the model
            never saw, or has forgotten already.
    """

    roster: Roster
    row: Ints
    going: Bools
    doubtful: Bools
    trip_ids: Texts
    unlisted: int

    @classmethod
    def of(cls, request: Request, roster: Roster, trips: Trajectories, *, retrain: bool) -> Self:
        """``retrain`` says that the model will be trained anew, which needs no forgotten trip."""
        entry, taken = roster.locate(trips), request.takes(trips)
        listed = np.flatnonzero(entry >= 0)
        row = np.full(len(roster), -1)
        row[entry[listed[::-1]]] = listed[::-1]
        going = np.zeros(len(roster), dtype=np.bool_)
        going[entry[listed[taken[listed]]]] = True
        missing = row < 0

        # A missing trip is surely not meant only if each id has been found among the others.
        by_id = bool(request.trips or (request.users and roster.owner[0] >= 0))
        is_sure = by_id and not request.unmatched(trips.take(listed))
        if by_id and request.users:
            going |= missing & np.isin(roster.owner, roster.owner[going])
        selection = cls(
            roster=roster,
            row=row,
            going=going,
            doubtful=missing & ~going & (not is_sure),
            trip_ids=trips.trip_ids[taken & (entry >= 0)],
            unlisted=int((taken & (entry < 0)).sum()),
        )
        selection._check(request, retrain)
        return selection

    def counts(self, entries: Bools) -> dict[str, int]:
        """How many of the marked entries have each role."""
        return {role.name.lower(): int((self.roster.role[entries] == role).sum()) for role in Role}

    def has(self, role: Role, entries: Bools) -> bool:
        return bool((self.roster.role[entries] == role).any())

    def _check(self, request: Request, retrain: bool) -> None:
        found = self.row >= 0
        retained, present = self.counts(~self.going), self.counts(~self.going & found)
        if 2 * present["train"] < retained["train"]:
            raise DataError(
                f"the file holds only {present['train']:,} of the {retained['train']:,} trips that "
                "the model is to keep: give the file that it was trained on, read with the same "
                "options"
            )
        if not self.going.any():
            why = "it never saw them, or has forgotten them" if self.unlisted else "none matches"
            raise DataError(f"the model holds no trip to forget for {request}: {why}")
        if not retained["train"]:
            raise DataError("the request takes every trip that the model learned: delete the model")
        if not present["validation"]:
            raise DataError("no validation trip would be left: train a new model on what remains")
        if (lacking := self.counts(self.going & ~found)["train"]) and not retrain:
            raise DataError(
                f"the file lacks {lacking:,} of the trips to forget: give one that still holds "
                "them, or use --method retrain, which doesn't need them"
            )


def _enters(trips: Trajectories, lon: float, lat: float, radius_m: float) -> Bools:
    """By the line through the points, since a trip can cross a small area between two of them."""
    start = Projection(lon, lat).to_metres(trips.lon, trips.lat)
    step = np.diff(start, axis=0, append=start[-1:])
    step[trips.offsets[1:] - 1] = 0
    along = -(start * step).sum(axis=1) / np.maximum((step**2).sum(axis=1), 1e-9)
    nearest = start + along.clip(0, 1)[:, None] * step
    return ragged.sums(np.hypot(*nearest.T) <= radius_m, trips.offsets) > 0
