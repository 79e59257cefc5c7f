"""Figures that span several cells of the results: their means, and their spread over seeds."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, NamedTuple, TypeAlias

from trajmetrics import mean_simscore
from trajmu.results.cells import SETS, CellResults, Cells, split

#: A cell's figure for the method of that name, or None.
Reading: TypeAlias = Callable[[CellResults, str], float | None]


def figure(*path: str, baseline: bool = False) -> Reading:
    """Reads a row's field, such as ``figure("audit", "auc")``."""

    def read(cell: CellResults, name: str) -> float | None:
        found: Any = cell.row(name, baseline=baseline)
        for key in path:
            found = None if found is None else found[key]
        return None if found is None else float(found)

    return read


def mean_over_sets(metric: str) -> Reading:
    def read(cell: CellResults, name: str) -> float | None:
        values = [figure("metrics", on, metric)(cell, name) for on in SETS]
        defined = [value for value in values if value is not None]
        return fmean(defined) if defined == values else None

    return read


def time_share(cell: CellResults, name: str) -> float | None:
    """A method's time as a share of Retrain's."""
    if speedup := figure("speedup")(cell, name):
        return 1 / speedup
    # A method that changed no weight has no speed-up, but it took time.
    own, retrain = (figure("seconds")(cell, method) for method in (name, "retrain"))
    return own / retrain if own is not None and retrain else None


class Estimate(NamedTuple):
    """``spread`` is the standard deviation between seeds, and None with only one."""

    mean: float
    spread: float | None
    n_cells: int


@dataclass(frozen=True)
class Measure:
    """One figure over some cells: a column of a table."""

    cells: Cells
    read: Reading

    def of(self, name: str) -> Estimate | None:
        """Each setting weighs the same however many seeds it has, and only seeds make spread."""
        settings = [
            values
            for seeds in split(self.cells, "dataset", "task", "scenario", "ratio")
            if (values := [v for cell in seeds if (v := self.read(cell, name)) is not None])
        ]
        if not settings:
            return None
        means = [fmean(values) for values in settings]
        squares = sum(
            (v - mean) ** 2 for values, mean in zip(settings, means, strict=True) for v in values
        )
        n_cells = sum(map(len, settings))
        freedom = n_cells - len(settings)
        return Estimate(fmean(means), math.sqrt(squares / freedom) if freedom else None, n_cells)

    def mean(self, name: str) -> float | None:
        found = self.of(name)
        return None if found is None else found.mean

    def beside(self, name: str, other: str) -> tuple[float | None, float | None]:
        """Two methods' means over the cells that have both, or where none has, over their own."""
        both = [c for c in self.cells if None not in (self.read(c, name), self.read(c, other))]
        measure = Measure(both or self.cells, self.read)
        return measure.mean(name), measure.mean(other)

    def with_seed(self, seed: int) -> "Measure":
        return Measure([cell for cell in self.cells if cell["seed"] == seed], self.read)


def simscore(measures: Sequence[Measure], name: str) -> float | None:
    """The mean agreement with Retrain. A method that failed in any of the cells has none."""
    rows = (cell.rows.get(name) for measure in measures for cell in measure.cells)
    if any(row and row["failed"] for row in rows):
        return None
    pairs = [measure.beside(name, "retrain") for measure in measures]
    return mean_simscore((own for own, _ in pairs), (retrain for _, retrain in pairs))
