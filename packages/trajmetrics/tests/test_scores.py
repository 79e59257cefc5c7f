import csv
import math
import os
from collections import defaultdict
from pathlib import Path

import pytest

from trajmetrics import mean_simscore, ranks, simscore


@pytest.mark.parametrize(
    ("value", "reference", "expected"),
    [(1, 4, 0.25), (3, 3, 1), (0, 0, 1), (0, 2, 0), (None, 1, None), (math.nan, 1, None)],
)
def test_simscore(value, reference, expected):
    assert simscore(value, reference) == simscore(reference, value) == expected


@pytest.mark.parametrize(("value", "message"), [(-1, "0 or more"), (math.inf, "finite")])
def test_simscore_refuses_impossible_results(value, message):
    with pytest.raises(ValueError, match=message):
        simscore(value, 1)


def test_a_missing_result_cannot_raise_a_score():
    assert mean_simscore([1, 1, 7], [1, 2, None]) == 0.75
    assert mean_simscore([1, None], [1, 2]) is None
    assert mean_simscore([1], [math.nan]) is None


def test_ranks_share_ties_and_skip_the_undefined():
    scores = {"a": 0.0, "b": 0.9, "c": math.nan, "d": 0.9, "e": 1.0, "f": None}
    assert ranks(scores) == {"a": 4, "b": 2, "c": None, "d": 2, "e": 1, "f": None}


@pytest.mark.skipif("TRAJMU_TEST_DATA" not in os.environ, reason="TRAJMU_TEST_DATA is not set")
@pytest.mark.parametrize("task", ["similarity", "matching"], ids=["Table 4", "Table 6"])
def test_the_printed_ranks_of_the_study(task):
    with (Path(os.environ["TRAJMU_TEST_DATA"]) / "study-tables.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["task"] == task]
    results = defaultdict(list)
    for row in sorted(rows, key=lambda row: (row["dataset"], row["scenario"])):
        results[row["method"]] += [float(row[key]) for key in ("forget", "retain", "unseen", "mia")]
    retrain = results.pop("Retrain")
    printed = {row["method"]: int(row["printed_rank"]) for row in rows if row["printed_rank"]}
    assert len(printed) == 9
    scores = {method: mean_simscore(values, retrain) for method, values in results.items()}
    assert ranks(scores) == printed
