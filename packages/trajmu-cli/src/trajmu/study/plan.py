"""Which jobs a table needs. Tables share whatever comes out as the same job."""

import zlib
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from trajdata.arrays import Ints
from trajmu.report.maps import write_map
from trajmu.results import Record
from trajmu.study import rows, steps
from trajmu.study.cells import Cell, Setup
from trajmu.study.entrants import RETRAIN, SECOND_RETRAIN, Entrant
from trajmu.study.jobs import Graph
from trajmu.study.loading import Model
from trajmu.study.settings import Study
from trajmu.study.shelf import Shelved
from trajmu.study.store import Entry
from trajmu.tasks import TASKS

_PRETRAINING_COST = 0.2
_METHOD_COST = 0.2
_SCORING_COST = 0.05
# Every original keeps a checkpoint, so that adding Rewind to a study trains nothing again.
_REWIND_TO = 0.8


def plan_table(graph: Graph, cell: Cell, study: Study, entrants: list[Entrant]) -> Entry:
    """Add a table's jobs, its trainings first. Returns the entry of the one that makes its rows."""
    setup, record = cell.setup, cell.record
    request = f"{record['scenario']} {record['ratio']:g}"
    audit = study.audit and record["trips"]["audit_unseen"] > 0

    def title(task: str, what: str) -> str:
        return f"{record['dataset']}, {task}, seed {setup.seed}, {what}"

    def add(label: str, step: Callable[..., Record], cost: float, **arguments: Any) -> Entry:
        named = title(record["task"], f"{request}: {label}")
        return graph.add(named, step, arguments, cost=cost, tolerant=step is rows.tabulate)

    def build(task: str, setup: Setup, trips: Shelved[Ints], role: str) -> Model:
        """The stages and the model of a task, trained on these trips alone."""
        base = None
        if (below := TASKS[task].builds_on) is not None:
            # With the same trips and split, this is the very setup of that task's own tables.
            entry, settings = TASKS[below], study.model_settings(below)
            base_setup = replace(setup, task=entry.task, scorer=entry.scorer, settings=settings)
            base = base_setup, build(below, base_setup, trips, role)
        is_original = role == "original"
        whose = role if is_original else f"{request}, {role}"
        shared = {"setup": setup, "trips": trips, "seed": _seed(setup.seed, role)}
        stages = graph.add(
            title(task, f"{whose}: pre-training"),
            steps.pretrain,
            shared | {"base": base},
            cost=_PRETRAINING_COST,
        )
        own = {"stages": stages, "checkpoint_at": _REWIND_TO if is_original else None}
        weights = graph.add(title(task, f"{whose}: training"), steps.train, shared | own, cost=1)
        return Model(stages, weights)

    def rebuild(role: str) -> Model:
        return build(record["task"], setup, cell.retain, role)

    original = build(record["task"], setup, setup.train, "original")

    def retrain(entrant: Entrant) -> Model:
        given = {"setup": setup, "stages": original.stages, "trips": cell.retain}
        seed = _seed(setup.seed, entrant.name)
        return Model(original.stages, add(entrant.label, steps.retrain, 1, **given, seed=seed))

    # Where no stage learns from trips, the second Retrain rebuilds them and is a reference too.
    # Elsewhere it shares them, so that it differs from Retrain by its seed alone.
    doubles = not setup.task.learned_stages
    retrains = {
        RETRAIN.name: retrain(RETRAIN),
        SECOND_RETRAIN.name: rebuild("second retrain") if doubles else retrain(SECOND_RETRAIN),
    }
    data = {"setup": setup, "sets": cell.sets}
    references = []
    for role in (f"reference {n + 1}" for n in range(study.references if audit else 0)):
        model = rebuild(role)
        references.append(
            add(f"scoring {role}", steps.score_reference, _SCORING_COST, **data, model=model)
        )

    def score(entrant: Entrant) -> Entry:
        given = data | {"original": original, "audit": audit}
        if (model := retrains.get(entrant.name)) is not None:
            return add(f"scoring {entrant.label}", steps.score, _SCORING_COST, **given, model=model)
        given |= {"method": entrant.method, "seed": _seed(setup.seed, "method")}
        return add(entrant.label, steps.forget, _METHOD_COST, **given)

    scores = {entrant.name: score(entrant) for entrant in entrants}
    if audit and doubles:
        references.append(scores[SECOND_RETRAIN.name])
    baselines = add(
        "baselines", steps.score_baselines, _SCORING_COST, **data, stages=original.stages
    )
    # The report's function is an argument, so that its code counts in this job's hash alone.
    maps = add(
        "map", steps.draw_map, 0, write=write_map, cell=record, trips=setup.trips, sets=cell.sets
    )
    return add(
        "table",
        rows.tabulate,
        0,
        **data,
        scores=list(zip(entrants, scores.values(), strict=True)),
        references=references,
        baselines=baselines,
        maps=maps,
        margin=study.audit_margin,
    )


def _seed(seed: int, role: str) -> int:
    """A seed for each role, so that no retrain starts from the original's weights or order."""
    return int(np.random.default_rng([seed, zlib.crc32(role.encode())]).integers(2**31))
