"""What every form of trips is read into, before it is checked, sorted and cut."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from trajdata.arrays import Bools, Floats, Ints, Texts
from trajdata.reading.account import Account
from trajdata.reading.trips.options import ReadOptions


@dataclass(kw_only=True)
class Points:
    """Points as the file has them: unsorted, with NaN for what is unreadable.

    Attributes:
        offsets, trip_ids, user_ids: Per group of points. An id may repeat.
        marked: Whether the file marks the groups as trips, rather than as whole vehicles.
        things: What messages call a point, in the plural.
        faults: Per point, what was found wrong besides its values.
        locate: The file and row of the earliest of the marked points, in words.
    """

    lon: Floats
    lat: Floats
    time: Floats
    offsets: Ints
    trip_ids: Texts
    user_ids: Texts | None
    marked: bool
    things: str
    faults: dict[str, Bools]
    locate: Callable[[Bools], str]


def sample(n_trips: int, options: ReadOptions, account: Account) -> Ints:
    """The trips that ``max_trips`` lets through, in order."""
    if options.max_trips is None or n_trips <= options.max_trips:
        return np.arange(n_trips)
    account.count("trips outside the sample", n_trips - options.max_trips)
    rng = np.random.default_rng(options.sample_seed)
    return np.sort(rng.choice(n_trips, options.max_trips, replace=False))
