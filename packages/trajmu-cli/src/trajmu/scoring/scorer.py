"""What joins a task's predictions to the metrics that score them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeAlias, TypeVar

import numpy as np
from torch import nn

from trajdata import ForgetSplit
from trajdata.arrays import Floats, Ints
from trajmetrics import Attack
from trajmodels import AnyTask, Examples

OutputT = TypeVar("OutputT")
#: Set (``forget``, ``retain``, ``unseen``) → metric → value, or ``None`` where it is undefined.
Metrics: TypeAlias = dict[str, dict[str, float | None]]


@dataclass
class Scorer(ABC, Generic[OutputT]):
    """Scores any model of one task on the same input. Splits index into ``examples``."""

    #: The keys of the two metrics. SimScore uses the first.
    metrics: ClassVar[tuple[str, str]]

    task: AnyTask
    examples: Examples[Any, Any]
    seed: int

    def predict(self, model: nn.Module) -> OutputT:
        output: OutputT = self.task.predict(model, self.examples, seed=self.seed)
        return output

    def baselines(self) -> dict[str, OutputT]:
        """The outputs of the classical methods, by name."""
        return self.task.baselines(self.examples, seed=self.seed)

    @abstractmethod
    def measure(self, output: OutputT, split: ForgetSplit) -> Metrics:
        """Both metrics on each of the three sets."""

    @abstractmethod
    def attack(self, output: OutputT, split: ForgetSplit) -> Attack:
        """The study's membership attack: learn retain against unseen, then judge the forget set."""


def sets_of(split: ForgetSplit) -> dict[str, Ints]:
    return {"forget": split.forget, "retain": split.retain, "unseen": split.unseen}


def set_means(per_trip: dict[str, Floats], split: ForgetSplit) -> Metrics:
    """The mean of each per-trip metric over each set."""
    return {
        name: {metric: float(np.mean(values[trips])) for metric, values in per_trip.items()}
        for name, trips in sets_of(split).items()
    }
