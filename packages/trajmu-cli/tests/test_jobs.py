import os
import time

import pytest

from trajmu.study.jobs import Failed, Job, run_jobs


def ignore(share, running):
    pass


def test_results_flow_along_the_graph_and_a_failure_stops_only_what_needs_it():
    def divide(a, b, progress):
        progress(0.5)
        return a / b

    six = Job("six", divide, {"a": 12, "b": 2}, 1)
    broken = Job("broken", divide, {"a": six, "b": 0}, 1)
    after = Job("after", divide, {"a": six, "b": broken}, 1)
    one = Job("one", divide, {"a": six, "b": six}, 1)
    shares = []
    found = dict(
        run_jobs([six, broken, after, one], workers=2, progress=lambda s, _: shares.append(s))
    )
    failure = Failed("ZeroDivisionError: float division by zero")
    assert found == {six: 6, broken: failure, after: failure, one: 1}
    assert shares == sorted(shares)
    assert shares[-1] == 1


def test_stopping_early_leaves_no_worker():
    quick = Job("quick", lambda progress: os.getpid(), {})
    slow = Job("slow", lambda progress: time.sleep(600), {})
    finished = run_jobs([quick, slow], workers=2, progress=ignore)
    _, worker = next(finished)
    finished.close()
    with pytest.raises(ProcessLookupError):
        os.kill(worker, 0)


def test_a_killed_worker_is_an_error_and_not_a_hang():
    with pytest.raises(ChildProcessError, match="worker process died"):
        list(run_jobs([Job("dies", lambda progress: os._exit(1), {})], workers=1, progress=ignore))
