"""Where a table's forget and retain trips run, coarse enough to be passed around.

The forget set is the trips of people who asked to be deleted, so no trip is stored. A map says
roughly how many people crossed each square of a grid, and nothing where they were few.
"""

import hashlib
import json
import zlib
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from trajdata import Box, Projection, Trajectories, ragged, replacing
from trajdata.arrays import Floats, Ints
from trajmu.errors import SettingsError
from trajmu.results import Record, key_of

#: A square that fewer users crossed stays blank. Without user ids, each trip counts as a user.
FEWEST_USERS = 3
SMALLEST_SQUARE_M = 50.0
_MOST_SQUARES_A_SIDE = 240
_MOST_POINTS_A_SET = 250_000
# Across a longer gap, a straight line says little about the way that was taken.
_LONGEST_STEP_SQUARES = 8


class TripMap(NamedTuple):
    """Two grids, from the south-west. 0 is blank, and each level up means twice as many users.

    Attributes:
        centre: The Area scenario's, in squares east and north of the corner. Else empty.
    """

    forget: NDArray[np.uint8]
    retain: NDArray[np.uint8]
    square_m: float
    centre: Floats


def write_map(
    folder: str | Path, cell: Record, trips: Trajectories, forget: Ints, retain: Ints
) -> None:
    """Store the map of one of ``Results.cells``. ``forget`` and ``retain`` index ``trips``."""
    # One frame for all the scenarios and ratios of a training set, so that their maps line up.
    train = _sample(trips, np.union1d(forget, retain))
    box = Box.of(train.lon, train.lat, trim=0.01)
    projection = Projection.around(train.lon, train.lat)
    inside = box.contains(train.lon, train.lat)
    xy = projection.to_metres(train.lon[inside], train.lat[inside])
    corner, extent_m = xy.min(axis=0), np.ptp(xy, axis=0)
    square_m = max(SMALLEST_SQUARE_M, 10 * np.ceil(extent_m.max() / _MOST_SQUARES_A_SIDE / 10))
    columns, rows = (extent_m // square_m).astype(int) + 1

    def in_squares(lon: Floats, lat: Floats) -> Floats:
        return np.asarray((projection.to_metres(lon, lat) - corner) / square_m)

    def levels(indices: Ints) -> NDArray[np.uint8]:
        some = _sample(trips, indices)
        users = _users_per_square(some, in_squares(some.lon, some.lat), rows, columns)
        return np.log2(np.maximum(2 * users / FEWEST_USERS, 1)).astype(np.uint8)

    centre = in_squares(*cell["centre"]) if cell.get("centre") else np.empty(0)
    found = TripMap(levels(forget), levels(retain), square_m, centre)
    with replacing(_path(folder, cell)) as partial:
        np.savez_compressed(partial, **found._asdict())


def read_map(folder: str | Path, cell: Record) -> TripMap | None:
    """The cell's map, or ``None`` where the folder has none."""
    path = _path(folder, cell)
    if not path.exists():
        return None
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as kept:
            return TripMap(kept["forget"], kept["retain"], float(kept["square_m"]), kept["centre"])
    except (BadZipFile, EOFError, KeyError, ValueError, zlib.error):
        raise SettingsError(f"{path} is damaged: delete it for a report without that map") from None


def _path(folder: str | Path, cell: Record) -> Path:
    """Named by a hash, since the key holds names from users' files."""
    key = json.dumps(key_of(cell), default=float)
    return Path(folder, "maps", f"{hashlib.sha256(key.encode()).hexdigest()[:16]}.npz")


def _sample(trips: Trajectories, indices: Ints) -> Trajectories:
    shuffled = np.random.default_rng(0).permutation(indices)
    n_fit = np.searchsorted(np.cumsum(trips.lengths[shuffled]), _MOST_POINTS_A_SET)
    return trips.take(shuffled[: n_fit + 1])


def _users_per_square(trips: Trajectories, xy: Floats, rows: int, columns: int) -> Ints:
    trip = ragged.owners(trips.offsets)
    ids = trips.user_ids
    user = trip if ids is None else np.unique(ids, return_inverse=True)[1][trip]

    step = np.diff(xy, axis=0, append=xy[-1:])
    length = np.hypot(*step.T)
    joined = (np.diff(trip, append=-1) == 0) & (length <= _LONGEST_STEP_SQUARES)
    pieces = np.where(joined, length, 0).astype(np.int64) + 1
    offsets = ragged.offsets_of(pieces)
    start = ragged.owners(offsets)
    along = ragged.positions(offsets) / pieces[start]
    x, y = np.floor(xy[start] + along[:, None] * step[start]).T

    inside = (x >= 0) & (x < columns) & (y >= 0) & (y < rows)
    square = (y * columns + x)[inside].astype(np.int64)
    visits = np.unique(user[start][inside] * (rows * columns) + square)
    return np.bincount(visits % (rows * columns), minlength=rows * columns).reshape(rows, columns)
