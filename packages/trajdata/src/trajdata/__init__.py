"""GPS trips and road networks as flat arrays: readers, map matching, splits, a generated city."""

from trajdata import ragged
from trajdata.errors import DataError
from trajdata.geometry import Box, Projection
from trajdata.network import ROAD_CLASSES, RoadNetwork
from trajdata.trajectories import Trajectories

__version__ = "0.1.0+trajmu"

__all__ = [
    "ROAD_CLASSES",
    "Box",
    "DataError",
    "Projection",
    "RoadNetwork",
    "Trajectories",
    "ragged",
]
