"""How the results were made, and the pooling of several folders that were made alike."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from trajmu.errors import SettingsError
from trajmu.names import title
from trajmu.pooling import SETS, CellResults, Cells, cells_of, distinct, key_of, split
from trajmu.results import Record, Results

# Settings that the cells, the rows or a dataset's own record show in full.
_SHOWN_ELSEWHERE = {
    "tasks",
    "methods",
    "also",
    "scenarios",
    "ratios",
    "seeds",
    "models",
    "per_dataset",
}


def pool(*folders: str | Path) -> Results:
    """The results of several folders as one, such as runs of different seeds or tasks.

    A cell that several folders hold gets the methods of all, and of two rows the later folder's.

    Raises:
        SettingsError: If they differ in their data or in a setting that changes the numbers.
    """
    loaded = [Results.load(folder) for folder in folders]
    agreed: dict[str, tuple[Any, str | Path]] = {}
    for folder, results in zip(folders, loaded, strict=True):
        for what, value in (fact for run in runs(results) for fact in _must_agree(run)):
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


def _must_agree(run: Record) -> Iterator[tuple[str, Any]]:
    settings = run["settings"]
    for name, dataset in run["datasets"].items():
        yield f"the data called {name!r}", dataset["data_hash"]
        if "area" in settings.get("scenarios", ()):
            yield f"the centre of {name!r}", dataset.get("centre") or settings.get("centre")
        for task, model in dataset.get("models", {}).items():
            yield f"the model for {task} on {name!r}", model
    for key in ("preset", "variant", "canaries", "audit_margin"):
        yield key, settings.get(key)


def facts(results: Results, cells: Cells) -> dict[str, dict[str, str]]:
    """By heading and then by term. Where pooled runs differ, a term lists each value."""
    found: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for heading, term, value in _facts(results, cells):
        if text := _spell(value):
            found[heading][term].append(text)
    return {
        heading: {term: " | ".join(dict.fromkeys(texts)) for term, texts in terms.items()}
        for heading, terms in found.items()
    }


def _facts(results: Results, cells: Cells) -> Iterator[tuple[str, str, Any]]:
    for some in split(cells, "dataset", "task", "scenario", "ratio"):
        first = some[0]
        trips = ", ".join(f"{_span([c['trips'][on] for c in some])} {on}" for on in SETS)
        term = f"{title(first['task'])}, {title(first['scenario'])}, ratio {first['ratio']:g}"
        yield f"Trips: {first['dataset']}", term, f"{trips}; {listed('seed', some)}"
    for run in runs(results):
        for name, dataset in run["datasets"].items():
            yield f"Trips: {name}", "Hash of the data", dataset["data_hash"]
            yield f"Cleaning: {name}", "Dropped", _dropped(dataset.get("dropped", {}))
            yield f"Cleaning: {name}", "Notes", " ".join(dataset.get("notes", ()))
    for cell in cells:
        term = f"Dropped for {cell['task']}"
        yield f"Cleaning: {cell['dataset']}", term, _dropped(cell["dropped"])
    for run in runs(results):
        for key, value in run["settings"].items():
            if key not in _SHOWN_ELSEWHERE:
                yield "Settings", key, value
        for name, dataset in run["datasets"].items():
            yield "Settings", f"centre of {name}", dataset.get("centre")
            for task, model in dataset.get("models", {}).items():
                yield f"Models: {name}", title(task), model
        for key in ("device", "workers", "code"):
            yield "Machine and versions", key, run.get(key)
        for package, version in run["versions"].items():
            yield "Machine and versions", package, version
    for row in (row for cell in cells for row in cell.rows.values()):
        yield "Methods", row["label"], row["settings"]


def listed(key: str, cells: Cells) -> str:
    """Such as "seeds 0, 1, 2"."""
    values = sorted(distinct(cells, key))
    return f"{key}{'s' if values[1:] else ''} {', '.join(map(str, values))}"


def _span(counts: list[int]) -> str:
    return "–".join(f"{count:,}" for count in sorted({min(counts), max(counts)}))


def _dropped(counts: Mapping[str, int]) -> str:
    return "; ".join(f"{count:,} {reason}" for reason, count in counts.items() if count)


def _spell(value: Any) -> str:
    if not isinstance(value, Mapping):
        return "" if value is None else str(value)
    return ", ".join(
        f"{key}=({_spell(part)})" if isinstance(part, Mapping) else f"{key}={part}"
        for key, part in value.items()
    )
