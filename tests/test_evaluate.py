"""``trajmu evaluate``, from files to tables."""

import json
from dataclasses import dataclass

import numpy as np
import pytest
from click.testing import CliRunner

import trajdata
import trajmu
import unlearn
from trajmu.cli import main

STUDY_METHODS = "finetune neggrad badt scrub gdrgma topk randomk sfron ssd"


def invoke(*arguments):
    return CliRunner().invoke(main, ["evaluate", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture(scope="module")
def city(tmp_path_factory):
    folder = tmp_path_factory.mktemp("city")
    trajdata.write_city(trajdata.generate_city(210, size_m=1200, trip_m=2500, seed=1), folder)
    return folder


@pytest.fixture(scope="module")
def run(city, tmp_path_factory):
    out = tmp_path_factory.mktemp("out")
    files = city / "trips.csv", "--roads", city / "roads.csv"
    result = invoke(*files, "--preset", "quick", "--canaries", 8, "--jobs", 2, "--out", out)
    assert result.exit_code == 0, result.output
    return result, json.loads((out / "results.json").read_text()), out


def test_every_method_runs_on_every_task(run):
    _, stored, _ = run
    assert (stored["format"], stored["complete"]) == (1, True)
    assert {"versions", "settings", "data_hash", "device"} <= stored["provenance"].keys()
    assert [row for row in stored["rows"] + stored["baselines"] if row["failed"]] == []
    metrics = {
        "similarity": {"mr", "hr10"},
        "simplification": {"sed_m", "range_f1"},
        "matching": {"f1", "acc"},
        "recovery": {"mae_m", "acc"},
    }
    controls = {"original", "retrain", "secondretrain", "shortretrain"}
    for task, keys in metrics.items():
        rows = {row["method"]: row for row in stored["rows"] if row["task"] == task}
        assert rows.keys() == {*STUDY_METHODS.split(), "regrow", *controls}
        assert rows["original"]["changed_share"] == 0
        assert rows["finetune"]["changed_share"] > 0.1
        for row in rows.values():
            assert [values.keys() for values in row["metrics"].values()] == [keys] * 3
            assert row["audit"]["low"] <= row["audit"]["auc"] <= row["audit"]["high"]
            assert sum(row["canaries"][key] for key in ("right", "wrong", "tied")) == 8


def test_simscore_speedup_and_rank_follow_from_the_rows(run):
    rows = [row for row in run[1]["rows"] if row["task"] == "matching"]
    figures = np.array([[*(m["f1"] for m in r["metrics"].values()), r["mia"]] for r in rows])
    assert rows[0]["method"] == "retrain"
    expected = (np.minimum(figures, figures[0]) / np.maximum(figures, figures[0])).mean(axis=1)
    assert [row["simscore"] for row in rows] == pytest.approx(expected)
    ranked = sorted((row for row in rows if row["rank"]), key=lambda row: row["rank"])
    assert [row["simscore"] for row in ranked] == sorted(
        (r["simscore"] for r in ranked), reverse=True
    )
    assert rows[-1]["speedup"] == pytest.approx(rows[0]["seconds"] / rows[-1]["seconds"])


def test_tables_go_to_standard_output_and_come_back_from_the_file(run):
    result, _, out = run
    results = trajmu.Results.load(out)
    tables = [trajmu.format_table(results, cell) for cell in results.cells]
    sentences = "\n".join(trajmu.findings(results).values())
    assert result.stdout == "\n\n".join([*tables, sentences]) + "\n"
    assert "Nearest edge" in tables[2]
    assert "T-BERT" in tables[1]
    assert "trips: 210 trips" in result.stderr


def test_a_method_that_diverges_is_a_failed_row_and_the_others_keep_their_numbers(run, city):
    @dataclass(frozen=True)
    class Explode(unlearn.Update):
        def apply(self, job):
            for weight in job.weights:
                weight.data.fill_(float("nan"))

    study = trajmu.Study(
        tasks=["matching"], methods=[Explode(), "SFR-on"], preset="quick", audit=False, canaries=8
    )
    dataset = trajmu.Dataset.read(city / "trips.csv", city / "roads.csv")
    results = trajmu.evaluate(dataset, study, jobs=1)
    *_, exploded, sfron = results.rows
    assert exploded["failed"].startswith("Diverged")
    assert exploded["simscore"] is None
    assert exploded["undefined"]["simscore"] == "the method failed"
    assert "Explode failed: Diverged" in trajmu.format_table(results, results.cells[0])
    assert "the audit was turned off" in trajmu.findings(results)["matching"]
    # Neither the number of workers nor the other tasks and methods change a row.
    (before,) = (r for r in run[1]["rows"] if (r["task"], r["method"]) == ("matching", "sfron"))
    assert (sfron["metrics"], sfron["mia"]) == (before["metrics"], before["mia"])


def test_the_area_scenario_on_long_trips():
    dataset = trajmu.Dataset.city(n_trips=28, size_m=1500, trip_m=30_000)
    assert dataset.trips.lengths.mean() > 200
    study = trajmu.Study(tasks=["simplification"], scenarios=["area"], ratios=[0.3], audit=False)
    results = trajmu.evaluate(dataset, study, jobs=1)
    assert [row["failed"] for row in results.rows] == [None] * 14
    (cell,) = results.cells
    assert (cell["trips"]["forget"], cell["trips"]["retain"]) == (6, 14)
    assert dataset.trips.bounds.contains(*cell["centre"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("missing.csv", "missing.csv does not exist"),
        ("empty.csv", "empty.csv is empty"),
        ("{city}/trips.csv --ratio 1", "between 0 and 1"),
        ("{city}/trips.csv --ratio 0.001", "leaves the forget set empty"),
        ("{city}/trips.csv --ratio 0.999 --scenario area", "leaves the retain set empty"),
        ("{city}/trips.csv --method finetun", "did you mean 'finetune'"),
        ("{city}/trips.csv --task recovery", "give --roads"),
        ("{city}/trips.csv --task matching --roads far.csv", "roads lie elsewhere"),
        ("{city}/trips.csv --scenario area --centre north", "expected LON,LAT"),
        ("{city}/trips.csv --canaries 200", "more than half"),
        ("{city}/trips.csv --out empty.csv/results", "Not a directory"),
        ("{city}/trips.csv --scenario area --centre 100,10", "km from the nearest"),
        ("{city}/trips.csv --task matchng", "did you mean 'matching'"),
        ("{city}/trips.csv --jobs 2 --scheduler none://", "not both"),
        ("--config absent.toml", "No such file"),
        ("--max-trips 5", "--max-trips needs a file of trips"),
        ("--roads far.csv", "--roads needs a file of trips"),
    ],
)
def test_bad_input_is_named_before_any_training(arguments, message, city, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        "trajmu.study.jobs.Schedule.run", lambda *_, **__: pytest.fail("it trained")
    )
    (tmp_path / "empty.csv").touch()
    (tmp_path / "far.csv").write_text('u,v,geometry\n1,2,"LINESTRING (100 10, 100.01 10)"\n')
    result = invoke(*(word.format(city=city) for word in arguments.split()))
    assert result.exit_code != 0
    assert result.stdout == ""
    assert result.stderr.splitlines()[-1].startswith("Error: ")
    assert message in result.stderr.splitlines()[-1]
    assert not (tmp_path / "results").exists()
