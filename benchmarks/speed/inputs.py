"""The trips and roads that a benchmark runs on."""

from dataclasses import dataclass
from pathlib import Path

import trajdata

#: No setting was chosen on this seed's city.
SEED = 7


@dataclass(frozen=True)
class Inputs:
    """Files of trips and of roads, and an empty folder to write in."""

    trips_path: Path
    roads_path: Path
    scratch: Path

    def trips(self) -> trajdata.Trajectories:
        return trajdata.clean(trajdata.read_trips(self.trips_path).trips)[0]

    def roads(self) -> trajdata.RoadNetwork:
        return trajdata.read_roads(self.roads_path)

    def labelled(self) -> trajdata.LabelledTrips:
        return trajdata.label(self.trips(), self.roads())[0]


def generated(n_trips: int, folder: Path) -> tuple[Path, Path]:
    """The files of a generated city, made unless the folder already has them."""
    city = folder / f"city-{n_trips}"
    if not city.exists():
        trajdata.write_city(trajdata.generate_city(n_trips, seed=SEED), city)
    return city / "trips.csv", city / "roads.csv"
