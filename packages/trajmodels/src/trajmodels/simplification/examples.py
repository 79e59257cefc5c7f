"""The GNN's input. All that depends only on T-BERT is computed once."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from trajdata import Trajectories, ragged
from trajdata.arrays import Bools, Floats, Ints
from trajmodels.examples import Examples, steps_around
from trajmodels.nn import as_floats
from trajmodels.simplification.grid import Grid
from trajmodels.simplification.windows import Windows

SHAPE_FEATURES = 4


@dataclass(frozen=True, eq=False)
class Stars:
    """A block of star graphs, one a row: a node per point, linked both ways with the window's."""

    points: Tensor
    windows: Tensor
    neighbours: Tensor
    picked: Tensor
    filled: Tensor

    def mean(self, values: Tensor) -> Tensor:
        """Of one value per point, in each window."""
        return (values * self.filled).sum(1) / self.filled.sum(1)


@dataclass(frozen=True, eq=False)
class GraphBatch:
    """Blocks of like length, which need little padding.

    Attributes:
        rows: Where each trip's window is, once the blocks are laid end to end.
    """

    blocks: list[Stars]
    rows: Tensor


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SimplificationExamples(Examples[Trajectories, GraphBatch]):
    """A batch holds one window of each trip, drawn at random where there are several.

    Attributes:
        vectors, window_vectors: T-BERT's vector of each point, and their mean in each window.
        neighbours: The places in its window of the points nearest to each point by T-BERT cosine.
            Where the window has too few, the point's own place fills the row.
        shape: What the diffusion model sees of each point.
        picked: The diffusion model's picks.
    """

    windows: Windows
    vectors: NDArray[np.float32]
    window_vectors: NDArray[np.float32]
    neighbours: NDArray[np.int32]
    shape: NDArray[np.float32]
    picked: Bools

    @classmethod
    def of(
        cls,
        trips: Trajectories,
        grid: Grid,
        windows: Windows,
        vectors: NDArray[np.float32],
        neighbours: int,
    ) -> Self:
        """Examples that have no picks yet."""
        nearest = np.empty((trips.n_points, neighbours), dtype=np.int32)
        for block in windows.blocks(np.arange(len(windows))):
            table, filled = windows.table(block)
            found = _nearest(torch.from_numpy(vectors[table]), torch.from_numpy(filled), neighbours)
            nearest[table[filled]] = found.numpy()[filled]
        sums = np.add.reduceat(vectors, windows.offsets[:-1])
        return cls(
            source=trips,
            rows=np.arange(len(trips)),
            windows=windows,
            vectors=vectors,
            window_vectors=(sums / np.diff(windows.offsets)[:, None]).astype(np.float32),
            neighbours=nearest,
            shape=_shape(grid.scaled(trips), trips.offsets),
            picked=np.zeros(trips.n_points, dtype=np.bool_),
        )

    def fetch(self, indices: Ints, rng: np.random.Generator) -> GraphBatch:
        windows = self.windows.draw(self.rows[indices], rng)
        blocks = self.windows.blocks(windows)
        rows = torch.from_numpy(np.argsort(np.concatenate(blocks)))
        return GraphBatch([self.stars(windows[block]) for block in blocks], rows)

    def stars(self, windows: Ints) -> Stars:
        table, filled = self.windows.table(windows)
        return Stars(
            points=torch.from_numpy(self.vectors.take(table, axis=0)),
            windows=torch.from_numpy(self.window_vectors[windows]),
            neighbours=torch.from_numpy(self.neighbours.take(table, axis=0)).long(),
            picked=as_floats(self.picked[table]),
            filled=torch.from_numpy(filled),
        )


def _nearest(vectors: Tensor, filled: Tensor, count: int) -> Tensor:
    unit, own = F.normalize(vectors, dim=2), torch.arange(filled.shape[1])[:, None]
    cosines = (unit @ unit.mT).add_(torch.where(filled[:, None], 0.0, -torch.inf))
    cosines.diagonal(dim1=1, dim2=2).fill_(-torch.inf)
    if len(own) < count:
        cosines = F.pad(cosines, (0, count - len(own)), value=-torch.inf)
    best, places = cosines.topk(count)
    return torch.where(best > -torch.inf, places, own)


def _shape(xy: Floats, offsets: Ints) -> NDArray[np.float32]:
    """Position, the mean length of the two steps at a point, and the angle between them."""
    before, after = steps_around(np.diff(xy[:, 0] + 1j * xy[:, 1]), offsets)
    length = (np.abs(before) + np.abs(after)) / np.where(ragged.ends(offsets), 1, 2)
    # Adding 0 turns the negative zeros of a standstill, whose angle would be π, into plain ones.
    turn = np.abs(np.angle(after * before.conj() + 0))
    return np.column_stack([xy, np.log1p(50 * length), turn]).astype(np.float32)
