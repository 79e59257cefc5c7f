import pytest

from trajmu import Results, findings

CLEAN, LEAKS = "no trace found", "remembers"


def table(metric="f1", original=LEAKS, second=0.9, forget=None, **methods):
    """Results of one table. A method is its seconds, unseen quality and verdict."""
    key = {"dataset": "d", "task": "matching", "scenario": "user", "ratio": 0.2, "seed": 0}
    controls = {
        "original": (0.01, 0.9, original),
        "retrain": (100, 0.9, CLEAN),
        "secondretrain": (100, second, CLEAN),
    }
    rows = [
        key
        | {"method": name, "label": name, "failed": None, "seconds": s, "speedup": 100 / s}
        | {
            "metrics": {
                "unseen": {metric: quality},
                "forget": {metric: (forget or {}).get(name, 0.8)},
            }
        }
        | {"audit": {"auc": 0.7 if verdict == LEAKS else 0.51, "verdict": verdict}}
        for name, (s, quality, verdict) in (controls | methods).items()
    ]
    return Results({}, [key | {"metrics": [metric]}], rows)


def finding(*args, **kwargs):
    return findings(table(*args, **kwargs))["matching"]


def test_names_the_cheapest_method_that_passes_and_keeps_the_quality():
    assert finding(
        leaky=(1, 0.9, LEAKS), poor=(2, 0.88, CLEAN), slow=(20, 0.9, CLEAN), best=(8, 0.895, CLEAN)
    ) == (
        "Matching: under User, best (8% of Retrain's time) is the cheapest method "
        "that leaves no trace and keeps the quality."
    )


def test_quality_within_the_retrains_own_spread_counts_as_kept():
    assert "poor (2%" in finding(second=0.87, poor=(2, 0.88, CLEAN))


@pytest.mark.parametrize(("metric", "winner"), [("f1", "high"), ("mae_m", "low")])
def test_the_metrics_direction_decides_what_is_worse(metric, winner):
    assert f"{winner} (" in finding(metric, high=(5, 1.0, CLEAN), low=(5, 0.5, CLEAN))


def test_passing_the_audit_while_still_acing_the_forget_set_is_not_enough():
    forget = {"original": 0.94, "scrambled": 0.93, "honest": 0.82}
    assert "honest (" in finding(forget=forget, scrambled=(1, 0.9, CLEAN), honest=(8, 0.9, CLEAN))


def test_says_when_no_method_passes():
    assert "no method short of retraining" in finding(a=(1, 0.9, LEAKS), b=(1, 0.9, "over-forgets"))


def test_an_inconclusive_audit_is_not_called_a_pass():
    assert "too few trips to rule out a trace" in finding(a=(1, 0.9, "inconclusive"))


def test_a_pass_that_is_hardly_better_than_doing_nothing_says_so():
    results = table(lucky=(1, 0.9, CLEAN))
    results.rows[0]["audit"]["auc"], results.rows[-1]["audit"]["auc"] = 0.56, 0.54
    assert "but its AUC of 0.54 is close to the untouched" in findings(results)["matching"]


def test_says_when_the_audit_has_no_power():
    assert "no power" in finding(original="inconclusive", a=(1, 0.9, "inconclusive"))


def test_each_dataset_is_judged_by_itself():
    north, south = table(a=(1, 0.9, CLEAN)), table(a=(1, 0.9, LEAKS))
    for record in (*south.cells, *south.rows):
        record["dataset"] = "south"
    both = findings(Results({}, north.cells + south.cells, north.rows + south.rows))["matching"]
    assert both.startswith("Matching: on d under User, a (1% ")
    assert "; on south under User, no method" in both
