"""From what the user names (a file, a folder, a pattern, an archive) to plain files."""

import bz2
import glob
import gzip
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path, PurePosixPath
from tempfile import mkdtemp
from typing import IO, Any

from trajdata.errors import DataError
from trajdata.reading import limits

_COMPRESSED: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}
_ARCHIVES = {".zip", ".tar", ".tgz", *_COMPRESSED}
# zipfile raises a RuntimeError for a password or an unknown compression.
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, lzma.LZMAError, zlib.error, EOFError, RuntimeError)


@dataclass(frozen=True)
class File:
    """A plain file at ``path``, and the name that the user knows it by."""

    path: Path
    name: str

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @property
    def is_empty(self) -> bool:
        return self.path.stat().st_size == 0


def find_files(source: str | Path, scratch: Path) -> list[File]:
    """The files that ``source`` stands for, in order of name. Archives expand into ``scratch``."""
    if "://" in str(source):
        raise DataError(f"{source} is an address: download it first, and name the file")
    if not (named := _named_by(source)):
        raise DataError(f"{source} does not exist")
    paths = dict.fromkeys(found for entry in named for found in _files_under(entry))
    files = [
        file
        for found in paths
        for file in _Expansion(found, scratch).of(File(found.absolute(), str(found)))
    ]
    if all(file.is_empty for file in files):
        raise DataError(f"{source} is empty")
    return files


def check_not_input(path: str | Path, *sources: object) -> None:
    """Refuse an output that would replace a file of these sources, or be read with them next time.

    Sources that are not paths, such as data frames, are passed over.
    """
    out = Path(path).resolve()
    for source in (Path(s).expanduser() for s in sources if isinstance(s, str | PathLike)):
        named = _named_by(source)
        files = (file for entry in named for file in _files_under(entry))
        if out == source.resolve() or (out.exists() and any(map(out.samefile, files))):
            raise DataError(f"{path} is an input: choose another name for the output")
        in_folder = any(out.is_relative_to(entry.resolve()) for entry in named)
        if in_folder or (not source.exists() and out.match(str(source.resolve()))):
            raise DataError(f"{path} would become part of the input {source}: write it elsewhere")


def _named_by(source: str | Path) -> list[Path]:
    path = Path(source).expanduser()
    # Path.glob takes no absolute pattern.
    return [path] if path.exists() else sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207


def _files_under(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise DataError(f"{path} is not a file or a folder: save it to a file first")
    found = (entry for entry in path.rglob("*") if not _is_hidden(entry.relative_to(path).parts))
    return sorted(entry for entry in found if entry.is_file())


def _is_hidden(parts: tuple[str, ...]) -> bool:
    return any(part.startswith(".") or part == "__MACOSX" for part in parts)


class _Expansion:
    """Unpacks one of the user's files, and the archives within it, under one budget."""

    def __init__(self, packed: Path, scratch: Path) -> None:
        self._packed, self._scratch = packed, scratch
        self._max_bytes = max(
            limits.MAX_EXPANSION * packed.stat().st_size, limits.MIN_EXPANSION_BYTES
        )
        self._bytes = self._files = 0

    def of(self, file: File, depth: int = 0) -> list[File]:
        if file.suffix not in _ARCHIVES or file.is_empty:
            return [file]
        if depth == limits.MAX_ARCHIVE_DEPTH:
            raise DataError(f"{self._packed} nests archives more than {depth} deep")
        folder = Path(mkdtemp(dir=self._scratch))
        members = {}
        try:
            for name, stream in _members(file):
                # Only plain names are joined, so that nothing lands outside the folder.
                parts = PurePosixPath(name.replace("\\", "/").replace(":", "_")).parts
                parts = tuple(part for part in parts if part.strip("/") not in ("", ".."))
                if parts and not _is_hidden(parts):
                    shown = file.name if file.suffix in _COMPRESSED else f"{file.name}/{name}"
                    members[parts] = File(folder.joinpath(*parts), shown)
                    self._copy(stream, members[parts].path)
        except (*_DAMAGE, OSError) as error:
            raise DataError(f"{file.name} can't be unpacked: {error}") from error
        return [inner for parts in sorted(members) for inner in self.of(members[parts], depth + 1)]

    def _copy(self, stream: IO[bytes], path: Path) -> None:
        self._files += 1
        if self._files > limits.MAX_ARCHIVE_FILES:
            raise DataError(f"{self._packed} holds over {limits.MAX_ARCHIVE_FILES:,} files")
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as out:
            while block := stream.read(1 << 20):
                self._bytes += out.write(block)
                if self._bytes > self._max_bytes:
                    raise DataError(
                        f"{self._packed} expands to over {limits.MAX_EXPANSION} times its size: "
                        "if you trust it, unpack it yourself"
                    )


def _members(file: File) -> Iterator[tuple[str, IO[bytes]]]:
    if file.suffix in _COMPRESSED:
        with _COMPRESSED[file.suffix](file.path) as stream:
            yield file.path.stem, stream
    elif file.suffix == ".zip":
        with zipfile.ZipFile(file.path) as zipped:
            for entry in zipped.infolist():
                if not entry.is_dir():
                    with zipped.open(entry) as stream:
                        yield entry.filename, stream
    else:
        with tarfile.open(file.path) as tarred:
            for member in tarred:
                if member.isfile() and (stream := tarred.extractfile(member)):
                    yield member.name, stream
