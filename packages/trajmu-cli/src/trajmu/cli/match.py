"""``trajmu match``."""

from typing import Any

import click

from trajmu.cli.display import progress_bars, show_account
from trajmu.cli.options import ABOVE_ZERO, reader_options


@click.command()
@click.argument("trips")
@click.option("--roads", metavar="PATH", required=True, help="The road network.")
@click.option("--out", metavar="FILE", required=True, help="A .csv, .tsv, .parquet or .jsonl.")
@click.option(
    "--radius-m",
    type=ABOVE_ZERO,
    metavar="M",
    default=50.0,
    show_default=True,
    help="A point farther than this from every road stays unmatched.",
)
@click.option(
    "--noise-m",
    type=ABOVE_ZERO,
    metavar="M",
    default=10.0,
    show_default=True,
    help="The GPS error's standard deviation.",
)
@reader_options
def match(
    trips: str, roads: str, out: str, radius_m: float, noise_m: float, reading: dict[str, Any]
) -> None:
    """Place each point of TRIPS on the roads, with a hidden Markov model."""
    from trajmu.data.matched import match_files

    with progress_bars() as bars:
        bar = bars.add_task("Matching", total=1)
        matched = match_files(
            trips,
            roads,
            out,
            radius_m=radius_m,
            noise_m=noise_m,
            progress=lambda share: bars.update(bar, completed=share),
            **reading,
        )
    show_account(f"Read {trips}", matched.loaded)
    show_account(f"Read {roads}", matched.loaded_roads)
    counts = ", ".join(f"{count:,} {status}" for status, count in matched.counts.items() if count)
    click.echo(f"Wrote {matched.loaded.trips.n_points:,} points to {out}: {counts}")
