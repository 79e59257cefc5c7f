"""Which of a model's trips a request takes, as far as the given file shows it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from trajdata import DataError, Trajectories
from trajdata.arrays import Bools, Ints, Texts
from trajmodels import Role, Roster
from trajmu.deletion.receipt import describe_counts
from trajmu.deletion.request import Request


@dataclass(frozen=True, eq=False, kw_only=True)
class Selection:
    """What a request takes from a model. It prints as the dry run does.

    The first three arrays have a value for each entry of ``roster``.

    Attributes:
        row: The trip in the file, or -1 if the file lacks it.
        going: Whether the request takes it.
        doubtful: Whether the file lacks it, so that nothing shows if the request takes it.
        trip_ids: The file's ids of the trips that go.
        unlisted: How many more of the file's trips fall under the request: those that the model
            never saw, or has forgotten already.
    """

    request: Request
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
        going, spared = (np.isin(np.arange(len(roster)), entry[m]) for m in (taken, ~taken))
        missing = row < 0

        # A trip with a copy under another id may be listed as that one's, so it proves no owner.
        own = going & ~spared
        theirs = np.isin(roster.owner, roster.owner[own])
        if request.users and roster.owner[0] >= 0:
            _refuse_other_spellings(trips, row[theirs & ~going & ~missing])
            going |= theirs
        # Once each id has led to its owner, the others' missing trips are surely not meant. The
        # owner's own may be pieces of a requested trip.
        by_id = bool(request.users or request.trips)
        is_sure = by_id and not request.unmatched(trips.take(listed[own[entry[listed]]]))
        selection = cls(
            request=request,
            roster=roster,
            row=row,
            going=going,
            doubtful=missing & ~going & (theirs | (not is_sure)),
            trip_ids=trips.trip_ids[taken & (entry >= 0)],
            unlisted=int((taken & (entry < 0)).sum()),
        )
        selection._check(retrain)
        return selection

    def __str__(self) -> str:
        def trips(entries: Bools) -> str:
            return describe_counts(self.counts(entries))

        lines = [f"Forget {self.request}", f"Would remove {trips(self.going)}"]
        if self.doubtful.any():
            lines.append(f"and {trips(self.doubtful)} that the file lacks and the request may mean")
        staying = ~self.going & ~self.doubtful
        lines.append(f"Would keep {trips(staying)}")
        if unread := int((staying & (self.row < 0)).sum()):
            lines.append(
                f"The file lacks {unread:,} of those, which a full retrain would remove too"
            )
        return "\n".join([*lines, *(f"  {name!r}" for name in self.trip_ids)])

    def counts(self, entries: Bools) -> dict[str, int]:
        """How many of the marked entries have each role."""
        return {role.name.lower(): int((self.roster.role[entries] == role).sum()) for role in Role}

    def has(self, role: Role, entries: Bools) -> bool:
        return bool((self.roster.role[entries] == role).any())

    def _check(self, retrain: bool) -> None:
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
            raise DataError(f"the model holds no trip to forget for {self.request}: {why}")
        if not retained["train"]:
            raise DataError("the request takes every trip that the model learned: delete the model")
        if not present["validation"]:
            raise DataError("no validation trip would be left: train a new model on what remains")
        if (lacking := self.counts(self.going & ~found)["train"]) and not retrain:
            raise DataError(
                f"the file lacks {lacking:,} of the trips to forget: give one that still holds "
                "them, or use --method retrain, which doesn't need them"
            )


def _refuse_other_spellings(trips: Trajectories, rows: Ints) -> None:
    """Of trips that the file gives to another user, nothing tells whose they are."""
    if len(rows) and trips.user_ids is not None:
        others = ", ".join(map(repr, sorted(set(trips.user_ids[rows]))[:5]))
        raise DataError(
            f"{len(rows):,} trips that were the same user's in training now have the user id "
            f"{others}: add that to --user, or name the trips to forget with --trip"
        )
