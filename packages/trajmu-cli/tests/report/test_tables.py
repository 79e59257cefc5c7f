"""The figures in the report's tables, against known answers."""

import csv
import io
import os
import statistics
from pathlib import Path

import pytest

from trajmu.report.baselines import baseline_table
from trajmu.report.exports import as_csv
from trajmu.report.leaks import leak_table
from trajmu.report.paper import paper_tables
from trajmu.results.cells import cells_of


def read(table):
    return {row["Method"]: row for row in csv.DictReader(io.StringIO(as_csv(table)))}


def tables(results):
    return {table.number: read(table) for table in paper_tables(cells_of(results))}


def rows_of(results, method):
    return [row for row in results.rows if row["method"] == method]


@pytest.fixture
def published(made):
    if "TRAJMU_TEST_DATA" not in os.environ:
        pytest.skip("TRAJMU_TEST_DATA is not set")
    with (Path(os.environ["TRAJMU_TEST_DATA"]) / "study-tables.csv").open() as file:
        printed = [row for row in csv.DictReader(file) if row["task"] != "simplification"]
    methods = {row["method"]: (1, 1, 0.5) for row in printed if row["method"] != "Retrain"}
    results = made(
        methods, ["porto", "beijing", "xian"], ["similarity", "matching"], ["user", "area"]
    )
    results.rows = [row for row in results.rows if row["method"] in ("retrain", *methods)]
    by_key = {(r["task"], r["dataset"], r["scenario"], r["method"]): r for r in printed}
    for row in results.rows:
        found = by_key[row["task"], row["dataset"], row["scenario"], row["label"]]
        row["mia"], row["printed_rank"] = float(found["mia"]), found["printed_rank"]
        row["metrics"] = {
            on: dict.fromkeys(keys, float(found[on])) for on, keys in row["metrics"].items()
        }
    return results


def test_the_papers_detailed_figures_give_its_ranks_and_its_summaries(published):
    found = tables(published)
    for row in published.rows:
        table = found["4" if row["task"] == "similarity" else "6"]
        assert table[row["label"]]["Rank"] == row["printed_rank"]
    # As printed in its Tables 1, 2 and 3.
    assert found["1"]["GDRGMA"]["Rank by SimScore: Matching"] == "5"
    assert float(found["2"]["BadT"]["beijing: Similarity MR"]) == pytest.approx(40.597, abs=1e-3)
    assert float(found["2"]["SCRUB"]["porto: Matching F1"]) == pytest.approx(0.685, abs=1e-3)
    assert float(found["3"]["TopK"]["Area: Similarity"]) == pytest.approx(0.376, abs=1e-3)


def test_ratios_weigh_the_same_and_only_seeds_make_spread(made):
    results = made(seeds=[0, 1, 2])
    extra = made(ratios=[0.3])
    results.cells += extra.cells
    results.rows += extra.rows
    for row, mia in zip(rows_of(results, "good"), (0.4, 0.5, 0.9, 0.2), strict=True):
        row["mia"] = mia
    good = tables(results)["6"]["good"]
    assert float(good["User: MIA"]) == pytest.approx((0.6 + 0.2) / 2)
    assert float(good["User: MIA sd"]) == pytest.approx(statistics.stdev([0.4, 0.5, 0.9]))


def test_one_seed_shows_no_spread(made):
    header = tables(made(ratios=[0.1, 0.2]))["6"]["good"]
    assert [name for name in header if name.endswith((" sd", " seed"))] == []


def test_a_rank_has_its_range_over_seeds_and_its_mark_for_noise(made):
    results = made(seeds=[0, 1])
    rows_of(results, "good")[1]["mia"] = 0.1
    good = tables(results)["6"]["good"]
    assert (good["Rank best seed"], good["Rank worst seed"]) == ("1", "3")
    noise = {name: row["Rank within noise"] for name, row in tables(made())["6"].items()}
    assert [name for name in noise if noise[name]] == ["good"]


def test_the_sum_rank_orders_the_sums_of_ranks(made):
    methods = {"a": (10, 0.8, 0.5), "b": (5, 0.79, 0.5), "c": (20, 0.78, 0.5)}
    results = made(methods, tasks=["similarity", "matching", "recovery"])
    # One task that a is far worst in: a has 1 + 1 + 4, b 2 + 2 + 1, and c 3 + 3 + 2.
    rows_of(results, "a")[2]["mia"] = 0.001
    summary = tables(results)["1"]
    assert [summary[name]["Rank by SimScore: Sum rank"] for name in "abc"] == ["2", "1", "3"]
    assert [summary[name]["Speed-up over Retrain: Sum rank"] for name in "abc"] == ["2", "1", "3"]
    assert summary["b"]["Speed-up over Retrain: Matching"] == "20.0"


def test_a_method_that_failed_once_has_no_rank_and_its_means_are_marked(made):
    results = made(seeds=[0, 1])
    rows_of(results, "good")[0].update(failed="it diverged", metrics=None, mia=None, audit=None)
    table = paper_tables(cells_of(results))[-1]
    good = read(table)["good"]
    assert (good["Rank"], good["User: Forget"]) == ("", "0.8")
    assert good["User: Forget share of runs"] == "0.5"
    assert "Failed: good (it diverged)" in table.notes


def test_a_method_of_some_seeds_meets_retrain_on_those_seeds(made):
    results = made(seeds=[0, 1])
    results.rows.remove(rows_of(results, "good")[1])
    rows_of(results, "retrain")[1]["mia"] = 0.1
    assert tables(results)["6"]["good"]["SimScore"] == "1.0"


def test_tasks_keep_the_papers_numbers_and_plug_ins_follow(made):
    assert list(tables(made(tasks=["eta", "recovery", "similarity"]))) == list("123478")


def test_the_leak_table_counts_verdicts_and_canary_tests(made):
    results = made(seeds=[0, 1, 2])
    rows_of(results, "good")[2]["audit"]["verdict"] = "inconclusive"
    for row, right, p in zip(rows_of(results, "good"), (5, 10, 6), (1, 0.002, 0.75), strict=True):
        row["canaries"] = {"right": right, "wrong": 10 - right, "p_value": p}
    table = leak_table("A1", "", cells_of(results))
    assert [row.label for row in table.blocks[1]] == ["Original", "leaky", "good"]
    assert list(map(str, table.rows[-1].entries)) == [
        "5% ±0.0%",
        "0.51 ±0.00",
        "2× no trace found, 1× inconclusive",
        "70% p<0.05 in 1 of 3",
        "0.800 ±0.000",
        "kept",
    ]
    assert table.rows[-1].entries[2].tone == "inconclusive"
    assert read(table)["leaky"]["Quality"] == "knows the forget set"


def test_baselines_stand_beside_the_original(made):
    table = read(baseline_table("B1", cells_of(made(baseline="original"))))
    assert {name: row["F1"] for name, row in table.items()} == {
        "Net, before forgetting": "0.9",
        "original": "0.7",
    }
