"""From a model folder and a request to a new folder and its receipt."""

from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

import trajdata
import trajmodels
import unlearn
from trajdata import DataError, Trajectories
from trajdata.arrays import Bools
from trajmodels import Forgotten, ModelFolder, Roads, Role, StepProgress, Trained, TripSets
from trajmodels.destination import check_free, check_new, creating
from trajmodels.forgetting import RETRAIN
from trajmu.deletion import inputs
from trajmu.deletion.quality import Judge
from trajmu.deletion.receipt import ModelId, Receipt, receipt_paths, verdict_of
from trajmu.deletion.request import Request
from trajmu.deletion.selection import Selection
from trajmu.errors import SettingsError
from trajmu.machine import Clock, versions


def preview(
    model: str | Path,
    trips: object,
    request: Request,
    *,
    method: str | unlearn.Method = "regrow",
    **reading: Any,
) -> Selection:
    """What :func:`forget` would remove. Nothing is trained or written."""
    retrain, roster = _method(method) == RETRAIN, ModelFolder.open(model).roster()
    read, zone = _read_all(trips, reading)
    return Selection.of(request.in_zone(zone), roster, read, retrain=retrain)


def forget(
    model: str | Path,
    trips: object,
    request: Request,
    out: str | Path,
    *,
    method: str | unlearn.Method = "regrow",
    seed: int = 0,
    device: str = "cpu",
    overwrite: bool = False,
    progress: StepProgress | None = None,
    **reading: Any,
) -> Receipt:
    """Write ``model`` without the request's trips as the folder ``out``, and a receipt beside it.

    Args:
        trips: Those that the model was trained on, in any order and among any others.
        method: The first to be tried. Its work is raised, up to a full retrain, while the audit
            flags the result or its quality has dropped.
        reading: The options of :func:`trajdata.read_trips`.
    """
    chosen, folder, out = _method(method), ModelFolder.open(model), Path(out).resolve()
    inputs.check_outside(out, model)
    check_free(out, overwrite=overwrite)
    for path in (out, *receipt_paths(out)):
        trajdata.check_not_input(path, trips)
    for path in receipt_paths(out):
        check_new(path, overwrite=overwrite)
    roster, (old, roads) = folder.roster(), inputs.load(folder, device)
    read, zone = _read_all(trips, reading)

    clock = Clock()
    selection = Selection.of(request.in_zone(zone), roster, read, retrain=chosen == RETRAIN)
    sets, test, shortfall = trip_sets(selection, read, old, roads)
    notes = [] if chosen == RETRAIN else _reasons_to_retrain(selection, shortfall, old)
    # A stream for each link of a chain: Regrow must not reset to where the last request started.
    own_seed = int(np.random.default_rng([seed, folder.card.requests + 1]).integers(2**31))
    result, card = Forgotten(old, (), folder.card.epochs), folder.card
    if chosen == RETRAIN or selection.has(Role.TRAIN, selection.going | selection.doubtful):
        try:
            result = trajmodels.forget(
                old,
                sets,
                epochs=card.epochs,
                judge=Judge(card.task, test),
                method=RETRAIN if notes else chosen,
                seed=own_seed,
                progress=progress,
            )
        except unlearn.SetupError as error:
            raise SettingsError(f"{chosen.label} can't run on this model: {error}") from error
        card = replace(card, interval_s=inputs.median_interval_s(sets.trips.take(sets.retain)))
    else:
        notes = []
    seconds, cpu_seconds = clock.read()

    verdict, missing = verdict_of(result.stages), selection.row < 0
    if verdict == "not verified" and chosen != unlearn.Regrow():
        notes.append(f"Nothing shows that {chosen.label} forgot with these settings.")
    # A model that was trained anew holds nothing of the trips that the file lacks.
    removed = selection.going | selection.doubtful | (missing & (verdict == "exact"))
    if unasked := int((removed & ~selection.going).sum()):
        notes.append(f"{unasked:,} of the removed trips went only because the file lacks them.")
    if kept_unread := int((missing & ~removed).sum()):
        notes.append(f"The file lacks {kept_unread:,} other trips of the model. They stay listed.")
    card = replace(card, versions=versions(), epochs=result.epochs, requests=card.requests + 1)
    with creating(out, overwrite=overwrite) as partial:
        new = ModelFolder.write(
            partial, card, result.trained, roads, roster.take(np.flatnonzero(~removed))
        )
        receipt = Receipt(
            time=datetime.now(UTC).isoformat(timespec="seconds"),
            task=card.task,
            request=selection.request,
            verdict=verdict,
            removed=selection.counts(removed),
            remaining=selection.counts(~removed),
            unlisted=selection.unlisted,
            missing=int(missing.sum()),
            stages=result.stages,
            notes=tuple(notes),
            old_model=ModelId(str(folder.path.resolve()), folder.digest),
            new_model=ModelId(str(out), new.digest),
            seconds=seconds,
            cpu_seconds=cpu_seconds,
            training_seconds=card.training_s,
            training_cpu_seconds=card.training_cpu_s,
            seed=seed,
            device=str(old.task.device),
            versions=card.versions,
        )
        receipt.write(partial)
    return receipt


def trip_sets(
    selection: Selection, trips: Trajectories, model: Trained, roads: Roads | None
) -> tuple[TripSets, Trajectories, int]:
    """The sets to forget with, the test trips that stay, and how many trips to forget are unusable.

    Only listed trips enter. Their road labels are made anew, and stored nowhere.
    """
    task, found = model.task, np.flatnonzero(selection.row >= 0)
    listed = trips.take(selection.row[found])
    kept, rows, _ = inputs.usable(listed, type(task), task.settings, roads)
    role, going = selection.roster.role[found[rows]], selection.going[found[rows]]

    def among(marked: Bools, wanted: Role) -> Any:
        return np.flatnonzero(marked & (role == wanted))

    sets = TripSets(
        trips=kept,
        forget=among(going, Role.TRAIN),
        retain=among(~going, Role.TRAIN),
        validation=among(~going, Role.VALIDATION),
        unseen=among(going, Role.TEST),
    )
    if not len(sets.retain) or not len(sets.validation):
        raise DataError("too few usable trips would be left: train a new model on what remains")
    shortfall = selection.counts(selection.going)["train"] - len(sets.forget)
    return sets, kept.take(among(~going, Role.TEST)), shortfall


def _reasons_to_retrain(selection: Selection, shortfall: int, model: Trained) -> list[str]:
    task, doubtful = model.task, selection.counts(selection.doubtful)["train"]
    reasons = {
        f"the file lacks {doubtful:,} training trips that may fall under the request": doubtful,
        f"{shortfall:,} of the trips to forget no longer pass cleaning": shortfall,
        "its weights mean nothing once its stages are rebuilt": task.needs_retraining,
    }
    return [f"{task.model_name} was retrained, since {why}." for why, so in reasons.items() if so]


def _method(method: str | unlearn.Method) -> unlearn.Method:
    try:
        found = unlearn.get(method) if isinstance(method, str) else method
    except unlearn.SetupError as error:
        raise SettingsError(str(error)) from None
    if not found.changes_weights:
        raise SettingsError(f"{found.label} forgets nothing: choose another method")
    if "checkpoint" in found.needs:
        raise SettingsError(f"{found.label} needs a checkpoint, which a model folder doesn't hold")
    return found


def _read_all(trips: object, reading: dict[str, Any]) -> tuple[Trajectories, str]:
    """The trips and their time zone. The fingerprints pick out any sample that training drew."""
    whole = {
        key: value for key, value in reading.items() if key not in ("max_trips", "sample_seed")
    }
    loaded = inputs.read(trips, **whole)
    return loaded.trips, reading.get("timezone") or loaded.understood.get("time zone", "UTC")
