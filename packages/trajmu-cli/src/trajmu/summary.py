"""What a run's tables add up to, in a sentence per task."""

from statistics import fmean

from trajmetrics import HIGHER_IS_BETTER
from trajmu.results import Record, Results, of_cell

#: How far below Retrain's a method's quality may be, unless two retrains differ by more.
QUALITY_TOLERANCE = 0.01
_NO_CANDIDATES = ("original", "retrain", "secondretrain")
_FLAGGED = ("remembers", "over-forgets")


def findings(results: Results) -> dict[str, str]:
    """By task: the cheapest method that leaves no trace and keeps the quality, or why none is."""
    grouped: dict[str, dict[str, list[Record]]] = {}
    for cell in results.cells:
        grouped.setdefault(cell["task"], {}).setdefault(cell["scenario"], []).append(cell)
    return {
        task: f"{task.capitalize()}: "
        + "; ".join(
            f"under {scenario.capitalize()}, {_finding(results, cells)}"
            for scenario, cells in by_scenario.items()
        )
        + "."
        for task, by_scenario in grouped.items()
    }


def _finding(results: Results, cells: list[Record]) -> str:
    tables = [{row["method"]: row for row in of_cell(results.rows, cell)} for cell in cells]
    audited = [table for table in tables if table["original"]["audit"]]
    if not audited:
        return f"there is no audit ({tables[0]['original']['undefined']['audit']})"
    telling = [table for table in audited if _verdict(table["original"]) in _FLAGGED]
    if not telling:
        auc = fmean(table["original"]["audit"]["auc"] for table in audited)
        return f"the audit had no power, as even the untouched model passes (AUC {auc:.2f})"

    if any(table["retrain"]["failed"] or table["secondretrain"]["failed"] for table in tables):
        return "a retrain failed, so quality can't be judged"

    metric = cells[0]["metrics"][0]
    good = [
        [table[name] for table in telling]
        for name in tables[0]
        if name not in _NO_CANDIDATES and _scores_like_a_retrain(name, tables, metric)
    ]
    if passing := [rows for rows in good if _mostly(rows, ("no trace found",))]:
        best = _cheapest(passing)
        return f"{best} is the cheapest method that leaves no trace and keeps the quality"
    if unflagged := [rows for rows in good if _mostly(rows, ("no trace found", "inconclusive"))]:
        return (
            f"{_cheapest(unflagged)} is the cheapest method that keeps the quality and that the "
            "audit doesn't flag, but there are too few trips to rule out a trace"
        )
    return "no method short of retraining both leaves no trace and keeps the quality"


def _verdict(row: Record) -> str | None:
    return row["audit"]["verdict"] if row["audit"] else None


def _mostly(rows: list[Record], verdicts: tuple[str, ...]) -> bool:
    """In four tables of five, since the audit now and then flags a true retrain too."""
    return 5 * sum(_verdict(row) in verdicts for row in rows) >= 4 * len(rows)


def _scores_like_a_retrain(name: str, tables: list[dict[str, Record]], metric: str) -> bool:
    """Whether it keeps the quality, and lost most of the original's edge on the forget set.

    The audit reads losses. A method can scramble those and still answer the forget set too well.
    """
    if any(table[name]["failed"] for table in tables):
        return False
    sign = 1 if HIGHER_IS_BETTER[metric] else -1

    def values(method: str, on: str) -> list[float]:
        return [table[method]["metrics"][on][metric] for table in tables]

    def lead(method: str, on: str) -> float:
        return sign * (fmean(values(method, on)) - fmean(values("retrain", on)))

    def tolerance(on: str) -> float:
        pairs = zip(values("retrain", on), values("secondretrain", on), strict=True)
        noise = fmean(abs(one - other) for one, other in pairs)
        return max(QUALITY_TOLERANCE * fmean(values("retrain", on)), noise)

    keeps_quality = lead(name, "unseen") >= -tolerance("unseen")
    edge = max(tolerance("forget"), lead("original", "forget") / 2)
    return keeps_quality and lead(name, "forget") <= edge


def _cheapest(candidates: list[list[Record]]) -> str:
    rows = min(candidates, key=lambda rows: fmean(row["seconds"] for row in rows))
    share = fmean(1 / row["speedup"] for row in rows if row["speedup"])
    return f"{rows[0]['label']} ({share:.0%} of Retrain's time)"
