"""The tasks by name. Nothing heavy is imported until a task runs."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from trajmodels import AnyTask
    from trajmu.scoring.scorer import Scorer


@dataclass(frozen=True)
class TaskEntry:
    """Where a task's model and scorer are, as ``module:Class``, and what it needs."""

    task_path: str
    scorer_path: str
    needs_roads: bool = False
    #: The task whose trips, split and original model this one starts from.
    builds_on: str | None = None

    @property
    def task(self) -> "type[AnyTask]":
        found: type[AnyTask] = resolve_name(self.task_path)
        return found

    @property
    def scorer(self) -> "type[Scorer[Any]]":
        found: type[Scorer[Any]] = resolve_name(self.scorer_path)
        return found


TASKS = {
    "similarity": TaskEntry("trajmodels:Similarity", "trajmu.scoring.similarity:SimilarityScorer"),
    "simplification": TaskEntry(
        "trajmodels:Simplification", "trajmu.scoring.simplification:SimplificationScorer"
    ),
    "matching": TaskEntry(
        "trajmodels:Matching", "trajmu.scoring.matching:MatchingScorer", needs_roads=True
    ),
    "recovery": TaskEntry(
        "trajmodels:Recovery",
        "trajmu.scoring.recovery:RecoveryScorer",
        needs_roads=True,
        builds_on="matching",
    ),
}
