"""GCJ-02, the shifted coordinates that maps and apps in mainland China give."""

import numpy as np

from trajdata.arrays import Floats
from trajdata.geometry import Box

# Outside this box the two datums are the same.
_CHINA = Box(72.004, 0.8293, 137.8347, 55.8271)
# The Krasovsky ellipsoid.
_RADIUS_M = 6_378_245.0
_ECCENTRICITY_SQUARED = 0.006693421622965943


def wgs84_to_gcj02(lon: Floats, lat: Floats) -> tuple[Floats, Floats]:
    """The coordinates that a Chinese map gives for these places."""
    x, y = lon - 105, lat - 35

    def waves(degrees: Floats, *terms: tuple[float, float]) -> Floats:
        sines = (size * np.sin(np.pi * degrees * rate) for size, rate in terms)
        return sum(sines, np.zeros_like(degrees)) * 2 / 3

    shared = 0.1 * x * y + waves(x, (20, 6), (20, 2))
    east_m = 300 + x + 2 * y + 0.1 * x**2 + 0.1 * np.sqrt(np.abs(x)) + shared
    east_m += waves(x, (20, 1), (40, 1 / 3), (150, 1 / 12), (300, 1 / 30))
    north_m = -100 + 2 * x + 3 * y + 0.2 * y**2 + 0.2 * np.sqrt(np.abs(x)) + shared
    north_m += waves(y, (20, 1), (40, 1 / 3), (160, 1 / 12), (320, 1 / 30))

    squeeze = 1 - _ECCENTRICITY_SQUARED * np.sin(np.radians(lat)) ** 2
    parallel_m = _RADIUS_M / np.sqrt(squeeze) * np.cos(np.radians(lat))
    meridian_m = _RADIUS_M * (1 - _ECCENTRICITY_SQUARED) / squeeze**1.5
    inside = _CHINA.contains(lon, lat)
    return (
        lon + inside * np.degrees(east_m / parallel_m),
        lat + inside * np.degrees(north_m / meridian_m),
    )


def gcj02_to_wgs84(lon: Floats, lat: Floats) -> tuple[Floats, Floats]:
    """The inverse, to a millimetre. It has no closed form, and one step can be metres off."""
    true_lon, true_lat = lon, lat
    for _ in range(3):
        seen_lon, seen_lat = wgs84_to_gcj02(true_lon, true_lat)
        true_lon, true_lat = true_lon + (lon - seen_lon), true_lat + (lat - seen_lat)
    return true_lon, true_lat
