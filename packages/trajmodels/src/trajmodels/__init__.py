"""Four trajectory models behind one task interface, ready for any method of ``unlearn``."""

from trajmodels.examples import Examples
from trajmodels.matching import MatchedPoints, Matching, MatchingSettings
from trajmodels.task import AnyTask, Task, Trained

__version__ = "0.1.0+trajmu"

__all__ = [
    "AnyTask",
    "Examples",
    "MatchedPoints",
    "Matching",
    "MatchingSettings",
    "Task",
    "Trained",
]
