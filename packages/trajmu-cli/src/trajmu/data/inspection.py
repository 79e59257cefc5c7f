"""What a file of trips holds, how it was understood, and what it can be used for."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np

import trajdata
from trajdata import Box, DataError, Dropped, Trajectories
from trajdata.arrays import Ints
from trajmu.tasks import STUDY_TASKS

_SAMPLE_POINTS = 20_000
_CHUNK_POINTS = 2_000_000
_NEAR_M = 50
_MAP_SUFFIXES = (".png", ".svg", ".pdf")


@dataclass(frozen=True)
class RoadSummary:
    """A network, and how it fits a sample of the points.

    Attributes:
        components: Pieces of the network, ignoring direction.
        largest_component: The share of the edges that the largest holds.
        near_share: The share of points within 50 m of a road.
        misfit: Why these roads can't serve these trips, if so.
    """

    edges: int
    nodes: int
    length_km: float
    bounds: Box
    components: int
    largest_component: float
    median_distance_m: float
    near_share: float
    misfit: str | None
    understood: dict[str, str]
    dropped: Dropped
    notes: list[str]


@dataclass(frozen=True)
class Inspection:
    """``print`` it, or take `as_dict`. Counts are those of reading, before any cleaning.

    Attributes:
        users: 0 where the trips name none.
        start, end: ISO 8601, in UTC.
        interval_s: The median time between points; ``None`` if no trip has two.
        clean_trips, cleaning: What `trajdata.clean` would keep and remove.
        tasks, scenarios: For each, "ready" or what it lacks.
    """

    trips: int
    users: int
    points: int
    median_points: float
    bounds: Box
    start: str
    end: str
    interval_s: float | None
    understood: dict[str, str]
    dropped: Dropped
    notes: list[str]
    clean_trips: int
    cleaning: Dropped
    roads: RoadSummary | None
    tasks: dict[str, str]
    scenarios: dict[str, str]

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        sections = {"Trips": self._trip_rows()}
        if self.roads is not None:
            sections["Roads"] = _road_rows(self.roads)
        sections |= {"Tasks": iter(self.tasks.items()), "Scenarios": iter(self.scenarios.items())}
        return "\n".join(
            line
            for title, rows in sections.items()
            for line in (title, *(f"  {name:<16} {value}" for name, value in rows))
        )

    def _trip_rows(self) -> Iterator[tuple[str, str]]:
        yield "trips", f"{self.trips:,}"
        yield "users", f"{self.users:,}" if self.users else "not named"
        yield "points", f"{self.points:,}, a median of {self.median_points:,g} a trip"
        yield "bounds", _box_text(self.bounds)
        yield "time", f"{self.start} to {self.end}"
        if self.interval_s is not None:
            yield "interval", f"{self.interval_s:g} s (median)"
        yield from _account_rows(self)
        yield "after cleaning", f"{self.clean_trips:,} trips"
        yield from (("", f"less {count:,} {reason}") for reason, count in self.cleaning.items())


def inspect(
    trips: object, roads: object = None, *, plot: str | Path | None = None, **reading: Any
) -> Inspection:
    """Read trips, and roads if given, and sum them up. With ``plot``, draw a map there.

    ``reading`` holds the options of :func:`trajdata.read_trips`.
    """
    if plot is not None and Path(plot).suffix.lower() not in _MAP_SUFFIXES:
        raise DataError(f"the map {plot} must end in one of {', '.join(_MAP_SUFFIXES)}")
    loaded_roads = None if roads is None else trajdata.load_roads(roads)
    loaded = trajdata.read_trips(trips, **reading)
    found = loaded.trips
    if plot is not None:
        from trajmu.data.overview_map import draw_map

        draw_map(found, None if loaded_roads is None else loaded_roads.roads, plot)

    road_summary = None if loaded_roads is None else _sum_up_roads(loaded_roads, found)
    clean_trips, cleaning = _count_cleaning(found)
    users = 0 if found.user_ids is None else len(set(found.user_ids))
    sample = _sample(found)
    sample = sample[~np.isin(sample, found.offsets)]
    steps_s = found.time[sample] - found.time[sample - 1]
    return Inspection(
        trips=len(found),
        users=users,
        points=found.n_points,
        median_points=float(np.median(found.lengths)),
        bounds=found.bounds,
        start=_iso(found.time.min()),
        end=_iso(found.time.max()),
        interval_s=round(float(np.median(steps_s)), 6) if len(steps_s) else None,
        understood=loaded.understood,
        dropped=loaded.dropped,
        notes=loaded.notes,
        clean_trips=clean_trips,
        cleaning=cleaning,
        roads=road_summary,
        tasks={
            name: _readiness(task.needs_roads, road_summary, clean_trips)
            for name, task in STUDY_TASKS.items()  # Loading a plug-in would load torch.
        },
        scenarios={"user": "ready" if users > 1 else "needs several users", "area": "ready"},
    )


def _sample(trips: Trajectories) -> Ints:
    size = min(trips.n_points, _SAMPLE_POINTS)
    return np.random.default_rng(0).choice(trips.n_points, size, replace=False)


def _count_cleaning(trips: Trajectories) -> tuple[int, Dropped]:
    # In pieces, so that a large file is not held twice.
    kept, removed = 0, Counter[str]()
    cuts = np.flatnonzero(np.diff(trips.offsets[:-1] // _CHUNK_POINTS)) + 1
    for piece in np.split(np.arange(len(trips)), cuts):
        cleaned, dropped = trajdata.clean(trips.take(piece))
        kept += len(cleaned)
        removed.update(dropped)
    return kept, dict(removed)


def _sum_up_roads(loaded: trajdata.LoadedRoads, trips: Trajectories) -> RoadSummary:
    roads, sample = loaded.roads, _sample(trips)
    xy = roads.projection.to_metres(trips.lon[sample], trips.lat[sample])
    distance_m = roads.candidates(xy, k=1, grow=True).distance_m[:, 0]
    sizes = np.unique(roads.graph.piece, return_counts=True)[1]
    try:
        trajdata.check_fit(trips, roads)
        misfit = None
    except DataError as error:
        misfit = str(error)
    return RoadSummary(
        edges=len(roads),
        nodes=roads.n_nodes,
        length_km=round(float(roads.length_m.sum()) / 1000, 3),
        bounds=roads.bounds,
        components=len(sizes),
        largest_component=round(float(sizes.max()) / len(roads), 4),
        median_distance_m=round(float(np.median(distance_m)), 2),
        near_share=round(float(np.mean(distance_m <= _NEAR_M)), 4),
        misfit=misfit,
        understood=loaded.understood,
        dropped=loaded.dropped,
        notes=loaded.notes,
    )


def _readiness(needs_roads: bool, roads: RoadSummary | None, clean_trips: int) -> str:
    if needs_roads and (roads is None or roads.misfit):
        return "needs --roads" if roads is None else "needs roads that fit the trips"
    try:
        trajdata.split_trips(clean_trips, seed=0)
    except DataError as error:
        return str(error)
    return "ready"


def _road_rows(roads: RoadSummary) -> Iterator[tuple[str, str]]:
    yield "edges", f"{roads.edges:,} directed, {roads.length_km:,.1f} km, {roads.nodes:,} nodes"
    yield "bounds", _box_text(roads.bounds)
    yield "components", f"{roads.components:,}; the largest has {roads.largest_component:.1%}"
    near = f"{roads.near_share:.0%} within {_NEAR_M} m"
    yield "points to roads", f"{roads.median_distance_m:,.1f} m (median), {near}"
    yield from _account_rows(roads)


def _account_rows(account: Inspection | RoadSummary) -> Iterator[tuple[str, str]]:
    yield from account.understood.items()
    yield from (("dropped", f"{count:,} {reason}") for reason, count in account.dropped.items())
    yield from (("note", text) for text in account.notes)


def _box_text(box: Box) -> str:
    return ", ".join(f"{side:.5f}" for side in box) + " (west, south, east, north)"


def _iso(seconds: float) -> str:
    moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=float(seconds))
    return moment.isoformat().replace("+00:00", "Z")
