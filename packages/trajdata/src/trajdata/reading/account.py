"""What a reader tells about its work, so that no choice and no loss is silent."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from trajdata.arrays import Bools
from trajdata.errors import DataError, Dropped


@dataclass(frozen=True, eq=False, kw_only=True)
class Account:
    """How a source was read.

    Attributes:
        dropped: What was left out, by reason. A reason for bad rows says where the first is.
        understood: The form, the columns and the units, in words.
        notes: Assumptions that the user should check.
    """

    dropped: Dropped = field(default_factory=dict)
    understood: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def count(self, reason: str, count: int) -> None:
        if count:
            self.dropped[reason] = self.dropped.get(reason, 0) + int(count)

    def screen(
        self, things: str, faults: Mapping[str, Bools], locate: Callable[[Bools], str]
    ) -> Bools:
        """Which things have none of the faults. Each of the others is counted under its first.

        Raises:
            DataError: If most have one: then the file was misunderstood.
        """
        good = np.ones(len(next(iter(faults.values()))), dtype=np.bool_)
        counts = {}
        for fault, marked in faults.items():
            if (bad := good & marked).any():
                counts[f"{things} {fault} (first: {locate(bad)})"] = int(bad.sum())
                good &= ~bad
        if 2 * sum(counts.values()) > len(good):
            worst = max(counts, key=counts.__getitem__)
            raise DataError(
                f"most {things} are unusable: of {len(good):,}, there are {counts[worst]:,} {worst}"
            )
        self.dropped.update(counts)
        return good
