"""The trips and roads that a study runs on."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

import trajdata
from trajdata import RoadNetwork, Trajectories


@dataclass(frozen=True, eq=False)
class Dataset:
    """Clean trips under a name, any roads, and what reading and cleaning dropped and assumed."""

    name: str
    trips: Trajectories
    roads: RoadNetwork | None = None
    dropped: Mapping[str, int] = field(default_factory=dict)
    notes: Sequence[str] = ()
    generated: bool = False

    @classmethod
    def read(cls, trips: str | Path, roads: str | Path | None = None, **reading: Any) -> Self:
        """Read and clean trips. ``reading`` holds the options of :func:`trajdata.read_trips`."""
        network = None if roads is None else trajdata.load_roads(roads)
        loaded = trajdata.read_trips(trips, **reading)
        cleaned, dropped = trajdata.clean(loaded.trips)
        if len(cleaned) == 0:
            reasons = "; ".join(f"{count:,} {reason}" for reason, count in dropped.items())
            raise trajdata.DataError(f"no trip in {trips} is left after cleaning: {reasons}")
        name, dropped = Path(trips).absolute().name.partition(".")[0], loaded.dropped | dropped
        if network is None:
            return cls(name, cleaned, None, dropped, loaded.notes)
        dropped |= network.dropped
        return cls(name, cleaned, network.roads, dropped, loaded.notes + network.notes)

    @classmethod
    def city(cls, **options: Any) -> Self:
        """The generated city, labelled with its true edges. See :func:`trajdata.generate_city`."""
        city = trajdata.generate_city(**options)
        return cls("generated city", city.trips, city.roads, generated=True)

    def digest(self) -> str:
        """A SHA-256 of all in the data that can change a result."""
        trips, roads = self.trips, self.roads
        arrays: list[np.ndarray[Any, Any]] = [trips.lon, trips.lat, trips.time, trips.offsets]
        if trips.user_ids is not None:
            arrays.append(np.unique(trips.user_ids, return_inverse=True)[1])
        if roads is not None:
            arrays += [roads.source, roads.target, roads.lon, roads.lat, roads.road_class]
        digest = hashlib.sha256()
        for array in arrays:
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()
