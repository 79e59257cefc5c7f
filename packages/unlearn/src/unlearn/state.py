"""Looking after a model's state: its mode and precision, and the global random seeds."""

import copy
import itertools
import random
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _NormBase

from unlearn.batches import HALF


def tensors(model: nn.Module) -> dict[str, Tensor]:
    """Parameters and buffers by name; tied ones appear once."""
    return dict(itertools.chain(model.named_parameters(), model.named_buffers()))


def trainable(model: nn.Module) -> list[nn.Parameter]:
    return [weight for weight in model.parameters() if weight.requires_grad]


def device_of(model: nn.Module) -> torch.device:
    first = next(itertools.chain(model.parameters(), model.buffers()), None)
    return torch.device("cpu") if first is None else first.device


def all_finite(values: Iterable[Tensor]) -> bool:
    return all(bool(value.isfinite().all()) for value in values)


def blanked(model: nn.Module) -> nn.Module:
    """A copy whose trainable weights are all NaN."""
    blank = copy.deepcopy(model)
    for weight in trainable(blank):
        weight.detach().fill_(torch.nan)
    return blank


def half_dtypes(model: nn.Module) -> dict[str, torch.dtype]:
    return {name: value.dtype for name, value in tensors(model).items() if value.dtype in HALF}


def cast(model: nn.Module, dtypes: dict[str, torch.dtype]) -> nn.Module:
    """Give the named tensors these types, in place, keeping ties."""
    for name, tensor in tensors(model).items():
        if name in dtypes:
            tensor.data = tensor.data.to(dtypes[name])
    return model


def widen(model: nn.Module) -> nn.Module:
    """Half precision to float32, in place: it rounds small steps and Adam's epsilon to zero."""
    return cast(model, dict.fromkeys(half_dtypes(model), torch.float32))


def norm_layers(model: nn.Module) -> list[_NormBase]:
    """The layers that keep running statistics of their inputs."""
    return [m for m in model.modules() if isinstance(m, _NormBase) and m.track_running_stats]


def is_frozen(layer: nn.Module) -> bool:
    return bool(list(layer.parameters())) and not trainable(layer)


def set_training(model: nn.Module) -> None:
    """Training mode, except that a frozen norm layer keeps its statistics too."""
    model.train()
    for layer in filter(is_frozen, norm_layers(model)):
        layer.eval()


def copy_modes(model: nn.Module, source: nn.Module) -> None:
    """Give each submodule the train or eval mode of its namesake in ``source``."""
    modes = {name: module.training for name, module in source.named_modules()}
    for name, module in model.named_modules():
        module.training = modes.get(name, source.training)


@contextmanager
def evaluating(*models: nn.Module) -> Iterator[None]:
    """Eval mode for a while; afterwards each submodule has the mode that it had."""
    modes = [(module, module.training) for model in models for module in model.modules()]
    for model in models:
        model.eval()
    try:
        yield
    finally:
        for module, training in modes:
            module.training = training


@contextmanager
def differentiating(model: nn.Module) -> Iterator[None]:
    """Eval mode for taking gradients, which cuDNN's recurrent layers cannot do."""
    recurrent = any(isinstance(module, nn.RNNBase) for module in model.modules())
    with evaluating(model), torch.backends.cudnn.flags(False) if recurrent else nullcontext():
        yield


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed the global generators, which dropout and users' datasets draw on, then restore them."""
    python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
    count = torch.accelerator.device_count()
    # Named, since older versions of torch assume CUDA.
    accelerator = torch.accelerator.current_accelerator() if count else None
    kind = "cuda" if accelerator is None else accelerator.type
    with torch.random.fork_rng(devices=range(count), device_type=kind):
        random.seed(int(seed))
        np.random.seed(seed % 2**32)  # noqa: NPY002
        if count:
            torch.manual_seed(seed)
        else:  # The same, without a millisecond spent on each kind of device that is absent.
            torch.default_generator.manual_seed(int(seed))
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)  # noqa: NPY002
