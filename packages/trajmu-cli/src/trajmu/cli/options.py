"""The options that say how to read trips, for every command that reads them."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from trajmu.cli.display import note, show_dropped

if TYPE_CHECKING:
    from trajdata import Account

_ABOVE_ZERO = click.FloatRange(0, min_open=True)


def _column(holds: str) -> dict[str, Any]:
    return {"metavar": "NAME", "help": f"The column of {holds}."}


# Each is a keyword argument of trajdata.read_trips.
_OPTIONS: dict[str, dict[str, Any]] = {
    "--max-trips": {"type": click.IntRange(1), "metavar": "N", "help": "Read a random sample."},
    "--sample-seed": {"type": click.IntRange(0), "metavar": "N", "help": "That sample's seed."},
    "--lon-column": _column("longitudes; with no header, its number"),
    "--lat-column": _column("latitudes"),
    "--time-column": _column("times"),
    "--date-column": _column("dates, where they stand apart, or 'none'"),
    "--trip-column": _column("trip ids, or 'none'"),
    "--user-column": _column("user ids, or 'none'"),
    "--geometry-column": _column("coordinate lists, where a row is a trip"),
    "--timezone": {"metavar": "ZONE", "help": "Of times that state none.  [default: UTC]"},
    "--day-first/--month-first": {"help": "How to read 01/02/2021."},
    "--time-unit": {"metavar": "UNIT", "help": "Of numeric times: s, ms, us, ns or excel."},
    "--interval-s": {
        "type": _ABOVE_ZERO,
        "metavar": "S",
        "help": "Between the points of a row that gives only its start.",
    },
    "--gap-s": {
        "type": click.FloatRange(0),
        "metavar": "S",
        "help": "Cut trips at longer pauses.  [default: 1800, with no trip column]",
    },
    "--thin-s": {"type": click.FloatRange(0), "metavar": "S", "help": "Keep a point per span."},
    "--crs": {"metavar": "CRS", "help": "Of coordinates in metres, such as EPSG:32629."},
    "--datum": {
        "type": click.Choice(["wgs84", "gcj02"], case_sensitive=False),
        "help": "gcj02 converts from the coordinates of Chinese maps.",
    },
    "--swap-axes": {"is_flag": True, "help": "Longitude and latitude have changed places."},
}


def reader_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the reading options, and hand those that were given to the command as ``reading``."""
    names = {flag: flag.partition("/")[0][2:].replace("-", "_") for flag in _OPTIONS}

    @functools.wraps(command)
    def gathered(*args: Any, **kwargs: Any) -> None:
        given = {name: value for name in names.values() if (value := kwargs.pop(name)) is not None}
        command(*args, reading=given, **kwargs)

    decorated: Callable[..., None] = gathered
    for flag, settings in reversed(_OPTIONS.items()):
        decorated = click.option(flag, names[flag], default=None, **settings)(decorated)
    return decorated


def show_account(account: "Account") -> None:
    """What a reader dropped and assumed."""
    show_dropped(account.dropped)
    for text in account.notes:
        note(f"  {text}")
