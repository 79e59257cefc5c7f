"""The report of every shape of results, and the command."""

import html
import re
import subprocess
import sys

import matplotlib
import pytest
from click.testing import CliRunner

import trajmu
from trajmu.cli import main


@pytest.fixture
def text_of(tmp_path):
    def write(results):
        results.save(tmp_path)
        page = trajmu.write_report(tmp_path).read_text(encoding="utf-8")
        body = re.sub(r"</?strong>", "", page.partition("<body>")[2])
        return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", body)).split())

    return write


def test_the_finding_comes_first_with_its_limits(made, text_of):
    text = text_of(made())
    order = [
        "With one seed",
        "good (5% of Retrain's time) is the cheapest method that leaves no trace",
        "AUC: Original 0.80, good 0.51, Retrain 0.50.",
        "There is no map",
        *(f"Table {number} " for number in (1, 2, 3, 6, "A1", "B1")),
        "preset standard",
    ]
    places = [text.index(part) for part in order]
    assert places == sorted(places)
    assert "not complete" not in text
    assert "scores better than the model" not in text


def test_a_plug_in_task_has_its_own_metric_and_direction(made, text_of):
    text = text_of(made(tasks=["eta"], datasets=["north", "south"], seeds=[0, 1]))
    assert "Lower eta error is better" in text
    assert "better than the model on south: HMM, with eta error 0.700 against 0.900" in text
    assert "With one seed" not in text


def test_a_finding_says_what_speaks_against_it(made, text_of):
    results = made()
    rows = {row["method"]: row for row in results.rows}
    rows["good"]["canaries"] = {"right": 10, "wrong": 0, "p_value": 0.002}
    rows["retrain"]["audit"]["verdict"] = "remembers"
    text = text_of(results)
    assert "But the canaries show a trace in 1 of 1 runs. The audit flags Retrain itself" in text


def test_without_an_audit(made, text_of):
    results = made()
    for row in results.rows:
        row.update(audit=None, undefined={"audit": "the audit was turned off"})
    text = text_of(results)
    assert "There is no audit (the audit was turned off)." in text
    assert "Verdict" not in text


@pytest.mark.parametrize("failing", [["good"], ["retrain"], ["retrain", "original", "good"]])
def test_with_failed_rows(made, text_of, failing):
    results = made(tasks=["matching", "recovery"])
    for row in results.rows:
        if row["method"] in failing and row["task"] == "matching":
            row.update(dict.fromkeys(["seconds", "speedup", "metrics", "mia", "audit"]))
            row.update(failed="it overflowed", undefined={"audit": "a model failed"})
    results.baselines[0].update(failed="no route", metrics=None)
    text = text_of(results)
    assert text.count("(it overflowed)") == len(failing)
    assert "Failed: HMM (no route)" in text
    assert text.count("is the cheapest method") == 1


def test_with_undefined_figures(made, text_of):
    results = made()
    for row in results.rows:
        row["mia"] = row["metrics"]["forget"]["f1"] = None
    assert "quality can't be judged" in text_of(results)


def test_a_run_that_has_finished_nothing(made, text_of):
    text = text_of(trajmu.Results(made().provenance))
    assert "The run is not complete" in text
    assert "There are no results yet" in text


def test_control_codes_and_undecodable_file_names_are_shown_as_such(made, text_of):
    assert "a\ufffdb\ufffdc\ufffd" in text_of(made({"a\0b\u202ec\udcff": (5, 0.8, 0.5)}))


def test_the_page_depends_on_the_results_alone(made, tmp_path):
    made().save(tmp_path)
    first = trajmu.write_report(tmp_path).read_bytes()
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30}):
        assert trajmu.write_report(tmp_path).read_bytes() == first


def test_pooling_joins_seeds_and_the_methods_of_a_shared_cell(made, tmp_path):
    made({"a": (5, 0.8, 0.5), "b": (5, 0.8, 0.5)}, seeds=[0, 1]).save(tmp_path / "one")
    made({"b": (7, 0.8, 0.5), "c": (5, 0.8, 0.5)}, seeds=[1, 2]).save(tmp_path / "two")
    pooled = trajmu.pool(tmp_path / "one", tmp_path / "two")
    assert [cell["seed"] for cell in pooled.cells] == [0, 1, 2]
    seconds = {row["method"]: row["seconds"] for row in pooled.rows if row["seed"] == 1}
    assert [seconds[name] for name in "abc"] == [5, 7, 5]
    assert "cheapest" in trajmu.findings(pooled)["matching"]


@pytest.mark.parametrize(
    ("change", "arguments", "message"),
    [
        ({"data_hash": "other"}, ["one", "two", "--out", "all"], "in the data called 'fleet'"),
        ({"settings": {"preset": "quick"}}, ["one", "two", "--out", "all"], "differ in preset"),
        ({"models": {"matching": {"width": 9}}}, ["one", "two", "--out", "all"], "in the model"),
        ({}, ["one", "two"], "give --out"),
        ({}, ["."], "results.json"),
        ({}, ["three"], "does not exist"),
    ],
)
def test_mistakes_get_one_line(made, tmp_path, monkeypatch, change, arguments, message):
    monkeypatch.chdir(tmp_path)
    results = made()
    results.provenance["models"] = {"matching": {"width": 8}}
    results.save("one")
    results.provenance |= change
    results.save("two")
    result = CliRunner().invoke(main, ["report", *arguments])
    assert result.exit_code != 0
    (line,) = result.stderr.splitlines()
    assert message in line


def test_areas_with_other_centres_are_not_pooled_whichever_grid_they_came_from(made, tmp_path):
    for name, centre in {"one": [1, 2], "two": [3, 4]}.items():
        results = made(scenarios=["area"])
        results.provenance["settings"] |= {"scenarios": ["user"], "centre": centre}
        results.save(tmp_path / name)
    with pytest.raises(trajmu.SettingsError, match="differ in the centre"):
        trajmu.pool(tmp_path / "one", tmp_path / "two")


def test_rows_without_their_cell_are_called_damage(made, tmp_path):
    results = made(seeds=[0, 1])
    results.cells.pop()
    results.save(tmp_path)
    with pytest.raises(trajmu.SettingsError, match="is damaged"):
        trajmu.write_report(tmp_path)


def test_in_another_folder_only_an_earlier_report_is_replaced(made, tmp_path):
    made().save(tmp_path / "run")
    page = trajmu.write_report(tmp_path / "run", out=tmp_path)
    assert trajmu.write_report(tmp_path / "run", out=tmp_path) == page
    page.write_text("mine")
    with pytest.raises(trajmu.SettingsError, match="would be overwritten"):
        trajmu.write_report(tmp_path / "run", out=tmp_path)
    assert page.read_text() == "mine"


def test_the_command_prints_the_path_and_never_loads_torch(made, tmp_path):
    made().save(tmp_path)
    code = "import sys; sys.modules['torch'] = None; from trajmu.cli import main; main()"
    run = subprocess.run(
        [sys.executable, "-c", code, "report", tmp_path], capture_output=True, text=True
    )
    assert (run.stdout, run.returncode) == (f"{tmp_path / 'report.html'}\n", 0), run.stderr
    assert len(list(tmp_path.glob("report-tables/*"))) == 6 * 3
