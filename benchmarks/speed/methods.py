"""Each method on MMA, against the passes that its definition needs; and the audit.

A method's ratio is its time over that of the needed passes alone. So batches, optimiser steps,
copies and any further pass all count against it. Its passes are timed as it makes them, and that
time is cut down to the share of them that :func:`needed` allows.
"""

import gc
import math
import time
import warnings
from collections import Counter
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np
import torch

import trajdata
import unlearn
from benchmarks.speed.harness import timed
from trajmodels import Matching

EPOCHS = 30  # The shortest training for which the methods run their stated epochs.
RETRAIN_EPOCHS = 5  # More would only repeat the same work.


def needed(method, recipe, n_forget, n_retain):
    """How many trips the study's definition sends forward and backward, as in docs/methods.md."""
    size = recipe.batch_size
    n_paired = math.ceil(n_forget / size) * n_retain / math.ceil(n_retain / size)
    epochs = recipe.scale(getattr(method, "epochs", 0))
    u, r, paired, both = (epochs * n for n in (n_forget, n_retain, n_paired, n_forget + n_retain))
    match method.name:  # Trips that go both ways, and trips that only go forward.
        case "retrain" | "rewind":
            share = method.budget if method.name == "retrain" else 1 - recipe.checkpoint.done
            epochs = share * recipe.epochs
            trained, read = epochs * n_retain, math.ceil(epochs) * len(recipe.validation)
        case "finetune":
            trained, read = r, 0
        case "neggrad":
            trained, read = u, 0
        case "badt":
            trained, read = r, 2 * r
        case "scrub":
            trained, read = both, both
        case "gdrgma" | "neggradplus":
            trained, read = u + paired, 0
        case "topk":
            trained, read = n_forget + u + paired, u
        case "randomk":
            trained, read = u + paired, u
        case "sfron":
            trained, read = n_forget + n_retain + u + paired, 0
        case "ssd":
            trained, read = 2 * n_forget + n_retain, 0
        case "regrow":
            trained, read = method.budget * recipe.epochs * n_retain, 0
        case "randlabel":
            trained, read = both, 0
        case "salun":
            trained, read = n_forget + both, 0
        case "unsir":
            trained, read = method.steps * u + both + paired, 0
        case "dlfd":
            # Each step of the noise has two gradients, and each batch reads a forget batch.
            read = epochs * math.ceil(n_retain / size) * n_forget / math.ceil(n_forget / size)
            return {
                "forward": (method.steps + 1) * r + read,
                "backward": (2 * method.steps + 1) * r,
            }
        case _:
            raise NotImplementedError(f"count the passes that {method.label} needs")
    return {"forward": trained + read, "backward": trained}


class Passes:
    """The seconds and the trips of a run's forward and backward passes."""

    def __init__(self):
        self.seconds, self.trips = Counter(), Counter()

    def timing(self, direction, function):
        def timed_function(*arguments, **keywords):
            started = time.perf_counter()
            result = function(*arguments, **keywords)
            self.seconds[direction] += time.perf_counter() - started
            return result

        return timed_function

    def counting(self, forward):
        def counted_forward(model, batch):
            n_trips = len(batch.by_trip)
            self.trips["forward"] += n_trips

            def watch(_, given):
                if given[0].requires_grad:
                    given[0].register_hook(lambda _: self.trips.update(backward=n_trips))

            # Every gradient passes the last layer's input, even that of DLFD's features.
            with model.head_logit.register_forward_pre_hook(watch):
                return forward(model, batch)

        return counted_forward

    def run(self, method, model, **arguments):
        """Only the method's own passes are watched, not those of the checks around it."""
        produce = type(method).produce

        def watched(method, request):
            adapter = replace(request.adapter, forward=self.counting(request.adapter.forward))
            parts = ("forward", "loss", "distance", "js_distance")
            timers = {part: self.timing("forward", getattr(adapter, part)) for part in parts}
            with (
                patch("torch.autograd.backward", self.timing("backward", torch.autograd.backward)),
                patch("torch.autograd.grad", self.timing("backward", torch.autograd.grad)),
            ):
                return produce(method, replace(request, adapter=replace(adapter, **timers)))

        with patch.object(type(method), "produce", watched):
            self.result = method.run(model, **arguments)

    def note(self, seconds, need):
        made = {way: self.trips[way] / need[way] for way in need}
        floor = sum(self.seconds[way] / max(made[way], 1) for way in need)
        return (
            f"{self.result.seconds / floor:.2f}× the needed passes, {seconds / floor:.2f}× with the"
            f" checks; made {made['forward']:.0%} of them forward, {made['backward']:.0%} backward"
        )


def on_mma(inputs):
    warnings.simplefilter("ignore", unlearn.UnlearningWarning)
    trips = inputs.labelled()
    split = trajdata.split_trips(len(trips), seed=0)
    sets = trajdata.forget_users(trips, split, 0.2, seed=0)
    settings = replace(Matching.presets["standard"], epochs=EPOCHS, patience=EPOCHS)
    task = Matching.pretrain(trips, trips, settings)
    train, validation, forget, retain, unseen = map(
        task.examples(trips).take,
        (split.train, split.validation, sets.forget, sets.retain, sets.unseen_alike),
    )
    recipe = task.recipe(validation)
    # A step costs the same however well the model is trained.
    brief = replace(recipe, epochs=1, validation=None, patience=None)
    original = unlearn.train(train, adapter=task.adapter, recipe=brief, checkpoint_at=0.8)
    recipe = replace(recipe, checkpoint=replace(original.checkpoint, done=0.8))

    methods = {f"Retrain, {RETRAIN_EPOCHS} epochs": unlearn.Retrain(budget=RETRAIN_EPOCHS / EPOCHS)}
    for name, kind in unlearn.METHODS.items():
        if name not in ("original", "retrain"):
            methods[kind.label] = unlearn.get(name, "study")
    data = {"forget": forget, "retain": retain, "adapter": task.adapter, "recipe": recipe}
    gc.freeze()  # Else one sweep over torch's objects, 0.25 s, is charged to some method.
    for label, method in methods.items():
        passes = Passes()
        run = partial(passes.run, method, original.model, **data)
        figure = timed(label, run, len(train), "trips")
        need = needed(method, recipe, len(forget), len(retain))
        yield replace(figure, note=passes.note(figure.seconds, need))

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
