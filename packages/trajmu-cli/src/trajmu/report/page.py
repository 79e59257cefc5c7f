"""Writing the report."""

import html
from pathlib import Path

from trajdata import replacing
from trajmu.results import Results
from trajmu.summary import findings
from trajmu.tables import format_table


def write_report(folder: str | Path) -> Path:
    """Write ``report.html`` from the folder's ``results.json``, and return its path."""
    results = Results.load(folder)
    tables = [format_table(results, cell) for cell in results.cells]
    text = html.escape("\n\n".join([*findings(results).values(), *tables]))
    path = Path(folder, "report.html")
    with replacing(path) as partial:
        partial.write_text(f'<!doctype html><meta charset="utf-8"><pre>{text}</pre>', "utf-8")
    return path
