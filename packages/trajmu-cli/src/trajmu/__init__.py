"""Machine unlearning for GPS-trajectory models: the functions behind the commands."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0+trajmu"

if TYPE_CHECKING:
    from trajmu.data.dataset import Dataset as Dataset
    from trajmu.data.inspection import Inspection as Inspection
    from trajmu.data.inspection import inspect as inspect
    from trajmu.data.matched import match_files as match_files
    from trajmu.deletion.applying import apply as apply
    from trajmu.deletion.forgetting import forget as forget
    from trajmu.deletion.forgetting import preview as preview
    from trajmu.deletion.receipt import Receipt as Receipt
    from trajmu.deletion.request import Request as Request
    from trajmu.deletion.training import train as train
    from trajmu.errors import SettingsError as SettingsError
    from trajmu.report.page import write_report as write_report
    from trajmu.results import Results as Results
    from trajmu.results.findings import findings as findings
    from trajmu.results.pooling import pool as pool
    from trajmu.results.text import format_table as format_table
    from trajmu.scoring.scorer import Scorer as Scorer
    from trajmu.scoring.scorer import set_means as set_means
    from trajmu.study.config import read_config as read_config
    from trajmu.study.observer import Observer as Observer
    from trajmu.study.run import evaluate as evaluate
    from trajmu.study.run import list_jobs as list_jobs
    from trajmu.study.settings import Study as Study
    from trajmu.tasks import TaskEntry as TaskEntry

# Imported on first use, so that the command starts at once and only a study loads torch.
_MODULES = {
    "Dataset": "data.dataset",
    "Inspection": "data.inspection",
    "Observer": "study.observer",
    "Receipt": "deletion.receipt",
    "Request": "deletion.request",
    "Results": "results",
    "Scorer": "scoring.scorer",
    "SettingsError": "errors",
    "Study": "study.settings",
    "TaskEntry": "tasks",
    "apply": "deletion.applying",
    "evaluate": "study.run",
    "findings": "results.findings",
    "forget": "deletion.forgetting",
    "format_table": "results.text",
    "inspect": "data.inspection",
    "list_jobs": "study.run",
    "match_files": "data.matched",
    "pool": "results.pooling",
    "preview": "deletion.forgetting",
    "read_config": "study.config",
    "set_means": "scoring.scorer",
    "train": "deletion.training",
    "write_report": "report.page",
}
__all__ = [*_MODULES]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
