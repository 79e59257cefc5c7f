"""Runs that are killed, doubled and spread over a cluster, on the manual's plug-in task."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib.metadata import entry_points
from pathlib import Path

import psutil
import pytest
from click.testing import CliRunner

import trajdata
import trajmu
from trajmu.cli import main
from trajmu.tasks import TASKS

ROOT = Path(__file__).parent.parent

# A method that stands still, in the second table, for as long as a test wants it to.
GATE = """
import os, pathlib, time, unlearn

class Gate(unlearn.FineTune):
    def apply(self, job):
        gate = pathlib.Path(__file__).with_name("gate")
        while len(job.request.forget) > 30 and gate.exists():
            (gate / str(os.getpid())).touch()
            time.sleep(0.05)
        super().apply(job)
"""
NO_TRAJMU = "--preload", "import sys; sys.modules['trajmu'] = None"
STUDY = """
tasks = ["duration"]
methods = [{ name = "jolt", noise = 0.2 }, "rewind", "gate"]
scenarios = ["area"]
ratios = [0.2, 0.4]
preset = "quick"
datasets.town.trips = "trips.csv"
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A folder with a study, and with the manual's package as pip would install it."""
    site = tmp_path_factory.mktemp("site")
    page = (ROOT / "docs/extending.md").read_text(encoding="utf-8")
    blocks = dict(re.findall(r"```(toml|python)\n(.*?)```", page, re.DOTALL))
    groups = tomllib.loads(blocks["toml"])["project"]["entry-points"]
    groups["unlearn.methods"]["gate"] = "gate_method:Gate"
    groups["trajmu.tasks"] |= {"broken": "absent:ENTRY", "unfit": "trip_duration:Duration"}
    info = site / "trip_duration-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: trip-duration\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(
        "".join(
            f"[{group}]\n" + "".join(f"{name} = {value}\n" for name, value in points.items())
            for group, points in groups.items()
        )
    )
    (site / "trip_duration.py").write_text(blocks["python"])
    (site / "gate_method.py").write_text(GATE)
    (site / "study.toml").write_text(STUDY)
    trajdata.write_city(trajdata.generate_city(140, size_m=1200, trip_m=2500), site)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(site)
        patch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
        patch.setattr(TASKS, "plug_ins", entry_points(group="trajmu.tasks"))
        yield site


@pytest.fixture
def gate(site):
    (site / "gate").mkdir()
    yield site / "gate"
    shutil.rmtree(site / "gate", ignore_errors=True)


@pytest.fixture
def start(tmp_path):
    """Starts a Python module in a process group of its own, as a shell does."""
    started = []

    def start(*arguments):
        with (tmp_path / f"{len(started)}.log").open("w") as log:
            command = [sys.executable, "-m", *map(str, arguments)]
            started.append(subprocess.Popen(command, stdout=log, stderr=log, process_group=0))
        return started[-1]

    # A shell's background job ignores Ctrl-C, and the commands would inherit that.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield start
    signal.signal(signal.SIGINT, before)
    for process in started:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def command(site, out, *more):
    return ["evaluate", *map(str, ("--config", site / "study.toml", "--out", out, *more))]


def invoke(arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def until(condition):
    deadline = time.monotonic() + 300
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.1)
    return found


def worker_at(gate, besides=None):
    pids = until(lambda: {int(path.name) for path in gate.iterdir()} - {besides})
    return pids.pop()


def gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def numbers(out):
    """All of a folder's results but the timings and the provenance."""

    def untimed(record):
        return {k: v for k, v in record.items() if k not in ("seconds", "speedup", "provenance")}

    return json.loads((out / "results.json").read_text(), object_hook=untimed)


@pytest.fixture(scope="module")
def unbroken(site, tmp_path_factory):
    out = tmp_path_factory.mktemp("unbroken")
    result = invoke(command(site, out, "--jobs", 1))
    assert result.exit_code == 0, result.output
    return out


def test_the_manuals_plug_in_runs_into_the_tables_and_the_report(unbroken):
    results = trajmu.Results.load(unbroken)
    assert [row["failed"] for row in results.rows + results.baselines] == [None] * 16
    rows = {row["label"]: row for row in results.rows if row["ratio"] == 0.2}
    assert rows["Jolt(noise=0.2)"]["metrics"] != rows["Gate"]["metrics"]
    assert rows["Rewind"]["changed_share"] > 0.5
    assert results.cells[0]["higher_is_better"] == {"mae_min": False, "within_2_min": True}
    assert "15 km/h in a line" in trajmu.format_table(results, results.cells[0])
    assert "Jolt(noise=0.2)" in (unbroken / "report.html").read_text(encoding="utf-8")
    assert len(list(unbroken.glob("maps/*"))) == 2


@pytest.mark.parametrize(
    ("task", "message"), [("broken", "No module named 'absent'"), ("unfit", "not a trajmu.Task")]
)
def test_a_broken_plug_in_is_named(site, tmp_path, task, message):
    result = invoke(command(site, tmp_path, "--task", task))
    assert result.exit_code == 1
    assert message in result.stderr.splitlines()[-1]


def test_inspect_loads_no_plug_in_and_so_survives_a_broken_one(site):
    assert invoke(["inspect", str(site / "trips.csv")]).exit_code == 0


def test_finished_tables_come_back_without_models_or_workers(site, unbroken, tmp_path, monkeypatch):
    monkeypatch.setattr("loky.ProcessPoolExecutor", lambda *_, **__: pytest.fail("a job ran"))
    out = shutil.copytree(unbroken, tmp_path / "moved")
    files = [path for path in out.glob("jobs/*/*") if path.suffix != ".json"]
    assert {path.suffix for path in files} == {".safetensors", ".npz"}
    for path in files:
        path.unlink()
    assert "to do" not in invoke(command(site, out, "--dry-run")).stdout
    assert invoke(command(site, out, "--ratio", 0.4)).exit_code == 0
    assert trajmu.Results.load(out).rows == trajmu.Results.load(unbroken).rows[7:]
    assert len(list(out.glob("maps/*"))) == 1


def test_a_run_outlives_its_worker_and_another_takes_over_when_it_is_killed(
    site, unbroken, gate, start, tmp_path
):
    out, notes = tmp_path / "out", []
    first = start("trajmu", *command(site, out, "--jobs", 1))
    worker = worker_at(gate)
    os.kill(worker, signal.SIGKILL)
    worker_at(gate, besides=worker)
    children = psutil.Process(first.pid).children(recursive=True)

    observer = trajmu.Observer()
    observer.note = notes.append
    with ThreadPoolExecutor() as threads:
        study = trajmu.read_config(site / "study.toml")
        second = threads.submit(trajmu.evaluate, *study, out=out, jobs=1, observer=observer)
        try:
            until(lambda: second.done() or (notes[-1:] and notes[-1].startswith("Waiting for")))
            assert len(trajmu.Results.load(out).cells) == 1
        finally:
            first.kill()
            until(lambda: all(map(gone, children)))
            shutil.rmtree(gate)
        second.result()
    assert "A worker died. Starting again" in (tmp_path / "0.log").read_text()
    assert any(re.fullmatch(r"4 of \d\d jobs to run", note) for note in notes)
    assert numbers(out) == numbers(unbroken)
    assert not (out / "jobs/.running").exists()


def test_ctrl_c_leaves_the_finished_tables_and_no_process(site, gate, start, tmp_path):
    out = tmp_path / "out"
    run = start("trajmu", *command(site, out, "--jobs", 1))
    worker = worker_at(gate)
    children = psutil.Process(run.pid).children(recursive=True)
    assert worker in [child.pid for child in children]
    os.killpg(run.pid, signal.SIGINT)
    assert run.wait(300) == 1
    assert not psutil.pid_exists(worker)
    until(lambda: all(map(gone, children)))
    assert "Traceback" not in (tmp_path / "0.log").read_text()
    results = trajmu.Results.load(out)
    assert (len(results.cells), results.complete) == (1, False)
    assert (out / "report.html").exists()
    assert not (out / "jobs/.running").exists()


@pytest.fixture
def cluster(start, tmp_path):
    """The address of a scheduler that lacks trajmu, and a function that starts a worker for it."""
    contact = tmp_path / "scheduler.json"
    # Without a host, Dask would listen on every interface.
    local = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    start("dask", "scheduler", *local, "--port", 0, "--scheduler-file", contact, *NO_TRAJMU)
    until(lambda: contact.exists() and contact.read_text().rstrip().endswith("}"))
    address = json.loads(contact.read_text())["address"]
    alone = "--nthreads", 1, "--no-nanny", "--local-directory", tmp_path
    return address, lambda *more: start("dask", "worker", address, *local, *alone, *more)


def test_a_dask_worker_that_lacks_trajmu_is_named_in_one_line(site, cluster, tmp_path):
    address, start_worker = cluster
    start_worker(*NO_TRAJMU)
    result = invoke(command(site, tmp_path / "out", "--scheduler", address))
    assert result.exit_code == 1
    assert re.search("can't run jobs.*trajmu", result.stderr.splitlines()[-1])


def test_two_dask_workers_give_the_same_numbers_even_if_one_is_lost(
    site, unbroken, gate, cluster, tmp_path
):
    out, (address, start_worker) = tmp_path / "out", cluster
    workers = {start_worker().pid for _ in range(2)}
    until(lambda: all("Registered to" in (tmp_path / f"{n}.log").read_text() for n in (1, 2)))

    with ThreadPoolExecutor() as threads:
        study = trajmu.read_config(site / "study.toml")
        run = threads.submit(trajmu.evaluate, *study, out=out, scheduler=address, device="cpu")
        try:
            until(lambda: (run.done() and run.result()) or any(gate.iterdir()))
            lost = worker_at(gate)
            os.kill(lost, signal.SIGKILL)
            assert {lost, worker_at(gate, besides=lost)} == workers
        finally:
            shutil.rmtree(gate)
        assert run.result().provenance["workers"] == 2
    assert numbers(out) == numbers(unbroken)


@pytest.mark.parametrize(("name", "tables", "datasets"), [("paper", 6, 3), ("porto", 10, 1)])
def test_the_shipped_studies_are_valid(name, tables, datasets):
    _, study = trajmu.read_config(ROOT / "studies" / f"{name}.toml")
    assert (len(study.tasks), len(study.tables), len(study.per_dataset)) == (4, tables, datasets)
    for dataset in study.per_dataset:
        own = study.on(trajmu.Dataset(dataset, None))
        assert all(map(own.model_settings, study.tasks))


def test_the_manuals_study_file_is_valid(tmp_path):
    page = (ROOT / "docs/grid.md").read_text(encoding="utf-8")
    (tmp_path / "study.toml").write_text(re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1])
    _, study = trajmu.read_config(tmp_path / "study.toml")
    assert (len(study.tables), study.model_settings("matching").epochs) == (10, 30)
