"""Training and inference of each model at the paper's sizes, with features and batching."""

from functools import partial

import torch

from benchmarks.speed import tasks
from benchmarks.speed.harness import on_every_core, timed
from benchmarks.speed.tasks import first

# Trips a second on the Porto sample, on two cores of an AMD EPYC with AVX-512.
STUDY = {
    "BLUE training": 37,
    "BLUE embedding": 526,
    "MMA training": 60,
    "TRMMA training": 3.6,
    "MLSimp's GNN training": 131,
}


def _timed(name, work, count):
    against = ("the study's code", STUDY[name]) if name in STUDY else None
    return timed(name, work, count, "trips", against=against)


def _train_and_predict(task, trips, doing):
    warm = task.examples(first(trips, task.settings.batch_size))
    validation = first(warm, 1)
    model = task.train(warm, validation).model
    task.predict(model, warm)
    name, count = task.model_name, len(trips)
    yield _timed(f"{name} training", lambda: task.train(task.examples(trips), validation), count)
    yield _timed(f"{name} {doing}", lambda: task.predict(model, task.examples(trips)), count)


@on_every_core
def product(inputs):
    """For comparing machines: that of the recorded speeds gave 157 and 696 GFLOP/s."""
    for name, dtype in {"float32": torch.float32, "bfloat16": torch.bfloat16}.items():
        left, right = torch.randn(4096, 128, dtype=dtype), torch.randn(128, 512, dtype=dtype)
        work = partial(torch.mm, left, right)
        gflop = 2 * left.numel() * 512 / 1e9
        yield timed(f"4096×128 by 128×512, {name}", work, gflop, "GFLOP", repeat=50)


@on_every_core
def blue(inputs):
    yield from _train_and_predict(*tasks.similarity(inputs.trips()), "embedding")


@on_every_core
def mma(inputs):
    yield from _train_and_predict(*tasks.matching(inputs.labelled(), kept_share=0.5), "matching")


@on_every_core
def trmma(inputs):
    yield from _train_and_predict(*tasks.recovery(inputs.labelled()), "matching and recovery")


@on_every_core
def mlsimp(inputs):
    source, epochs = inputs.trips(), 10
    task, trips = tasks.simplification(source, max(len(source) // 320, 1) * 16, epochs)
    examples = task.examples(trips)
    yield _timed(
        "MLSimp's GNN training", lambda: task.train(examples, examples), epochs * len(trips)
    )
    model = task.new_model(0)
    yield _timed("MLSimp simplifying", lambda: task.simplify(model, trips), len(trips))


CASES = [product, blue, mma, trmma, mlsimp]
