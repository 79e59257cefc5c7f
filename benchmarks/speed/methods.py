"""Each method on MMA, beside the time that it spends in the model's own passes, and the audit."""

import time
import warnings
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np
import torch

import trajdata
import unlearn
from benchmarks.speed.harness import timed
from trajmodels import Matching

EPOCHS = 20


class Passes:
    """Adds up the time inside the functions that it wraps, counting nested calls once."""

    def __init__(self):
        self.seconds, self._inside = 0.0, False

    def wrap(self, function):
        def wrapped(*arguments, **keywords):
            if self._inside:
                return function(*arguments, **keywords)
            self._inside, started = True, time.perf_counter()
            try:
                return function(*arguments, **keywords)
            finally:
                self._inside = False
                self.seconds += time.perf_counter() - started

        return wrapped


def on_mma(inputs):
    warnings.simplefilter("ignore", unlearn.UnlearningWarning)
    trips = inputs.labelled()
    split = trajdata.split_trips(len(trips), seed=0)
    sets = trajdata.forget_users(trips, split, 0.2, seed=0)
    task = Matching.pretrain(trips, trips, replace(Matching.presets["standard"], epochs=EPOCHS))
    train, validation, forget, retain, unseen = map(
        task.examples(trips).take,
        (split.train, split.validation, sets.forget, sets.retain, sets.unseen_alike),
    )
    recipe = task.recipe(validation)
    original = unlearn.train(train, adapter=task.adapter, recipe=recipe, checkpoint_at=0.8)
    recipe = replace(recipe, checkpoint=original.checkpoint)

    for name in unlearn.METHODS:
        if name == "original":
            continue
        method, passes = unlearn.get(name, "study"), Passes()
        adapter = replace(
            task.adapter,
            forward=passes.wrap(task.adapter.forward),
            loss=passes.wrap(task.adapter.loss),
            distance=passes.wrap(task.adapter.distance),
            js_distance=passes.wrap(task.adapter.js_distance),
        )
        data = {"forget": forget, "retain": retain, "adapter": adapter, "recipe": recipe}
        with (
            patch("torch.autograd.backward", passes.wrap(torch.autograd.backward)),
            patch("torch.autograd.grad", passes.wrap(torch.autograd.grad)),
        ):
            run = partial(method.run, original.model, **data)
            figure = timed(method.label, run, len(train), "trips")
        yield replace(figure, note=f"{figure.seconds / passes.seconds:.2f}× its passes")

    audit = partial(
        unlearn.audit,
        original.model,
        forget=forget,
        unseen=unseen,
        references=[task.new_model(1)],
        adapter=task.adapter,
        draws=task.audit_draws,
    )
    yield timed("Audit, 16 draws, one reference", audit, len(forget) + len(unseen), "trips")
    losses = np.random.default_rng(0).random((2, len(forget)))
    yield timed("Canary test", lambda: unlearn.canary_test(*losses), len(forget), "pairs")


CASES = [on_mma]
