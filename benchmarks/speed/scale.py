"""One epoch and one full evaluation at the paper's model sizes, each task in one process."""

import numpy as np

import trajdata
import unlearn
from benchmarks.speed import tasks
from benchmarks.speed.harness import timed
from trajmu.tasks import TASKS


def _epoch_and_evaluation(name, task, trips):
    split = trajdata.split_trips(len(trips), seed=0)
    sets = trajdata.forget_users(trips, split, 0.2, seed=0)
    found = {}

    def epoch():
        examples = found["examples"] = task.examples(trips)
        found["model"] = task.train(*map(examples.take, (split.train, split.validation))).model

    def predict():
        found["scorer"] = TASKS[name].scorer(task, found["examples"], 0)
        found["output"] = found["scorer"].predict(found["model"])

    def audit():
        audited = found["examples"].take(np.append(sets.forget, sets.unseen_alike))
        options = {"draws": task.audit_draws, "batch_size": task.settings.batch_size}
        unlearn.example_losses(found["model"], audited, adapter=task.adapter, **options)

    for label, work in {
        "features and one epoch": epoch,
        "prediction": predict,
        "metrics": lambda: found["scorer"].measure(found["output"], sets),
        "attack": lambda: found["scorer"].attack(found["output"], sets),
        "the audit's losses": audit,
    }.items():
        yield timed(f"{task.model_name}: {label}", work, len(trips), "trips")


def similarity(inputs):
    yield from _epoch_and_evaluation("similarity", *tasks.similarity(inputs.trips()))


def matching(inputs):
    yield from _epoch_and_evaluation("matching", *tasks.matching(inputs.labelled()))


def recovery(inputs):
    yield from _epoch_and_evaluation("recovery", *tasks.recovery(inputs.labelled()))


CASES = [similarity, matching, recovery]
