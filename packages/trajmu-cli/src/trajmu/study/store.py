"""The folder of finished jobs. Each is a subfolder, which appears whole or not at all."""

import json
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout

from trajmu.results import Record, to_json

_OUTCOME = "outcome.json"
_RUNNING = ".running"
_SCRATCH = re.compile(r"[0-9a-f]{32}(\.swept)?")


@dataclass(frozen=True)
class Outcome:
    """What a job found, or why it failed.

    Attributes:
        lasting: Whether running it again would give the same. Only such outcomes are stored.
    """

    record: Record = field(default_factory=dict)
    failed: str | None = None
    lasting: bool = True


@dataclass(frozen=True)
class Keyed:
    """A file or folder that is named by a hash of all that decides its content."""

    path: Path

    @property
    def key(self) -> str:
        return self.path.stem


@dataclass(frozen=True)
class Entry(Keyed):
    """Where a job's outcome and files are, or will be."""

    def outcome(self) -> Outcome | None:
        """``None`` unless the job is finished and its files are all there."""
        try:
            stored = json.loads((self.path / _OUTCOME).read_bytes())
            sizes = {name: (self.path / name).stat().st_size for name in stored["files"]}
            return Outcome(stored["record"], stored["failed"]) if sizes == stored["files"] else None
        except (FileNotFoundError, ValueError, LookupError, TypeError):
            return None

    @property
    def record(self) -> Record:
        if (outcome := self.outcome()) is None:
            raise FileNotFoundError(f"{self.path} was removed or damaged during the run")
        return outcome.record

    def publish(self, draft: Path, outcome: Outcome) -> None:
        """Make a :func:`drafting` folder this entry, unless another process has been quicker."""
        files = [path for path in draft.rglob("*") if path.is_file() and path != draft / _OUTCOME]
        sizes = {path.relative_to(draft).as_posix(): path.stat().st_size for path in files}
        # Opened without creating it: if the draft was swept away, some of its files are lost.
        with (draft / _OUTCOME).open("r+", encoding="utf-8") as file:
            file.write(
                to_json({"record": outcome.record, "failed": outcome.failed, "files": sizes})
            )
        for path in (*files, draft / _OUTCOME):
            with path.open("r+b") as written:
                os.fsync(written.fileno())
        try:
            draft.rename(self.path)
        except OSError:
            if self.outcome() is None:
                shutil.rmtree(self.path, ignore_errors=True)
                draft.rename(self.path)


@contextmanager
def drafting(scratch: Path) -> Iterator[Path]:
    """A folder for a job to write to, which is deleted unless it is published."""
    draft = scratch / uuid.uuid4().hex
    draft.mkdir()
    try:
        (draft / _OUTCOME).touch()
        yield draft
    finally:
        shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def using(store: Path) -> Iterator[Path]:
    """Open a store, which other runs may be using too. Yields this run's scratch folder in it.

    The scratch folder holds a copy of the trips. It is deleted when the run ends, or else by the
    next run. A store that this run made is removed again if nothing was put in it.
    """
    made = [folder for folder in (store, *store.parents) if not folder.exists()]
    store.mkdir(mode=0o700, parents=True, exist_ok=True)
    if made:
        (store / ".gitignore").write_text("*\n")
    running = store / _RUNNING
    running.mkdir(exist_ok=True)
    _sweep(running)
    scratch = running / uuid.uuid4().hex
    try:
        with _lock_of(scratch):
            scratch.mkdir()
            yield scratch
    finally:
        _sweep(running)
        with suppress(OSError):  # Another run is at work, or a folder holds something else.
            running.rmdir()
            if made and [path.name for path in store.iterdir()] == [".gitignore"]:
                (store / ".gitignore").unlink()
                for folder in made:
                    folder.rmdir()


def _lock_of(scratch: Path) -> FileLock:
    return FileLock(scratch.with_suffix(".lock"))


def _sweep(running: Path) -> None:
    """Delete the scratch folders of all runs that have ended."""
    # Not by their locks: a run that is just starting has made its lock but may not hold it yet.
    ours = (path for path in running.glob("*") if _SCRATCH.fullmatch(path.name))
    for scratch in {path.with_suffix("") for path in ours}:
        swept = scratch.with_suffix(".swept")
        with suppress(Timeout, PermissionError):  # It is alive, or another user's.
            with _lock_of(scratch).acquire(blocking=False):
                # Moved first, since a cluster's worker can outlive its run and be writing there.
                shutil.rmtree(swept, ignore_errors=True)
                with suppress(FileNotFoundError):
                    scratch.rename(swept)
                shutil.rmtree(swept, ignore_errors=True)
            scratch.with_suffix(".lock").unlink(missing_ok=True)
