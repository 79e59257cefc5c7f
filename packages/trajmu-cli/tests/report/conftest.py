"""Made-up results, in the form that a run stores them."""

import itertools

import pytest

from trajmu import Results

SETS = ("forget", "retain", "unseen")
METRICS = {
    "similarity": ["mr", "hr10"],
    "simplification": ["sed_m", "range_f1"],
    "matching": ["f1", "acc"],
    "recovery": ["mae_m", "acc"],
}
# Seconds, the score on every set, and the audit's AUC.
CONTROLS = {
    "retrain": (100, 0.8, 0.5),
    "original": (0.001, 0.9, 0.8),
    "secondretrain": (100, 0.804, 0.5),
}


def scores(metrics, value):
    return {on: dict.fromkeys(metrics, value) for on in SETS}


def make_row(name, metrics, seconds, score, auc):
    verdict = "remembers" if auc > 0.55 else "no trace found"
    return {
        "method": name,
        "label": name.capitalize() if name in CONTROLS else name,
        "settings": {"epochs": 2},
        "failed": None,
        "seconds": seconds,
        "speedup": None if name == "original" else 100 / seconds,
        "changed_share": float(name != "original"),
        "metrics": scores(metrics, score),
        "mia": 0.5,
        "canaries": None,
        "warnings": [],
        "simscore": 1.0,
        "rank": None,
        "within_noise": None,
        "audit": {"auc": auc, "low": auc - 0.04, "high": auc + 0.04, "verdict": verdict},
        "undefined": {},
    }


def make_results(
    methods=None,
    datasets=("fleet",),
    tasks=("matching",),
    scenarios=("user",),
    ratios=(0.2,),
    seeds=(0,),
    baseline="HMM",
):
    results = Results(
        {"versions": {"trajmu": "1"}, "settings": {"preset": "standard"}, "data_hash": "abc"},
        complete=True,
    )
    methods = methods or {"good": (5, 0.8, 0.51), "leaky": (2, 0.88, 0.75)}
    for values in itertools.product(datasets, tasks, scenarios, ratios, seeds):
        key = dict(zip(("dataset", "task", "scenario", "ratio", "seed"), values, strict=True))
        metrics = METRICS.get(key["task"], [f"{key['task']} error", "other"])
        cell = {
            "model": "Net",
            "metrics": metrics,
            "trips": dict(zip(SETS, (200, 800, 400), strict=True)),
            "dropped": {},
            "centre": None,
            "stages_that_saw_forget_set": [],
        }
        if key["task"] not in METRICS:
            cell["higher_is_better"] = dict.fromkeys(metrics, False)
        results.cells.append(key | cell)
        for name, figures in (CONTROLS | methods).items():
            results.rows.append(key | make_row(name, metrics, *figures))
        classical = {"label": baseline, "failed": None, "metrics": scores(metrics, 0.7)}
        results.baselines.append(key | classical)
    return results


@pytest.fixture(scope="session")
def made():
    return make_results


@pytest.fixture(scope="session")
def hostile():
    """A name that means something in HTML, mathtext, a spreadsheet, Markdown and LaTeX."""
    markup = '</style></svg><img src="x.png"><script>pwned=1</script>'
    return rf"=1+1;@x{markup}$\bad$ |*a*[b](c)_%#&{{^~ 北京"
