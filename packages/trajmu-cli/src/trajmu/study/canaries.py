"""Mirrored canaries: twins of a trip, one moved by some noise and one by its opposite."""

from dataclasses import dataclass, replace

import numpy as np

from trajdata import Projection, Split, Trajectories, ragged
from trajdata.arrays import Ints
from trajmu.errors import SettingsError

# Enough to tell the twins apart, and little enough that a trip's road labels still hold.
NOISE_M = 15.0


@dataclass(frozen=True, eq=False)
class Canaries:
    """The original model trains on ``trained``, and every method is asked to forget them."""

    trained: Ints
    held_out: Ints


def plant(
    trips: Trajectories, split: Split, count: int, *, seed: int
) -> tuple[Trajectories, Split, Canaries]:
    """Turn ``count`` training trips into pairs of twins, which are then in none of the sets."""
    if count > len(split.train) // 2:
        raise SettingsError(
            f"{count:,} canaries are more than half of the {len(split.train):,} training trips"
        )
    rng = np.random.default_rng(seed)
    first, second = rng.choice(split.train, count, replace=False), len(trips) + np.arange(count)
    heads = rng.random(count) < 0.5
    canaries = Canaries(np.where(heads, first, second), np.where(heads, second, first))
    if count == 0:
        return trips, split, canaries

    trips = trips.take(np.concatenate([np.arange(len(trips)), first]))
    ones, others = (ragged.gather(trips.offsets, twins)[0] for twins in (first, second))
    lon, lat = trips.lon.copy(), trips.lat.copy()
    projection = Projection.around(lon[ones], lat[ones])
    xy = projection.to_metres(lon[ones], lat[ones])
    noise = rng.normal(0, NOISE_M, xy.shape)
    lon[ones], lat[ones] = projection.to_degrees(xy + noise)
    lon[others], lat[others] = projection.to_degrees(xy - noise)
    train = np.setdiff1d(split.train, first)
    return replace(trips, lon=lon, lat=lat), replace(split, train=train), canaries
