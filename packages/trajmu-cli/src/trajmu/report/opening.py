"""The top of the report: each task's finding, the figures behind it, and what limits it."""

from dataclasses import dataclass

from trajmu.report.leaks import CANARY_LEVEL, canary_tests
from trajmu.results import Results
from trajmu.results.cells import Cells, distinct, labels, split
from trajmu.results.findings import Finding, finding, tally, trace
from trajmu.results.measures import Measure, figure
from trajmu.results.names import metric_name, number, title
from trajmu.results.pooling import runs


@dataclass(frozen=True)
class Claim:
    """``lead`` is the name of the method that the finding starts with, if it does."""

    outcome: str
    lead: str
    text: str
    evidence: str


def claim(cells: Cells) -> Claim:
    """For the cells of one dataset, task and scenario."""
    found = finding(cells)
    lead = labels(cells)[found.method] if found.method else ""
    text = found.text.removeprefix(lead) if lead else title(found.text)
    return Claim(found.outcome, lead, text + ".", " ".join(_evidence(cells, found)))


def _evidence(cells: Cells, found: Finding) -> list[str]:
    known, metric = labels(cells), cells[0]["metrics"][0]
    shown = [name for name in ("original", found.method, "retrain") if name]

    def listing(*path: str, decimals: int) -> str:
        means = {name: Measure(cells, figure(*path)).mean(name) for name in shown}
        return ", ".join(
            f"{known[name]} {number(mean, decimals)}"
            for name, mean in means.items()
            if mean is not None
        )

    sentences = []
    if aucs := listing("audit", "auc", decimals=2):
        sentences.append(f"AUC: {aucs}.")
    if scores := listing("metrics", "unseen", metric, decimals=3):
        sentences.append(f"Unseen {metric_name(metric)}: {scores}.")
    if found.method and len(cells) > 1:
        sentences.insert(0, f"{tally(cells, found.method)}.")
    tests = canary_tests(cells, found.method) if found.method else []
    if caught := sum(test["p_value"] < CANARY_LEVEL for test in tests):
        sentences.append(f"But the canaries show a trace in {caught} of {len(tests)} runs.")
    if trace(cells, "retrain") == "flagged":
        sentences.append(f"The audit flags Retrain itself ({tally(cells, 'retrain')}).")
    return sentences


def task_caveats(cells: Cells) -> list[str]:
    """For the cells of one task."""
    caveats = []
    if stages := ", ".join(cells[0]["stages_that_saw_forget_set"]):
        caveats.append(f"Pre-trained with the forget set: {stages}.")
    metric, datasets = cells[0]["metrics"][0], split(cells, "dataset")
    sign = cells[0].sign(metric)
    for some in datasets:
        model = Measure(some, figure("metrics", "unseen", metric)).mean("original")
        classical = Measure(some, figure("metrics", "unseen", metric, baseline=True))
        means = {label: classical.mean(label) for cell in some for label in cell.baselines}
        scores = {label: sign * mean for label, mean in means.items() if mean is not None}
        if model is not None and scores and max(scores.values()) > sign * model:
            best = max(scores, key=scores.__getitem__)
            where = f" on {some[0]['dataset']}" if datasets[1:] else ""
            caveats.append(
                f"A classical baseline scores better than the model{where}: {best}, with "
                f"{metric_name(metric)} {number(means[best])} against {number(model)}."
            )
    return caveats


def run_caveats(results: Results, cells: Cells) -> list[str]:
    caveats = []
    if not results.complete:
        caveats.append("The run is not complete: these are the parts that it has finished.")
    if any(run.get("generated") for run in runs(results)):
        caveats.append("Generated trips are not real, and results on them may not carry over.")
    if any(run["settings"].get("preset") == "quick" for run in runs(results)):
        caveats.append(
            "The quick preset shows the parts at work, but is too small for conclusions."
        )
    tasks = split(cells, "task")
    if single := [some[0]["task"] for some in tasks if len(distinct(some, "seed")) == 1]:
        where = f" in {', '.join(single)}" if len(single) < len(tasks) else ""
        caveats.append(
            f"With one seed{where}, only the gap between the two retrains shows the noise."
        )
    rows = [row for cell in cells for row in cell.rows.values()]
    if failed := dict.fromkeys(row["label"] for row in rows if row["failed"]):
        caveats.append(f"Failed at least once: {', '.join(failed)}.")
    return caveats
