"""Putting the report together."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from trajdata import replacing
from trajmu.errors import SettingsError
from trajmu.report import figures, opening
from trajmu.report.baselines import baseline_table
from trajmu.report.exports import write_tables
from trajmu.report.leaks import audited, has_canaries, leak_table
from trajmu.report.maps import FEWEST_USERS, read_map
from trajmu.report.paper import by_task, paper_tables
from trajmu.report.provenance import facts
from trajmu.report.table import Table
from trajmu.report.wording import listed, setting
from trajmu.results.cells import Cells, cells_of, distinct, split
from trajmu.results.findings import QUALITY_TOLERANCE
from trajmu.results.names import printable, title
from trajmu.results.pooling import pool

PAGE_NAME, TABLES_NAME = "report.html", "report-tables"


class _Leak(NamedTuple):
    table: Table
    svg: str | None


class _Map(NamedTuple):
    heading: str
    caption: str
    svg: str


def write_report(folder: str | Path, *more: str | Path, out: str | Path | None = None) -> Path:
    """Write ``report.html``, and its tables as CSV, Markdown and LaTeX. Returns the page's path.

    Args:
        folder: Holds a ``results.json``, complete or not.
        more: Further such folders, to `pool` with it.
        out: The folder to write to. By default ``folder``, unless several are pooled.
    """
    if more and out is None:
        raise SettingsError("a report of several folders needs one of its own: give --out")
    folders, out = (folder, *more), Path(folder if out is None else out)
    results = pool(*folders)
    if out not in map(Path, folders):
        _require_ours(out / PAGE_NAME)
    tasks = by_task(cells_of(results))
    cells = [cell for some in tasks for cell in some]
    where = partial(setting, among=cells)
    paper = paper_tables(cells) if cells else []
    leaks = [
        _Leak(
            leak_table(f"A{number}", f"{title(some[0]['task'])}, {where(some)}", some),
            figures.leak_chart(some),
        )
        for number, some in enumerate(split(cells, "task", "dataset", "scenario"), 1)
    ]
    compared = [some for some in tasks if any(cell.baselines for cell in some)]
    baselines = [baseline_table(f"B{number}", some) for number, some in enumerate(compared, 1)]
    page = _template().render(
        datasets=distinct(cells, "dataset"),
        scope=[listed("ratio", cells), listed("seed", cells)],
        caveats=opening.run_caveats(results, cells),
        tasks=[
            {
                "name": title(some[0]["task"]),
                "model": some[0]["model"],
                "claims": [
                    (where(s), opening.claim(s)) for s in split(some, "dataset", "scenario")
                ],
                "caveats": opening.task_caveats(some),
            }
            for some in tasks
        ],
        maps=[
            found
            for some in split(cells, "dataset", "scenario")
            if (found := _map(where(some), some, folders))
        ],
        paper=paper,
        seeded=len(distinct(cells, "seed")) > 1,
        leaks=leaks,
        audited=audited(cells),
        canaries=has_canaries(cells),
        baselines=baselines,
        facts=facts(results, cells),
    )
    write_tables([*paper, *(leak.table for leak in leaks), *baselines], out / TABLES_NAME)
    with replacing(out / PAGE_NAME) as draft:
        draft.write_text(page, encoding="utf-8")
    return out / PAGE_NAME


def _require_ours(page: Path) -> None:
    if page.exists() and b"<title>Unlearning report" not in page.read_bytes():
        raise SettingsError(
            f"{page} is no report of trajmu's, and would be overwritten: give another --out"
        )


def _map(heading: str, cells: Cells, folders: Sequence[str | Path]) -> _Map | None:
    """Of the task with the most trips, at the least ratio, where the two sets differ most."""
    sizes = {cell["task"]: cell["trips"]["forget"] + cell["trips"]["retain"] for cell in cells}
    for cell in sorted(cells, key=lambda c: (-sizes[c["task"]], c["ratio"], c["seed"])):
        for folder in folders:
            if (found := read_map(folder, cell.record)) is None:
                continue
            caption = (
                f"{cell['trips']['forget']:,} trips to forget and {cell['trips']['retain']:,} to "
                f"retain ({cell['task']}, ratio {cell['ratio']:g}, seed {cell['seed']}), in "
                f"squares of {found.square_m:,.0f} m."
            )
            if len(found.centre):
                caption += " A cross marks the centre, if it is in view."
            if not found.forget.any():
                caption += " The forget set has too few users to be shown."
            return _Map(heading, caption, figures.trip_map(found))
    return None


def _template() -> jinja2.Template:
    def finalize(value: Any) -> Any:
        return printable(value) if type(value) is str else value

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=finalize,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    constants = {
        "colours": figures.COLOURS,
        "fewest_users": FEWEST_USERS,
        "tables_folder": TABLES_NAME,
        "tolerance": f"{QUALITY_TOLERANCE:.0%}",
    }
    return environment.get_template("report.html", globals=constants)
