"""T-BERT: a vector per point, learned by filling in masked cells."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

import unlearn
from trajdata import Trajectories, ragged
from trajdata.arrays import Floats, Ints
from trajmodels.examples import Examples
from trajmodels.nn import Encoder, Packing, Pairing, as_floats
from trajmodels.simplification.grid import Grid
from trajmodels.simplification.settings import SimplificationSettings, TBertSettings
from trajmodels.simplification.windows import Windows
from trajmodels.task import evaluating


@dataclass(frozen=True, eq=False)
class CellBatch:
    """Windows of cells, of which those at the indices ``masked`` are hidden from the model."""

    cell: Tensor
    time: Tensor
    pairing: Pairing
    masked: Tensor
    masked_by_window: Packing


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CellExamples(Examples[Trajectories, CellBatch]):
    """Trips as cells. Time counts in units of the trip's mean step, whatever its sampling rate."""

    settings: TBertSettings
    windows: Windows
    cell: Ints
    time: Floats

    @classmethod
    def of(cls, trips: Trajectories, grid: Grid, settings: SimplificationSettings) -> Self:
        trip = ragged.owners(trips.offsets)
        start, end = trips.time[trips.offsets[trip]], trips.time[trips.offsets[trip + 1] - 1]
        done = (trips.time - start) / np.maximum(end - start, 1e-9)
        return cls(
            source=trips,
            rows=np.arange(len(trips)),
            settings=settings.tbert,
            windows=Windows.of(trips.offsets, settings.window),
            cell=grid.locate(trips),
            time=done * (trips.lengths[trip] - 1),
        )

    def fetch(self, indices: Ints, rng: np.random.Generator) -> CellBatch:
        windows = self.windows.draw(self.rows[indices], rng)
        points, offsets = self.windows.points(windows, self.settings.margin)
        masked = rng.random(len(points)) < self.settings.masked_share
        return self.batch_of(points, offsets, np.flatnonzero(masked))

    def batch_of(self, points: Ints, offsets: Ints, masked: Ints) -> CellBatch:
        time = self.time[points]
        return CellBatch(
            cell=torch.from_numpy(self.cell[points]),
            time=as_floats(time - time[offsets[:-1]].repeat(np.diff(offsets))),
            pairing=Pairing.of(offsets),
            masked=torch.from_numpy(masked),
            masked_by_window=Packing.of(np.searchsorted(masked, offsets)),
        )


class TBert(nn.Module):
    """A transformer over cells and their times. The cell table also scores the masked cells."""

    def __init__(self, cell_vectors: Tensor, settings: TBertSettings) -> None:
        super().__init__()
        width = settings.width
        # node2vec's vectors are short and share a large mean.
        self.cells = nn.Parameter(F.layer_norm(cell_vectors - cell_vectors.mean(0), [width]))
        self.mask = nn.Parameter(torch.zeros(width))
        self.log_frequency = nn.Parameter(torch.linspace(0, -math.log(200), width))
        self.phase = nn.Parameter(torch.arange(width) % 2 * (math.pi / 2))
        self.encoder = Encoder(
            settings.depth, width, settings.heads, settings.hidden, settings.dropout
        )
        self.head = nn.Linear(width, width)
        self.cell_bias = nn.Parameter(torch.zeros(len(cell_vectors)))

    def encode(self, batch: CellBatch) -> Tensor:
        cells = self.cells.index_select(0, batch.cell)
        cells = cells.index_copy_(0, batch.masked, self.mask.expand(len(batch.masked), -1))
        time = torch.addcmul(self.phase, batch.time[:, None], self.log_frequency.exp()).cos()
        vectors: Tensor = self.encoder(cells.add_(time, alpha=2), batch.pairing)
        return vectors

    def forward(self, batch: CellBatch) -> Tensor:
        """A logit for every cell at each masked point."""
        hidden = self.head(self.encode(batch).index_select(0, batch.masked))
        return F.linear(hidden / hidden.shape[1] ** 0.5, self.cells, self.cell_bias)

    def embed(self, examples: CellExamples) -> NDArray[np.float32]:
        """The vector of every point of the examples' ``source``."""
        windows = examples.windows
        vectors = np.empty((len(examples.cell), len(self.mask)), dtype=np.float32)
        with evaluating(self) as device:
            for part in windows.in_chunks(np.arange(len(examples.source))):
                points, offsets = windows.points(part, examples.settings.margin)
                batch = examples.batch_of(points, offsets, masked=np.empty(0, dtype=np.int64))
                read = self.encode(unlearn.move(batch, device)).cpu().numpy()
                window = part.repeat(np.diff(offsets))
                own = (points >= windows.offsets[window]) & (points < windows.offsets[window + 1])
                vectors[points[own]] = read[own]
        return vectors


def _loss(logits: Tensor, batch: CellBatch) -> Tensor:
    losses = F.cross_entropy(logits, batch.cell[batch.masked], reduction="none")
    return batch.masked_by_window.mean(losses)


ADAPTER = unlearn.LossAdapter(loss=_loss)
