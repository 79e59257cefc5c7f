"""Data that workers read from disk, so that no job carries it and the main process lets it go."""

from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from trajmodels import storage
from trajmu.study.fingerprint import Fingerprints
from trajmu.study.store import Keyed

T = TypeVar("T")


@dataclass(frozen=True)
class Shelved(Keyed, Generic[T]):
    kind: type[T]

    def load(self) -> T:
        return storage.load(self.kind, self.path)


@dataclass(frozen=True)
class Shelf:
    """Equal values share one file. Without a folder, as in a dry run, nothing is written."""

    folder: Path | None
    fingerprints: Fingerprints

    def put(self, value: T) -> Shelved[T]:
        path = Path(self.folder or "", f"{self.fingerprints.of(value)}.json")
        if self.folder is not None and not path.exists():
            storage.save(value, path)
        return Shelved(path, type(value))
