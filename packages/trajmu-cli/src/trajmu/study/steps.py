"""The work that jobs do, in worker processes. See :class:`trajmu.study.jobs.Job`."""

import base64
import warnings
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from torch import nn

import unlearn
from trajdata import ForgetSplit, Trajectories
from trajdata.arrays import Floats, Ints
from trajmodels import Progress, Trained, recipe_for
from trajmu.results import Record
from trajmu.scoring.scorer import Scorer
from trajmu.study import loading
from trajmu.study.cells import Setup
from trajmu.study.loading import Model, read_network, scorer_of, trips_of
from trajmu.study.shelf import Shelved
from trajmu.study.store import Entry
from unlearn.stopwatch import Stopwatch


def pretrain(
    *,
    setup: Setup,
    trips: Shelved[Ints],
    seed: int,
    base: tuple[Setup, Model] | None,
    folder: Path,
    progress: Progress,
) -> Record:
    source = trips_of(setup.trips)
    loading.make_room(source)
    trained, base_seconds = None, 0.0
    if base is not None:
        base_setup, model = base
        base_task = loading.read_stages(base_setup, model.stages)
        trained = Trained(base_task, read_network(base_task, model))
        base_seconds = sum(entry.record["seconds"] for entry in model)
    stopwatch = Stopwatch()
    task = setup.task.pretrain(
        source.take(trips.load()),
        source.take(setup.validation.load()),
        setup.settings,
        seed=seed,
        base=trained,
        device=setup.device,
        progress=progress,
    )
    seconds = stopwatch.seconds(torch.device(setup.device))
    loading.write_stages(task, folder)
    return {"seconds": seconds + base_seconds}


def train(
    *,
    setup: Setup,
    stages: Entry,
    trips: Shelved[Ints],
    seed: int,
    checkpoint_at: float | None,
    folder: Path,
    progress: Progress,
) -> Record:
    scorer = scorer_of(setup, stages)
    sets = (scorer.examples.take(rows.load()) for rows in (trips, setup.validation))
    result = scorer.task.train(*sets, seed=seed, checkpoint_at=checkpoint_at, progress=progress)
    loading.write_model(result, folder)
    return _account(result)


def retrain(
    *,
    setup: Setup,
    stages: Entry,
    trips: Shelved[Ints],
    seed: int,
    folder: Path,
    progress: Progress,
) -> Record:
    """What ``unlearn.Retrain`` does, but without waiting for the original model."""
    scorer = scorer_of(setup, stages)
    result = unlearn.train(
        scorer.examples.take(trips.load()),
        adapter=scorer.task.adapter,
        recipe=_recipe(setup, scorer),
        seed=seed,
        progress=progress,
    )
    loading.write_model(result, folder)
    return _account(result)


def forget(
    *,
    setup: Setup,
    sets: Shelved[ForgetSplit],
    original: Model,
    method: unlearn.Method,
    seed: int,
    audit: bool,
    folder: Path,
    progress: Progress,
) -> Record:
    """Run a method and score its model, which then need not be stored."""
    scorer, split = scorer_of(setup, original.stages), sets.load()
    recipe = recipe_for(method, _recipe(setup, scorer), len(original.weights.record["history"]))
    if "checkpoint" in method.needs:
        recipe = replace(recipe, checkpoint=loading.read_checkpoint(original))
    before = read_network(scorer.task, original)
    # The result carries its warnings, and the table shows them.
    with warnings.catch_warnings(action="ignore", category=unlearn.UnlearningWarning):
        result = method.run(
            before,
            forget=scorer.examples.take(np.union1d(split.forget, setup.canaries.load().trained)),
            retain=scorer.examples.take(split.retain),
            adapter=scorer.task.adapter,
            recipe=recipe,
            seed=seed,
            progress=progress,
        )
    if result.diverged:
        raise unlearn.Diverged(result.warnings[0])
    if audit:
        _write_losses(scorer, result.model, split, folder)
    return _scores(setup, scorer, result.model, before, split) | _account(result)


def score(
    *,
    setup: Setup,
    sets: Shelved[ForgetSplit],
    model: Model,
    original: Model,
    audit: bool,
    folder: Path,
    progress: Progress,
) -> Record:
    """Score a model that was trained from scratch."""
    scorer, split = scorer_of(setup, model.stages), sets.load()
    network, account = read_network(scorer.task, model), model.weights.record
    original_task = scorer.task
    if model.stages != original.stages:
        account["seconds"] += model.stages.record["seconds"]
        original_task = loading.read_stages(setup, original.stages)
    if audit:
        _write_losses(scorer, network, split, folder)
    return _scores(setup, scorer, network, read_network(original_task, original), split) | account


def score_reference(
    *, setup: Setup, sets: Shelved[ForgetSplit], model: Model, folder: Path, progress: Progress
) -> Record:
    scorer = scorer_of(setup, model.stages)
    _write_losses(scorer, read_network(scorer.task, model), sets.load(), folder)
    return {}


def score_baselines(
    *, setup: Setup, sets: Shelved[ForgetSplit], stages: Entry, folder: Path, progress: Progress
) -> Record:
    scorer, split = scorer_of(setup, stages), sets.load()
    return {name: scorer.measure(found, split) for name, found in scorer.baselines().items()}


def draw_map(
    *,
    write: Callable[[Path, Record, Trajectories, Ints, Ints], None],
    cell: Record,
    trips: Shelved[Trajectories],
    sets: Shelved[ForgetSplit],
    folder: Path,
    progress: Progress,
) -> Record:
    """The small files that ``write`` makes for the report, in Base64 by their paths."""
    split = sets.load()
    with TemporaryDirectory(dir=folder) as out:
        write(Path(out), cell, trips_of(trips), split.forget, split.retain)
        return {
            path.relative_to(out).as_posix(): base64.b64encode(path.read_bytes()).decode()
            for path in Path(out).rglob("*")
            if path.is_file()
        }


def _recipe(setup: Setup, scorer: Scorer[Any]) -> unlearn.Recipe:
    return scorer.task.recipe(scorer.examples.take(setup.validation.load()))


def _account(result: unlearn.Result) -> Record:
    return {"seconds": result.seconds, "warnings": result.warnings, "history": result.history}


def _scores(
    setup: Setup, scorer: Scorer[Any], network: nn.Module, original: nn.Module, split: ForgetSplit
) -> Record:
    output, planted = scorer.predict(network), setup.canaries.load()
    canaries = None
    if len(planted.trained):
        twins = (_losses(scorer, network, trips) for trips in (planted.trained, planted.held_out))
        canaries = asdict(unlearn.canary_test(*twins))
    metrics, attack = scorer.measure(output, split), scorer.attack(output, split)
    return {
        "changed_share": unlearn.changed_share(network, original),
        "metrics": metrics,
        "mia": attack.member_share,
        "mia_auc": attack.auc,
        "canaries": canaries,
    }


def _write_losses(
    scorer: Scorer[Any], network: nn.Module, split: ForgetSplit, folder: Path
) -> None:
    # Only test trips of the same users or area. Against all of them, a model that never saw the
    # forget set would be flagged for knowing the other drivers and districts less well.
    losses = (_losses(scorer, network, trips) for trips in (split.forget, split.unseen_alike))
    loading.write_losses(unlearn.Losses(*losses), folder)


def _losses(scorer: Scorer[Any], network: nn.Module, trips: Ints) -> Floats:
    task = scorer.task
    return unlearn.example_losses(
        network,
        scorer.examples.take(trips),
        adapter=task.adapter,
        draws=task.audit_draws,
        seed=scorer.seed,
        batch_size=task.settings.batch_size,
    )
