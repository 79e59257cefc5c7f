"""Forgetting in every stage of a model, with a budget that rises until the audit flags nothing.

Stages that learn from trips are rebuilt from the retained ones. Networks are unlearned, starting
with any that the model builds on.
"""

from trajmodels.forgetting.auditing import MIN_FORGET, MIN_UNSEEN
from trajmodels.forgetting.networks import RETRAIN, forget
from trajmodels.forgetting.records import Attempt, Forgotten, Quality, Stage, TripSets

__all__ = [
    "MIN_FORGET",
    "MIN_UNSEEN",
    "RETRAIN",
    "Attempt",
    "Forgotten",
    "Quality",
    "Stage",
    "TripSets",
    "forget",
]
