"""A trained model as a folder that holds all it needs, with a hash of each file."""

import hashlib
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import torch

from trajdata import DataError, RoadNetwork
from trajdata.arrays import Bools
from trajmodels import storage
from trajmodels.roster import Roster
from trajmodels.task import CPU, AnyTask, Device, Trained
from trajmodels.tensor_files import read_tensors, reading, save_weights, write_tensors

FORMAT = 1
MANIFEST, FINGERPRINTS = "model.json", "fingerprints.safetensors"
_STAGES, _ROADS, _WEIGHTS = "stages.json", "roads.json", "weights.safetensors"
_MODEL_FILES = (_STAGES, "stages.safetensors", _ROADS, "roads.safetensors", _WEIGHTS)


@dataclass(frozen=True, eq=False)
class Roads:
    """A network, and which of its edges run against the way that their road was drawn."""

    network: RoadNetwork
    backward: Bools


@dataclass(frozen=True, kw_only=True)
class Card:
    """What is known of a model besides its weights.

    Attributes:
        task: The task's name, which the caller turns into a class.
        epochs: How long each network's last full training really ran, by the network's name.
        training_s, training_cpu_s: What the first training took, labels and stages included.
        interval_s: The median time between the points of the trips that it trained on.
        requests: How many requests to forget lie behind it.
    """

    task: str
    versions: dict[str, str]
    epochs: dict[str, float]
    training_s: float
    training_cpu_s: float
    interval_s: float
    requests: int = 0

    def __post_init__(self) -> None:
        # The manifest holds the hashes, so no hash guards its own values.
        if not all(0 < value < math.inf for value in (self.interval_s, *self.epochs.values())):
            raise ValueError("interval_s and the epochs must be above 0")
        if self.requests < 0:
            raise ValueError("requests can't be negative")


@dataclass(frozen=True)
class _Manifest:
    format: int
    card: Card
    sha256: dict[str, str]


@dataclass(frozen=True)
class ModelFolder:
    """A folder whose model's files have been checked against their hashes."""

    path: Path
    card: Card
    sha256: Mapping[str, str]

    @classmethod
    def open(cls, path: str | Path) -> Self:
        """Raises a ``DataError`` if the folder is no model, is damaged or has a newer format."""
        path = Path(path)
        if not (path / MANIFEST).is_file():
            lack = f"it has no {MANIFEST}" if path.exists() else "it doesn't exist"
            raise DataError(f"{path} is not a model folder: {lack}")
        with reading(path / MANIFEST):
            version = json.loads((path / MANIFEST).read_bytes())["format"]
            is_newer = version > FORMAT
        if is_newer:
            raise DataError(
                f"{path} has format {version}, and only {FORMAT} is known here: upgrade trajmu"
            )
        manifest = storage.load(_Manifest, path / MANIFEST)
        folder = cls(path, manifest.card, manifest.sha256)
        for name in _MODEL_FILES:
            if name in folder.sha256 or name in (_STAGES, _WEIGHTS) or (path / name).exists():
                folder._check(name)
        return folder

    @classmethod
    def write(
        cls, path: Path, card: Card, trained: Trained, roads: Roads | None, roster: Roster
    ) -> Self:
        """Fill the empty folder that :func:`trajmodels.destination.creating` gives."""
        trained.task.save(path / _STAGES, with_roads=roads is None)
        save_weights(trained.model, path / _WEIGHTS)
        if roads is not None:
            storage.save(roads, path / _ROADS)
        columns = {name: torch.from_numpy(values) for name, values in vars(roster).items()}
        write_tensors(columns, path / FINGERPRINTS)
        sha256 = {file.name: _sha256(file) for file in sorted(path.iterdir())}
        storage.save(_Manifest(FORMAT, card, sha256), path / MANIFEST)
        return cls(path, card, sha256)

    @property
    def digest(self) -> str:
        """The model's hash: of its files' hashes, as ``sha256sum`` lists them by name."""
        names = sorted(self.sha256.keys() - {FINGERPRINTS})
        listing = "".join(f"{self.sha256[name]}  {name}\n" for name in names)
        return hashlib.sha256(listing.encode()).hexdigest()

    def load(self, kind: type[AnyTask], device: Device = CPU) -> tuple[Trained, Roads | None]:
        """The model, which must be of the task ``kind``, and its roads if it has any."""
        roads = storage.load(Roads, self.path / _ROADS) if _ROADS in self.sha256 else None
        network = None if roads is None else roads.network
        task = kind.load(self.path / _STAGES, roads=network, device=device)
        for name in _model_names(task):
            if name not in self.card.epochs:
                raise DataError(f"{self.path / MANIFEST} is damaged: it lacks {name}'s epochs")
        return Trained(task, task.load_model(self.path / _WEIGHTS)), roads

    def roster(self) -> Roster:
        """The trips that it has seen. A deployed copy leaves them out."""
        if not (self.path / FINGERPRINTS).exists():
            raise DataError(
                f"{self.path} has no {FINGERPRINTS}, as a deployed copy shouldn't: "
                "forget from the folder that has it"
            )
        self._check(FINGERPRINTS)
        with reading(self.path / FINGERPRINTS):
            columns = read_tensors(self.path / FINGERPRINTS)
            return Roster(**{name: values.numpy() for name, values in columns.items()})

    def _check(self, name: str) -> None:
        if not (self.path / name).is_file():
            raise DataError(f"{self.path} is damaged: {name} is missing")
        if _sha256(self.path / name) != self.sha256.get(name):
            raise DataError(f"{self.path} is damaged: {name} is not the file that was written")


def _model_names(task: AnyTask) -> list[str]:
    return [task.model_name, *([] if task.base is None else _model_names(task.base.task))]


def _sha256(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
