"""Four trajectory models behind one task interface, ready for any method of ``unlearn``."""

from trajmodels.examples import Examples
from trajmodels.matching import MatchedPoints, Matching, MatchingSettings
from trajmodels.matching.task import with_labels
from trajmodels.recovery import RecoveredTrips, Recovery, RecoverySettings, RoutedTrips
from trajmodels.similarity import Neighbours, Similarity, SimilaritySettings, TripVectors
from trajmodels.simplification import Simplification, SimplificationSettings
from trajmodels.storage import save_weights
from trajmodels.task import AnyTask, Device, Progress, Task, Trained

__version__ = "0.1.0+trajmu"

__all__ = [
    "AnyTask",
    "Device",
    "Examples",
    "MatchedPoints",
    "Matching",
    "MatchingSettings",
    "Neighbours",
    "Progress",
    "RecoveredTrips",
    "Recovery",
    "RecoverySettings",
    "RoutedTrips",
    "Similarity",
    "SimilaritySettings",
    "Simplification",
    "SimplificationSettings",
    "Task",
    "Trained",
    "TripVectors",
    "save_weights",
    "with_labels",
]
