"""Machine unlearning for any PyTorch model, with an audit that says whether it worked."""

from unlearn.adapter import LossAdapter
from unlearn.auditing import Audit, Losses, Verdict, audit, audit_losses
from unlearn.batches import move
from unlearn.canaries import CanaryTest, canary_test
from unlearn.errors import Diverged, SetupError, UnlearningWarning
from unlearn.job import Job
from unlearn.method import Method, Update
from unlearn.methods.baselines import FineTune, NegGrad, Original, Retrain
from unlearn.methods.distillation import SCRUB, BadT
from unlearn.methods.gdrgma import GDRGMA
from unlearn.methods.regrow import Regrow
from unlearn.methods.selective import SSD, RandomK, SFROn, TopK
from unlearn.ready import causal_lm, classification, regression
from unlearn.recipe import Recipe
from unlearn.registry import METHODS, VARIANTS, get
from unlearn.result import Result, changed_share
from unlearn.schedules import ReduceOnPlateau, Schedule, WarmupCosine
from unlearn.scoring import example_losses
from unlearn.trainer import Phase
from unlearn.training import train

__version__ = "0.1.0+trajmu"

__all__ = [
    "GDRGMA",
    "METHODS",
    "SCRUB",
    "SSD",
    "VARIANTS",
    "Audit",
    "BadT",
    "CanaryTest",
    "Diverged",
    "FineTune",
    "Job",
    "LossAdapter",
    "Losses",
    "Method",
    "NegGrad",
    "Original",
    "Phase",
    "RandomK",
    "Recipe",
    "ReduceOnPlateau",
    "Regrow",
    "Result",
    "Retrain",
    "SFROn",
    "Schedule",
    "SetupError",
    "TopK",
    "UnlearningWarning",
    "Update",
    "Verdict",
    "WarmupCosine",
    "audit",
    "audit_losses",
    "canary_test",
    "causal_lm",
    "changed_share",
    "classification",
    "example_losses",
    "get",
    "move",
    "regression",
    "train",
]
