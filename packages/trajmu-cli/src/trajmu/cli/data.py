"""``trajmu data``: generate or download trips and roads."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

from trajmu.cli.display import note, progress_bars
from trajmu.cli.options import numbers


@click.group()
def data() -> None:
    """Generate a city, or download public data."""


@data.command()
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="generated-city",
    show_default=True,
    help="The folder for trips.csv and roads.csv.",
)
@click.option("--trips", "n_trips", type=click.IntRange(1), metavar="N", help="How many trips.")
@click.option("--drivers", "n_drivers", type=click.IntRange(1), metavar="N", help="How many users.")
@click.option("--size-m", type=float, metavar="M", help="The city's width.")
@click.option("--trip-m", type=float, metavar="M", help="A trip's mean length.")
@click.option("--interval-s", type=float, metavar="S", help="The time between points.")
@click.option("--noise-m", type=float, metavar="M", help="The GPS error's standard deviation.")
@click.option("--seed", type=click.IntRange(0), metavar="N", default=0, show_default=True)
@click.option("--overwrite", is_flag=True, help="Replace the files if they are there.")
def generate(out: Path, overwrite: bool, **settings: Any) -> None:
    """Write a generated city's trips and roads, with the true edge of every point."""
    from trajdata import generate_city, write_city

    city = generate_city(**{name: value for name, value in settings.items() if value is not None})
    write_city(city, out, overwrite=overwrite)
    click.echo("Generated data: no real street, person or trip.")
    click.echo(f"{out / 'trips.csv'}: {len(city.trips):,} trips, {city.trips.n_points:,} points")
    click.echo(f"{out / 'roads.csv'}: {len(city.roads):,} edges")


@data.group()
def download() -> None:
    """Fetch public data once, and print its path."""


def _download_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        click.option(
            "--timeout-s",
            type=click.FloatRange(0, 86_400, min_open=True),
            metavar="S",
            help="The longest silence of the server.",
        ),
        click.option("--url", metavar="URL", help="Another server to ask."),
        click.option("--out", "folder", metavar="DIR", help="In place of your cache folder."),
    ):
        command = option(command)
    return command


def _fetch(fetch: Callable[..., Path], settings: dict[str, Any], credit: str) -> None:
    with progress_bars() as bars:
        bar = bars.add_task("Downloading", total=None)

        def advance(done: int, total: int | None) -> None:
            bars.update(bar, completed=done, total=total, description=f"{done / 1e6:,.0f} MB")

        given = {name: value for name, value in settings.items() if value is not None}
        path = fetch(progress=advance, **given)
    note(credit)
    click.echo(path)


@download.command()
@_download_options
def porto(**settings: Any) -> None:
    """Porto's 1.7 million taxi trips (0.5 GB to fetch, 1.9 GB on disk)."""
    from trajdata import download_porto

    _fetch(download_porto, settings, "Moreira-Matias et al., UCI dataset 339, CC BY 4.0.")


@download.command()
@click.option(
    "--box",
    **numbers("WEST,SOUTH,EAST,NORTH", "-8.7,41.1,-8.5,41.2"),
    required=True,
    help="In degrees.",
)
@_download_options
def roads(box: tuple[float, float, float, float], **settings: Any) -> None:
    """OpenStreetMap's drivable roads in a box, from an Overpass server."""
    from trajdata import Box, download_roads

    fetch = partial(download_roads, Box(*box))
    _fetch(fetch, settings, "Roads by OpenStreetMap contributors, ODbL.")
