"""The work that jobs do, in worker processes."""

import time
import uuid
import warnings
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

import unlearn
from trajdata.arrays import Ints
from trajmetrics import Attack
from trajmodels import AnyTask, Progress, Trained
from trajmu.scoring.scorer import Metrics, Scorer
from trajmu.study.cells import Cell, Setup
from trajmu.tasks import TASKS

_KEPT_SCORERS = 2


@dataclass(frozen=True)
class Stages:
    """A pre-trained task. Copies in different processes are equal, so workers can cache by it."""

    task: AnyTask = field(compare=False)
    seconds: float = field(compare=False)
    identity: uuid.UUID = field(default_factory=uuid.uuid4)


@dataclass(frozen=True)
class Model:
    stages: Stages
    result: unlearn.Result


@dataclass(frozen=True)
class Scores:
    """All that a row needs to know of a model."""

    metrics: Metrics
    attack: Attack
    seconds: float
    changed_share: float
    history: list[dict[str, float]]
    warnings: tuple[str, ...]
    canaries: unlearn.CanaryTest | None


def pretrain(
    *, task: str, setup: Setup, trips: Ints, seed: int, base: Model | None, progress: Progress
) -> Stages:
    started = time.perf_counter()
    kind = TASKS[task].task
    pretrained = kind.pretrain(
        setup.trips.take(trips),
        setup.trips.take(setup.split.validation),
        kind.presets[setup.preset],
        seed=seed,
        base=None if base is None else Trained(base.stages.task, base.result.model),
        progress=progress,
    )
    base_seconds = 0 if base is None else base.stages.seconds + base.result.seconds
    return Stages(pretrained, time.perf_counter() - started + base_seconds)


def train(
    *, task: str, setup: Setup, stages: Stages, trips: Ints, seed: int, progress: Progress
) -> Model:
    examples = _scorer(task, setup, stages).examples
    validation = examples.take(setup.split.validation)
    result = stages.task.train(examples.take(trips), validation, seed=seed, progress=progress)
    return Model(stages, result)


def retrain(*, cell: Cell, stages: Stages, seed: int, progress: Progress) -> Model:
    """What ``unlearn.Retrain`` does, but without waiting for the original model."""
    setup, task = cell.setup, stages.task
    examples = _scorer(setup.task, setup, stages).examples
    result = unlearn.train(
        examples.take(cell.sets.retain),
        adapter=task.adapter,
        recipe=task.recipe(examples.take(setup.split.validation)),
        seed=seed,
        progress=progress,
    )
    return Model(stages, result)


def forget(
    *, cell: Cell, original: Model, method: unlearn.Method, seed: int, progress: Progress
) -> Model:
    setup, task = cell.setup, original.stages.task
    examples = _scorer(setup.task, setup, original.stages).examples
    recipe = task.recipe(examples.take(setup.split.validation))
    if isinstance(method, unlearn.Regrow | unlearn.Retrain):
        # Their budget is a share of what training really took, and it may have stopped early.
        recipe = replace(recipe, epochs=len(original.result.history) or recipe.epochs)
    # The result carries its warnings, and the table shows them.
    with warnings.catch_warnings(action="ignore", category=unlearn.UnlearningWarning):
        result = method.run(
            original.result.model,
            forget=examples.take(np.union1d(cell.sets.forget, setup.canaries.trained)),
            retain=examples.take(cell.sets.retain),
            adapter=task.adapter,
            recipe=recipe,
            seed=seed,
            progress=progress,
        )
    if result.diverged:
        raise unlearn.Diverged(result.warnings[0])
    return Model(original.stages, result)


def score(*, cell: Cell, model: Model, original: Model, progress: Progress) -> Scores:
    setup, result = cell.setup, model.result
    scorer = _scorer(setup.task, setup, model.stages)
    output = scorer.predict(result.model)
    canaries = None
    if len(setup.canaries.trained):
        twins = setup.canaries.trained, setup.canaries.held_out
        canaries = unlearn.canary_test(*(_losses(setup, model, trips) for trips in twins))
    own_stages = model.stages != original.stages
    return Scores(
        metrics=scorer.measure(output, cell.sets),
        attack=scorer.attack(output, cell.sets),
        seconds=result.seconds + (model.stages.seconds if own_stages else 0),
        changed_share=unlearn.changed_share(result.model, original.result.model),
        history=result.history,
        warnings=result.warnings,
        canaries=canaries,
    )


def score_baselines(*, cell: Cell, stages: Stages, progress: Progress) -> dict[str, Metrics]:
    scorer = _scorer(cell.setup.task, cell.setup, stages)
    return {name: scorer.measure(found, cell.sets) for name, found in scorer.baselines().items()}


def audit_losses(*, cell: Cell, model: Model, progress: Progress) -> unlearn.Losses:
    # Only test trips of the same users or area. Against all of them, a model that never saw the
    # forget set would be flagged for knowing the other drivers and districts less well.
    sets = cell.sets.forget, cell.sets.unseen_alike
    return unlearn.Losses(*(_losses(cell.setup, model, trips) for trips in sets))


def _losses(setup: Setup, model: Model, trips: Ints) -> np.ndarray[Any, Any]:
    task = model.stages.task
    return unlearn.example_losses(
        model.result.model,
        _scorer(setup.task, setup, model.stages).examples.take(trips),
        adapter=task.adapter,
        draws=task.audit_draws,
        seed=setup.seed,
        batch_size=task.settings.batch_size,
    )


_scorers: dict[Stages, Scorer[Any]] = {}


def _scorer(task: str, setup: Setup, stages: Stages) -> Scorer[Any]:
    """The scorer and its examples, made once per process. The least recently used are let go."""
    scorer = _scorers.pop(stages, None)
    if scorer is None:
        if len(_scorers) == _KEPT_SCORERS:
            del _scorers[next(iter(_scorers))]
        scorer = TASKS[task].scorer(stages.task, stages.task.examples(setup.trips), setup.seed)
    _scorers[stages] = scorer
    return scorer
