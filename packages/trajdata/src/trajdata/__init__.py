"""GPS trips and road networks as flat arrays: readers, map matching, splits, a generated city."""

from trajdata import ragged
from trajdata.atomic import replacing
from trajdata.candidates import Candidates
from trajdata.city import City, generate_city, write_city
from trajdata.cleaning import clean
from trajdata.datum import gcj02_to_wgs84, wgs84_to_gcj02
from trajdata.download import download_porto, download_roads
from trajdata.errors import DataError, Dropped
from trajdata.fit import check_fit
from trajdata.geometry import Box, Projection
from trajdata.labels import LabelledTrips, label
from trajdata.matching import MATCH_STATUSES, Matches, match
from trajdata.network import ROAD_CLASSES, RoadNetwork
from trajdata.reading import (
    Account,
    Loaded,
    LoadedRoads,
    ReadOptions,
    check_not_input,
    load_roads,
    read_roads,
    read_trips,
)
from trajdata.routes import Routes
from trajdata.splits import ForgetSplit, Split, forget_area, forget_users, split_trips
from trajdata.trajectories import Trajectories
from trajdata.writing import check_writable, write_roads, write_table, write_trips

__version__ = "0.1.0+trajmu"

__all__ = [
    "MATCH_STATUSES",
    "ROAD_CLASSES",
    "Account",
    "Box",
    "Candidates",
    "City",
    "DataError",
    "Dropped",
    "ForgetSplit",
    "LabelledTrips",
    "Loaded",
    "LoadedRoads",
    "Matches",
    "Projection",
    "ReadOptions",
    "RoadNetwork",
    "Routes",
    "Split",
    "Trajectories",
    "check_fit",
    "check_not_input",
    "check_writable",
    "clean",
    "download_porto",
    "download_roads",
    "forget_area",
    "forget_users",
    "gcj02_to_wgs84",
    "generate_city",
    "label",
    "load_roads",
    "match",
    "ragged",
    "read_roads",
    "read_trips",
    "replacing",
    "split_trips",
    "wgs84_to_gcj02",
    "write_city",
    "write_roads",
    "write_table",
    "write_trips",
]
