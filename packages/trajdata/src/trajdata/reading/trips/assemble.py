"""From a file's points to trips: the same checks, order and cuts for every form."""

from dataclasses import replace

import numpy as np

from trajdata import ragged
from trajdata.arrays import Bools, Ints
from trajdata.datum import gcj02_to_wgs84
from trajdata.errors import DataError
from trajdata.geometry import to_wgs84
from trajdata.reading import limits
from trajdata.reading.account import Account
from trajdata.reading.ids import distinct
from trajdata.reading.trips.forms import GAP_S
from trajdata.reading.trips.options import ReadOptions
from trajdata.reading.trips.points import Points, sample
from trajdata.trajectories import Trajectories

# The years 1900 to 2200.
_EARLIEST_S, _LATEST_S = -2_208_988_800, 7_258_118_400
_CHUNK_POINTS = 100_000


def assemble(points: Points, options: ReadOptions, account: Account) -> Trajectories:
    """The trips that these points make. The arrays are changed in place, to spare memory."""
    if options.swap_axes:
        points.lon, points.lat = points.lat, points.lon
    _screen(points, options, account)
    _sort(points)
    _drop(points, _repeats(points), f"{points.things} that repeat an earlier fix", account)
    if options.thin_s:
        reason = f"points thinned to one in {options.thin_s:g} s"
        _drop(points, _crowded(points, options.thin_s), reason, account)

    gap_s = options.gap_s if options.gap_s is not None else 0 if points.marked else GAP_S
    opens = np.zeros(len(points.time) + 1, dtype=np.bool_)
    if gap_s:
        opens[1:-1] = np.diff(points.time) > gap_s
        account.understood["trips"] = f"cut at pauses of over {gap_s:g} s"
    opens[points.offsets] = True
    offsets = np.flatnonzero(opens)
    group = points.offsets.searchsorted(offsets[:-1], "right") - 1
    trips = Trajectories(
        lon=points.lon,
        lat=points.lat,
        time=points.time,
        offsets=offsets,
        trip_ids=distinct(points.trip_ids[group]),
        user_ids=None if points.user_ids is None else points.user_ids[group],
    )
    if points.marked and (renamed := int((trips.trip_ids != points.trip_ids[group]).sum())):
        account.notes.append(f"{renamed:,} trips repeat an id, to which #2, #3... was added.")
    if trips.lengths.max() > limits.MAX_TRIP_POINTS:
        raise DataError(
            f"trip {trips.trip_ids[trips.lengths.argmax()]!r} has over {limits.MAX_TRIP_POINTS:,} "
            "points: split it with --trip-column or --gap-s, or thin it with --thin-s"
        )
    if len(chosen := sample(len(trips), options, account)) < len(trips):
        trips = trips.take(chosen)
    return _from_gcj02(trips, account) if options.datum == "gcj02" else trips


def _screen(points: Points, options: ReadOptions, account: Account) -> None:
    unreadable = ~(np.isfinite(points.lon) & np.isfinite(points.lat))
    at_zero = (points.lon == 0) & (points.lat == 0)
    if options.crs:
        points.lon, points.lat = to_wgs84(points.lon, points.lat, options.crs)
    account.understood["coordinates"] = options.crs or "WGS-84 degrees"
    outside = ~unreadable & ((np.abs(points.lon) > 180) | (np.abs(points.lat) > 90))
    if 2 * outside.sum() > (~unreadable & ~at_zero).sum() and not options.crs:
        lon, lat = points.lon[outside.argmax()], points.lat[outside.argmax()]
        advice = "if they are metres, name their projection with --crs"
        if abs(lon) <= 90 and abs(lat) <= 180:
            advice = f"they look swapped, so {'drop' if options.swap_axes else 'use'} --swap-axes"
        raise DataError(f"longitude {lon:.10g} and latitude {lat:.10g} are out of range: {advice}")
    timeless = ~((points.time > _EARLIEST_S) & (points.time < _LATEST_S))
    faults = points.faults | {
        "with no readable position": unreadable,
        "with no readable time": timeless,
        "with a position out of range": outside,
        "at (0, 0)": at_zero,
    }
    try:
        _keep(points, account.screen(points.things, faults, points.locate))
    except DataError as error:
        if 2 * timeless.sum() <= len(timeless):
            raise
        raise DataError(f"{error}; they were read as {account.understood['times']}") from None


def _keep(points: Points, keep: Bools) -> None:
    if not keep.all():
        points.offsets = points.offsets - np.flatnonzero(~keep).searchsorted(points.offsets)
        points.lon = points.lon[keep]
        points.lat = points.lat[keep]
        points.time = points.time[keep]


def _drop(points: Points, marked: Bools, reason: str, account: Account) -> None:
    account.count(reason, int(marked.sum()))
    _keep(points, ~marked)


def _groups_with(steps: Bools, offsets: Ints) -> tuple[Ints, Ints]:
    """The points of the groups that hold a marked step, and the group of each of those points."""
    within = np.concatenate([[False], steps, [False]])
    within[offsets] = False
    groups = np.unique(offsets.searchsorted(np.flatnonzero(within), "right") - 1)
    members, cuts = ragged.gather(offsets, groups)
    return members, ragged.owners(cuts)


def _sort(points: Points) -> None:
    members, group = _groups_with(points.time[1:] < points.time[:-1], points.offsets)
    order = members[np.lexsort((points.time[members], group))]
    for values in (points.lon, points.lat, points.time):
        values[members] = values[order]


def _repeats(points: Points) -> Bools:
    members, group = _groups_with(points.time[1:] == points.time[:-1], points.offsets)
    keys = np.stack([points.lat[members], points.lon[members], points.time[members], group])
    order = np.lexsort(keys)
    repeats = np.zeros(len(points.time), dtype=np.bool_)
    repeats[members[order[1:]]] = (np.diff(keys[:, order]) == 0).all(axis=0)
    return repeats


def _crowded(points: Points, span_s: float) -> Bools:
    """Whether a point shares its span, counted from its group's start, with the one before."""
    first = points.offsets[ragged.owners(points.offsets)]
    span = (points.time - points.time[first]) // span_s
    crowded: Bools = (np.diff(span, prepend=-1) == 0) & (np.arange(len(span)) != first)
    return crowded


def _from_gcj02(trips: Trajectories, account: Account) -> Trajectories:
    account.understood["coordinates"] = "GCJ-02 degrees, converted to WGS-84"
    lon, lat = np.empty_like(trips.lon), np.empty_like(trips.lat)
    for start in range(0, trips.n_points, _CHUNK_POINTS):
        chunk = slice(start, start + _CHUNK_POINTS)
        lon[chunk], lat[chunk] = gcj02_to_wgs84(trips.lon[chunk], trips.lat[chunk])
    return replace(trips, lon=lon, lat=lat)
