"""Forgetting in every stage of a model, with a budget that rises until the audit is content.

Stages that learn from trips are rebuilt from the retained ones. Networks are unlearned, starting
with any that the model builds on.
"""

import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property, lru_cache
from typing import Any, Literal, TypeAlias

import numpy as np
import torch
from torch import nn

import unlearn
from trajdata import Trajectories
from trajdata.arrays import Ints
from trajmodels.task import AnyTask, Trained
from trajmodels.training import StepProgress, named_step, recipe_for

#: The audit's reference is a Retrain of this share of the epochs.
REFERENCE_BUDGET = 0.05
#: With fewer trips than these, an audit would miss even a model that remembers them well.
MIN_FORGET, MIN_UNSEEN = 50, 12
_MAX_AUDITED = 2000
_RAISE, _MAX_BUDGET = 3, 0.5
RETRAIN = unlearn.Retrain()


@dataclass(frozen=True, eq=False, kw_only=True)
class TripSets:
    """Trips as the task's ``select`` gives them, and indices into them.

    Attributes:
        validation: For early stopping. None of them is to be forgotten.
        unseen: Test trips that the same request selects, which the audit compares ``forget`` to.
    """

    trips: Trajectories
    forget: Ints
    retain: Ints
    validation: Ints
    unseen: Ints


@dataclass(frozen=True)
class Quality:
    """A network's metrics on held-out trips, and those that are worse by more than noise."""

    before: dict[str, float | None]
    after: dict[str, float | None]
    dropped: tuple[str, ...] = ()


#: From the old and the new model to their quality, or to ``None`` if it can't be measured.
Judge: TypeAlias = Callable[[Trained, Trained], Quality | None]


@dataclass(frozen=True, kw_only=True)
class Attempt:
    """One run of a method on a network. ``rejected`` says why its result was not kept."""

    method: str
    settings: dict[str, Any]
    seconds: float
    audit: unlearn.Audit | None = None
    quality: Quality | None = None
    rejected: str | None = None


@dataclass(frozen=True)
class Stage:
    """What was done to one stage. Only ``unlearned`` is not exact."""

    name: str
    action: Literal["rebuilt", "retrained", "unlearned"]
    attempts: tuple[Attempt, ...] = ()


@dataclass(frozen=True)
class Forgotten:
    """The new model, what was done to each stage in order, and each network's epochs."""

    trained: Trained
    stages: tuple[Stage, ...]
    epochs: dict[str, float]


def forget(
    old: Trained,
    sets: TripSets,
    *,
    epochs: Mapping[str, float],
    judge: Judge,
    method: unlearn.Method = unlearn.Regrow(),  # noqa: B008 (it is frozen)
    seed: int = 0,
    progress: StepProgress | None = None,
) -> Forgotten:
    """A model that has forgotten ``sets.forget``. ``old`` stays as it is.

    Each network gets ``method``, then the same with more work, then a full retrain, until its audit
    flags nothing and ``judge`` finds no drop. Where the sets are too small, nothing is audited.

    Raises:
        SetupError: The method can't act on this task.
        Diverged: Even the full retrain failed.
    """
    network = _Network(old, _Job(sets, dict(epochs), judge, seed, progress))
    trained = network.forget(method)
    return Forgotten(trained, tuple(network.stages()), network.job.epochs)


def escalation(method: unlearn.Method) -> Iterator[unlearn.Method]:
    """The method, the same with three times the work while that is cheap, and then Retrain.

    >>> [(each.name, each.budget) for each in escalation(unlearn.Regrow())]
    [('regrow', 0.1), ('regrow', 0.3), ('retrain', 1.0)]
    """
    settings = _settings_of(method)
    if method != RETRAIN:
        yield method
    if "budget" in settings:
        while (budget := round(_RAISE * settings["budget"], 9)) < _MAX_BUDGET:
            settings["budget"] = budget
            yield replace(method, **settings)
    elif "epochs" in settings:
        settings["epochs"] *= _RAISE
        yield replace(method, **settings)
    yield RETRAIN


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


@dataclass(frozen=True)
class _Job:
    sets: TripSets
    epochs: dict[str, float]
    judge: Judge
    seed: int
    progress: StepProgress | None

    @cached_property
    def audited(self) -> tuple[Trajectories, int] | None:
        """Forgotten trips followed by unseen ones, and the number of the former."""
        sets, rng = self.sets, np.random.default_rng(self.seed)
        if len(sets.forget) < MIN_FORGET or len(sets.unseen) < MIN_UNSEEN:
            return None
        forget, unseen = (rng.permutation(s)[:_MAX_AUDITED] for s in (sets.forget, sets.unseen))
        return sets.trips.take(np.concatenate([forget, unseen])), len(forget)


class _Network:
    """One network with the stages that feed it, and through ``base`` the network below."""

    def __init__(self, old: Trained, job: _Job) -> None:
        self.old, self.job, self.name = old, job, old.task.model_name
        self.base = None if (below := old.task.base) is None else _Network(below, job)
        self.attempts: list[Attempt] = []
        self.is_retrained = False
        self._examples = lru_cache(1)(lambda task: task.examples(job.sets.trips))
        self._losses = lru_cache(2)(audited_losses)

    def forget(self, method: unlearn.Method) -> Trained:
        base = self.base
        if self.old.task.needs_retraining:
            method = RETRAIN
        self.task = self._rebuilt(None if base is None else base.forget(method))
        for each in escalation(method):
            if each == RETRAIN and base is not None and not base.is_retrained:
                # Fresh weights are exact only on stages that are.
                base.attempts[-1] = replace(base.attempts[-1], rejected=f"{self.name} is retrained")
                self.task = self._rebuilt(base.forget(RETRAIN))
            if (trained := self._attempt(self.task, each)) is not None:
                self.is_retrained = each == RETRAIN
                return trained
        raise AssertionError("a retrain is never rejected")

    def stages(self) -> Iterator[Stage]:
        below = [] if self.base is None else list(self.base.stages())
        yield from below
        for name in self.old.task.learned_stages:
            if name not in (stage.name for stage in below):
                yield Stage(name, "rebuilt")
        action: Literal["retrained", "unlearned"] = (
            "retrained" if self.is_retrained else "unlearned"
        )
        yield Stage(self.name, action, tuple(self.attempts))

    def _rebuilt(self, base: Trained | None) -> AnyTask:
        task, sets = self.old.task, self.job.sets
        if not task.learned_stages and base is None:
            return task
        return task.pretrain(
            sets.trips.take(sets.retain),
            sets.trips.take(sets.validation),
            task.settings,
            seed=self.job.seed,
            base=base,
            device=task.device,
            progress=named_step(self.job.progress, f"Rebuilding {self.name}'s stages"),
        )

    def _attempt(self, task: AnyTask, method: unlearn.Method) -> Trained | None:
        started = time.perf_counter()
        attempt = Attempt(method=method.label, settings=_settings_of(method), seconds=0)
        try:
            result = self._run(task, method)
            trained = Trained(task, result.model)
            attempt = replace(attempt, seconds=time.perf_counter() - started)
            audit, quality = self._audit(trained), self.job.judge(self.old, trained)
            fault = None if method == RETRAIN else _fault(result, audit, quality)
            attempt = replace(attempt, audit=audit, quality=quality, rejected=fault)
        except unlearn.Diverged as error:
            if method == RETRAIN:
                raise
            attempt = replace(attempt, seconds=time.perf_counter() - started, rejected=str(error))
        self.attempts.append(attempt)
        return None if attempt.rejected else trained

    def _run(self, task: AnyTask, method: unlearn.Method) -> unlearn.Result:
        job, sets = self.job, self.job.sets
        examples = self._examples(task)
        retain, validation = examples.take(sets.retain), examples.take(sets.validation)
        step = named_step(job.progress, f"{method.label} on {self.name}")
        if method == RETRAIN:
            result = task.train(retain, validation, seed=job.seed, progress=step)
            job.epochs[self.name] = len(result.history) or job.epochs[self.name]
            return result
        with warnings.catch_warnings(action="ignore", category=unlearn.UnlearningWarning):
            result = method.run(
                self.old.model,
                forget=examples.take(sets.forget),
                retain=retain,
                adapter=task.adapter,
                recipe=recipe_for(method, task.recipe(validation), job.epochs[self.name]),
                seed=job.seed,
                progress=step,
            )
        if result.diverged:
            raise unlearn.Diverged(result.warnings[0])
        _reset_unused(result.model, task.new_model(job.seed), task.rows_used(retain))
        return result

    def _audit(self, trained: Trained) -> unlearn.Audit | None:
        if self.job.audited is None:
            return None
        trips, n_forget = self.job.audited
        users = [None, None] if trips.user_ids is None else np.split(trips.user_ids, [n_forget])
        return unlearn.audit_losses(
            audited_losses(trained, trips, n_forget),
            references=[self._losses(self.reference, trips, n_forget)],
            original=self._losses(self.old, trips, n_forget),
            forget_users=users[0],
            unseen_users=users[1],
        )

    @cached_property
    def reference(self) -> Trained:
        """Under it lies the base's reference: the unlearned base may still hold what is sought."""
        job, sets = self.job, self.job.sets
        task = self.task if self.base is None else self._rebuilt(self.base.reference)
        examples = self._examples(task)
        epochs = REFERENCE_BUDGET * job.epochs[self.name]
        parts = examples.take(sets.retain), examples.take(sets.validation)
        return reference_model(task, *parts, epochs, job.seed + 1)


@torch.no_grad()
def _reset_unused(model: nn.Module, fresh: nn.Module, used: Mapping[str, Ints]) -> None:
    for name, rows in used.items():
        table = model.get_parameter(name)
        unused = torch.from_numpy(np.bincount(rows, minlength=len(table)) == 0).to(table.device)
        table[unused] = fresh.get_parameter(name)[unused]


def _fault(
    result: unlearn.Result, audit: unlearn.Audit | None, quality: Quality | None
) -> str | None:
    if not result.changed_share:
        return "it changed no weight"
    if audit is not None and audit.verdict in ("remembers", "over-forgets"):
        return f"the audit says {audit.verdict}"
    if quality is not None and quality.dropped:
        return f"quality dropped ({', '.join(quality.dropped)})"
    return None


def _settings_of(method: unlearn.Method) -> dict[str, Any]:
    return {each.name: getattr(method, each.name) for each in fields(method)}
