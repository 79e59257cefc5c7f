"""Weights and other tensors as safetensors files."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import safetensors
import safetensors.torch
from torch import Tensor, nn

from trajdata import DataError, replacing


def save_weights(model: nn.Module, path: str | Path) -> None:
    """Write a network's parameters and buffers as one safetensors file, whole or not at all."""
    write_tensors(model.state_dict(), path)


def load_weights(model: nn.Module, path: str | Path) -> nn.Module:
    """Fill ``model`` with what :func:`save_weights` wrote, and return it in eval mode."""
    with reading(path):
        model.load_state_dict(read_tensors(path))
    return model.eval()


def write_tensors(tensors: Mapping[str, Tensor], path: str | Path) -> None:
    # Copies, since safetensors refuses tensors that share memory.
    own = {name: value.detach().cpu().contiguous().clone() for name, value in tensors.items()}
    with replacing(path) as partial:
        partial.write_bytes(safetensors.torch.save(own))


def read_tensors(path: str | Path) -> dict[str, Tensor]:
    # Not mapped into memory: the file may be replaced while its arrays are in use.
    return safetensors.torch.load(Path(path).read_bytes())


@contextmanager
def reading(path: str | Path) -> Iterator[None]:
    """Turn whatever a block finds wrong with this file's content into one ``DataError``."""
    try:
        yield
    except (ValueError, TypeError, LookupError, RuntimeError, safetensors.SafetensorError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else " ".join(str(error).split())
        raise DataError(f"{path} is damaged: {cause[:200]}") from error
