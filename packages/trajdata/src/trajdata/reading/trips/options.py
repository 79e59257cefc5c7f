"""What a user can tell the trip reader."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

from trajdata.errors import DataError

TIME_UNITS = ("s", "ms", "us", "ns", "excel")
DATUMS = ("wgs84", "gcj02")
#: As a trip, user or date column: there is none, whatever the header says.
NO_COLUMN = "none"


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The keyword arguments of `read_trips`. ``None`` leaves the choice to the file.

    Attributes:
        lon_column, lat_column, time_column, date_column, trip_column, user_column: A column's
            name or, in a file with no header, its number from 1.
        geometry_column: The list of coordinates, where a row is a trip.
        time_unit: Of times that are numbers: one of ``TIME_UNITS``.
        timezone: Of times that state none, such as ``Asia/Shanghai``.
        day_first: Whether 01/02/2021 is in February.
        interval_s: Between the points of a row that gives only its start.
        gap_s: Cut trips at longer pauses; 0 never cuts. By default 30 minutes, where the
            file doesn't mark trips.
        thin_s: Keep one point in each such span of a trip; 0 keeps all.
        crs: Of coordinates that aren't degrees, such as ``EPSG:32629``.
        datum: ``gcj02`` converts from the coordinates of Chinese maps.
        swap_axes: The file has the latitude where the longitude belongs.
        max_trips, sample_seed: Read a random sample of at most so many trips.
    """

    lon_column: str | None = None
    lat_column: str | None = None
    time_column: str | None = None
    date_column: str | None = None
    trip_column: str | None = None
    user_column: str | None = None
    geometry_column: str | None = None
    time_unit: str | None = None
    timezone: str | None = None
    day_first: bool | None = None
    interval_s: float | None = None
    gap_s: float | None = None
    thin_s: float | None = None
    crs: str | None = None
    datum: str | None = None
    swap_axes: bool = False
    max_trips: int | None = None
    sample_seed: int = 0

    def __post_init__(self) -> None:
        for name, choices in (("time_unit", TIME_UNITS), ("datum", DATUMS)):
            if (value := getattr(self, name)) not in (None, *choices):
                raise DataError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
        for name in ("interval_s", "max_trips"):
            if (value := getattr(self, name)) is not None and not 0 < value < float("inf"):
                raise DataError(f"{name} must be above 0, not {value}")
        for name in ("gap_s", "thin_s", "sample_seed"):
            if (value := getattr(self, name)) is not None and not value >= 0:
                raise DataError(f"{name} must be 0 or more, not {value}")

    @property
    def columns(self) -> dict[str, str]:
        """The column that the user named for each role."""
        return {
            field.name.removesuffix("_column"): str(name)
            for field in fields(self)
            if field.name.endswith("_column") and (name := getattr(self, field.name)) is not None
        }

    def with_defaults(self, **defaults: Any) -> Self:
        unset = {name: value for name, value in defaults.items() if getattr(self, name) is None}
        return replace(self, **unset)
