"""What a run's tables add up to, in a sentence per task."""

from collections import Counter
from dataclasses import dataclass
from statistics import fmean
from typing import Literal, TypeAlias

from trajmu.results.cells import RETRAINS, Cells, cells_of, distinct, labels, split
from trajmu.results.file import Results
from trajmu.results.measures import Measure, figure, time_share
from trajmu.results.names import percent, printable, title

#: How far below Retrain's a method's quality may be, unless two retrains differ by more.
QUALITY_TOLERANCE = 0.01
_FLAGGED = ("remembers", "over-forgets")

Trace: TypeAlias = Literal["no trace found", "inconclusive", "flagged"]
Quality: TypeAlias = Literal["kept", "lost", "knows the forget set"]


@dataclass(frozen=True)
class Finding:
    """Of one dataset, task and scenario. ``method`` is the one that ``text`` names, if any."""

    outcome: Literal["found", "none", "open"]
    text: str
    method: str | None = None


def findings(results: Results) -> dict[str, str]:
    """By task: the cheapest method that leaves no trace and keeps the quality, or why none is."""
    cells = cells_of(results)
    several = len(distinct(cells, "dataset")) > 1

    def clause(some: Cells) -> str:
        where = f"on {some[0]['dataset']} " if several else ""
        return f"{where}under {title(some[0]['scenario'])}, {finding(some).text}"

    sentences = {}
    for of_task in split(cells, "task"):
        task, clauses = of_task[0]["task"], map(clause, split(of_task, "dataset", "scenario"))
        sentences[task] = printable(f"{title(task)}: {'; '.join(clauses)}.")
    return sentences


def finding(cells: Cells) -> Finding:
    """For the cells of one dataset, task and scenario."""
    auc = Measure(cells, figure("audit", "auc")).mean("original")
    if auc is None:
        reason = cells[0].rows["original"]["undefined"]["audit"]
        return Finding("open", f"there is no audit ({reason})")
    if not telling(cells):
        text = f"the audit had no power, as it doesn't flag the untouched model (AUC {auc:.2f})"
        return Finding("open", text)
    if not all(cell.row(name) for cell in cells for name in RETRAINS):
        return Finding("open", "a retrain failed, so quality can't be judged")
    if quality(cells, "retrain") is None:
        return Finding("open", "Retrain has no score, so quality can't be judged")

    costs = {
        name: cost
        for name in labels(cells)
        if name not in ("original", *RETRAINS) and quality(cells, name) == "kept"
        if (cost := Measure(cells, time_share).mean(name)) is not None
    }
    cheapest = {trace(cells, name): name for name in sorted(costs, key=lambda n: -costs[n])}

    def named(name: str) -> str:
        return f"{labels(cells)[name]} ({percent(costs[name])} of Retrain's time) is the cheapest"

    if best := cheapest.get("no trace found"):
        text = f"{named(best)} method that leaves no trace and keeps the quality"
        # Where the original is barely flagged, doing next to nothing can pass by chance.
        own, original = Measure(cells, figure("audit", "auc")).beside(best, "original")
        if own and original and abs(own - 0.5) > abs(original - 0.5) / 2:
            text += f", but its AUC of {own:.2f} is close to the untouched model's {original:.2f}"
            return Finding("open", text, best)
        return Finding("found", text, best)
    if best := cheapest.get("inconclusive"):
        text = (
            f"{named(best)} method that keeps the quality and that the audit doesn't flag, "
            "but there are too few trips to rule out a trace"
        )
        return Finding("open", text, best)
    text = "no method short of retraining both leaves no trace and keeps the quality"
    return Finding("none", text)


def verdicts(cells: Cells, name: str) -> list[str]:
    rows = (cell.row(name) for cell in cells)
    return [row["audit"]["verdict"] for row in rows if row and row["audit"]]


def tally(cells: Cells, name: str) -> str:
    """Such as "2× no trace found, 1× remembers"."""
    counts = Counter(verdicts(cells, name)).most_common()
    return ", ".join(f"{count}× {verdict}" for verdict, count in counts)


def telling(cells: Cells) -> Cells:
    """The cells in which the audit showed its power, by flagging the original."""
    return [cell for cell in cells if set(verdicts([cell], "original")) & set(_FLAGGED)]


def trace(cells: Cells, name: str) -> Trace | None:
    """What holds in four cells of five, since the audit now and then flags a true retrain too."""
    found = verdicts(telling(cells), name) or verdicts(cells, name)
    if not found:
        return None
    if 5 * found.count("no trace found") >= 4 * len(found):
        return "no trace found"
    flags = sum(verdict in _FLAGGED for verdict in found)
    return "inconclusive" if 5 * flags <= len(found) else "flagged"


def quality(cells: Cells, name: str) -> Quality | None:
    """Whether it matches Retrain on unseen trips, and lost most of its edge on the forget set.

    The audit reads losses. A method can scramble those and still answer the forget set too well.
    """
    own = [cell for cell in cells if name in cell.rows]
    metric = cells[0]["metrics"][0]
    sign = cells[0].sign(metric)
    values = {
        (method, on): [
            value
            for cell in own
            if (value := figure("metrics", on, metric)(cell, method)) is not None
        ]
        for method in (name, "original", *RETRAINS)
        for on in ("unseen", "forget")
    }
    if any(len(found) < len(own) for found in values.values()):
        return None

    def lead(method: str, on: str) -> float:
        return sign * (fmean(values[method, on]) - fmean(values["retrain", on]))

    def tolerance(on: str) -> float:
        pairs = zip(values["retrain", on], values["secondretrain", on], strict=True)
        noise = fmean(abs(one - other) for one, other in pairs)
        return max(QUALITY_TOLERANCE * fmean(values["retrain", on]), noise)

    if lead(name, "unseen") < -tolerance("unseen"):
        return "lost"
    edge = max(tolerance("forget"), lead("original", "forget") / 2)
    return "kept" if lead(name, "forget") <= edge else "knows the forget set"
