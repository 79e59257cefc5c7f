"""From the results of a table's jobs to its rows in ``results.json``."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import trajmetrics
import unlearn
from trajmu.results import Record
from trajmu.study.entrants import ORIGINAL, RETRAIN, SECOND_RETRAIN, Entrant
from trajmu.study.jobs import Failed, Job
from trajmu.study.plan import CellJobs
from trajmu.study.steps import Scores
from trajmu.tasks import TASKS

_UNDEFINED_WHEN_FAILED = ("seconds", "speedup", "changed_share", "metrics", "mia", "mia_auc")


def method_rows(jobs: CellJobs, results: Mapping[Job, Any], *, margin: float) -> list[Record]:
    """One row per entrant. Every ``None`` that stands for a figure has its reason in the row."""
    scores = {entrant: results[job] for entrant, job in jobs.scores.items()}
    metric = TASKS[jobs.cell.setup.task].scorer.metrics[0]
    simscores = {e: _simscore(found, scores[RETRAIN], metric) for e, found in scores.items()}
    # Full retrains are what the others are measured against, so they take no rank.
    ranks = trajmetrics.ranks(
        {e: value for e, value in simscores.items() if e not in (RETRAIN, SECOND_RETRAIN)}
    )
    noise_floor = simscores[SECOND_RETRAIN]

    rows = []
    for entrant, found in scores.items():
        simscore, rank = simscores[entrant], ranks.get(entrant)
        within_noise = None
        if rank and simscore is not None and noise_floor is not None:
            within_noise = simscore >= noise_floor
        audit = _audit(entrant, jobs, results, margin)
        row = {
            "method": entrant.name,
            "label": entrant.label,
            "settings": asdict(entrant.method),
            "failed": found.reason if isinstance(found, Failed) else None,
            **_measured(found, scores[RETRAIN]),
            "simscore": simscore,
            "rank": rank,
            "within_noise": within_noise,
            "audit": None if isinstance(audit, str) else asdict(audit),
        }
        row["warnings"] = [
            w.replace(entrant.method.label, entrant.label, 1) for w in row["warnings"]
        ]
        row["undefined"] = _reasons(row) | ({"audit": audit} if isinstance(audit, str) else {})
        rows.append(row)
    return rows


def baseline_rows(jobs: CellJobs, results: Mapping[Job, Any]) -> list[Record]:
    found = results[jobs.baselines]
    if isinstance(found, Failed):
        return [{"label": "Baselines", "failed": found.reason, "metrics": None}]
    return [{"label": name, "failed": None, "metrics": metrics} for name, metrics in found.items()]


def _measured(found: Scores | Failed, retrain: Scores | Failed) -> Record:
    if isinstance(found, Failed):
        return dict.fromkeys((*_UNDEFINED_WHEN_FAILED, "canaries")) | {
            "warnings": [],
            "history": [],
        }
    speedup = None
    if isinstance(retrain, Scores) and found.changed_share > 0:
        speedup = retrain.seconds / found.seconds
    return {
        "seconds": found.seconds,
        "speedup": speedup,
        "changed_share": found.changed_share,
        "metrics": found.metrics,
        "mia": found.attack.member_share,
        "mia_auc": found.attack.auc,
        "canaries": None if found.canaries is None else asdict(found.canaries),
        "warnings": list(found.warnings),
        "history": found.history,
    }


def _simscore(found: Scores | Failed, retrain: Scores | Failed, metric: str) -> float | None:
    if isinstance(found, Failed) or isinstance(retrain, Failed):
        return None
    values, references = (
        [*(by_metric[metric] for by_metric in scores.metrics.values()), scores.attack.member_share]
        for scores in (found, retrain)
    )
    return trajmetrics.mean_simscore(values, references)


def _audit(
    entrant: Entrant, jobs: CellJobs, results: Mapping[Job, Any], margin: float
) -> unlearn.Audit | str:
    """The entrant's audit, or why there is none."""
    cell = jobs.cell
    if len(cell.sets.unseen_alike) == 0:
        return "no test trip is of the forgotten users or area"
    if not jobs.losses:
        return "the audit was turned off"
    own = jobs.losses[entrant]
    needed = [own, jobs.losses[ORIGINAL], *(job for job in jobs.reference_losses if job is not own)]
    losses, original, *references = found = [results[job] for job in needed]
    if failures := [result.reason for result in found if isinstance(result, Failed)]:
        return f"a model that it needs failed: {failures[0]}"
    users = cell.setup.trips.user_ids
    try:
        return unlearn.audit_losses(
            losses,
            references=references,
            original=original,
            forget_users=None if users is None else users[cell.sets.forget],
            unseen_users=None if users is None else users[cell.sets.unseen_alike],
            margin=margin,
            seed=cell.setup.seed,
        )
    except unlearn.SetupError as error:
        return str(error)


def _reasons(row: Record) -> dict[str, str]:
    if row["failed"]:
        return dict.fromkeys((*_UNDEFINED_WHEN_FAILED, "simscore"), "the method failed")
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
