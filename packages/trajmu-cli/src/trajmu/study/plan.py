"""Which jobs a study needs, and which of them its tables share."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from trajdata.arrays import Ints
from trajmu.study import steps
from trajmu.study.cells import Cell
from trajmu.study.entrants import RETRAIN, SECOND_RETRAIN, Entrant
from trajmu.study.jobs import Job
from trajmu.tasks import TASKS

_METHOD_COST = 0.15
_SCORING_COST = 0.04


@dataclass(frozen=True, eq=False)
class CellJobs:
    """The jobs whose results make one table. ``losses`` is empty without an audit."""

    cell: Cell
    scores: dict[Entrant, Job]
    baselines: Job
    losses: dict[Entrant, Job]
    reference_losses: list[Job]

    @property
    def all(self) -> list[Job]:
        return [
            *self.scores.values(),
            self.baselines,
            *self.losses.values(),
            *self.reference_losses,
        ]


class Plan:
    """``jobs`` is in the order of urgency: table by table, with each table's trainings first.

    With no ``references`` there is no audit.
    """

    def __init__(self, cells: list[Cell], entrants: list[Entrant], *, references: int) -> None:
        self.jobs: list[Job] = []
        self._from_scratch: dict[tuple[str, int, bytes], tuple[Job, Job]] = {}
        self.cells = [
            self._plan(cell, entrants, references if _can_audit(cell) else 0) for cell in cells
        ]

    def _plan(self, cell: Cell, entrants: list[Entrant], references: int) -> CellJobs:
        setup, retain = cell.setup, cell.sets.retain
        title = f"{setup.task}, {cell.scenario}"

        def add(label: str, step: Callable[..., Any], cost: float, **arguments: Any) -> Job:
            return self._add(Job(f"{title}: {label}", step, {"cell": cell, **arguments}, cost))

        def rebuild(role: str) -> Job:
            return self._build(setup.task, cell, retain, role)[1]

        def losses_of(model: Job) -> Job:
            return add("audit", steps.audit_losses, _SCORING_COST, model=model)

        stages, original = self._build(setup.task, cell, setup.train, "original")

        def retrain(entrant: Entrant) -> Job:
            seed = _seed(setup.seed, entrant.name)
            return add(entrant.label, steps.retrain, 1, stages=stages, seed=seed)

        # Where no stage learns from trips, the second Retrain rebuilds them and is a reference too.
        # Elsewhere it shares them, so that it differs from Retrain by its seed alone.
        doubles = not TASKS[setup.task].task.learned_stages
        models = {
            RETRAIN: retrain(RETRAIN),
            SECOND_RETRAIN: rebuild("second retrain") if doubles else retrain(SECOND_RETRAIN),
        }
        rebuilt = [losses_of(rebuild(f"reference {n + 1}")) for n in range(references)]

        scores, losses = {}, {}
        for entrant in entrants:
            model = models.get(entrant) or add(
                entrant.label,
                steps.forget,
                _METHOD_COST,
                original=original,
                method=entrant.method,
                seed=_seed(setup.seed, "method"),
            )
            scores[entrant] = add(
                f"scoring {entrant.label}",
                steps.score,
                _SCORING_COST,
                model=model,
                original=original,
            )
            if references:
                losses[entrant] = losses_of(model)
        if references and doubles:
            rebuilt.append(losses[SECOND_RETRAIN])
        baselines = add("baselines", steps.score_baselines, _SCORING_COST, stages=stages)
        return CellJobs(cell, scores, baselines, losses, rebuilt)

    def _build(self, task: str, cell: Cell, trips: Ints, role: str) -> tuple[Job, Job]:
        """The stages and the model of a task, trained on these trips alone, planned only once.

        A task has the trips and the split of the one that it builds on, so the two share jobs.
        """
        seed = _seed(cell.setup.seed, role)
        key = (task, seed, trips.tobytes())
        if key not in self._from_scratch:
            builds_on = TASKS[task].builds_on
            base = None if builds_on is None else self._build(builds_on, cell, trips, role)[1]
            shared = {"task": task, "setup": cell.setup, "trips": trips, "seed": seed}
            stages = Job(
                f"{task}: pre-training {role}", steps.pretrain, shared | {"base": base}, 0.2
            )
            model = Job(f"{task}: training {role}", steps.train, shared | {"stages": stages}, 1)
            self._from_scratch[key] = self._add(stages), self._add(model)
        return self._from_scratch[key]

    def _add(self, job: Job) -> Job:
        self.jobs.append(job)
        return job


def _can_audit(cell: Cell) -> bool:
    return len(cell.sets.unseen_alike) > 0


def _seed(seed: int, role: str) -> int:
    """A seed for each role, so that no retrain starts from the original's weights or order."""
    return int(np.random.default_rng([seed, zlib.crc32(role.encode())]).integers(2**31))
