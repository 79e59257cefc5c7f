"""How the results were made."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from trajmu.report.wording import listed
from trajmu.results import Results
from trajmu.results.cells import SETS, Cells, split
from trajmu.results.names import title
from trajmu.results.pooling import runs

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
