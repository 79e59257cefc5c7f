"""From a dataset and some indices to a batch on the model's device."""

import copy
import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils.data import Subset, TensorDataset, default_collate

# Anything with __len__, and either __getitem__ or fetch(indices, rng). torch's own Dataset type
# promises no length, so a protocol would turn away the very classes that users pass.
Dataset: TypeAlias = Any
Batch: TypeAlias = Any
Collate: TypeAlias = Callable[[list[Any]], Batch]
Indices: TypeAlias = NDArray[np.int64]

HALF = (torch.float16, torch.bfloat16)


def fetch(
    dataset: Dataset, indices: Indices, rng: np.random.Generator, collate: Collate | None = None
) -> Batch:
    """These examples as one batch, built in one call wherever the dataset can do that."""
    if hasattr(dataset, "fetch"):
        return dataset.fetch(indices, rng)
    # Exact types, since a subclass may transform its items.
    if type(dataset) is Subset:
        inner = np.array([dataset.indices[i] for i in indices.tolist()], dtype=np.int64)
        return fetch(dataset.dataset, inner, rng, collate)
    if type(dataset) is TensorDataset and collate is None:
        rows = torch.from_numpy(indices)
        return tuple(tensor.index_select(0, rows.to(tensor.device)) for tensor in dataset.tensors)
    if hasattr(dataset, "__getitems__"):
        items = dataset.__getitems__(indices.tolist())
    else:
        items = [dataset[i] for i in indices.tolist()]
    return (collate or stack)(items)


def stack(items: list[Any]) -> Batch:
    """torch's default collation, extended to dataclasses."""
    if dataclasses.is_dataclass(items[0]):
        return _with_fields(items[0], lambda name: stack([getattr(item, name) for item in items]))
    return None if items[0] is None else default_collate(items)


def move(batch: Batch, device: torch.device, *, widen: bool = False) -> Batch:
    """The batch on a device; with ``widen``, its half-precision tensors become float32."""
    if isinstance(batch, torch.Tensor):
        return batch.to(device, torch.float32 if widen and batch.dtype in HALF else batch.dtype)
    if hasattr(batch, "to"):
        return batch.to(device)

    def moved(part: Any) -> Any:
        return move(part, device, widen=widen)

    if isinstance(batch, Mapping):
        return {key: moved(value) for key, value in batch.items()}
    if isinstance(batch, tuple | list):
        parts = map(moved, batch)
        return type(batch)(*parts) if hasattr(batch, "_fields") else type(batch)(parts)
    if dataclasses.is_dataclass(batch):
        return _with_fields(batch, lambda name: moved(getattr(batch, name)))
    return batch


def named_parts(value: Any) -> Mapping[str, Any] | None:
    """The entries of a dict or the fields of a dataclass; None for anything else."""
    if isinstance(value, Mapping):
        return value
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return None


def with_part(value: Any, name: str, part: Any) -> Any:
    """A copy of a dict or dataclass with another entry or field of this name."""
    if isinstance(value, Mapping):
        return {**value, name: part}
    return _with_fields(value, lambda field: part if field == name else getattr(value, field))


def count_batches(n_examples: int, batch_size: int) -> int:
    return -(-n_examples // batch_size)


def split(indices: Indices, batch_size: int) -> list[Indices]:
    """Batches of nearly equal size, so that no stub of one example upsets batch norm or Adam."""
    return np.array_split(indices, count_batches(len(indices), batch_size))


def in_order(n_examples: int, batch_size: int) -> list[Indices]:
    return split(np.arange(n_examples), batch_size)


def sample(n_examples: int, size: int, batch_size: int, rng: np.random.Generator) -> list[Indices]:
    """Batches of a random ``size`` of the examples, or of all if there are fewer."""
    return split(rng.choice(n_examples, min(size, n_examples), replace=False), batch_size)


def _with_fields(instance: Any, value_of: Callable[[str], Any]) -> Any:
    # Not dataclasses.replace, which would run the checks that __post_init__ makes of one item.
    result = copy.copy(instance)
    for field in dataclasses.fields(instance):
        object.__setattr__(result, field.name, value_of(field.name))
    return result
