"""The state of a training part-way through, from which Rewind goes on."""

import copy
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from torch import Tensor, nn
from torch.optim import Optimizer

from unlearn.errors import require

# Where training may stop early, earlier states are kept too, each this much before the next.
SPACING = 0.8


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """Get one from ``train(checkpoint_at=...)``, or from :meth:`of` in a loop of your own.

    Attributes:
        done: The share of the recipe's epochs that lay behind it.
        weights: The model's ``state_dict``.
        optimizer_state: The optimiser's state, by the name of each weight.
        losses: Those of the finished epochs, for a schedule that reads them.
    """

    done: float
    weights: Mapping[str, Tensor] = field(repr=False)
    optimizer_state: Mapping[str, Mapping[str, Any]] = field(default_factory=dict, repr=False)
    losses: Sequence[float] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        require((0 <= self.done < 1, f"a checkpoint's done must be in [0, 1): {self.done}"))

    @classmethod
    def of(
        cls, model: nn.Module, optimizer: Optimizer, *, done: float, losses: Sequence[float] = ()
    ) -> Self:
        """A copy of their state, which later steps leave alone."""
        known = optimizer.state
        by_name = {name: known[w] for name, w in model.named_parameters() if w in known}
        return cls(done, *copy.deepcopy((model.state_dict(), by_name)), tuple(losses))

    def fits(self, model: nn.Module) -> bool:
        return _shapes(self.weights) == _shapes(model.state_dict())

    def restore(self, model: nn.Module, optimizer: Optimizer) -> None:
        """The optimiser keeps its own rate and other settings."""
        model.load_state_dict(self.weights)
        name_of = {weight: name for name, weight in model.named_parameters()}
        names = [name_of[weight] for group in optimizer.param_groups for weight in group["params"]]
        saved = copy.deepcopy(self.optimizer_state)
        by_index = {index: saved[name] for index, name in enumerate(names) if name in saved}
        optimizer.load_state_dict(optimizer.state_dict() | {"state": by_index})


def _shapes(weights: Mapping[str, Any]) -> dict[str, Any]:
    return {name: getattr(value, "shape", None) for name, value in weights.items()}


class Keeper:
    """Keeps the checkpoint nearest to a ``share`` of the way to the weights that training returns.

    With a validation set those are the best epoch's, and which that is shows only at the end.
    """

    def __init__(self, share: float, *, earliest_end: float) -> None:
        self._share = share
        self._marks = [share]
        if earliest_end < 1:
            count = math.ceil(math.log(earliest_end, SPACING))
            self._marks += [share * SPACING**n for n in range(1, count + 1)] + [0.0]
        self._kept: list[Checkpoint] = []

    def due(self, done: float, steps: int) -> bool:
        """Whether to keep one now: whether no other of so many steps is nearer to a mark."""
        step = round(done * steps)
        return any(min(round(mark * steps), steps - 1) == step for mark in self._marks)

    def keep(self, checkpoint: Checkpoint) -> None:
        self._kept.append(checkpoint)

    def settle(self, end: float) -> Checkpoint:
        """The best if training ends at this share. Earlier ones can't win, and are let go."""
        before = [checkpoint for checkpoint in self._kept if checkpoint.done < end]
        chosen = min(before, key=lambda checkpoint: abs(checkpoint.done - self._share * end))
        del self._kept[: self._kept.index(chosen)]
        return chosen
