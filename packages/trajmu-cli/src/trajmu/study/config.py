"""A study and its datasets from a TOML file."""

import tomllib
from collections.abc import Iterator
from dataclasses import fields, replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    create_model,
    model_validator,
)

from trajdata import DataError, ReadOptions
from trajmu.data.dataset import Dataset
from trajmu.errors import SettingsError, require_known
from trajmu.study.entrants import get_method
from trajmu.study.settings import Study

_Centre = Annotated[list[float], Field(min_length=2, max_length=2), AfterValidator(tuple)]
_Models = dict[str, dict[str, Any]]
_READING = [each.name for each in fields(ReadOptions)]


class _Table(BaseModel):
    """Only keys that the file sets are passed on, so the defaults here are never used."""

    model_config = ConfigDict(strict=True)

    @model_validator(mode="before")
    @classmethod
    def _only_known_keys(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            raise ValueError("Input should be a table")
        for key in table:
            require_known("key", key, cls.model_fields)
        return table


class _Method(BaseModel):
    """Its other keys are its settings, which the method itself checks."""

    model_config = ConfigDict(strict=True, extra="allow")
    name: str
    variant: str = ""


class _Files(_Table):
    trips: str
    roads: str = ""
    centre: _Centre = []
    models: _Models = {}


_optional: dict[str, Any] = {each.name: (each.type, None) for each in fields(ReadOptions)}
_Dataset: Any = create_model("_Dataset", __base__=_Files, **_optional)


class _Axes(_Table):
    scenarios: list[str] = []
    ratios: list[float] = []
    seeds: list[int] = []


class _Study(_Axes):
    datasets: dict[str, _Dataset] = {}
    tasks: list[str] = []
    methods: list[
        Annotated[_Method, BeforeValidator(lambda m: m if isinstance(m, dict) else {"name": m})]
    ] = []
    also: list[_Axes] = []
    preset: str = ""
    models: _Models = {}
    variant: str = ""
    centre: _Centre = []
    audit: bool = True
    references: int = 0
    audit_margin: float = 0
    canaries: int = 0


def read_config(path: str | Path, **changes: Any) -> tuple[Iterator[Dataset] | None, Study]:
    """The datasets, each read only when its turn comes, and the study: what ``evaluate`` takes.

    ``changes`` are fields of :class:`Study` that replace the file's, in ``also`` too, and reading
    options for all its datasets. Paths in the file are relative to it.
    """
    stated = _validated(Path(path))
    datasets, methods = stated.pop("datasets", {}), stated.pop("methods", [])
    reading = {key: changes.pop(key) for key in _READING if key in changes}
    if reading and not datasets:
        raise SettingsError(f"{path} names no dataset for {', '.join(reading)} to apply to")
    datasets = {name: table | reading for name, table in datasets.items()}
    stated["also"] = [
        {axis: values for axis, values in grid.items() if axis not in changes}
        for grid in stated.get("also", [])
    ]
    stated["per_dataset"] = {
        name: {key: table[key] for key in ("centre", "models") if key in table.keys() - changes}
        for name, table in datasets.items()
    }
    try:
        Study(**stated)  # So that the file's mistakes are told from the caller's.
        variant = changes.get("variant", stated.get("variant", Study.variant))
        stated["methods"] = [
            method["name"] if len(method) == 1 else get_method(**{"variant": variant} | method)
            for method in methods
        ]
    except SettingsError as error:
        raise SettingsError(f"{path}: {error}") from None
    if "area" not in changes.get("scenarios", ["area"]):
        stated.pop("centre", None)
    return _read(datasets, Path(path).parent) if datasets else None, Study(**stated | changes)


def _validated(path: Path) -> dict[str, Any]:
    try:
        stated = _Study.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except ValidationError as error:
        problems = [
            f"{'.'.join(map(str, problem['loc']))}: ".removeprefix(": ")
            + problem["msg"].removeprefix("Value error, ")
            for problem in error.errors()
        ]
        raise SettingsError(f"{path}: {'; '.join(problems)}") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise SettingsError(f"{path} is not valid TOML: {error}") from None
    return stated.model_dump(exclude_unset=True, warnings=False)


def _read(datasets: dict[str, dict[str, Any]], folder: Path) -> Iterator[Dataset]:
    for name, table in datasets.items():
        files = (
            folder / Path(table[key]).expanduser() for key in ("trips", "roads") if key in table
        )
        reading = {key: table[key] for key in _READING if key in table}
        try:
            yield replace(Dataset.read(*files, **reading), name=name)
        except DataError as error:
            raise DataError(f"{name}: {error}") from error
