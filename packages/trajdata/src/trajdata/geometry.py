"""Boxes in degrees, and the ways between degrees and metres. Longitude always comes first."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
from pyproj import Proj, Transformer
from pyproj.exceptions import ProjError

from trajdata.arrays import Bools, Floats
from trajdata.errors import DataError


class Box(NamedTuple):
    """An extent in WGS-84 degrees."""

    west: float
    south: float
    east: float
    north: float

    @classmethod
    def of(cls, lon: Floats, lat: Floats, *, trim: float = 0.0) -> Self:
        """The box of these points, leaving out the share ``trim`` on each side."""
        west, east = np.quantile(lon, [trim, 1 - trim]).tolist()
        south, north = np.quantile(lat, [trim, 1 - trim]).tolist()
        return cls(west, south, east, north)

    @property
    def centre(self) -> tuple[float, float]:
        return (self.west + self.east) / 2, (self.south + self.north) / 2

    def contains(self, lon: Floats, lat: Floats) -> Bools:
        return (lon >= self.west) & (lon <= self.east) & (lat >= self.south) & (lat <= self.north)


@dataclass(frozen=True)
class Projection:
    """Metres east and north of an origin. Lengths are true to 0.01% within 120 km of it."""

    lon: float
    lat: float

    @classmethod
    def around(cls, lon: Floats, lat: Floats) -> Self:
        """The projection centred on the median of these points."""
        return cls(float(np.median(lon)), float(np.median(lat)))

    def to_metres(self, lon: Floats, lat: Floats) -> Floats:
        """An array of shape ``(n, 2)``."""
        return np.stack(_stereographic(self.lon, self.lat)(lon, lat), axis=-1)

    def to_degrees(self, xy: Floats) -> tuple[Floats, Floats]:
        lon, lat = _stereographic(self.lon, self.lat)(xy[..., 0], xy[..., 1], inverse=True)
        return lon, lat


def to_wgs84(x: Floats, y: Floats, crs: str) -> tuple[Floats, Floats]:
    """Coordinates in any reference system as longitude and latitude."""
    try:
        return Transformer.from_crs(crs, "EPSG:4326", always_xy=True).transform(x, y)
    except ProjError as error:
        raise DataError(f"unknown CRS {crs[:60]!r}: give a code such as EPSG:32629") from error


@lru_cache(maxsize=16)
def _stereographic(lon: float, lat: float) -> Proj:
    # Unlike transverse Mercator it stays finite for a stray fix on another continent.
    return Proj(proj="stere", lon_0=lon, lat_0=lat, ellps="WGS84")
