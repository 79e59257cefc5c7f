"""The options that several commands share."""

import functools
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import click

from trajmu.machine import DEVICES

ABOVE_ZERO = click.FloatRange(0, min_open=True)

device_option = click.option(
    "--device",
    type=click.Choice(DEVICES, case_sensitive=False),
    default="cpu",
    show_default=True,
    help="Where models run. auto takes CUDA, else MPS, else the CPU.",
)


def numbers(metavar: str, example: str) -> dict[str, Any]:
    """The settings of an option that takes numbers with commas, as many as ``metavar`` names."""

    def parse(_: click.Context, __: click.Parameter, text: str | None) -> tuple[float, ...] | None:
        if text is None:
            return None
        with suppress(ValueError):
            if text.count(",") == metavar.count(","):
                return tuple(map(float, text.split(",")))
        raise click.BadParameter(f"expected {metavar} such as {example}, not {text!r}")

    return {"metavar": metavar, "callback": parse}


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
        "type": ABOVE_ZERO,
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
