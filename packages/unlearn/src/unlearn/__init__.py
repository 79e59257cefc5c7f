"""Machine unlearning for any PyTorch model, with an audit that says whether it worked."""

from unlearn.adapter import LossAdapter
from unlearn.auditing import Audit, Losses, Verdict, audit, audit_losses
from unlearn.batches import move
from unlearn.canaries import CanaryTest, canary_test
from unlearn.checkpoint import Checkpoint
from unlearn.comparison import Comparison, compare
from unlearn.errors import Diverged, SetupError, UnlearningWarning
from unlearn.job import Job
from unlearn.method import Method, Update
from unlearn.methods.baselines import FineTune, NegGrad, NegGradPlus, Original, Retrain, Rewind
from unlearn.methods.distillation import SCRUB, BadT
from unlearn.methods.gdrgma import GDRGMA
from unlearn.methods.noise import DLFD, UNSIR
from unlearn.methods.regrow import Regrow
from unlearn.methods.relabelling import RandLabel, SalUn
from unlearn.methods.selective import SSD, RandomK, SFROn, TopK
from unlearn.ready import causal_lm, classification, regression
from unlearn.recipe import Recipe
from unlearn.registry import DEFAULT_METHODS, METHODS, VARIANTS, get, method_names
from unlearn.result import Result, changed_share
from unlearn.schedules import ReduceOnPlateau, Schedule, WarmupCosine
from unlearn.scoring import example_losses
from unlearn.trainer import Phase
from unlearn.training import train

__version__ = "0.1.0+trajmu"

__all__ = [
    "DEFAULT_METHODS",
    "DLFD",
    "GDRGMA",
    "METHODS",
    "SCRUB",
    "SSD",
    "UNSIR",
    "VARIANTS",
    "Audit",
    "BadT",
    "CanaryTest",
    "Checkpoint",
    "Comparison",
    "Diverged",
    "FineTune",
    "Job",
    "LossAdapter",
    "Losses",
    "Method",
    "NegGrad",
    "NegGradPlus",
    "Original",
    "Phase",
    "RandLabel",
    "RandomK",
    "Recipe",
    "ReduceOnPlateau",
    "Regrow",
    "Result",
    "Retrain",
    "Rewind",
    "SFROn",
    "SalUn",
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
    "compare",
    "example_losses",
    "get",
    "method_names",
    "move",
    "regression",
    "train",
]
