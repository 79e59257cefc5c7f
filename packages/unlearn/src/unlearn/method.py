"""What every method has in common: the checks before, the clock, and the diagnosis after."""

import copy
import math
import warnings
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import nn

from unlearn import settings, state
from unlearn.adapter import LossAdapter
from unlearn.batches import Dataset
from unlearn.checks import Need, check
from unlearn.diagnosis import Diagnosis
from unlearn.errors import Diverged, SetupError, UnlearningWarning
from unlearn.job import Job, Request
from unlearn.labels import plain_name
from unlearn.recipe import Recipe
from unlearn.result import Result, changed_share
from unlearn.stopwatch import Stopwatch
from unlearn.trainer import Epoch, Progress


@dataclass(frozen=True)
class Method(ABC):
    """A way to unlearn: a frozen dataclass of settings, with the one verb :meth:`run`."""

    label: ClassVar[str]  # As papers spell it.
    name: ClassVar[str]  # The label in lower case, without punctuation.
    needs: ClassVar[tuple[Need, ...]] = ()  # Of the adapter and the recipe.
    changes_weights: ClassVar[bool] = True

    def __init_subclass__(cls) -> None:
        cls.label = vars(cls).get("label", cls.__name__)
        cls.name = plain_name(cls.label)

    def __post_init__(self) -> None:
        if problems := list(settings.problems(self)):
            raise SetupError(*(f"{self.label}'s {problem}" for problem in problems))

    def run(
        self,
        model: nn.Module,
        *,
        forget: Dataset,
        retain: Dataset,
        adapter: LossAdapter,
        recipe: Recipe | None = None,
        seed: int = 0,
        progress: Progress | None = None,
    ) -> Result:
        """Unlearn ``forget`` from a copy of ``model``, which was trained on it and ``retain``.

        The caller's model and the global random state stay as they were. The new model has the
        old one's device, precision, and train or eval mode. A run that diverged, changed nothing or
        badly raised the retain loss says so in its result and in an :class:`UnlearningWarning`.

        Raises:
            SetupError: Before any work, with every problem found (a missing recipe is one).
        """
        datasets = {"forget": forget, "retain": retain}
        recipe = check(copy.deepcopy(model), datasets, adapter, recipe, needs=self.needs)
        request = Request(model, forget, retain, adapter, recipe, seed, progress)

        stopwatch, device = Stopwatch(), state.device_of(model)
        try:
            with state.seeded(seed), torch.enable_grad():
                unlearned, history = self.produce(request)
                result = self._diagnosed(request, unlearned, history, stopwatch.seconds(device))
        except Diverged as error:
            message = f"{self.label} diverged, and its model is unusable: {error}"
            seconds, wreck = stopwatch.seconds(device), state.blanked(model)
            result = Result(wreck, seconds, 1.0, error.history, warnings=(message,), diverged=True)
        for message in result.warnings:
            warnings.warn(message, UnlearningWarning, stacklevel=2)
        if progress is not None:
            progress(1.0)
        return result

    def _diagnosed(
        self, request: Request, model: nn.Module, history: list[Epoch], seconds: float
    ) -> Result:
        state.copy_modes(model, request.model)
        changed = changed_share(model, request.model)
        diagnosis = Diagnosis(request, model)
        retain_loss, forget_loss = diagnosis.retain_loss, diagnosis.forget_loss
        if not math.isfinite(retain_loss.after):
            raise Diverged(f"the retain loss became {retain_loss.after}", history)
        found = []
        if self.changes_weights and not changed:
            found.append(f"{self.label} changed no weight, so it forgot nothing")
        if diagnosis.harmed():
            found.append(
                f"{self.label} raised the retain loss from {retain_loss.before:.3g}"
                f" to {retain_loss.after:.3g}: check the model's quality"
            )
        return Result(model, seconds, changed, history, retain_loss, forget_loss, tuple(found))

    @abstractmethod
    def produce(self, request: Request) -> tuple[nn.Module, list[Epoch]]:
        """The new model and its history. This is what ``seconds`` measures."""


@dataclass(frozen=True)
class Update(Method):
    """A method that starts from the trained weights. To add one, write :meth:`apply`."""

    def produce(self, request: Request) -> tuple[nn.Module, list[Epoch]]:
        job = Job(request)
        self.apply(job)
        job.renew_statistics()
        return job.finish(), job.history

    @abstractmethod
    def apply(self, job: Job) -> None:
        """Change ``job.model``, which is a copy."""
