"""Four trajectory models behind one task interface, ready for any method of ``unlearn``."""

from trajmodels.examples import Examples
from trajmodels.folder import Card, ModelFolder, Roads
from trajmodels.forgetting import Attempt, Forgotten, Quality, Stage, TripSets, forget
from trajmodels.matching import MatchedPoints, Matching, MatchingSettings
from trajmodels.recovery import RecoveredTrips, Recovery, RecoverySettings, RoutedTrips
from trajmodels.road_tasks import with_labels
from trajmodels.roster import Role, Roster
from trajmodels.similarity import Neighbours, Similarity, SimilaritySettings, TripVectors
from trajmodels.simplification import Simplification, SimplificationSettings
from trajmodels.task import AnyTask, Device, Progress, Task, Trained
from trajmodels.tensor_files import save_weights
from trajmodels.training import StepProgress, recipe_for, train_from_scratch

__version__ = "0.1.0+trajmu"

__all__ = [
    "AnyTask",
    "Attempt",
    "Card",
    "Device",
    "Examples",
    "Forgotten",
    "MatchedPoints",
    "Matching",
    "MatchingSettings",
    "ModelFolder",
    "Neighbours",
    "Progress",
    "Quality",
    "RecoveredTrips",
    "Recovery",
    "RecoverySettings",
    "Roads",
    "Role",
    "Roster",
    "RoutedTrips",
    "Similarity",
    "SimilaritySettings",
    "Simplification",
    "SimplificationSettings",
    "Stage",
    "StepProgress",
    "Task",
    "Trained",
    "TripSets",
    "TripVectors",
    "forget",
    "recipe_for",
    "save_weights",
    "train_from_scratch",
    "with_labels",
]
