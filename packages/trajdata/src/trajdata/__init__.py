"""GPS trips and road networks as flat arrays: readers, map matching, splits, a generated city."""

from trajdata import ragged
from trajdata.candidates import Candidates
from trajdata.city import City, generate_city, write_city
from trajdata.cleaning import clean
from trajdata.errors import DataError, Dropped
from trajdata.fit import check_fit
from trajdata.geometry import Box, Projection
from trajdata.labels import LabelledTrips, label
from trajdata.matching import MATCH_STATUSES, Matches, match
from trajdata.network import ROAD_CLASSES, RoadNetwork
from trajdata.reading import Loaded, read_roads, read_trips
from trajdata.routes import Routes
from trajdata.splits import ForgetSplit, Split, forget_area, forget_users, split_trips
from trajdata.trajectories import Trajectories

__version__ = "0.1.0+trajmu"

__all__ = [
    "MATCH_STATUSES",
    "ROAD_CLASSES",
    "Box",
    "Candidates",
    "City",
    "DataError",
    "Dropped",
    "ForgetSplit",
    "LabelledTrips",
    "Loaded",
    "Matches",
    "Projection",
    "RoadNetwork",
    "Routes",
    "Split",
    "Trajectories",
    "check_fit",
    "clean",
    "forget_area",
    "forget_users",
    "generate_city",
    "label",
    "match",
    "ragged",
    "read_roads",
    "read_trips",
    "split_trips",
    "write_city",
]
