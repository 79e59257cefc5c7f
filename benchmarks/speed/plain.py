"""One forward and backward pass of each model, beside the plain version that its tests hold.

Those are written to be read: they pad, and some loop over trips or points.
"""

import runpy
from pathlib import Path

import numpy as np

from benchmarks.speed import tasks
from benchmarks.speed.harness import timed
from benchmarks.speed.tasks import first

TESTS = Path(__file__).parents[2] / "packages" / "trajmodels" / "tests"
BATCH = np.arange(32)


def _oracle(file, name):
    return runpy.run_path(str(TESTS / file))[name]


def _compare(task, model, batch, plain):
    def packed():
        task.adapter.loss(task.adapter.forward(model, batch), batch).sum().backward()

    size = len(BATCH), "trips"
    slow = timed("", lambda: plain().sum().backward(), *size, repeat=2)
    return timed(task.model_name, packed, *size, against=("plain", slow.rate), repeat=3)


def _start(task, trips):
    examples = task.examples(first(trips, len(BATCH)))
    return task.new_model(0), examples, examples.fetch(BATCH, np.random.default_rng(0))


def blue(inputs):
    task, trips = tasks.similarity(inputs.trips())
    model, examples, batch = _start(task, trips)
    padded = _oracle("test_similarity_model.py", "padded_blue")
    yield _compare(task, model, batch, lambda: padded(model, examples.trips, task.box)[1])


def mma(inputs):
    task, trips = tasks.matching(inputs.labelled(), kept_share=0.5)
    model, examples, batch = _start(task, trips)
    _, offsets = examples.sparse_points(BATCH, np.random.default_rng(0))
    padded = _oracle("test_matching.py", "padded_losses")
    yield _compare(task, model, batch, lambda: padded(model, batch, offsets))


def trmma(inputs):
    task, trips = tasks.recovery(inputs.labelled())
    model, _, batch = _start(task, trips)
    padded = _oracle("test_recovery_model.py", "padded_losses")
    yield _compare(task, model, batch, lambda: padded(model, *batch)[0])


def mlsimp(inputs):
    task, trips = tasks.simplification(inputs.trips(), len(BATCH), 1)
    model, examples, batch = _start(task, trips)
    plain = _oracle("test_simplification_gnn.py", "plain_losses")
    yield _compare(task, model, batch, lambda: sum(plain(model, examples)))


CASES = [blue, mma, trmma, mlsimp]
