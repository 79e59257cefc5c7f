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
from trajmodels.examples import Examples
from trajmodels.nn import Pairing, as_floats
from trajmodels.simplification.grid import Grid
from trajmodels.simplification.windows import Layout, Windows, padded_blocks

SHAPE_FEATURES = 4


@dataclass(frozen=True, eq=False)
class GraphBatch:
    """Star graphs: a node per point, linked both ways with its window's node."""

    points: Tensor
    windows: Tensor
    neighbours: Tensor
    picked: Tensor
    layout: Layout
    pairing: Pairing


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
        rows = np.arange(len(trips))
        nearest = np.empty((trips.n_points, neighbours), dtype=np.int32)
        for part in windows.in_chunks(rows):
            points, offsets = windows.points(part)
            nearest[points] = _nearest(torch.from_numpy(vectors[points]), offsets, neighbours)
        sums = np.add.reduceat(vectors, windows.offsets[:-1])
        return cls(
            source=trips,
            rows=rows,
            windows=windows,
            vectors=vectors,
            window_vectors=sums / np.diff(windows.offsets)[:, None].astype(np.float32),
            neighbours=nearest,
            shape=_shape(grid.scaled(trips), trips.offsets),
            picked=np.zeros(trips.n_points, dtype=np.bool_),
        )

    def fetch(self, indices: Ints, rng: np.random.Generator) -> GraphBatch:
        return self.batch_of(self.windows.draw(self.rows[indices], rng))

    def batch_of(self, windows: Ints) -> GraphBatch:
        points, offsets = self.windows.points(windows)
        return GraphBatch(
            points=torch.from_numpy(self.vectors.take(points, axis=0)),
            windows=torch.from_numpy(self.window_vectors[windows]),
            neighbours=torch.from_numpy(self.neighbours.take(points, axis=0)).long(),
            picked=as_floats(self.picked[points]),
            layout=Layout.of(offsets),
            pairing=Pairing.of(offsets),
        )


def _nearest(vectors: Tensor, offsets: Ints, count: int) -> NDArray[np.int64]:
    pairing, found = Pairing.of(offsets), []
    for filled, unit in padded_blocks(pairing, F.normalize(vectors)):
        own = torch.arange(filled.shape[1])[:, None]
        cosines = (unit @ unit.mT).masked_fill_(~filled[:, None] | (own == own.T), -torch.inf)
        if len(own) < count:
            cosines = F.pad(cosines, (0, count - len(own)), value=-torch.inf)
        best, places = cosines.topk(count)
        found.append(torch.where(best > -torch.inf, places, own))
    return pairing.queries.unpad(found).numpy()


def _shape(xy: Floats, offsets: Ints) -> NDArray[np.float32]:
    """Position, the mean length of the two steps at a point, and the angle between them."""
    # Row i is the step into point i. No step leads into or out of a trip.
    steps = np.zeros(len(xy) + 1, dtype=np.complex128)
    steps[1:-1] = np.diff(xy[:, 0] + 1j * xy[:, 1])
    steps[offsets] = 0
    before, after = steps[:-1], steps[1:]
    length = (np.abs(before) + np.abs(after)) / np.where(ragged.ends(offsets), 1, 2)
    # Adding 0 turns the negative zeros of a standstill, whose angle would be π, into plain ones.
    turn = np.abs(np.angle(after * before.conj() + 0))
    return np.column_stack([xy, np.log1p(50 * length), turn]).astype(np.float32)
