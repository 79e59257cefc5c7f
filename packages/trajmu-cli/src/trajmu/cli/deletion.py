"""``trajmu train``, ``trajmu apply`` and ``trajmu forget``."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any

import click

from trajmu.cli.display import progress_bars, show_account
from trajmu.cli.options import device_option, numbers, reader_options

_seed = click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, metavar="N")
_overwrite = click.option("--overwrite", is_flag=True, help="Replace an output that exists.")


@contextmanager
def _steps() -> Iterator[Callable[[str, float], None]]:
    """One bar, which takes the name of the step that is running."""
    from unlearn import Diverged

    with progress_bars() as bars:
        bar = bars.add_task("Preparing the trips", total=1)
        try:
            yield lambda step, share: bars.update(bar, description=step, completed=share)
        except Diverged as error:
            raise click.ClickException(
                f"training failed, and nothing was written: {error}"
            ) from None


def _moment(_: click.Context, __: click.Parameter, text: str | None) -> datetime | None:
    try:
        return None if text is None else datetime.fromisoformat(text)
    except ValueError:
        raise click.UsageError(
            f"--before takes a date such as 2024-03-01 or 2024-03-01T12:00+01:00, not {text!r}"
        ) from None


@click.command()
@click.argument("trips")
@click.option(
    "--task",
    required=True,
    metavar="NAME",
    help="similarity, simplification, matching or recovery.",
)
@click.option("--roads", metavar="PATH", help="The road network, for matching and recovery.")
@click.option(
    "--preset", default="standard", metavar="NAME", help="quick, standard (default) or paper."
)
@click.option("--out", metavar="MODEL", required=True, help="The folder to write.")
@_seed
@device_option
@_overwrite
@reader_options
def train(trips: str, out: str, task: str, reading: dict[str, Any], **options: Any) -> None:
    """Train a model on TRIPS, and write it as a folder."""
    from trajmu.deletion import training
    from trajmu.deletion.receipt import describe_values

    with _steps() as progress:
        done = training.train(
            trips, out, task=task.lower(), progress=progress, **options, **reading
        )
    show_account(f"Read {trips}", done.account)
    click.echo(
        f"Wrote {out}: trained on {len(done.split.train):,} trips in "
        f"{done.folder.card.training_s:.1f} s, with {len(done.split.unseen):,} held out\n"
        f"On its test trips: {describe_values(done.quality)}"
    )


@click.command()
@click.argument("model")
@click.argument("trips")
@click.option("--out", metavar="FILE", required=True, help="A .csv, .parquet or .geojson.")
@click.option("--neighbours", type=int, metavar="N", help="Similarity: per trip.  [default: 5]")
@click.option("--rate", type=float, help="Simplification: the share of points to keep.")
@click.option(
    "--every-s", type=float, metavar="S", help="Recovery: between points.  [default: as trained]"
)
@device_option
@_overwrite
@reader_options
def apply(model: str, trips: str, out: str, reading: dict[str, Any], **options: Any) -> None:
    """Do MODEL's job on TRIPS: embed, simplify, match or recover them."""
    from trajmu.deletion import applying

    done = applying.apply(model, trips, out, **options, **reading)
    show_account(f"Read {trips}", done.account)
    counts = done.output.counts
    things = f"{sum(counts.values()):,} {'points' if done.output.per_point else 'trips'}"
    click.echo(f"Wrote {things} to {out}: " + ", ".join(f"{n:,} {s}" for s, n in counts.items()))


@click.command()
@click.argument("model")
@click.argument("trips")
@click.argument("more_ids", nargs=-1, metavar="")
@click.option("--user", "users", multiple=True, metavar="ID...", help="Every trip of these users.")
@click.option("--trip", "trip_ids", multiple=True, metavar="ID...", help="These trips.")
@click.option(
    "--area", **numbers("LON,LAT,RADIUS_M", "-8.61,41.15,500"), help="Every trip that enters."
)
@click.option("--before", metavar="DATE", callback=_moment, help="Every trip that starts earlier.")
@click.option("--out", metavar="MODEL", help="The folder to write. Its receipt goes beside it.")
@click.option("--method", default="regrow", show_default=True, metavar="NAME")
@click.option("--dry-run", is_flag=True, help="List the trips that would go, and write nothing.")
@_seed
@device_option
@_overwrite
@reader_options
def forget(
    model: str,
    trips: str,
    more_ids: tuple[str, ...],
    users: tuple[str, ...],
    trip_ids: tuple[str, ...],
    area: tuple[float, float, float] | None,
    before: datetime | None,
    out: str | None,
    dry_run: bool,
    reading: dict[str, Any],
    **options: Any,
) -> None:
    """Write a copy of MODEL that has forgotten some trips, and a receipt.

    TRIPS holds those that MODEL was trained on, the ones to forget included.
    """
    if more_ids and not (users or trip_ids):
        raise click.UsageError(f"unexpected argument {more_ids[0]!r}")
    if out is None and not dry_run:
        raise click.UsageError("name the new model's folder with --out, or use --dry-run")

    from trajmu.deletion import forgetting
    from trajmu.deletion.request import Request

    users, trip_ids = (ids and ids + more_ids for ids in (users, trip_ids))
    request = Request(users=users, trips=trip_ids, area=area, before=before)
    if out is None or dry_run:
        click.echo(forgetting.preview(model, trips, request, method=options["method"], **reading))
        return
    with _steps() as progress:
        receipt = forgetting.forget(
            model, trips, request, out, progress=progress, **options, **reading
        )
    click.echo(receipt)
