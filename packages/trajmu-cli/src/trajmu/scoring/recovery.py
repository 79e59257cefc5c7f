"""Recovery: MAE and accuracy of whole trips against their labels, and the sample attack."""

from functools import cached_property

import numpy as np
from torch import nn

import trajmetrics
from trajdata import ForgetSplit
from trajdata.arrays import Floats
from trajmodels import RecoveredTrips, Recovery, RoutedTrips
from trajmodels.recovery.examples import RecoveryExamples
from trajmu.scoring.scorer import Metrics, Scorer, set_means


class RecoveryScorer(Scorer[RecoveredTrips]):
    """Unlearning leaves the MMA as it is, so its routes are found once and serve every model."""

    metrics = ("mae_m", "acc")

    task: Recovery
    examples: RecoveryExamples

    def predict(self, model: nn.Module) -> RecoveredTrips:
        return self.task.fill(model, self._routed)

    def baselines(self) -> dict[str, RecoveredTrips]:
        return self.task.interpolations(self._routed)

    def measure(self, output: RecoveredTrips, split: ForgetSplit) -> Metrics:
        truth = self.examples.trips
        true_xy = truth.roads.position(truth.edge, truth.fraction)
        per_trip = {
            "mae_m": trajmetrics.mean_error_m(self._xy(output), true_xy, output.offsets),
            "acc": trajmetrics.accuracy(output.edge, truth.edge, output.offsets),
        }
        return set_means(per_trip, split)

    def attack(self, output: RecoveredTrips, split: ForgetSplit) -> trajmetrics.Attack:
        points = np.column_stack([self._xy(output), output.time])
        return trajmetrics.sample_attack(
            points, output.offsets, split.retain, split.unseen, split.forget, seed=self.seed
        )

    @cached_property
    def _routed(self) -> RoutedTrips:
        return self.task.route(self.examples, seed=self.seed)

    def _xy(self, output: RecoveredTrips) -> Floats:
        return self.task.roads.projection.to_metres(output.lon, output.lat)
