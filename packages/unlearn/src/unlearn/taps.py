"""Reading, and adding noise to, what flows through a layer.

Ids, grids and searches block the gradient to an example's raw input. The vectors that a model makes
of it have one, whatever their number.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _NormBase
from torch.nn.modules.conv import _ConvNd

from unlearn import state
from unlearn.adapter import LossAdapter
from unlearn.batches import Batch
from unlearn.errors import SetupError


@dataclass(frozen=True)
class Tap:
    """The output of the layer of this name, or its first input."""

    layer: str
    at_input: bool = False

    @contextmanager
    def changing(self, model: nn.Module, change: Callable[[Tensor], Tensor]) -> Iterator[None]:
        layer = model.get_submodule(self.layer)
        if self.at_input:
            hook = layer.register_forward_pre_hook(lambda _, given: (change(given[0]), *given[1:]))
        else:
            hook = layer.register_forward_hook(lambda _, __, output: change(output))
        with hook:
            yield

    @contextmanager
    def reading(self, model: nn.Module) -> Iterator[list[Tensor]]:
        """Yields a list that gains a tensor whenever the layer is called."""
        found = []

        def read(values: Tensor) -> Tensor:
            found.append(values.clone())  # The model may go on to overwrite it.
            return values

        with self.changing(model, read):
            yield found

    @contextmanager
    def adding(self, model: nn.Module, noise: list[Tensor]) -> Iterator[None]:
        """``noise`` has a tensor for each call that a forward pass makes to the layer."""
        parts = iter(noise)
        with self.changing(model, lambda values: values + next(parts)):
            yield

    def vectors(self, model: nn.Module, found: list[Tensor]) -> Tensor:
        """What was read, with a row for each example, token or pixel."""
        if isinstance(model.get_submodule(self.layer), _ConvNd | _NormBase):
            found = [values.movedim(1, -1) for values in found]
        return torch.cat([values.reshape(-1, values.shape[-1]) for values in found])


def find_taps(model: nn.Module, adapter: LossAdapter, batch: Batch) -> tuple[Tap, Tap]:
    """The adapter's ``embedding`` and ``features``, or their defaults as a forward pass shows."""
    taps = _taps_in_order(model, adapter, batch)
    for option, name in (("embedding", adapter.embedding), ("features", adapter.features)):
        if name is not None and Tap(name) not in taps:
            raise SetupError(
                f"the adapter's {option} must be the name of a layer that the model calls and that"
                f" returns a tensor of floats: {name!r}"
            )
    weighted = [tap for tap in taps if list(model.get_submodule(tap.layer).parameters(False))]
    if adapter.embedding is None and not weighted:
        raise SetupError("no layer can take noise: name one as the adapter's embedding")
    embedding = weighted[0] if adapter.embedding is None else Tap(adapter.embedding)
    if adapter.features is not None:
        return embedding, Tap(adapter.features)
    layers = [tap for tap in weighted if tap.at_input and tap.layer]  # Not the model as a whole.
    return embedding, layers[-1] if layers else embedding


def _taps_in_order(model: nn.Module, adapter: LossAdapter, batch: Batch) -> list[Tap]:
    """Every place where a tensor of floats enters or leaves a layer, as the layers finish."""
    taps = []

    def note(name: str, layer: nn.Module, given: tuple[Any, ...], output: Any) -> None:
        if given and _is_real(given[0]):
            taps.append(Tap(name, at_input=True))
        if _is_real(output):
            taps.append(Tap(name))

    with ExitStack() as hooks, torch.no_grad(), state.evaluating(model):
        for name, layer in model.named_modules():
            hooks.enter_context(layer.register_forward_hook(partial(note, name)))
        adapter.forward(model, batch)
    return taps


def _is_real(values: object) -> bool:
    return isinstance(values, Tensor) and values.is_floating_point()
