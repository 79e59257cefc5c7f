"""Which trips a model has seen, in a form that finds them again but can't give them back."""

from dataclasses import dataclass
from enum import IntEnum
from hashlib import blake2b
from itertools import product
from typing import Self

import numpy as np

from trajdata import Split, Trajectories, ragged
from trajdata.arrays import Floats, Ints

# These are part of the folder's format: with other values no stored fingerprint would be found.
_STEP_S, _STEP_DEGREES = 10.0, 1e-4
# How far saving a file again may move a value, in steps: a second, or the fifth decimal.
_SLACK = 0.1


class Role(IntEnum):
    """What a trip was used for. Validation trips chose when to stop; test trips shaped nothing."""

    TRAIN = 0
    VALIDATION = 1
    TEST = 2


@dataclass(frozen=True, eq=False)
class Roster:
    """A model's trips, in the order of their fingerprints.

    Attributes:
        role: Each one's :class:`Role`.
        owner: A number that the trips of one user share, or -1 where the data names no users. It
            tells when a file holds only some of a user's trips, and says nothing of their id.
    """

    fingerprint: Ints
    role: Ints
    owner: Ints

    @classmethod
    def of(cls, trips: Trajectories, split: Split) -> Self:
        """``trips`` are distinct, and as they were read: before any cleaning."""
        role = np.full(len(trips), Role.TRAIN, dtype=np.int64)
        role[split.validation], role[split.test] = Role.VALIDATION, Role.TEST
        owner = np.full(len(trips), -1)
        if trips.user_ids is not None:
            owner = np.unique(trips.user_ids, return_inverse=True)[1]
        found = fingerprints(trips)
        return cls(found, role, owner).take(np.argsort(found))

    def __len__(self) -> int:
        return len(self.fingerprint)

    def take(self, entries: Ints) -> Self:
        """Owners are numbered anew as they appear, so that no order of ids and no gap is left."""
        owner = self.owner[entries]
        _, first, same = np.unique(owner, return_index=True, return_inverse=True)
        owner = np.where(owner < 0, -1, first.argsort().argsort()[same])
        return type(self)(self.fingerprint[entries], self.role[entries], owner)

    def locate(self, trips: Trajectories) -> Ints:
        """The entry of each trip, or -1. Copies of a trip share one."""
        steps = _outline(trips)
        entry = np.full(len(trips), -1)
        unfound = np.ones(len(self), dtype=np.bool_)
        # A value near the border of its step may have been rounded across it. So where the exact
        # fingerprints leave entries unfound, the other side of each such border is tried too.
        here = np.rint(steps)
        beyond, near = here + np.sign(steps - here), np.abs(steps - here) >= 0.5 - _SLACK
        for crossed in sorted(product([False, True], repeat=steps.shape[1]), key=sum):
            rows = np.flatnonzero((entry < 0) & near[:, list(crossed)].all(axis=1))
            tried = _hashes(np.where(crossed, beyond[rows], here[rows]))
            place = np.searchsorted(self.fingerprint, tried).clip(max=len(self) - 1)
            hit = (self.fingerprint[place] == tried) & unfound[place]
            entry[rows[hit]], unfound[place[hit]] = place[hit], False
            if not unfound.any():
                break
        return entry


def fingerprints(trips: Trajectories) -> Ints:
    """A 64-bit hash of where and when each trip starts and ends, and of its mean position."""
    return _hashes(np.rint(_outline(trips)))


def _outline(trips: Trajectories) -> Floats:
    """Eight numbers a trip, each counted in its steps. No id is among them."""
    first, last = trips.offsets[:-1], trips.offsets[1:] - 1
    places = [
        part
        for degrees in (trips.lon, trips.lat)
        for part in (
            degrees[first],
            degrees[last],
            ragged.sums(degrees, trips.offsets) / trips.lengths,
        )
    ]
    times = np.column_stack([trips.time[first], trips.time[last]])
    return np.hstack([times / _STEP_S, np.column_stack(places) / _STEP_DEGREES])


def _hashes(steps: Floats) -> Ints:
    digests = (blake2b(row.tobytes(), digest_size=8).digest() for row in steps.astype("<i8"))
    return np.frombuffer(b"".join(digests), dtype="<i8").astype(np.int64)
