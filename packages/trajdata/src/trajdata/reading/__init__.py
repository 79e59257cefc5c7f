"""One way in for trips and one for roads. Each form is a small mapping onto the same arrays."""

from trajdata.reading.account import Account
from trajdata.reading.roads import LoadedRoads, load_roads, read_roads
from trajdata.reading.sources import check_not_input
from trajdata.reading.trips import Loaded, read_trips
from trajdata.reading.trips.options import ReadOptions

__all__ = [
    "Account",
    "Loaded",
    "LoadedRoads",
    "ReadOptions",
    "check_not_input",
    "load_roads",
    "read_roads",
    "read_trips",
]
