"""The interface that the four trajectory tasks share."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeAlias, TypeVar

import torch
from torch import nn

import unlearn
from trajdata import RoadNetwork, Trajectories
from trajdata.arrays import Ints
from trajmodels import storage
from trajmodels.examples import Examples, TripsT
from trajmodels.tensor_files import load_weights

Progress: TypeAlias = Callable[[float], None]
Device: TypeAlias = torch.device | str
CPU = torch.device("cpu")
SettingsT = TypeVar("SettingsT")
ExamplesT = TypeVar("ExamplesT", bound=Examples[Any, Any])
OutputT = TypeVar("OutputT")


@dataclass(frozen=True, eq=False, repr=False)
class Task(ABC, Generic[SettingsT, TripsT, ExamplesT, OutputT]):
    """A task with its pre-trained stages: everything but the model that unlearning acts on.

    The steps are :meth:`select`, :meth:`pretrain`, :meth:`examples`, :meth:`train` and
    :meth:`predict`. An unlearning method needs only ``adapter`` and :meth:`recipe` besides.

    A task is a frozen dataclass whose fields are its settings and its stages. That is all that
    :meth:`save`, :meth:`load` and :meth:`to` need, and :meth:`blank_network` if a stage is one.
    """

    #: The model's name in the literature.
    model_name: ClassVar[str]
    #: Settings by name: ``quick``, ``standard`` and ``paper``.
    presets: ClassVar[Mapping[str, Any]]
    #: The pre-trained stages that learn from trips, and so see a forget set too.
    learned_stages: ClassVar[tuple[str, ...]] = ()
    #: Whether a trained model still works, or nearly, on stages learned anew from fewer trips.
    outlives_stages: ClassVar[bool] = False
    #: How many draws of a batch's randomness an audit averages over.
    audit_draws: ClassVar[int] = 1
    adapter: ClassVar[unlearn.LossAdapter]

    settings: SettingsT
    #: Where its networks are, and where it puts new ones.
    device: Device = field(default=CPU, kw_only=True, metadata=storage.NOT_STORED)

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
        device: Device = CPU,
        progress: Progress | None = None,
    ) -> Self:
        """Learn the stages that precede the model. The task that results is on ``device``.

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

    @classmethod
    def builds_on(cls, settings: SettingsT) -> "tuple[type[AnyTask], Any] | None":
        """The task and the settings of the ``base`` that :meth:`pretrain` takes, if any."""
        return None

    @property
    def base(self) -> "Trained | None":
        """The ``base`` that :meth:`pretrain` was given."""
        return None

    @property
    def needs_retraining(self) -> bool:
        """Whether a model is of no use once the stages have been rebuilt."""
        return bool(self.learned_stages) and not self.outlives_stages

    def rows_used(self, examples: ExamplesT) -> dict[str, Ints]:
        """For each table of weights that is keyed by place or time, the rows these trips train.

        Forgetting resets all other rows, since no repair on the retained trips would reach them.
        """
        return {}

    def new_model(self, seed: int) -> nn.Module:
        """An untrained model, started from the pre-trained stages."""
        with seeded(seed):
            return self._build().to(self.device)

    def train(
        self,
        examples: ExamplesT,
        validation: ExamplesT,
        *,
        seed: int = 0,
        checkpoint_at: float | None = None,
        progress: Progress | None = None,
    ) -> unlearn.Result:
        """Train the original model."""
        return unlearn.train(
            examples,
            adapter=self.adapter,
            recipe=self._original_recipe(validation),
            seed=seed,
            checkpoint_at=checkpoint_at,
            progress=progress,
        )

    def _original_recipe(self, validation: ExamplesT) -> unlearn.Recipe:
        """For a task whose Retrain repeats work that :meth:`pretrain` did for the original."""
        return self.recipe(validation)

    def to(self, device: Device) -> Self:
        """This task on another device. Its own networks stay where they are."""
        if torch.device(device) == torch.device(self.device):
            return self
        moved: dict[str, Any] = {
            each.name: (stage if isinstance(stage, Task) else copy.deepcopy(stage)).to(device)
            for each in fields(self)
            if isinstance(stage := getattr(self, each.name), nn.Module | Task)
        }
        return replace(self, **moved, device=device)

    def save(self, path: str | Path, *, with_roads: bool = True) -> None:
        """Write the settings and stages to a JSON file, and to a ``.safetensors`` beside it."""
        storage.save(self, path, without=() if with_roads else (RoadNetwork,))

    @classmethod
    def load(
        cls, path: str | Path, *, roads: RoadNetwork | None = None, device: Device = CPU
    ) -> Self:
        """The task that :meth:`save` wrote. The file names no class, and nothing in it is run.

        ``roads`` stand in for those that were left out.
        """
        return storage.load(cls, path, roads).to(device)

    def load_model(self, path: str | Path) -> nn.Module:
        """The model that :func:`save_weights` wrote, on this task's device and in eval mode."""
        return load_weights(self.new_model(0), path)

    @classmethod
    def blank_network(cls, name: str, earlier: Mapping[str, Any]) -> nn.Module:
        """For :meth:`load`: a network to fill for the field ``name``, given the earlier fields."""
        raise NotImplementedError(f"{cls.__name__} needs a blank_network to load its {name}")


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
