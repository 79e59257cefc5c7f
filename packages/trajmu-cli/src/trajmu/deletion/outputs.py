"""What a model made of some trips, as a table or as GeoJSON."""

import json
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

import trajdata
from trajdata import DataError, Trajectories

Columns: TypeAlias = dict[str, NDArray[Any]]
_GEOJSON = ".geojson"


@dataclass(frozen=True, eq=False, kw_only=True)
class Output:
    """Every trip that was given, with columns either per point or per trip. One is ``status``.

    Attributes:
        lines: For each trip, the lines to draw, as rows of longitude and latitude. By default one
            line through its points.
    """

    trips: Trajectories
    per_point: Columns = field(default_factory=dict)
    per_trip: Columns = field(default_factory=dict)
    lines: list[list[NDArray[np.float64]]] | None = None

    @property
    def counts(self) -> dict[str, int]:
        """The number of rows with each status."""
        return dict(Counter((self.per_point or self.per_trip)["status"].tolist()).most_common())

    def write(self, path: str | Path) -> None:
        """The ending chooses the format. The file appears whole or not at all."""
        if _is_geojson(path):
            self._write_geojson(path)
        elif self.per_point:
            trajdata.write_trips(self.trips, path, self.per_point)
        else:
            trajdata.write_table(self._ids() | self.per_trip, path)

    def _ids(self) -> Columns:
        users = self.trips.user_ids
        return {"trip_id": self.trips.trip_ids} | ({} if users is None else {"user_id": users})

    def _write_geojson(self, path: str | Path) -> None:
        """A feature for each trip, in which a column per point becomes a list."""
        trips = self.trips
        places = np.column_stack([trips.lon, trips.lat])
        per_trip = {name: _plain(values) for name, values in (self._ids() | self.per_trip).items()}
        per_point = dict(self.per_point)
        if per_point:
            stamps = np.rint(trips.time * 1e3).astype("datetime64[ms]")
            per_point["time"] = np.datetime_as_string(stamps, timezone="UTC")
        with trajdata.replacing(path) as partial, partial.open("w", encoding="utf-8") as stream:
            stream.write('{"type": "FeatureCollection", "features": [')
            for trip in range(len(trips)):
                points = slice(*trips.offsets[trip : trip + 2])
                feature = {
                    "type": "Feature",
                    "geometry": _geometry(
                        [places[points]] if self.lines is None else self.lines[trip]
                    ),
                    "properties": {name: values[trip] for name, values in per_trip.items()}
                    | {name: _plain(values[points]) for name, values in per_point.items()},
                }
                stream.write(("," if trip else "") + "\n" + json.dumps(feature, allow_nan=False))
            stream.write("\n]}\n")


def check_format(path: str | Path) -> None:
    try:
        if not _is_geojson(path):
            trajdata.check_writable(path)
    except DataError as error:
        raise DataError(f"{error}, {_GEOJSON}") from None


def _is_geojson(path: str | Path) -> bool:
    return str(path).lower().endswith(_GEOJSON)


def _plain(values: NDArray[Any]) -> list[Any]:
    """JSON has no NaN."""
    return [None if value != value else value for value in values.tolist()]


def _geometry(lines: list[NDArray[np.float64]]) -> dict[str, Any] | None:
    drawn = [line.round(7).tolist() for line in lines]
    if not drawn:
        return None
    if len(drawn) > 1:
        return {"type": "MultiLineString", "coordinates": drawn}
    if len(drawn[0]) == 1:
        return {"type": "Point", "coordinates": drawn[0][0]}
    return {"type": "LineString", "coordinates": drawn[0]}
