"""Labelled trips as TRMMA trains on them: sparse copies along the labelled routes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from trajdata import LabelledTrips, ragged
from trajdata.arrays import Floats, Ints
from trajmodels.examples import Examples
from trajmodels.recovery.batch import GapBatch, Labels, longest_first
from trajmodels.recovery.gaps import Gaps, RoutedPoints
from trajmodels.recovery.settings import RecoverySettings
from trajmodels.road_tasks import sparse_copy


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RecoveryExamples(Examples[LabelledTrips, tuple[GapBatch, Labels]]):
    """``forcing`` is the chance that a step is told the true previous point."""

    points: RoutedPoints
    edge_features: NDArray[np.float32]
    travel_s: Floats
    settings: RecoverySettings
    forcing: float = 0.0

    def fetch(self, indices: Ints, rng: np.random.Generator) -> tuple[GapBatch, Labels]:
        settings, rows = self.settings, self.rows[indices]
        starts, stops = self.source.offsets[rows], self.source.offsets[rows + 1]
        lengths = np.minimum(stops - starts, settings.max_points)
        points, offsets = ragged.ranges(rng.integers(starts, stops - lengths + 1), lengths)
        kept = sparse_copy(offsets, settings.kept_share, rng)
        return self.batch_of(points[kept], ragged.compress(offsets, kept), rng)

    def batch_of(
        self, observed: Ints, offsets: Ints, rng: np.random.Generator
    ) -> tuple[GapBatch, Labels]:
        """The batch in which trip ``i`` shows only ``observed[offsets[i]:offsets[i + 1]]``."""
        gaps = Gaps.between(self.points, observed, offsets)
        order = longest_first(gaps)
        gaps, trip = gaps.take(order), ragged.owners(offsets)[ragged.positions(offsets) > 0][order]
        batch = GapBatch.of(gaps, self.edge_features, self.travel_s, self.settings.window)
        forced = rng.random(len(batch.gap)) < self.forcing
        return batch, Labels.of(gaps, batch, trip, len(offsets) - 1, forced)
