"""The tasks by name, ours and those of plug-ins. Nothing heavy is imported until a task runs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import EntryPoints, entry_points
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from trajmu.errors import SettingsError

if TYPE_CHECKING:
    from trajmodels import AnyTask
    from trajmu.scoring.scorer import Scorer

ENTRY_POINT_GROUP = "trajmu.tasks"


@dataclass(frozen=True)
class TaskEntry:
    """Where a task's model and scorer are, as ``module:Class``, and what it needs."""

    task_path: str
    scorer_path: str
    needs_roads: bool = False
    #: The task whose trips, split and original model this one starts from.
    builds_on: str | None = None
    #: The direction of each of the scorer's metrics that ``trajmetrics`` doesn't know.
    higher_is_better: Mapping[str, bool] = field(default_factory=dict)

    @property
    def task(self) -> "type[AnyTask]":
        found: type[AnyTask] = resolve_name(self.task_path)
        return found

    @property
    def scorer(self) -> "type[Scorer[Any]]":
        found: type[Scorer[Any]] = resolve_name(self.scorer_path)
        return found

    @property
    def directions(self) -> dict[str, bool]:
        """For each of the two metrics, whether higher is better."""
        from trajmetrics import HIGHER_IS_BETTER

        known = {**HIGHER_IS_BETTER, **self.higher_is_better}
        metrics = self.scorer.metrics
        if len(set(metrics)) != 2 or not known.keys() >= set(metrics):
            raise SettingsError(
                f"{self.scorer_path} needs two metrics, each named in higher_is_better: {metrics}"
            )
        return {metric: known[metric] for metric in metrics}


#: The four tasks of the paper, which run when none is named.
STUDY_TASKS = {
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


class _Tasks(Mapping[str, TaskEntry]):
    """A plug-in is imported when its name is looked up, so a broken one harms no other task."""

    @cached_property
    def plug_ins(self) -> EntryPoints:
        return entry_points(group=ENTRY_POINT_GROUP)

    def __iter__(self) -> Iterator[str]:
        return iter([*STUDY_TASKS, *sorted(self.plug_ins.names - STUDY_TASKS.keys())])

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __contains__(self, name: object) -> bool:
        return name in STUDY_TASKS or name in self.plug_ins.names

    def __getitem__(self, name: str) -> TaskEntry:
        offered = self.plug_ins.select(name=name)
        if not offered:
            return STUDY_TASKS[name]
        point, *rivals = offered
        if rivals or name in STUDY_TASKS:
            raise SettingsError(f"{point.value} is one of two tasks called {name!r}: rename it")
        try:
            entry = point.load()
            if not isinstance(entry, TaskEntry):
                raise TypeError("it is not a trajmu.TaskEntry")
            _ = entry.task, entry.directions
        except Exception as error:
            raise SettingsError(
                f"the task {name!r} ({point.value}) can't be loaded: {error}"
            ) from error
        return entry


TASKS: Mapping[str, TaskEntry] = _Tasks()
