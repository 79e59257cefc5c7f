"""GPS trips and road networks as flat arrays: readers, map matching, splits, a generated city."""

from trajdata import ragged
from trajdata.errors import DataError
from trajdata.geometry import Box, Projection
from trajdata.trajectories import Trajectories

__version__ = "0.1.0+trajmu"

__all__ = ["Box", "DataError", "Projection", "Trajectories", "ragged"]
