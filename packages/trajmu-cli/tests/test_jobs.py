"""The store and the scheduler, on jobs that do arithmetic."""

import os
import signal
from concurrent.futures import Future
from contextlib import closing
from dataclasses import replace

import pytest

import unlearn
from trajmu import Observer, Results, SettingsError
from trajmu.study.execution import execute
from trajmu.study.jobs import Graph, Schedule
from trajmu.study.output import writing_to
from trajmu.study.store import Entry, Outcome, drafting, using
from trajmu.study.workers import LocalWorkers, Workers


class InProcess(Workers):
    attempts = 1

    def __init__(self, change=lambda order: order):
        self.change = change

    def capacity(self):
        return 2

    def submit(self, order):
        future = Future()
        future.set_result(execute(self.change(order)))
        return future

    def outcome(self, future):
        return future.result()

    def close(self):
        pass


class Listener(Observer):
    def __init__(self):
        self.notes, self.shares = [], []

    def note(self, text):
        self.notes.append(text)

    def progress(self, share, running):
        self.shares.append(share)


def run(graph, wanted, workers=None, observer=None):
    """The wanted outcomes in order, and the titles of the jobs that were missing."""
    schedule = Schedule(graph, wanted)
    with using(graph.store) as scratch, closing(workers or InProcess()) as workers:
        found = schedule.stored | dict(schedule.run(workers, scratch, observer or Observer()))
    return [found[entry] for entry in wanted], [job.title for job in schedule.missing]


@pytest.fixture
def graph(tmp_path):
    return Graph(tmp_path / "store")


@pytest.fixture
def add(graph):
    def total(terms, folder, progress, failures=None):
        progress(0.5)
        usable = [term for term in terms if term not in (failures or {})]
        value = sum(term.record["value"] if isinstance(term, Entry) else term for term in usable)
        (folder / "weights").write_text("12345")
        return {"value": value}

    return lambda title, *terms, **how: graph.add(title, total, {"terms": terms}, cost=1, **how)


def raising(error):
    def job(folder, progress):
        raise error

    return job


def test_outcomes_flow_along_the_graph_and_only_new_jobs_run(graph, add):
    three = add("three", 1, 2)
    assert add("the same by another title", 1, 2) == three
    ten = add("ten", add("six", three, three), 4)
    listener = Listener()
    assert run(graph, [ten], observer=listener) == (
        [Outcome({"value": 10})],
        ["three", "six", "ten"],
    )
    assert listener.shares == sorted(listener.shares)
    assert (listener.shares[0], listener.shares[-1]) == (pytest.approx(1 / 6), 1)
    outcomes, ran = run(graph, [ten, add("eight", three, 5)])
    assert ([outcome.record["value"] for outcome in outcomes], ran) == ([10, 8], ["eight"])


@pytest.mark.parametrize("name", ["weights", "outcome.json"])
@pytest.mark.parametrize("harm", [os.remove, lambda path: os.truncate(path, 3)])
def test_a_damaged_job_runs_again_but_only_if_it_is_needed(graph, add, name, harm):
    three = add("three", 1, 2)
    four = add("four", three, 1)
    run(graph, [four])
    harm(three.path / name)
    assert run(graph, [four])[1] == []
    assert run(graph, [add("five", three, 2)]) == ([Outcome({"value": 5})], ["three", "five"])


@pytest.mark.parametrize(
    ("error", "again"),
    [(unlearn.Diverged("no"), []), (MemoryError("no"), ["broken", "after", "table"])],
)
def test_a_failure_stops_only_what_needs_it_and_only_divergence_is_kept(graph, add, error, again):
    broken = graph.add("broken", raising(error), {})
    after = add("after", broken, 1)
    table = add("table", after, add("three", 1, 2), tolerant=True)
    (failed, tolerated), _ = run(graph, [after, table])
    assert failed.failed == f"{type(error).__name__}: no"
    assert tolerated.record == {"value": 3}
    assert run(graph, [table])[1] == again


def test_a_full_disk_ends_the_run(graph):
    with pytest.raises(OSError, match="No space"):
        run(graph, [graph.add("big", raising(OSError(28, "No space left on device")), {})])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda order: replace(order, code={"unlearn": "older"}), "another version of unlearn"),
        (lambda order: replace(order, scratch=order.scratch / "unmounted"), "can't see .*store"),
    ],
)
def test_a_worker_with_other_code_or_without_the_store_refuses(graph, add, change, message):
    with pytest.raises(SettingsError, match=message):
        run(graph, [add("three", 1, 2)], InProcess(change))


def test_a_dead_workers_job_is_tried_again_and_its_failure_is_not_kept(graph, tmp_path):
    def dies(times, log, folder, progress):
        with open(log, "a") as file:  # noqa: PTH123
            file.write(".")
        if os.path.getsize(log) <= times:  # noqa: PTH202
            os.kill(os.getpid(), signal.SIGKILL)
        return {"pid": os.getpid()}

    wanted = [
        graph.add(title, dies, {"times": times, "log": str(tmp_path / title)})
        for title, times in {"once": 1, "always": 9}.items()
    ]
    listener = Listener()
    (once, always), _ = run(graph, wanted, LocalWorkers(2, "cpu"), listener)
    assert "A worker died. Starting again: once" in listener.notes
    assert "lack of memory" in always.failed
    assert (tmp_path / "always").read_text() == "..."
    assert [job.title for job in Schedule(graph, wanted).missing] == ["always"]
    with pytest.raises(ProcessLookupError):
        os.kill(once.record["pid"], 0)


def test_of_two_runs_that_finish_one_job_the_first_stands(tmp_path):
    entry = Entry(tmp_path / "job")
    with using(tmp_path) as one, using(tmp_path) as other, drafting(one) as a, drafting(other) as b:
        for draft, text in ((a, "first"), (b, "second")):
            (draft / "weights").write_text(text)
        entry.publish(a, Outcome({"by": "first"}))
        entry.publish(b, Outcome({"by": "second"}))
    assert (entry.record["by"], (entry.path / "weights").read_text()) == ("first", "first")
    assert list(tmp_path.iterdir()) == [entry.path]


def test_a_job_whose_draft_was_swept_away_is_not_published(tmp_path):
    entry = Entry(tmp_path / "job")
    with using(tmp_path) as scratch:
        drafts = drafting(scratch)
        draft = drafts.__enter__()
    draft.mkdir(parents=True)  # As writing a second file does, once the first is gone.
    with pytest.raises(FileNotFoundError):
        entry.publish(draft, Outcome())
    assert entry.outcome() is None


def test_a_new_store_is_kept_from_other_users_and_from_git(graph, add):
    three = add("three", 1, 2)
    run(graph, [three])
    assert graph.store.stat().st_mode & 0o777 == 0o700
    assert (graph.store / ".gitignore").read_text() == "*\n"


def test_sweeping_a_store_takes_only_the_scratch_folders_of_ended_runs(tmp_path):
    theirs, ended = tmp_path / ".running/notes", tmp_path / ".running" / ("a" * 32)
    for folder in (theirs, ended):
        folder.mkdir(parents=True)
    with using(tmp_path):
        assert not ended.exists()
    assert list(theirs.parent.iterdir()) == [theirs]


@pytest.mark.parametrize("name", ["results.json", "report.html"])
def test_only_an_earlier_runs_results_are_replaced(tmp_path, name):
    (tmp_path / name).write_text('{"accuracy": 0.9}')
    with pytest.raises(SettingsError, match=f"{name} is not from"), writing_to(tmp_path, print):
        pass
    assert [path.name for path in tmp_path.iterdir()] == [name]
    Results({}).save(tmp_path)
    with writing_to(tmp_path, print) as output:
        assert output.folder == tmp_path
