"""``trajmu inspect``."""

import json
from typing import Any

import click

from trajmu.cli.display import note
from trajmu.cli.options import reader_options


@click.command()
@click.argument("trips")
@click.option("--roads", metavar="PATH", help="A road network to check against the trips.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.option(
    "--plot",
    metavar="[FILE]",
    is_flag=False,
    flag_value="map.png",
    help="Draw a map: .png, .svg or .pdf.  [default: map.png]",
)
@reader_options
def inspect(
    trips: str, roads: str | None, as_json: bool, plot: str | None, reading: dict[str, Any]
) -> None:
    """Show how TRIPS is understood, and which tasks it can serve."""
    from trajmu.data import inspection

    found = inspection.inspect(trips, roads, plot=plot, **reading)
    click.echo(json.dumps(found.as_dict(), indent=2) if as_json else str(found))
    if plot is not None:
        note(f"Drew {plot}")
    if found.roads is not None and found.roads.misfit:
        raise click.ClickException(found.roads.misfit)
