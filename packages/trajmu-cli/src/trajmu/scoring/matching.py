"""Map matching: F1 and accuracy of the kept points' edges, and the confidence attack."""

import numpy as np

import trajmetrics
from trajdata import ForgetSplit, ragged
from trajmodels import MatchedPoints
from trajmu.scoring.scorer import Metrics, Scorer, set_means


class MatchingScorer(Scorer[MatchedPoints]):
    metrics = ("f1", "acc")

    def measure(self, output: MatchedPoints, split: ForgetSplit) -> Metrics:
        truth, offsets = self.examples.source.edge[output.points], output.offsets
        per_trip = {
            "f1": trajmetrics.set_f1(output.edge, offsets, truth, offsets),
            "acc": trajmetrics.accuracy(output.edge, truth, offsets),
        }
        return set_means(per_trip, split)

    def attack(self, output: MatchedPoints, split: ForgetSplit) -> trajmetrics.Attack:
        confidence = -np.sort(-np.asarray(output.probabilities), axis=1)
        members, non_members, targets = (
            ragged.gather(output.offsets, trips)[0]
            for trips in (split.retain, split.unseen, split.forget)
        )
        trip = ragged.owners(output.offsets)
        return trajmetrics.confidence_attack(
            confidence[members],
            confidence[non_members],
            confidence[targets],
            seed=self.seed,
            groups=(trip[members], trip[non_members]),
        )
