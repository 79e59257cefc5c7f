"""Hashes of all that can change a job's outcome: its arguments, and the code behind them."""

import hashlib
import json
import platform
import sys
import uuid
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from functools import cache, cached_property, partial, reduce
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from types import FunctionType
from typing import Any

import numpy as np

from trajmu.study.store import Keyed

#: Known by their source, since a checkout changes without a new version. The command line and the
#: report compute nothing, and are left out.
_SOURCES = ("trajdata", "trajmetrics", "trajmodels", "unlearn", "trajmu.scoring", "trajmu.study")
#: Known by their version.
_LIBRARIES = ("gensim", "numba", "numpy", "pyproj", "scipy", "torch")
_CODE_SUFFIXES = (".py", ".so", ".pyd")


class Fingerprints:
    """``code`` has the state of each package that any value so far has depended on."""

    def __init__(self) -> None:
        self.code = {name: state_of(name) for name in ("python", *_LIBRARIES, *_SOURCES)}
        self._common = _digest(self.code)
        self._run = uuid.uuid4().hex

    def of(self, value: Any, found: list[Keyed] | None = None) -> str:
        """The same for equal values in any process. Stored things in it are added to ``found``."""
        return _digest([self._common, self._describe(value, [] if found is None else found)])

    def _describe(self, value: Any, found: list[Keyed]) -> Any:
        describe = partial(self._describe, found=found)
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, Keyed):
            found.append(value)
            return {"stored": value.key}
        if isinstance(value, np.ndarray | np.generic):
            if value.dtype == object:
                return {"objects": describe(value.tolist())}
            digest = hashlib.sha256(np.ascontiguousarray(value).tobytes()).hexdigest()
            return {"array": [value.dtype.str, value.shape, digest]}
        if isinstance(value, list | tuple):
            return [describe(item) for item in value]
        if isinstance(value, Mapping):
            return {"mapping": describe(list(value.items()))}
        if isinstance(value, partial):
            return {"partial": describe([value.func, value.args, value.keywords])}
        if isinstance(value, type):
            return {"class": [self._definition(base) for base in value.__mro__]}
        if isinstance(value, FunctionType):
            return {"function": self._definition(value)}
        if is_dataclass(value):
            return {"dataclass": describe([type(value), _content(value)])}
        return self._opaque(value)

    def _definition(self, value: type | FunctionType) -> Any:
        module, name = value.__module__, value.__qualname__
        package = module if module.startswith("trajmu.") else module.partition(".")[0]
        # What a script or a function defines can depend on variables around it.
        if package == "__main__" or _named(module, name) is not value:
            return self._opaque(value)
        if package in sys.stdlib_module_names:
            return [module, name]
        if package not in self.code:
            if (state := state_of(package)) is None:
                return self._opaque(value)
            self.code[package] = state
        return [module, name, self.code[package]]

    def _opaque(self, value: object) -> Any:
        """What can't be looked into equals nothing in another run, so nothing stale is reused."""
        return {"opaque": [self._run, id(value)]}


def _content(value: Any) -> dict[str, Any]:
    """A dataclass's fields, and whatever else its ``__init__`` set."""
    others = {
        name: held
        for name, held in getattr(value, "__dict__", {}).items()
        if not isinstance(getattr(type(value), name, None), cached_property)
    }
    return {each.name: getattr(value, each.name) for each in fields(value)} | others


def _named(module: str, name: str) -> object:
    """What goes by this name. A class made by ``type()``, or a wrapper, only borrows its name."""
    found: object = sys.modules.get(module)
    return reduce(lambda owner, part: getattr(owner, part, None), name.split("."), found)


def state_of(name: str) -> str | None:
    """A library's version, or a digest of a package's source. ``None`` if it isn't installed."""
    if name == "python":
        return ".".join(platform.python_version_tuple()[:2])
    if name in _LIBRARIES:
        return version(name)
    try:
        spec = find_spec(name)
    except ValueError:  # A module that was made in memory.
        return None
    if spec is None:
        return None
    if spec.submodule_search_locations is None:
        files = {name: Path(spec.origin)} if spec.origin and spec.has_location else {}
    else:
        files = {
            path.relative_to(folder).as_posix(): path
            for folder in spec.submodule_search_locations
            for path in Path(folder).rglob("*")
            if path.suffix in _CODE_SUFFIXES and path.is_file()
        }
    digests = {key: hashlib.sha256(files[key].read_bytes()).hexdigest() for key in sorted(files)}
    return _digest(digests) if files else None


#: A worker goes on running the code that it first loaded, whatever happens to the files.
loaded_state_of = cache(state_of)


def _digest(description: Any) -> str:
    return hashlib.sha256(json.dumps(description).encode()).hexdigest()[:32]
