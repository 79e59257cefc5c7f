"""BLUE's input: each trip as points, as runs of points, and as runs of those runs.

A trip's CLS token is stored as its first token, and is a run by itself at every level. Pooling then
carries it over unchanged, and no level has to take it out and put it back.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from trajdata import Box, Trajectories, ragged
from trajdata.arrays import Bools, Ints
from trajmodels.checks import require_points
from trajmodels.examples import Examples
from trajmodels.nn import Packing, Pairing
from trajmodels.similarity.features import run_starts, spatial_features, thin, time_features


@dataclass(frozen=True, eq=False)
class Level:
    """The tokens of one level: where each stands in its trip, and which may attend to which."""

    positions: Tensor
    first: Tensor
    pairing: Pairing

    @classmethod
    def of(cls, offsets: Ints) -> Self:
        positions, first = map(torch.from_numpy, (ragged.positions(offsets), offsets[:-1]))
        return cls(positions, first, Pairing.of(offsets))


@dataclass(frozen=True, eq=False)
class EncoderBatch:
    """Three levels from fine to coarse. ``runs[i]`` groups level ``i`` into level ``i + 1``."""

    features: Tensor
    levels: list[Level]
    runs: list[Packing]
    cls_to_top: Pairing


@dataclass(frozen=True, eq=False)
class SimilarityBatch:
    """``to_coarser[i]`` lets level ``i`` attend to level ``i + 1``. ``target`` is to be rebuilt."""

    encoder: EncoderBatch
    to_coarser: list[Pairing]
    by_trip: Packing
    target: Tensor


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SimilarityExamples(Examples[Trajectories, SimilarityBatch]):
    """Per token, its features and whether it starts a run at 3 and at 2 decimals."""

    token_offsets: Ints
    features: NDArray[np.float32]
    starts_fine_run: Bools
    starts_coarse_run: Bools

    @classmethod
    def of(cls, trips: Trajectories, *, box: Box, max_points: int) -> Self:
        require_points(trips)
        read = thin(trips, max_points)
        features = np.hstack(
            [spatial_features(read, box), time_features(read.time)], dtype=np.float32
        )
        fine = run_starts(read, 3)
        # A fine run can straddle the border of a coarse cell. Its first point decides.
        coarse = fine.copy()
        coarse[fine] = run_starts(read.keep_points(fine), 2)
        first = read.offsets[:-1]
        return cls(
            source=trips,
            rows=np.arange(len(trips)),
            token_offsets=ragged.offsets_of(read.lengths + 1),
            features=np.insert(features, first, 0, axis=0),
            starts_fine_run=np.insert(fine, first, True),
            starts_coarse_run=np.insert(coarse, first, True),
        )

    @property
    def token_counts(self) -> Ints:
        counts: Ints = np.diff(self.token_offsets)[self.rows]
        return counts

    def fetch(self, indices: Ints, rng: np.random.Generator) -> SimilarityBatch:
        encoder, (points, fine, coarse) = self._levels(indices)
        to_coarser = [Pairing.of(points, fine), Pairing.of(fine, coarse)]
        return SimilarityBatch(encoder, to_coarser, Packing.of(points), encoder.features)

    def encoder_batch(self, indices: Ints) -> EncoderBatch:
        """The part of a batch that trip vectors need."""
        return self._levels(indices)[0]

    def _levels(self, indices: Ints) -> tuple[EncoderBatch, list[Ints]]:
        tokens, points = ragged.gather(self.token_offsets, self.rows[indices])
        starts_fine = self.starts_fine_run[tokens]
        starts_coarse = self.starts_coarse_run[tokens][starts_fine]
        fine = ragged.compress(points, starts_fine)
        coarse = ragged.compress(fine, starts_coarse)
        batch = EncoderBatch(
            features=torch.from_numpy(self.features.take(tokens, axis=0)),
            levels=[Level.of(offsets) for offsets in (points, fine, coarse)],
            runs=[
                Packing.of(np.append(np.flatnonzero(starts), len(starts)))
                for starts in (starts_fine, starts_coarse)
            ],
            cls_to_top=Pairing.of(np.arange(len(indices) + 1), coarse),
        )
        return batch, [points, fine, coarse]
