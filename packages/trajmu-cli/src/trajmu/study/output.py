"""The folder of results, which one run at a time writes to."""

import base64
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from trajdata import replacing
from trajmu.errors import SettingsError
from trajmu.results import FILE_NAME, Results

# As trajmu.report.maps names them. Nothing else in the folder is ours to delete.
_MAPS = f"maps/{'[0-9a-f]' * 16}.npz"


class Output:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.saved = False
        self._written: set[Path] = set()

    def save(self, results: Results, files: Mapping[str, str]) -> None:
        """Write the results, and before them the files that they need, given in Base64."""
        for name, content in files.items():
            with replacing(self.folder / name) as path:
                path.write_bytes(base64.b64decode(content))
            self._written.add(self.folder / name)
        if not self.saved:  # An earlier run's maps may be of other data.
            for path in set(self.folder.glob(_MAPS)) - self._written:
                path.unlink()
        results.save(self.folder)
        self.saved = True


@contextmanager
def writing_to(folder: Path, note: Callable[[str], None]) -> Iterator[Output]:
    """Wait for any other run to leave the folder. However this one ends, write the report."""
    _require_ours(folder)
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".trajmu.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        note(f"Waiting for another run to finish with {folder}")
        lock.acquire()
    output = Output(folder)
    try:
        note(f"Results go to {folder}")
        yield output
    finally:
        try:
            if output.saved:
                from trajmu.report.page import write_report

                note(f"The report is {write_report(folder)}")
        finally:
            lock.release()


def _require_ours(folder: Path) -> None:
    """A run replaces an earlier run's results and report, but no other files of those names."""
    if taken := [path for name in (FILE_NAME, "report.html") if (path := folder / name).exists()]:
        try:
            Results.load(folder)
        except (SettingsError, FileNotFoundError):
            raise SettingsError(
                f"{taken[0]} is not from a run of this trajmu, and would be overwritten: "
                "move it, or give another --out"
            ) from None
