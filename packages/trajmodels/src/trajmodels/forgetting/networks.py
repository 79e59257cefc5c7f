"""Each network's attempts, from the method asked for up to a full retrain."""

import time
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import torch
from torch import nn

import unlearn
from trajdata import Trajectories
from trajdata.arrays import Ints
from trajmodels.forgetting.auditing import (
    REFERENCE_BUDGET,
    audited_losses,
    audited_trips,
    reference_model,
)
from trajmodels.forgetting.records import Attempt, Forgotten, Judge, Quality, Stage, TripSets
from trajmodels.task import AnyTask, Trained
from trajmodels.training import StepProgress, named_step, recipe_for

# Each new attempt does this many times the work, until a full retrain would cost little more.
_RAISE, _MAX_BUDGET = 3, 0.5
RETRAIN = unlearn.Retrain()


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


@dataclass(frozen=True)
class _Job:
    sets: TripSets
    epochs: dict[str, float]
    judge: Judge
    seed: int
    progress: StepProgress | None

    @cached_property
    def audited(self) -> tuple[Trajectories, int] | None:
        return audited_trips(self.sets, self.seed)


class _Network:
    """One network with the stages that feed it, and through ``base`` the network below."""

    #: With its stages rebuilt, once :meth:`forget` has begun.
    task: AnyTask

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
            if (trained := self._attempt(each)) is not None:
                self.is_retrained = each == RETRAIN
                return trained
        raise AssertionError("a retrain is never rejected")

    def stages(self) -> Iterator[Stage]:
        below = [] if self.base is None else list(self.base.stages())
        yield from below
        for name in self.old.task.learned_stages:
            if name not in (stage.name for stage in below):
                yield Stage(name, "rebuilt")
        yield Stage(
            self.name, "retrained" if self.is_retrained else "unlearned", tuple(self.attempts)
        )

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

    def _attempt(self, method: unlearn.Method) -> Trained | None:
        started = time.perf_counter()
        attempt = Attempt(method=method.label, settings=_settings_of(method), seconds=0)
        try:
            result = self._run(method)
            trained = Trained(self.task, result.model)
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

    def _run(self, method: unlearn.Method) -> unlearn.Result:
        task, job, sets = self.task, self.job, self.job.sets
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
        """Built on the base's reference, since the unlearned base may still remember the trips."""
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
