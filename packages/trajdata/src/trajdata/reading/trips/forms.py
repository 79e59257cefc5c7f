"""Each form that trips come in, as a mapping from its cells to the same few roles."""

import re
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from trajdata.database import Database
from trajdata.errors import DataError
from trajdata.reading import tables
from trajdata.reading.sources import File
from trajdata.reading.tables import Layout, plain
from trajdata.reading.trips.gpx import gpx_rows
from trajdata.reading.trips.options import NO_COLUMN, ReadOptions

SUFFIXES = {".plt", ".track", ".gpx", *tables.TABLE_SUFFIXES}
GAP_S = 1800.0

_USUAL_NAMES = {
    "lon": "lon lng long longitude locationlong gpslon gpslng gpslongitude londeg longitudedeg "
    "经度 x easting",
    "lat": "lat latitude locationlat gpslat gpslatitude latdeg latitudedeg 纬度 y northing",
    "geometry": "polyline coordinates coords gps points trajectory geometry geom wkt mgeom path",
    "time": "timestamp datetime time timestamps times basedatetime datetimeutc timeutc utctime "
    "timestamputc timestampms gpstime recordedat trackedat unixtime unix epoch ts t 时间 "
    "starttime starttimestamp startedat start",
    "date": "date startdate day",
    "interval": "interval intervals samplinginterval",
    "trip": "tripid trip trajid trajectoryid trackid orderid journeyid rideid tid",
    "user": "userid user uid driverid driver taxiid taxi vehicleid vehicle carid mmsi personid "
    "individuallocalidentifier deviceid device entityid",
    # It may count rows, trips or vehicles: the values tell which.
    "id": "id",
}


class NotTrips(DataError):
    """The file lacks what trips need. In a folder, such a file is passed over."""


@dataclass(frozen=True)
class Form:
    """How to read a file.

    Attributes:
        cells: Per role, SQL over the layout's cells. With ``geometry``, a row is a trip.
        columns: Per role, the same in the user's words.
        defaults: The options that this form implies.
    """

    name: str
    layout: Layout
    cells: dict[str, str] = field(hash=False)
    columns: dict[str, str] = field(hash=False)
    defaults: dict[str, Any] = field(hash=False, default_factory=dict)


def _fixed(name: str, roles: str, separator: str = ",", skip: int = 0, **defaults: Any) -> Form:
    """A form with no header, whose columns play these roles."""
    layout = Layout(tuple(roles.split()), separator=separator, skip=skip)
    found = {role: i for i, role in enumerate(layout.names) if role != "-"}
    cells = {role: f"c{i}" for role, i in found.items()}
    return Form(name, layout, cells, {r: f"column {i + 1}" for r, i in found.items()}, defaults)


def _beijing_list(item: str) -> str:
    point = "[^,;]*,([^,;]*),([^,;]*),([^,;]*);?"
    return f"'[' || rtrim(regexp_replace(trim(c0), '{point}', '{item},', 'g'), ',') || ']'"


_GEOLIFE = _fixed("GeoLife", "lat lon - - - date time", skip=6, timezone="UTC", gap_s=0)
_TRACK = _fixed("a track a file", "lon lat time", separator="\t", gap_s=0)
_GPX = _fixed("GPX", "trip time lon lat", timezone="UTC")
#: Forms in which no trip reaches beyond its file.
OWN_TRIPS = (_GEOLIFE, _TRACK, _GPX)
_BEIJING = Form(
    "Beijing",
    Layout(("line",), separator=tables.WHOLE_LINES),
    cells={
        "user": "split_part(c0, ',', 1)",
        "time": _beijing_list(r"\1"),
        "geometry": _beijing_list(r'["\2","\3"]'),
    },
    columns={"geometry": "user,time,lon,lat;..."},
)
_T_DRIVE = _fixed("T-Drive", "user time lon lat", timezone="Asia/Shanghai")
_DIDI = _fixed("DiDi", "user trip time lon lat", datum="gcj02", thin_s=5, gap_s=GAP_S)

# What a row looks like in each form that has no header, with its cells joined by a bar.
_NUMBER = r"-?\d+([.,]\d*)?(E[+-]\d+)?"
_BEIJING_LINE = rf"[^,;]*(, *{_NUMBER}){{3}};[^,;]*, *\d{{9}}.*"
_SHAPES = {
    rf"[^|]*\|\d[^|]*\d:\d\d(\|{_NUMBER}){{2}}": _T_DRIVE,
    rf"[^|]*\|[^|]*\|\d{{10}}([.,]\d+)?(\|{_NUMBER}){{2}}": _DIDI,
}


def form_of(
    database: Database, file: File, options: ReadOptions, scratch: Path
) -> tuple[Form, File]:
    """The file's form, and the table that then holds its rows."""
    if file.suffix == ".gpx":
        return _GPX, tables.as_csv(gpx_rows(file), file.name, scratch)
    if file.suffix in (".plt", ".track"):
        return _GEOLIFE if file.suffix == ".plt" else _TRACK, file
    named = [name for name in options.columns.values() if name != NO_COLUMN]
    numbered = bool(named) and all(name.isdecimal() for name in named)
    vocabulary = _vocabulary(ReadOptions() if numbered else options)
    layout = tables.layout_of(database, file, vocabulary)
    if layout.kind == "text" and len(layout.find(vocabulary)) < 2:
        if numbered:
            names = tuple(str(i + 1) for i in range(len(layout.names)))
            layout = Layout(names, separator=layout.separator)
        elif not named and (form := _headerless(tables.head_of(file))):
            return form, file
    return named_form(layout, options, file.name), file


def named_form(layout: Layout, options: ReadOptions, source: str) -> Form:
    """The form of a table whose columns have names."""
    found = layout.find(_vocabulary(options))
    for role, name in options.columns.items():
        if name in layout.names:
            found[role] = layout.names.index(name)
        if role not in found and name != NO_COLUMN:
            raise NotTrips(f"{source} has no column {name!r}. It has: {layout.listing()}")
    named = {found[role] for role in options.columns if role in found}
    found = {role: i for role, i in found.items() if role in options.columns or i not in named}

    by_point = "geometry" not in found or ("lon" in found and not options.geometry_column)
    for role in ("geometry", "interval") if by_point else ("lon", "lat"):
        found.pop(role, None)
    if "time" not in found and "date" in found:
        found["time"] = found.pop("date")
    if "trip" in found or options.trip_column:
        found.pop("id", None)
    if missing := [
        r for r in (("lon", "lat", "time") if by_point else ("time",)) if r not in found
    ]:
        raise NotTrips(
            f"{source} has no column for {', '.join(missing)}. It has: {layout.listing()}. "
            f"Name {'them' if missing[1:] else 'it'} with "
            + ", ".join(f"--{role}-column" for role in missing)
            + " (by number, if there is no header)"
        )
    is_porto = {"polyline", "timestamp"} <= set(map(plain, layout.names)) and not by_point
    return Form(
        "a point a row" if by_point else "Porto" if is_porto else "a trip a row",
        layout,
        cells={role: f"c{i}" for role, i in found.items()},
        columns={role: layout.names[i].strip() for role, i in found.items()},
        defaults={"interval_s": 15} if is_porto and "interval" not in found else {},
    )


def ids_in_path(form: Form, file: File) -> tuple[str, str]:
    """The trip and the user that a file's place stands for; empty where it doesn't."""
    if form is _GEOLIFE and file.path.parent.name.lower() == "trajectory":
        user = file.path.parent.parent.name
        return f"{user}/{file.path.stem}", user
    return file.path.stem if form in (_GEOLIFE, _TRACK) else "", ""


@lru_cache(maxsize=2)
def _vocabulary(options: ReadOptions) -> tables.Vocabulary:
    usual = {role: names.split() for role, names in _USUAL_NAMES.items()}
    named = {role: [plain(name)] for role, name in options.columns.items()}
    return usual | named


def _headerless(head: str) -> Form | None:
    def most_match(pattern: str, lines: list[str]) -> bool:
        matches = [bool(re.fullmatch(pattern, line)) for line in lines if line]
        return 2 * sum(matches) >= max(len(matches), 1)

    if most_match(_BEIJING_LINE, [line[:200] for line in head.splitlines()[:50]]):
        return _BEIJING
    for mark in tables.SEPARATORS:
        rows = ["|".join(map(str.strip, row)).rstrip("|") for row in tables.rows_of(head, mark)]
        for pattern, form in _SHAPES.items():
            if most_match(pattern, rows):
                return replace(form, layout=replace(form.layout, separator=mark))
    return None
