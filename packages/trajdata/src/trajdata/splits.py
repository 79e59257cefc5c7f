"""Which trips train a model, and which of those it is asked to forget."""

from dataclasses import dataclass

import numpy as np

from trajdata import ragged
from trajdata.arrays import Bools, Ints
from trajdata.errors import DataError
from trajdata.geometry import Projection
from trajdata.trajectories import Trajectories

# Train, validation and test are 100 : 20 : 20, so each of the last two is one part in seven.
_PARTS = 7
_NEAR_M = 100_000


@dataclass(frozen=True, eq=False)
class Split:
    """Sorted indices of trips."""

    train: Ints
    validation: Ints
    test: Ints

    @property
    def unseen(self) -> Ints:
        return np.union1d(self.validation, self.test)


@dataclass(frozen=True, eq=False)
class ForgetSplit:
    """Sorted indices of trips. ``forget`` and ``retain`` make up the train set.

    Attributes:
        unseen_alike: The test trips that the same rule selects: the forgotten users', or those
            as close to the centre. It can be empty.
        centre: The Area scenario's longitude and latitude.
    """

    forget: Ints
    retain: Ints
    unseen: Ints
    unseen_alike: Ints
    centre: tuple[float, float] | None = None


def split_trips(n_trips: int, *, seed: int) -> Split:
    """Draw trips at random into train, validation and test, 100 : 20 : 20."""
    if n_trips < _PARTS:
        raise DataError(
            f"{n_trips} usable trips are too few for train, validation and test sets: "
            f"at least {_PARTS} are needed"
        )
    held_out = round(n_trips / _PARTS)
    order = np.random.default_rng(seed).permutation(n_trips)
    validation, test, train = map(np.sort, np.split(order, [held_out, 2 * held_out]))
    return Split(train, validation, test)


def forget_users(trips: Trajectories, split: Split, ratio: float, *, seed: int) -> ForgetSplit:
    """Forget every training trip of a share ``ratio`` of the users.

    With one seed, a larger ratio forgets the same users and more.
    """
    if trips.user_ids is None:
        raise DataError(
            "the User scenario needs user ids, and these trips have none: "
            "name their column with --user-column, or use the Area scenario"
        )
    _, user = np.unique(trips.user_ids, return_inverse=True)
    users = np.random.default_rng(seed).permutation(np.unique(user[split.train]))
    chosen = users[: _share_of(len(users), ratio, "users")]
    return _divide(split, np.isin(user, chosen))


def forget_area(
    trips: Trajectories, split: Split, ratio: float, *, centre: tuple[float, float] | None = None
) -> ForgetSplit:
    """Forget the share ``ratio`` of training trips whose points lie nearest a centre on average.

    The centre is a longitude and a latitude; by default, `edge_of` the trips.
    """
    n_forget = _share_of(len(split.train), ratio, "training trips")
    lon, lat = edge_of(trips) if centre is None else centre
    if not (abs(lon) <= 180 and abs(lat) <= 90):
        raise DataError(f"the centre {lon:g},{lat:g} is not a longitude and a latitude")
    point_m = np.hypot(*Projection(lon, lat).to_metres(trips.lon, trips.lat).T)
    # A centre outside the trips is fine, but not so far out that it must be a slip.
    if (gap_m := point_m.min()) > max(_NEAR_M, np.ptp(point_m)):
        raise DataError(
            f"the centre {lon:g},{lat:g} lies {gap_m / 1000:,.0f} km from the nearest point: "
            "give the longitude first"
        )
    mean_m = ragged.sums(point_m, trips.offsets) / np.maximum(trips.lengths, 1)
    nearest = split.train[np.argsort(mean_m[split.train], kind="stable")[:n_forget]]
    chosen = mean_m <= mean_m[nearest[-1]]
    # Ties at the boundary must not make the forget set larger than was asked.
    chosen[split.train] = np.isin(split.train, nearest)
    return _divide(split, chosen, (lon, lat))


def edge_of(trips: Trajectories) -> tuple[float, float]:
    """A place on the data's western edge: the median of the westernmost 2% of the points."""
    western = trips.lon <= np.quantile(trips.lon, 0.02)
    return float(np.median(trips.lon[western])), float(np.median(trips.lat[western]))


def _share_of(total: int, ratio: float, things: str) -> int:
    if not 0 < ratio < 1:
        raise DataError(f"the ratio must lie between 0 and 1, not {ratio:g}")
    count = round(ratio * total)
    if count in (0, total):
        empty = "retain" if count else "forget"
        raise DataError(f"a ratio of {ratio:g} of {total:,} {things} leaves the {empty} set empty")
    return count


def _divide(split: Split, chosen: Bools, centre: tuple[float, float] | None = None) -> ForgetSplit:
    return ForgetSplit(
        forget=split.train[chosen[split.train]],
        retain=split.train[~chosen[split.train]],
        unseen=split.unseen,
        unseen_alike=split.test[chosen[split.test]],
        centre=centre,
    )
