"""Trajectory task metrics, membership inference attacks and SimScore, all on plain arrays."""

from trajmetrics.attacks import Attack, confidence_attack, sample_attack
from trajmetrics.per_trip import accuracy, mean_defined, mean_error_m, sed_m, set_f1
from trajmetrics.range_queries import RangeQueries, draw_boxes
from trajmetrics.retrieval import hit_ratio, mean_rank, twin_ranks
from trajmetrics.scores import HIGHER_IS_BETTER, mean_simscore, ranks, simscore

__version__ = "0.1.0+trajmu"

__all__ = [
    "HIGHER_IS_BETTER",
    "Attack",
    "RangeQueries",
    "accuracy",
    "confidence_attack",
    "draw_boxes",
    "hit_ratio",
    "mean_defined",
    "mean_error_m",
    "mean_rank",
    "mean_simscore",
    "ranks",
    "sample_attack",
    "sed_m",
    "set_f1",
    "simscore",
    "twin_ranks",
]
