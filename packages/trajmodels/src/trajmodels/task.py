"""The interface that the four trajectory tasks share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Self, TypeAlias, TypeVar

import torch
from torch import nn

import unlearn
from trajdata import RoadNetwork, Trajectories
from trajmodels.examples import Examples, TripsT

Progress: TypeAlias = Callable[[float], None]
SettingsT = TypeVar("SettingsT")
ExamplesT = TypeVar("ExamplesT", bound=Examples[Any, Any])
OutputT = TypeVar("OutputT")


class Task(ABC, Generic[SettingsT, TripsT, ExamplesT, OutputT]):
    """A task with its pre-trained stages: everything but the model that unlearning acts on.

    The steps are :meth:`select`, :meth:`pretrain`, :meth:`examples`, :meth:`train` and
    :meth:`predict`. An unlearning method needs only ``adapter`` and :meth:`recipe` besides.
    """

    #: The model's name in the literature.
    model_name: ClassVar[str]
    #: Settings by name: ``quick``, ``standard`` and ``paper``.
    presets: ClassVar[Mapping[str, Any]]
    #: The pre-trained stages that learn from trips, and so see a forget set too.
    learned_stages: ClassVar[tuple[str, ...]] = ()
    #: How many draws of a batch's randomness an audit averages over.
    audit_draws: ClassVar[int] = 1
    adapter: ClassVar[unlearn.LossAdapter]

    settings: SettingsT

    @classmethod
    @abstractmethod
    def select(
        cls, trips: Trajectories, roads: RoadNetwork | None, settings: SettingsT, *, seed: int = 0
    ) -> tuple[TripsT, dict[str, int]]:
        """The cleaned trips that the task can use, and how many were dropped, by reason."""

    @classmethod
    @abstractmethod
    def pretrain(
        cls,
        train: TripsT,
        validation: TripsT,
        settings: SettingsT,
        *,
        seed: int = 0,
        base: "Trained | None" = None,
        progress: Progress | None = None,
    ) -> Self:
        """Learn the stages that precede the model.

        ``base`` is another task's model that this one builds on, trained on the same trips.
        """

    @abstractmethod
    def examples(self, trips: TripsT) -> ExamplesT:
        """The features of any trips, seen in training or not."""

    @abstractmethod
    def recipe(self, validation: ExamplesT) -> unlearn.Recipe:
        """How the model is trained."""

    @abstractmethod
    def predict(self, model: nn.Module, examples: ExamplesT, *, seed: int = 0) -> OutputT:
        """Do the task. ``seed`` fixes all that is random, so that two models can be compared."""

    @abstractmethod
    def baselines(self, examples: ExamplesT, *, seed: int = 0) -> dict[str, OutputT]:
        """What classical methods make of the input that :meth:`predict` gets, by their names."""

    @abstractmethod
    def _build(self) -> nn.Module:
        """A model with fresh weights, drawn from torch's global generator."""

    def new_model(self, seed: int) -> nn.Module:
        """An untrained model, started from the pre-trained stages."""
        with seeded(seed):
            return self._build()

    def train(
        self,
        examples: ExamplesT,
        validation: ExamplesT,
        *,
        seed: int = 0,
        progress: Progress | None = None,
    ) -> unlearn.Result:
        """Train the original model."""
        recipe = self.recipe(validation)
        return unlearn.train(
            examples, adapter=self.adapter, recipe=recipe, seed=seed, progress=progress
        )


AnyTask: TypeAlias = Task[Any, Any, Any, Any]


@dataclass(frozen=True)
class Trained:
    """A task together with a trained model for it."""

    task: AnyTask
    model: nn.Module


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch's CPU generator for a block, and put it back afterwards."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


@contextmanager
def evaluating(model: nn.Module) -> Iterator[torch.device]:
    """Run a block without dropout or gradients. Yields the model's device."""
    was_training = model.training
    try:
        with torch.no_grad():
            yield next(model.eval().parameters()).device
    finally:
        model.train(was_training)
