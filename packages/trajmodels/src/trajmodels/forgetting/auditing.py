"""What the audit of a deletion needs: trips to compare, a reference model, and their losses."""

from dataclasses import replace
from typing import Any

import numpy as np

import unlearn
from trajdata import Trajectories
from trajmodels.forgetting.records import TripSets
from trajmodels.task import AnyTask, Trained

#: The audit's reference is a Retrain of this share of the epochs.
REFERENCE_BUDGET = 0.05
#: With fewer trips than these, an audit would miss even a model that remembers them well.
MIN_FORGET, MIN_UNSEEN = 50, 12
_MAX_AUDITED = 2000


def audited_trips(sets: TripSets, seed: int) -> tuple[Trajectories, int] | None:
    """Forgotten trips followed by unseen ones, and the number of the former. None if too few."""
    if len(sets.forget) < MIN_FORGET or len(sets.unseen) < MIN_UNSEEN:
        return None
    rng = np.random.default_rng(seed)
    forget, unseen = (rng.permutation(s)[:_MAX_AUDITED] for s in (sets.forget, sets.unseen))
    return sets.trips.take(np.concatenate([forget, unseen])), len(forget)


def reference_model(
    task: AnyTask, retain: Any, validation: Any, epochs: float, seed: int
) -> Trained:
    """The audit's cheap reference: the whole schedule, compressed into a few epochs."""
    recipe = replace(
        task.recipe(validation), epochs=epochs, fit=None, validation=None, patience=None
    )
    return Trained(
        task, unlearn.train(retain, adapter=task.adapter, recipe=recipe, seed=seed).model
    )


def audited_losses(trained: Trained, trips: Trajectories, n_forget: int) -> unlearn.Losses:
    """The losses of the first ``n_forget`` trips, and of the others."""
    task = trained.task
    losses = unlearn.example_losses(
        trained.model, task.examples(trips), adapter=task.adapter, draws=task.audit_draws
    )
    if not np.isfinite(losses).all():
        raise unlearn.Diverged(f"some of {task.model_name}'s losses are not finite")
    return unlearn.Losses(losses[:n_forget], losses[n_forget:])
