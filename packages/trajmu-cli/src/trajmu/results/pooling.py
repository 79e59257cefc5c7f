"""The results of several runs that were made alike, as one."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from trajmu.errors import SettingsError
from trajmu.results.cells import CellResults, cells_of
from trajmu.results.file import Record, Results, key_of


def pool(*folders: str | Path) -> Results:
    """The results of several folders as one, such as runs of different seeds or tasks.

    A cell that several folders hold gets the methods of all, and of two rows the later folder's.

    Raises:
        SettingsError: If they differ in their data or in a setting that changes the numbers.
    """
    loaded = [Results.load(folder) for folder in folders]
    agreed: dict[str, tuple[Any, str | Path]] = {}
    for folder, results in zip(folders, loaded, strict=True):
        for what, value in _must_agree(results):
            first, source = agreed.setdefault(what, (value, folder))
            if value != first:
                raise SettingsError(f"can't pool {source} and {folder}: they differ in {what}")

    merged: dict[tuple[Any, ...], CellResults] = {}
    for cell in (cell for results in loaded for cell in cells_of(results)):
        kept = merged.setdefault(key_of(cell.record), cell)
        kept.rows.update(cell.rows)
        kept.baselines.update(cell.baselines)
    return Results(
        {"runs": [run for results in loaded for run in runs(results)]},
        cells=[cell.record for cell in merged.values()],
        rows=[row for cell in merged.values() for row in cell.rows.values()],
        baselines=[row for cell in merged.values() for row in cell.baselines.values()],
        complete=all(results.complete for results in loaded),
    )


def runs(results: Results) -> list[Record]:
    """The provenance of each run that went into the results, each with its ``datasets``."""
    whole = results.provenance
    # A run of one dataset may describe it at the top of its provenance.
    alone = {"datasets": {cell["dataset"]: whole for cell in results.cells}} | whole
    return list(whole.get("runs", [alone]))


def _must_agree(results: Results) -> Iterator[tuple[str, Any]]:
    with_area = {cell["dataset"] for cell in results.cells if cell["scenario"] == "area"}
    for run in runs(results):
        settings = run["settings"]
        for name, dataset in run["datasets"].items():
            yield f"the data called {name!r}", dataset["data_hash"]
            if name in with_area:
                yield f"the centre of {name!r}", dataset.get("centre") or settings.get("centre")
            for task, model in dataset.get("models", {}).items():
                yield f"the model for {task} on {name!r}", model
        for key in ("preset", "variant", "canaries", "audit_margin"):
            yield key, settings.get(key)
