"""What forgetting is given, and its account of what it did."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import unlearn
from trajdata import Trajectories
from trajdata.arrays import Ints
from trajmodels.task import Trained


@dataclass(frozen=True, eq=False, kw_only=True)
class TripSets:
    """Trips as the task's ``select`` gives them, and indices into them.

    Attributes:
        validation: For early stopping. None of them is to be forgotten.
        unseen: Test trips that the same request selects, which the audit compares ``forget`` to.
    """

    trips: Trajectories
    forget: Ints
    retain: Ints
    validation: Ints
    unseen: Ints


@dataclass(frozen=True)
class Quality:
    """A network's metrics on held-out trips, and those that are worse by more than noise."""

    before: dict[str, float | None]
    after: dict[str, float | None]
    dropped: tuple[str, ...] = ()


#: From the old and the new model to their quality, or to ``None`` if it can't be measured.
Judge: TypeAlias = Callable[[Trained, Trained], Quality | None]


@dataclass(frozen=True, kw_only=True)
class Attempt:
    """One run of a method on a network. ``rejected`` says why its result was not kept."""

    method: str
    settings: dict[str, Any]
    seconds: float
    audit: unlearn.Audit | None = None
    quality: Quality | None = None
    rejected: str | None = None


@dataclass(frozen=True)
class Stage:
    """What was done to one stage. Only ``unlearned`` is not exact."""

    name: str
    action: Literal["rebuilt", "retrained", "unlearned"]
    attempts: tuple[Attempt, ...] = ()


@dataclass(frozen=True)
class Forgotten:
    """The new model, what was done to each stage in order, and each network's epochs."""

    trained: Trained
    stages: tuple[Stage, ...]
    epochs: dict[str, float]
