"""One way in for trips and one for roads. Each form is a small mapping onto the same arrays."""

from trajdata.reading.account import Account
from trajdata.reading.roads import LoadedRoads, load_roads, read_roads
from trajdata.reading.trips import Loaded, read_trips
from trajdata.reading.trips.options import ReadOptions

__all__ = [
    "Account",
    "Loaded",
    "LoadedRoads",
    "ReadOptions",
    "load_roads",
    "read_roads",
    "read_trips",
]
