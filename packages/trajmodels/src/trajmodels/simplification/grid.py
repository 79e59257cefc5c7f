"""The grid whose cells are T-BERT's vocabulary."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from trajdata import Projection, Trajectories, ragged
from trajdata.arrays import Floats, Ints
from trajmodels.simplification.settings import GridSettings

# Data too thin to have frequent cells still gets a vocabulary.
_MIN_CELLS = 100


@dataclass(frozen=True, eq=False)
class Grid:
    """The frequent cells. Every other cell, near or far, counts as the nearest of them.

    Attributes:
        cells: Each one's column and row, the most visited first.
    """

    projection: Projection
    cell_m: float
    cells: Ints

    @classmethod
    def of(cls, trips: Trajectories, settings: GridSettings) -> Self:
        projection = Projection.around(trips.lon, trips.lat)
        visited, cell = _visited(projection.to_metres(trips.lon, trips.lat), settings.cell_m)
        visits = np.bincount(cell)
        frequent = max(int((visits > settings.rare_points).sum()), _MIN_CELLS)
        order = np.argsort(-visits, kind="stable")[: min(frequent, settings.max_cells)]
        return cls(projection, settings.cell_m, visited[order])

    def __len__(self) -> int:
        return len(self.cells)

    def locate(self, trips: Trajectories) -> Ints:
        """The cell of each point."""
        from scipy.spatial import KDTree  # slow to import, and no other task needs it

        visited, cell = _visited(self.projection.to_metres(trips.lon, trips.lat), self.cell_m)
        return np.asarray(KDTree(self.cells).query(visited)[1], dtype=np.int64)[cell]

    def scaled(self, trips: Trajectories) -> Floats:
        """Each point's position, on a scale at which the frequent cells have unit spread."""
        xy = self.projection.to_metres(trips.lon, trips.lat)
        return xy / (self.cell_m * max(float(self.cells.std()), 1))

    def transitions(self, trips: Trajectories) -> tuple[Ints, Ints, Floats]:
        """The graph of moves between cells, either way: neighbours, their offsets, and counts."""
        cell = self.locate(trips)
        moves = (np.diff(cell) != 0) & (np.diff(ragged.owners(trips.offsets)) == 0)
        here, there = cell[:-1][moves], cell[1:][moves]
        links = np.concatenate([here * len(self) + there, there * len(self) + here])
        links, counts = np.unique(links, return_counts=True)
        offsets = np.searchsorted(links, np.arange(len(self) + 1) * len(self))
        return links % len(self), offsets, counts.astype(np.float64)


def _visited(xy: Floats, cell_m: float) -> tuple[Ints, Ints]:
    """The distinct cells of these points, and which of them each point is in."""
    cells = np.floor(xy / cell_m).astype(np.int64)
    _, first, cell = np.unique(
        (cells[:, 0] << 32) + cells[:, 1], return_index=True, return_inverse=True
    )
    return cells[first], cell
