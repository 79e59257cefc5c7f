"""Training every stage and network of a task, starting with any that it builds on."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import unlearn
from trajdata import Trajectories
from trajmodels.task import AnyTask, Progress, Trained

#: Called with the name of a step, and the share of it that is done.
StepProgress: TypeAlias = Callable[[str, float], None]


def train_from_scratch(
    kind: type[AnyTask],
    settings: Any,
    train: Trajectories,
    validation: Trajectories,
    *,
    seed: int = 0,
    device: str = "cpu",
    progress: StepProgress | None = None,
) -> tuple[Trained, dict[str, float]]:
    """Every stage and network, and the epochs that each network ran: what ``forget`` needs."""
    base, epochs = None, dict[str, float]()
    if (below := kind.builds_on(settings)) is not None:
        base, epochs = train_from_scratch(
            *below, train, validation, seed=seed, device=device, progress=progress
        )
    step = named_step(progress, f"Pre-training for {kind.model_name}")
    task = kind.pretrain(
        train, validation, settings, seed=seed, base=base, device=device, progress=step
    )
    sets = task.examples(train), task.examples(validation)
    result = task.train(
        *sets, seed=seed, progress=named_step(progress, f"Training {kind.model_name}")
    )
    ran = len(result.history) or task.recipe(sets[1]).epochs
    return Trained(task, result.model), epochs | {kind.model_name: ran}


def recipe_for(method: unlearn.Method, recipe: unlearn.Recipe, epochs_run: float) -> unlearn.Recipe:
    """A method's ``budget`` is a share of the epochs that training ran, which may stop early.

    ``epochs_run`` is 0 where that isn't known, as after a recipe's own ``fit``.
    """
    return (
        replace(recipe, epochs=epochs_run) if epochs_run and hasattr(method, "budget") else recipe
    )


def named_step(progress: StepProgress | None, name: str) -> Progress | None:
    return None if progress is None else partial(progress, name)
