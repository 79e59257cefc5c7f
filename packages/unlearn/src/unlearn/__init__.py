"""Machine unlearning for any PyTorch model, with an audit that says whether it worked."""

from unlearn.adapter import LossAdapter
from unlearn.errors import Diverged, SetupError, UnlearningWarning
from unlearn.recipe import Recipe
from unlearn.result import Result
from unlearn.schedules import ReduceOnPlateau, Schedule, WarmupCosine
from unlearn.scoring import example_losses
from unlearn.training import train

__version__ = "0.1.0+trajmu"

__all__ = [
    "Diverged",
    "LossAdapter",
    "Recipe",
    "ReduceOnPlateau",
    "Result",
    "Schedule",
    "SetupError",
    "UnlearningWarning",
    "WarmupCosine",
    "example_losses",
    "train",
]
