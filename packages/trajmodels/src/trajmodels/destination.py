"""Where a model folder or a file may be written, so that it appears whole or not at all."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from trajdata import DataError
from trajmodels.folder import MANIFEST


def check_free(path: str | Path, *, overwrite: bool) -> None:
    """Refuse, before any work, a place that is taken or that can't be written.

    Even with ``overwrite``, only a model is replaced, and only if its folder holds nothing else.
    """
    path = Path(path).resolve()
    if path.exists():
        own = _files_of_model(path)
        if not path.is_dir() or any(f.name not in own or f.is_dir() for f in path.iterdir()):
            raise DataError(f"{path} exists and holds something other than a model: name another")
        if any(path.iterdir()) and not overwrite:
            raise DataError(f"{path} exists: name another folder, or replace it with --overwrite")
    with TemporaryDirectory(dir=next(filter(Path.exists, path.parents)), prefix=".partial-"):
        pass


def check_new(path: str | Path, *, overwrite: bool) -> None:
    """Refuse a place for a file that is taken."""
    if Path(path).is_dir():
        raise DataError(f"{path} is a folder, where a file is to be written")
    if Path(path).exists() and not overwrite:
        raise DataError(f"{path} exists: choose another name, or replace it with --overwrite")


@contextmanager
def creating(path: str | Path, *, overwrite: bool) -> Iterator[Path]:
    """An empty folder that becomes ``path`` if the block ends without an error.

    Files that the block writes beside it go beside ``path``, just before the folder does. If any
    step fails, all that was there is put back.
    """
    path = Path(path).resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent, prefix=".partial-") as scratch:
        partial = Path(scratch, "new", path.name)
        partial.mkdir(parents=True)
        yield partial
        check_free(path, overwrite=overwrite)
        companions = sorted(set(partial.parent.iterdir()) - {partial})
        for companion in companions:
            check_new(path.with_name(companion.name), overwrite=overwrite)
        old = Path(scratch, "old")
        old.mkdir()
        with ExitStack() as undo:
            for taken in filter(Path.exists, (path.with_name(p.name) for p in (path, *companions))):
                undo.callback(taken.rename(old / taken.name).rename, taken)
            for new in (*companions, partial):
                undo.callback(new.rename(path.with_name(new.name)).rename, new)
            undo.pop_all()


def _files_of_model(path: Path) -> set[str]:
    """None without a manifest of ours: anyone's file may be called ``roads.json``."""
    try:
        manifest = json.loads((path / MANIFEST).read_bytes())
        return {MANIFEST, *manifest["sha256"]} if "task" in manifest["card"] else set()
    except (OSError, ValueError, LookupError, TypeError):
        return set()
