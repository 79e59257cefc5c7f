"""``results.json``: all that a run found, in the one form that tables and reports read."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, TypeAlias

from trajdata import replacing
from trajmu.errors import SettingsError

FORMAT = 1
FILE_NAME = "results.json"
#: The fields that say which table a record belongs to.
CELL_KEY = ("dataset", "task", "scenario", "ratio", "seed")

Record: TypeAlias = dict[str, Any]


@dataclass
class Results:
    """Plain records, each with the fields of ``CELL_KEY``.

    Attributes:
        cells: One per table: the sizes of its sets, and what else holds for all its rows.
        rows: One per method and table.
        baselines: One per classical method and table.
        complete: False while the run has tables to go, and so after an interrupted one.
    """

    provenance: Record
    cells: list[Record] = field(default_factory=list)
    rows: list[Record] = field(default_factory=list)
    baselines: list[Record] = field(default_factory=list)
    complete: bool = False

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        path = Path(folder, FILE_NAME)
        try:
            stored = json.loads(path.read_bytes())
            found = stored.pop("format")
            results = cls(**stored)._checked() if found == FORMAT else None
        except (ValueError, TypeError, LookupError, AttributeError):
            raise SettingsError(f"{path} is damaged, or no result of trajmu evaluate") from None
        if results is None:
            raise SettingsError(f"{path} has format {found}, and this version reads {FORMAT}")
        return results

    def _checked(self) -> Self:
        if not set(map(key_of, self.rows + self.baselines)) <= set(map(key_of, self.cells)):
            raise LookupError("a row belongs to no cell")
        return self

    def save(self, folder: str | Path) -> None:
        text = to_json({"format": FORMAT, **vars(self)}, indent=1)
        with replacing(Path(folder, FILE_NAME)) as path:
            path.write_text(text + "\n", encoding="utf-8")


def key_of(record: Record) -> tuple[Any, ...]:
    return tuple(record[name] for name in CELL_KEY)


def to_json(record: Record, indent: int | None = None) -> str:
    return json.dumps(record, indent=indent, allow_nan=False, default=_plain)


def _plain(value: Any) -> Any:
    """A NumPy value as a Python one. Anything else, such as a function in a setting, as text."""
    return value.tolist() if hasattr(value, "tolist") else repr(value)
