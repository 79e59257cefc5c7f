"""Weights that have seen no data."""

import torch
from torch import nn

from unlearn import state
from unlearn.recipe import Recipe


def fresh_model(model: nn.Module, recipe: Recipe, seed: int) -> nn.Module:
    """An untrained twin of ``model``: same device, same precision, same frozen weights."""
    with state.seeded(seed):
        if recipe.init is None:
            return _reinitialised(model)
        fresh = recipe.init(seed).to(state.device_of(model))
    state.cast(fresh, {name: tensor.dtype for name, tensor in state.tensors(model).items()})
    _freeze_like(fresh, model)
    return fresh


@torch.no_grad()
def _reinitialised(model: nn.Module) -> nn.Module:
    """A copy whose trainable weights are drawn anew, by each layer's own rule where it has one."""
    fresh = state.blanked(model)  # NaN marks what no layer resets.
    for module in reversed(list(fresh.modules())):  # Children first, as in construction.
        reset = getattr(module, "reset_parameters", getattr(module, "_reset_parameters", None))
        if reset is not None and not state.is_frozen(module):
            reset()
    for weight, old in zip(fresh.parameters(), model.parameters(), strict=True):
        if not weight.requires_grad:
            weight.copy_(old)
        elif weight.isnan().any():
            # A bare parameter: only its mean and spread carry over.
            weight.copy_(old.mean() + old.std(correction=0) * torch.randn_like(old))
    return fresh


@torch.no_grad()
def _freeze_like(fresh: nn.Module, model: nn.Module) -> None:
    """Carry over what was frozen in ``model`` after it was built, values and all."""
    old = state.tensors(model)
    for name, weight in fresh.named_parameters():
        if weight.requires_grad and name in old and not old[name].requires_grad:
            weight.requires_grad_(False).copy_(old[name])
            layer_name = name.rpartition(".")[0]
            for buffer_name, buffer in fresh.get_submodule(layer_name).named_buffers(
                layer_name, recurse=False
            ):
                buffer.copy_(old[buffer_name])
