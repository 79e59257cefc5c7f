"""GPS trips and road networks as flat arrays: readers, map matching, splits, a generated city."""

from trajdata import ragged
from trajdata.cleaning import clean
from trajdata.errors import DataError, Dropped
from trajdata.geometry import Box, Projection
from trajdata.network import ROAD_CLASSES, RoadNetwork
from trajdata.reading import Loaded, read_roads, read_trips
from trajdata.splits import ForgetSplit, Split, forget_area, forget_users, split_trips
from trajdata.trajectories import Trajectories

__version__ = "0.1.0+trajmu"

__all__ = [
    "ROAD_CLASSES",
    "Box",
    "DataError",
    "Dropped",
    "ForgetSplit",
    "Loaded",
    "Projection",
    "RoadNetwork",
    "Split",
    "Trajectories",
    "clean",
    "forget_area",
    "forget_users",
    "ragged",
    "read_roads",
    "read_trips",
    "split_trips",
]
