"""A table's last job: from the outcomes of the others to its rows in ``results.json``."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

import trajmetrics
import unlearn
from trajdata import ForgetSplit
from trajdata.arrays import Texts
from trajmodels import Progress
from trajmu.results import Record
from trajmu.results.cells import RETRAINS
from trajmu.study.cells import Setup
from trajmu.study.entrants import ORIGINAL, RETRAIN, SECOND_RETRAIN, Entrant
from trajmu.study.loading import read_losses, trips_of
from trajmu.study.shelf import Shelved
from trajmu.study.store import Entry

_FIGURES = ("seconds", "speedup", "changed_share", "metrics", "mia", "mia_auc")


def tabulate(
    *,
    setup: Setup,
    sets: Shelved[ForgetSplit],
    scores: Sequence[tuple[Entrant, Entry]],
    references: Sequence[Entry],
    baselines: Entry,
    maps: Entry,
    margin: float,
    failures: Mapping[Entry, str],
    folder: Path,
    progress: Progress,
) -> Record:
    """Every ``None`` that stands for a figure has its reason in the row."""
    entries = {entrant.name: entry for entrant, entry in scores}
    found = {name: None if entry in failures else entry.record for name, entry in entries.items()}
    retrain, metric = found[RETRAIN.name], setup.scorer.metrics[0]
    simscores = {name: _simscore(own, retrain, metric) for name, own in found.items()}
    ranks = trajmetrics.ranks({k: value for k, value in simscores.items() if k not in RETRAINS})
    noise_floor, split = simscores[SECOND_RETRAIN.name], sets.load()
    users = trips_of(setup.trips).user_ids

    rows = []
    for entrant, entry in scores:
        simscore, rank = simscores[entrant.name], ranks.get(entrant.name)
        within_noise = None
        if rank and simscore is not None and noise_floor is not None:
            within_noise = simscore >= noise_floor
        models = [entry, entries[ORIGINAL.name], *(r for r in references if r != entry)]
        audit = _why_no_audit(split, references, [failures[m] for m in models if m in failures])
        audited = audit or _audit(models, split, users, margin, setup.seed)
        row = {
            "method": entrant.name,
            "label": entrant.label,
            "settings": asdict(entrant.method),
            "failed": failures.get(entry),
            **_measured(found[entrant.name], retrain),
            "simscore": simscore,
            "rank": rank,
            "within_noise": within_noise,
            "audit": None if isinstance(audited, str) else asdict(audited),
        }
        row["warnings"] = [
            w.replace(entrant.method.label, entrant.label, 1) for w in row["warnings"]
        ]
        row["undefined"] = _reasons(row) | ({"audit": audited} if isinstance(audited, str) else {})
        rows.append(row)
    return {
        "rows": rows,
        "baselines": _baseline_rows(baselines, failures.get(baselines)),
        "files": {} if maps in failures else maps.record,
    }


def _baseline_rows(entry: Entry, failed: str | None) -> list[Record]:
    if failed:
        return [{"label": "Baselines", "failed": failed, "metrics": None}]
    return [{"label": name, "failed": None, "metrics": of} for name, of in entry.record.items()]


def _measured(found: Record | None, retrain: Record | None) -> Record:
    if found is None:
        return dict.fromkeys((*_FIGURES, "canaries")) | {"warnings": [], "history": []}
    speedup = None
    if retrain is not None and found["changed_share"] > 0:
        speedup = retrain["seconds"] / found["seconds"]
    return {"seconds": found["seconds"], "speedup": speedup} | found


def _simscore(found: Record | None, retrain: Record | None, metric: str) -> float | None:
    if found is None or retrain is None:
        return None
    values, references = (
        [*(by_metric[metric] for by_metric in scores["metrics"].values()), scores["mia"]]
        for scores in (found, retrain)
    )
    return trajmetrics.mean_simscore(values, references)


def _why_no_audit(split: ForgetSplit, references: Sequence[Entry], failed: list[str]) -> str | None:
    if len(split.unseen_alike) == 0:
        return "no test trip is of the forgotten users or area"
    if not references:
        return "the audit was turned off"
    return f"a model that it needs failed: {failed[0]}" if failed else None


def _audit(
    models: list[Entry], split: ForgetSplit, users: Texts | None, margin: float, seed: int
) -> unlearn.Audit | str:
    """Of the first model, given the original and then the references. Or why there is none."""
    losses, original, *references = map(read_losses, models)
    try:
        return unlearn.audit_losses(
            losses,
            references=references,
            original=original,
            forget_users=None if users is None else users[split.forget],
            unseen_users=None if users is None else users[split.unseen_alike],
            margin=margin,
            seed=seed,
        )
    except unlearn.SetupError as error:
        return str(error)


def _reasons(row: Record) -> dict[str, str]:
    if row["failed"]:
        return dict.fromkeys((*_FIGURES, "simscore"), "the method failed")
    reasons = {
        "speedup": "no weight changed" if row["changed_share"] == 0 else "Retrain failed",
        "mia": "too few trips to train an attack",
        "mia_auc": "too few trips to train an attack",
        "simscore": "this row or Retrain's lacks a figure",
    }
    return {key: reason for key, reason in reasons.items() if row[key] is None} | {
        f"metrics.{name}.{metric}": "the set holds nothing that this metric measures"
        for name, by_metric in row["metrics"].items()
        for metric, value in by_metric.items()
        if value is None
    }
