"""Simplification: SED, the F1 of range queries, and the sample attack."""

from functools import cached_property

import trajmetrics
from trajdata import ForgetSplit, ragged
from trajdata.arrays import Bools, Floats
from trajmodels.simplification import in_space_and_time, query_size
from trajmu.scoring.scorer import Metrics, Scorer, set_means, sets_of

# With the paper's 100, a small forget set is in few answers, and noise hides the model.
_QUERIES = 2000


class SimplificationScorer(Scorer[Bools]):
    metrics = ("sed_m", "range_f1")

    @cached_property
    def points(self) -> Floats:
        return in_space_and_time(self.examples.trips)

    @cached_property
    def queries(self) -> trajmetrics.RangeQueries:
        """Of the size that the task expects, but never the ones that adjust its scores."""
        points, offsets = self.points, self.examples.offsets
        size = query_size(points, offsets, self.task.settings)
        boxes = trajmetrics.draw_boxes(points, size, n_boxes=_QUERIES, seed=self.seed)
        return trajmetrics.RangeQueries(points, offsets, boxes)

    def measure(self, output: Bools, split: ForgetSplit) -> Metrics:
        xy, time = self.points[:, :2], self.points[:, 2]
        sed_m = trajmetrics.sed_m(xy, time, output, self.examples.offsets)
        metrics = set_means({"sed_m": sed_m}, split)
        for name, trips in sets_of(split).items():
            metrics[name]["range_f1"] = self.queries.f1(output, trips)
        return metrics

    def attack(self, output: Bools, split: ForgetSplit) -> trajmetrics.Attack:
        offsets = ragged.compress(self.examples.offsets, output)
        return trajmetrics.sample_attack(
            self.points[output], offsets, split.retain, split.unseen, split.forget, seed=self.seed
        )
