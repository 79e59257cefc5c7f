"""``trajmu evaluate``."""

import signal
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from trajmu.cli.display import progress_bars
from trajmu.cli.options import device_option, numbers, reader_options
from trajmu.study.settings import PRESETS, SCENARIOS, VARIANTS, Study
from trajmu.tasks import STUDY_TASKS, TASKS


def _choice(*names: str) -> click.Choice[str]:
    return click.Choice(names, case_sensitive=False)


@click.command()
@click.argument("trips", required=False)
@click.option("--roads", metavar="PATH", help="The road network, for matching and recovery.")
@click.option(
    "--config",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A study in TOML. Other options, and TRIPS, replace what it says.",
)
@click.option(
    "--task",
    "tasks",
    multiple=True,
    metavar="NAME",
    help=f"{', '.join(STUDY_TASKS)}, or a plug-in's. Default: those of the four that can run.",
)
@click.option(
    "--method",
    "methods",
    multiple=True,
    metavar="NAME",
    help="A name, or 'all'. Default: the study's ten and Regrow. The controls always run.",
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
    **numbers("LON,LAT", "-8.68,41.16"),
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
    "--store",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where finished jobs are kept. Default: jobs, in --out or else in ./results.",
)
@click.option(
    "--jobs", type=int, metavar="N", help="Worker processes. Default: one a core, up to 8."
)
@device_option
@click.option("--scheduler", metavar="ADDRESS", help="Run the jobs on this Dask cluster.")
@click.option("--dry-run", is_flag=True, help="List the jobs, and run none.")
@reader_options
@click.pass_context
def evaluate(
    context: click.Context,
    /,
    trips: str | None,
    roads: str | None,
    config: Path | None,
    out: Path | None,
    store: Path | None,
    jobs: int | None,
    device: str,
    scheduler: str | None,
    dry_run: bool,
    reading: dict[str, Any],
    **settings: Any,
) -> None:
    """Train, forget by each method, and compare with retraining.

    Without TRIPS or --config it runs on a generated city. --task, --method, --scenario, --ratio and
    --seed may be repeated. Running the same command again does only what is missing.
    """
    if trips is None and (roads or (reading and config is None)):
        option = "roads" if roads else next(iter(reading)).replace("_", "-")
        raise click.ClickException(f"--{option} needs a file of trips, and none was given")
    settings["tasks"] = [task if task in TASKS else task.lower() for task in settings["tasks"]]

    import logging

    from trajmu.cli.terminal import Terminal, announced
    from trajmu.data.dataset import Dataset
    from trajmu.results.findings import findings
    from trajmu.study import run

    datasets: Iterable[Dataset] | None = None
    if config is None:
        study = Study(**settings)
    else:
        from trajmu.study.config import read_config

        source = context.get_parameter_source
        given = {k: v for k, v in settings.items() if source(k) is not ParameterSource.DEFAULT}
        datasets, study = read_config(config, **given, **(reading if trips is None else {}))
    if trips is not None:
        datasets, study = [Dataset.read(trips, roads, **reading)], replace(study, per_dataset={})
    datasets = announced(datasets or [Dataset.city()])
    store = store or (out or run.DEFAULT_PARENT) / run.STORE_NAME

    # Dask would log a traceback on losing its scheduler, which the run reports in a line.
    logging.getLogger("distributed.client").disabled = True
    # A batch system's request to stop is handled as Ctrl-C is.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    context.call_on_close(lambda: signal.signal(signal.SIGTERM, previous))
    with progress_bars() as bars:
        where: dict[str, Any] = {"store": store, "scheduler": scheduler, "device": device}
        if dry_run:
            for title, to_do in run.list_jobs(datasets, study, **where, observer=Terminal(bars)):
                click.echo(f"{'to do' if to_do else 'done '}  {title}")
            return
        results = run.evaluate(
            datasets,
            study,
            out=out or run.default_folder,
            jobs=jobs,
            **where,
            observer=Terminal(bars),
        )
    if study.audit:
        click.echo("\n".join(findings(results).values()))
    if any(row["failed"] for row in results.rows if row["method"] in ("original", "retrain")):
        raise click.ClickException("training failed, so some tables are empty: see their notes")
