"""What a worker does with a job, on this machine or in a cluster."""

import errno
import json
import platform
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import cloudpickle

from trajmu.errors import SettingsError
from trajmu.results import to_json
from trajmu.study.fingerprint import loaded_state_of
from trajmu.study.store import Entry, Outcome, drafting

# Training seeds the process's global generators, so jobs in two threads would change each other.
_ONE_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class Order:
    """A job as it is sent to a worker.

    Attributes:
        call: The function and its arguments, unpacked only once the worker's code is known to fit.
        code: The packages that the run's hashes stand for.
        lasting: False if the job builds on a failure that may not happen again.
    """

    call: bytes
    entry: Entry
    scratch: Path
    code: Mapping[str, str | None]
    lasting: bool


def execute(order: Order) -> Outcome:
    """A job's own failure is an outcome. What would fail every job is raised."""
    worker = f"a worker on {platform.node()}"
    if not order.scratch.is_dir():
        raise SettingsError(
            f"{worker} can't see {order.entry.path.parent}: "
            "give --store a folder that all machines have under the same path"
        )
    if differing := [name for name, state in order.code.items() if loaded_state_of(name) != state]:
        raise SettingsError(
            f"{worker} has another version of {', '.join(differing)} than this run began with: "
            "install the same everywhere, restart any cluster's workers, and run again"
        )
    with _ONE_AT_A_TIME:
        if (stored := order.entry.outcome()) is not None:  # Another run has done it meanwhile.
            return stored
        with drafting(order.scratch) as draft:
            outcome = _attempt(order, draft)
            if outcome.lasting:
                order.entry.publish(draft, outcome)
    return outcome


def share_done(scratch: Path, entry: Entry) -> float:
    """How far a running job is. Its worker adds a byte to a file for each hundredth."""
    try:
        return min(_progress_file(scratch, entry).stat().st_size / 100, 1.0)
    except FileNotFoundError:
        return 0.0


def _attempt(order: Order, draft: Path) -> Outcome:
    try:
        function, arguments = cloudpickle.loads(order.call)
        record = function(**arguments, folder=draft, progress=_reporter(order))
        return Outcome(json.loads(to_json(record)), lasting=order.lasting)
    except Exception as error:  # One method's failure must not cost the others' hours.
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise
        from unlearn import Diverged

        # Divergence follows from the job's arguments. Anything else may be the machine's doing.
        lasting = order.lasting and isinstance(error, Diverged)
        return Outcome(failed=f"{type(error).__name__}: {error}", lasting=lasting)


def _reporter(order: Order) -> Callable[[float], None]:
    reported = 0

    def progress(share: float) -> None:
        nonlocal reported
        if (hundredths := int(100 * share)) > reported:
            reported = hundredths
            # This raises once the run has ended, and so stops its jobs on a cluster.
            with _progress_file(order.scratch, order.entry).open("ab") as file:
                file.truncate(hundredths)

    return progress


def _progress_file(scratch: Path, entry: Entry) -> Path:
    return scratch / f"{entry.key}.progress"
