"""Each task's job on new trips. Nothing is dropped: what a model can't process gets a status."""

import json
from dataclasses import dataclass, replace
from functools import singledispatch
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import nn

import trajdata
from trajdata import Box, DataError, RoadNetwork, Trajectories, ragged
from trajdata.arrays import Bools, Floats, Ints, Texts
from trajmodels import AnyTask, Card, Matching, Recovery, Roads, Similarity, Simplification
from trajmodels.matching.detours import without_detours
from trajmodels.road_tasks import slots_of
from trajmu.data.matched import road_columns
from trajmu.deletion import inputs
from trajmu.deletion.outputs import Columns, Output
from trajmu.errors import SettingsError

_MAX_GAP_S = 3600.0
_MAX_RECOVERED_POINTS = 50_000_000


@dataclass(frozen=True)
class Model:
    """What a folder holds besides the task."""

    network: nn.Module
    roads: Roads | None
    card: Card


@singledispatch
def job(task: AnyTask, model: Model, trips: Trajectories) -> Output:
    """The task's output for any trips. A plug-in adds its own with ``@job.register``."""
    raise SettingsError(f"the task {model.card.task!r} doesn't say how to apply its model")


@job.register
def _embed(task: Similarity, model: Model, trips: Trajectories, neighbours: int = 5) -> Output:
    kept, rows, _ = inputs.usable(trips, Similarity, task.settings, None, min_points=2)
    status = _texts(len(trips), "too_short")
    status[rows] = "outside_area"
    inside = np.flatnonzero(_within_reach(task.box, kept))
    status[rows := rows[inside]] = "embedded"

    columns: Columns = {"status": status}
    if len(rows):
        vectors = task.predict(model.network, task.examples(kept.take(inside)))
        found = vectors.nearest(k=neighbours)
        for rank, (others, scores) in enumerate(zip(found.rows.T, found.scores.T, strict=True), 1):
            columns[f"neighbour_{rank}"] = _spread(trips.trip_ids[rows[others]], rows, len(trips))
            columns[f"score_{rank}"] = _spread(scores, rows, len(trips))
        columns |= {f"v{i}": _spread(v, rows, len(trips)) for i, v in enumerate(vectors.values.T)}
    return Output(trips=trips, per_trip=columns)


@job.register
def _simplify(
    task: Simplification, model: Model, trips: Trajectories, rate: float | None = None
) -> Output:
    simple = task.simplify(model.network, trips, rate=rate)
    grid = task.grid
    corners = grid.projection.to_degrees(grid.cell_m * np.vstack([grid.cells, grid.cells + 1]))
    status = _texts(len(trips), "outside_area")
    status[_within_reach(Box.of(*corners), trips)] = "simplified"
    status[trips.lengths <= 2] = "too_short"
    return Output(trips=simple, per_point={"status": status.repeat(simple.lengths)})


@job.register
def _match(task: Matching, model: Model, trips: Trajectories) -> Output:
    roads, (points, runs, owner) = task.roads, _on_roads(trips, task)
    found = task.match_trips(model.network, runs)
    edge = np.full(trips.n_points, -1)
    edge[points] = found.edge
    columns = _road_columns(trips, model, edge, _spread(found.fraction, points, trips.n_points))

    confidence = np.asarray(found.probabilities, dtype=np.float64).max(axis=1)
    passed = without_detours(runs, roads, found.edge, found.fraction, confidence)
    on_route, offsets = points[passed], ragged.compress(runs.offsets, passed)
    routes = roads.routes(found.edge[passed], found.fraction[passed], offsets)
    resumed = ~routes.connected | _follows_a_break(offsets, owner)
    status = _texts(trips.n_points, "off_road")
    status[points] = "outlier"
    status[on_route] = np.where(resumed, "resumed", "matched")

    slot = slots_of(routes, offsets)
    driven = [
        json.dumps(roads.edge_ids[routes.edges[start + 1 : end + 1]].tolist(), ensure_ascii=False)
        for start, end in pairwise([-1, *slot.tolist()])
    ]
    columns["route"] = _spread(np.array(driven, dtype=object), on_route, trips.n_points)
    columns |= {"status": status, "gps_lon": trips.lon, "gps_lat": trips.lat}
    lines: list[list[Floats]] = [[] for _ in range(len(trips))]
    trip = ragged.owners(trips.offsets)[on_route]
    for start, end in pairwise(np.union1d(offsets, np.flatnonzero(resumed)).tolist()):
        lines[trip[start]].append(_line(roads, routes.edges[slot[start] : slot[end - 1] + 1]))
    placed = replace(_plain(trips), lon=columns.pop("lon"), lat=columns.pop("lat"))
    return Output(trips=placed, per_point=columns, lines=lines)


@job.register
def _recover(
    task: Recovery, model: Model, trips: Trajectories, every_s: float | None = None
) -> Output:
    every_s = every_s or model.card.interval_s
    points, runs, owner = _on_roads(trips, task.matching)
    step_s = np.diff(runs.time, prepend=0) * (ragged.positions(runs.offsets) > 0)
    if step_s[step_s <= _MAX_GAP_S].sum() / every_s > _MAX_RECOVERED_POINTS:
        raise SettingsError(
            f"a point every {every_s:g} s makes over {_MAX_RECOVERED_POINTS:,}: "
            "raise --every-s, or give fewer trips at a time"
        )
    full, _ = task.recover(model.network, runs, interval_s=every_s, max_gap_s=_MAX_GAP_S)
    status = np.where(full.edge < 0, "no_route", "recovered").astype(object)
    resumed = (step_s > _MAX_GAP_S) | _follows_a_break(runs.offsets, owner)
    status[full.observed] = np.where(resumed, "resumed", "observed")

    # The points that are off the roads go back in, each before the next given one.
    away = np.setdiff1d(np.arange(trips.n_points), points)
    at = np.append(np.flatnonzero(full.observed), full.n_points)[np.searchsorted(points, away)]
    trip = np.insert(owner.repeat(full.lengths), at, ragged.owners(trips.offsets)[away])
    whole = replace(
        _plain(trips),
        lon=np.insert(full.lon.round(7), at, trips.lon[away]),
        lat=np.insert(full.lat.round(7), at, trips.lat[away]),
        time=np.insert(full.time, at, trips.time[away]),
        offsets=ragged.offsets_of(np.bincount(trip, minlength=len(trips))),
    )
    edge = np.insert(full.edge, at, -1)
    fraction = np.where(edge < 0, np.nan, np.insert(full.fraction, at, 0))
    columns = _road_columns(whole, model, edge, fraction) | {
        "status": np.insert(status, at, "off_road")
    }
    del columns["lon"], columns["lat"]
    return Output(trips=whole, per_point=columns)


def _within_reach(area: Box, trips: Trajectories) -> Bools:
    """Whether most of a trip lies within the area's own size of it. Beyond, places look alike."""
    west, south, east, north = area
    near = Box(2 * west - east, 2 * south - north, 2 * east - west, 2 * north - south)
    return 2 * ragged.sums(near.contains(trips.lon, trips.lat), trips.offsets) > trips.lengths


def _on_roads(trips: Trajectories, task: Matching) -> tuple[Ints, Trajectories, Ints]:
    """The points that have a road in reach, their unbroken runs as trips, and each run's trip."""
    roads, radius_m = task.roads, task.settings.radius_m
    trajdata.check_fit(trips, roads)
    xy = roads.projection.to_metres(trips.lon, trips.lat)
    near: Bools = roads.candidates(xy, k=1, radius_m=radius_m).edge[:, 0] >= 0
    if not near.any():
        raise DataError(f"no point lies within {radius_m:g} m of the model's roads")
    points = np.flatnonzero(near)
    trip = ragged.owners(trips.offsets)[points]
    starts = np.flatnonzero((np.diff(points, prepend=-2) > 1) | (np.diff(trip, prepend=-1) > 0))
    runs = Trajectories(
        lon=trips.lon[points],
        lat=trips.lat[points],
        time=trips.time[points],
        offsets=np.append(starts, len(points)),
        trip_ids=trips.trip_ids[trip[starts]],
    )
    return points, runs, trip[starts]


def _follows_a_break(offsets: Ints, owner: Ints) -> Bools:
    """Whether each point starts a run that is not its trip's first."""
    follows = np.zeros(offsets[-1], dtype=np.bool_)
    follows[offsets[1:-1]] = np.diff(owner) == 0
    return follows


def _road_columns(trips: Trajectories, model: Model, edge: Ints, fraction: Floats) -> Columns:
    if model.roads is None:
        raise DataError("the model folder is damaged: it has no roads")
    return road_columns(trips, model.roads.network, model.roads.backward, edge, fraction)


def _line(roads: RoadNetwork, edges: Ints) -> Floats:
    """The whole edges of a stretch of route, as one line."""
    vertices, offsets = ragged.gather(roads.offsets, edges)
    vertices = np.delete(vertices, offsets[1:-1])
    return np.column_stack([roads.lon[vertices], roads.lat[vertices]])


def _plain(trips: Trajectories) -> Trajectories:
    """Without any labels, which would not fit other points."""
    return trips.keep_points(np.ones(trips.n_points, dtype=np.bool_))


def _texts(count: int, text: str) -> Texts:
    return np.full(count, text, dtype=object)


def _spread(values: NDArray[Any], rows: Ints, count: int) -> NDArray[Any]:
    """A column with these values in these rows, and the others empty."""
    column = np.full(count, None if values.dtype == object else np.nan, dtype=values.dtype)
    column[rows] = values
    return column
