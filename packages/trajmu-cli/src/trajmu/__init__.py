"""Machine unlearning for GPS-trajectory models: the functions behind the commands."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0+trajmu"

if TYPE_CHECKING:
    from trajmu.dataset import Dataset as Dataset
    from trajmu.errors import SettingsError as SettingsError
    from trajmu.inspection import Inspection as Inspection
    from trajmu.inspection import inspect as inspect
    from trajmu.matched import match_files as match_files
    from trajmu.results import Results as Results
    from trajmu.study.observer import Observer as Observer
    from trajmu.study.run import evaluate as evaluate
    from trajmu.study.settings import Study as Study
    from trajmu.summary import findings as findings
    from trajmu.tables import format_table as format_table

# Imported on first use, so that the command starts at once and only a study loads torch.
_MODULES = {
    "Dataset": "dataset",
    "Inspection": "inspection",
    "Observer": "study.observer",
    "Results": "results",
    "SettingsError": "errors",
    "Study": "study.settings",
    "evaluate": "study.run",
    "findings": "summary",
    "format_table": "tables",
    "inspect": "inspection",
    "match_files": "matched",
}
__all__ = [*_MODULES]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
