"""The results by cell: one table, of one dataset, task, scenario, ratio and seed."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any, TypeAlias

from trajmetrics import HIGHER_IS_BETTER
from trajmu.results.file import Record, Results, key_of

SETS = ("forget", "retain", "unseen")
#: What the other rows are measured against, so they take no rank.
RETRAINS = ("retrain", "secondretrain")
CONTROLS = (*RETRAINS, "original", "shortretrain")


@dataclass(frozen=True, eq=False)
class CellResults:
    """One of ``Results.cells``, with its rows by method and its baselines by label."""

    record: Record
    rows: dict[str, Record] = field(default_factory=dict)
    baselines: dict[str, Record] = field(default_factory=dict)

    def __getitem__(self, key: str) -> Any:
        return self.record[key]

    def row(self, name: str, *, baseline: bool = False) -> Record | None:
        """The row, unless it wasn't run here or failed."""
        found = (self.baselines if baseline else self.rows).get(name)
        return None if found is None or found["failed"] else found

    def sign(self, metric: str) -> int:
        """1 if higher is better, else -1. The cell states it, since plug-ins bring metrics."""
        return 1 if self.record.get("higher_is_better", HIGHER_IS_BETTER)[metric] else -1


Cells: TypeAlias = Sequence[CellResults]


def cells_of(results: Results) -> list[CellResults]:
    cells = {key_of(record): CellResults(record) for record in results.cells}
    for row in results.rows:
        cells[key_of(row)].rows[row["method"]] = row
    for row in results.baselines:
        cells[key_of(row)].baselines[row["label"]] = row
    return list(cells.values())


def split(cells: Iterable[CellResults], *keys: str) -> list[list[CellResults]]:
    """The cells in groups that agree on ``keys``, in the order in which they first appear."""
    groups, key = defaultdict(list), itemgetter(*keys)
    for cell in cells:
        groups[key(cell.record)].append(cell)
    return list(groups.values())


def distinct(cells: Cells, key: str) -> list[Any]:
    return list(dict.fromkeys(cell[key] for cell in cells))


def labels(cells: Cells) -> dict[str, str]:
    """Each method's label, by its name."""
    return {name: row["label"] for cell in cells for name, row in cell.rows.items()}
