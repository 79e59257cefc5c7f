"""Dataclasses of arrays and networks on disk, as JSON plus safetensors.

What is built on loading follows from the class that the caller gives and from its annotations. A
file supplies only values, so it can neither import nor run anything.
"""

import dataclasses
import json
import types
import typing
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeVar, Union, cast

import numpy as np
import torch
from torch import Tensor, nn

from trajdata import replacing
from trajmodels.tensor_files import read_tensors, reading, write_tensors

T = TypeVar("T")
#: As a dataclass field's metadata: the field is left out, and loads as its default.
NOT_STORED = types.MappingProxyType({"stored": False})
_GIVEN = {"stored": "elsewhere"}


def save(value: object, path: str | Path, *, without: tuple[type, ...] = ()) -> None:
    """Write a dataclass to the JSON file ``path``, and any arrays to a ``.safetensors`` beside it.

    Fields may hold numbers, text, ``None``, arrays, tensors, lists, tuples, dicts with text keys,
    named tuples and dataclasses. They may hold networks if the class has a classmethod
    ``blank_network(name, fields)``, which builds one to fill from the fields that come before it.
    The JSON is written last, so where it exists the value is whole.

    Parts of the classes ``without`` are left out, and :func:`load` must be given them.
    """
    tensors: dict[str, Tensor] = {}
    text = json.dumps(_Writer(without, tensors).flatten(value, type(value), ""), indent=1)
    if tensors:
        write_tensors(tensors, Path(path).with_suffix(".safetensors"))
    with replacing(path) as partial:
        partial.write_text(text + "\n", encoding="utf-8")


def load(kind: type[T], path: str | Path, *given: object) -> T:
    """What :func:`save` wrote, on the CPU. A field that the file lacks gets its default."""
    arrays = Path(path).with_suffix(".safetensors")
    with reading(path):
        stored = json.loads(Path(path).read_text(encoding="utf-8"))
        tensors = read_tensors(arrays) if arrays.exists() else {}
        reader = _Reader({type(part): part for part in given}, tensors)
        return cast(T, reader.build(stored, kind, ""))


@dataclasses.dataclass(frozen=True)
class _Writer:
    without: tuple[type, ...]
    tensors: dict[str, Tensor]

    def flatten(self, value: Any, kind: Any, key: str) -> Any:
        """The JSON of a value. Its arrays go into ``tensors``, and the JSON holds their key."""
        if isinstance(value, np.generic):
            return value.item()
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if len(options := _options(kind)) > 1:
            for option in (option for option in options if isinstance(value, _origin(option))):
                return {_origin(option).__name__: self.flatten(value, option, key)}
        else:
            (kind,) = options

        if isinstance(value, self.without):
            return _GIVEN
        if isinstance(value, nn.Module):
            self.tensors.update(
                {f"{key}/{name}": each for name, each in value.state_dict().items()}
            )
            return {"network": key}
        if isinstance(value, np.ndarray) and value.dtype == object:
            text = json.dumps(value.tolist()).encode()
            self.tensors[key] = torch.frombuffer(bytearray(text), dtype=torch.uint8)
            return {"texts": key}
        if isinstance(value, np.ndarray | Tensor):
            self.tensors[key] = (
                value if isinstance(value, Tensor) else torch.from_numpy(value.copy())
            )
            return {"array": key}
        if (fields := _fields(_origin(kind))) is not None and type(value) is _origin(kind):
            return {
                name: self.flatten(getattr(value, name), hint, _join(key, name))
                for name, hint in fields.items()
            }
        if fields is None and isinstance(value, Mapping):
            hint = _item_kinds(kind, 2)[1]
            return {name: self.flatten(v, hint, _join(key, name)) for name, v in value.items()}
        if fields is None and isinstance(value, list | tuple):
            items = enumerate(zip(value, _item_kinds(kind, len(value)), strict=True))
            return [self.flatten(item, hint, _join(key, i)) for i, (item, hint) in items]
        raise TypeError(
            f"{key} can't be stored: it holds a {type(value).__name__}, declared as {kind}"
        )


@dataclasses.dataclass(frozen=True)
class _Reader:
    given: Mapping[type, object]
    tensors: Mapping[str, Tensor]

    def build(self, stored: Any, kind: Any, key: str) -> Any:
        if kind is Any or (stored is None and type(None) in typing.get_args(kind)):
            return stored
        options = _options(kind)
        if len(options) > 1 and isinstance(stored, dict):
            ((name, stored),) = stored.items()
            options = [{_origin(option).__name__: option for option in options}[name]]
        if not isinstance(stored, dict | list):
            if any(_admits(option, stored) for option in options):
                return stored
            raise TypeError(f"{key} can't be {stored!r}")

        (kind,), origin = options, _origin(options[0])
        if stored == _GIVEN:
            return self.given[origin]
        if isinstance(stored, list) and origin in (list, tuple, Sequence):
            items = enumerate(zip(stored, _item_kinds(kind, len(stored)), strict=True))
            built = [self.build(item, hint, _join(key, i)) for i, (item, hint) in items]
            return built if origin is list else tuple(built)
        if isinstance(stored, list):
            raise TypeError(f"{key} can't be a list")
        if origin is np.ndarray and "texts" in stored:
            return np.array(json.loads(self.tensors[key].numpy().tobytes()), dtype=object)
        if origin in (np.ndarray, Tensor):
            return self.tensors[key].numpy() if origin is np.ndarray else self.tensors[key]
        if (fields := _fields(origin)) is not None:
            return self.record(stored, origin, fields, key)
        if issubclass(origin, Mapping):
            hint = _item_kinds(kind, 2)[1]
            return {name: self.build(v, hint, _join(key, name)) for name, v in stored.items()}
        raise TypeError(f"{key} can't be a table")

    def record(self, stored: dict[str, Any], kind: Any, fields: dict[str, Any], key: str) -> Any:
        if unknown := stored.keys() - fields.keys():
            raise TypeError(f"{kind.__name__} has no field {min(unknown)!r}")
        built: dict[str, Any] = {}
        for name in (name for name in fields if name in stored):
            hint, prefix = fields[name], _join(key, name)
            if stored[name] == {"network": prefix} and hasattr(kind, "blank_network"):
                # Building draws random weights, which must not move the caller's generator.
                with torch.random.fork_rng(devices=[]):
                    network = kind.blank_network(name, built)
                names = network.state_dict()
                network.load_state_dict({each: self.tensors[f"{prefix}/{each}"] for each in names})
                built[name] = network.eval()
            else:
                built[name] = self.build(stored[name], hint, prefix)
        return kind(**built)


def _fields(kind: Any) -> dict[str, Any] | None:
    """The stored fields of a dataclass or a named tuple, and their annotations."""
    if dataclasses.is_dataclass(kind):
        names = [f.name for f in dataclasses.fields(kind) if f.init and f.metadata != NOT_STORED]
    elif hasattr(kind, "_fields"):
        names = kind._fields
    else:
        return None
    hints = typing.get_type_hints(kind)
    return {name: hints[name] for name in names}


def _options(kind: Any) -> list[Any]:
    """The members of a union other than ``None``, or else the one kind."""
    if typing.get_origin(kind) in (Union, types.UnionType):
        return [option for option in typing.get_args(kind) if option is not type(None)]
    return [kind]


def _origin(kind: Any) -> Any:
    """The class behind an annotation: ``list`` for ``list[int]``, and through any alias."""
    origin = typing.get_origin(kind) or kind
    return _origin(origin.__value__) if hasattr(origin, "__value__") else origin


def _item_kinds(kind: Any, count: int) -> tuple[Any, ...]:
    kinds = typing.get_args(kind) or (Any,)
    return kinds[:1] * count if len(kinds) == 1 or kinds[1] is ... else kinds


def _admits(kind: Any, value: object) -> bool:
    if typing.get_origin(kind) is Literal:
        return value in typing.get_args(kind)
    return type(value) is kind or (kind is float and type(value) is int)


def _join(key: str, part: object) -> str:
    return f"{key}.{part}" if key else str(part)
