"""``trajmu evaluate``."""

from pathlib import Path
from typing import Any

import click

from trajmu.cli.display import note, progress_bars, show_dropped
from trajmu.cli.inputs import reader_options
from trajmu.study.settings import PRESETS, SCENARIOS, VARIANTS, Study
from trajmu.tasks import TASKS


def _lon_lat(_: click.Context, __: click.Parameter, text: str | None) -> tuple[float, float] | None:
    if text is None:
        return None
    try:
        lon, lat = map(float, text.split(","))
    except ValueError:
        raise click.BadParameter(f"expected LON,LAT such as -8.68,41.16, not {text!r}") from None
    return lon, lat


def _choice(*names: str) -> click.Choice[str]:
    return click.Choice(names, case_sensitive=False)


@click.command()
@click.argument("trips", required=False)
@click.option("--roads", metavar="PATH", help="The road network, for matching and recovery.")
@click.option(
    "--task", "tasks", multiple=True, type=_choice(*TASKS), help="Default: all that can run."
)
@click.option(
    "--method",
    "methods",
    multiple=True,
    metavar="NAME",
    help="Default: all. Retrain and the controls always run.",
)
@click.option(
    "--scenario",
    "scenarios",
    multiple=True,
    type=_choice(*SCENARIOS),
    default=Study.scenarios,
    show_default=True,
    help="Forget some users, or an area.",
)
@click.option(
    "--ratio",
    "ratios",
    multiple=True,
    type=float,
    default=Study.ratios,
    show_default=True,
    help="The share of users or trips to forget.",
)
@click.option("--seed", "seeds", multiple=True, type=int, default=Study.seeds, show_default=True)
@click.option(
    "--preset",
    type=_choice(*PRESETS),
    help="Model sizes. Default: standard, or quick without TRIPS.",
)
@click.option(
    "--variant",
    type=_choice(*VARIANTS),
    default=Study.variant,
    show_default=True,
    help="Whose settings the methods get.",
)
@click.option(
    "--centre",
    metavar="LON,LAT",
    callback=_lon_lat,
    help="Of the Area scenario. Default: at the western edge.",
)
@click.option("--audit/--no-audit", default=Study.audit, help="Audit each model. Default: on.")
@click.option(
    "--references",
    type=int,
    default=Study.references,
    show_default=True,
    metavar="N",
    help="Models trained for the audit alone.",
)
@click.option(
    "--canaries", type=int, default=Study.canaries, metavar="N", help="Plant N mirrored canaries."
)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="Default: a folder under ./results, named for the run.",
)
@click.option(
    "--jobs", type=int, metavar="N", help="Worker processes. Default: one a core, up to 8."
)
@reader_options
def evaluate(
    trips: str | None,
    roads: str | None,
    out: Path | None,
    jobs: int | None,
    reading: dict[str, Any],
    **settings: Any,
) -> None:
    """Train, forget by each method, and compare with retraining.

    Without TRIPS it runs on a generated city. --task, --method, --scenario, --ratio and --seed may
    be repeated.
    """
    study = Study(**settings)
    if trips is None and (roads or reading):
        option = "roads" if roads else next(iter(reading)).replace("_", "-")
        raise click.ClickException(f"--{option} needs a file of trips, and none was given")

    from trajmu.cli.terminal import Terminal
    from trajmu.dataset import Dataset
    from trajmu.study import run
    from trajmu.summary import findings

    dataset = Dataset.city() if trips is None else Dataset.read(trips, roads, **reading)
    note(f"{dataset.name}: {len(dataset.trips):,} trips")
    if dataset.generated:
        note("  These trips are not real. Name a file to use your own.")
    show_dropped(dataset.dropped)
    for text in dataset.notes:
        note(f"  {text}")
    out = out or run.default_folder(dataset, study)
    with progress_bars() as bars:
        results = run.evaluate(dataset, study, out=out, jobs=jobs, observer=Terminal(bars))
    if study.audit:
        click.echo("\n".join(findings(results).values()))
    if any(row["failed"] for row in results.rows if row["method"] in ("original", "retrain")):
        raise click.ClickException("training failed, so some tables are empty: see their notes")
