"""Score the HMM matcher against known routes.

    python benchmarks/hmm_quality.py [--kubicka FOLDER] [--porto-routes FOLDER]
                                     [--trips FILE --roads PATH]

The generated city is always scored. docs/labels.md describes the data and the scores.
"""

import argparse
import csv
import json
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

import trajdata
from trajdata import RoadNetwork, Trajectories, ragged
from trajdata.matching import U_TURN_M


class Case(NamedTuple):
    trips: Trajectories
    roads: RoadNetwork
    routes: list[np.ndarray]


def kubicka(folder: Path) -> list[Case]:
    """Each track has its own network, in which every straight segment is an edge."""
    cases = []
    for track in sorted(folder.glob("*.track")):
        nodes = np.loadtxt(track.with_suffix(".nodes"))
        arcs = np.loadtxt(track.with_suffix(".arcs"), dtype=np.int64)
        route = np.loadtxt(track.with_suffix(".route"), dtype=np.int64)
        cases.append(Case(_trips([np.loadtxt(track)]), _roads(arcs, list(nodes[arcs])), [route]))
    return cases


def porto_routes(folder: Path) -> Case:
    edges, trips = (
        list(csv.DictReader((folder / name).read_text().splitlines()))
        for name in ("edges.csv", "trips.csv")
    )
    ends = np.array([(edge["from_node_id"], edge["to_node_id"]) for edge in edges], dtype=np.int64)
    lines = [np.loadtxt(re.findall(r"[-.\d]+ [-.\d]+", edge["geometry"])) for edge in edges]
    tracks = [np.column_stack([json.loads(t["gps"]), json.loads(t["time"])]) for t in trips]
    routes = [np.array(json.loads(trip["road"])) for trip in trips]
    return Case(_trips(tracks), _roads(ends, lines), routes)


def city_case(city: trajdata.City) -> Case:
    routes = city.trips.routes
    return Case(city.trips, city.roads, np.split(routes.edges, routes.offsets[1:-1]))


def route_f1(case: Case, *, every: int = 1) -> np.ndarray:
    """Per trip, the F1 of its set of edges, by count and by length, from every n-th point."""
    trips, roads = case.trips, case.roads
    sparse = trips.keep_points(every_nth(trips, every))
    matches = trajdata.match(sparse, roads)
    points, offsets = matches.stretches()
    routes = roads.routes(
        matches.edge[points], matches.fraction[points], offsets, u_turn_m=U_TURN_M
    )
    trip = ragged.owners(sparse.offsets)[points[offsets[:-1]]][ragged.owners(routes.offsets)]
    found = np.split(routes.edges, np.searchsorted(trip, np.arange(1, len(trips))))
    scores = []
    for ours, theirs in zip(found, case.routes, strict=True):
        sets = np.intersect1d(ours, theirs), np.unique(ours), np.unique(theirs)
        sizes = np.array([(len(edges), roads.length_m[edges].sum()) for edges in sets])
        scores.append(2 * sizes[0] / (sizes[1] + sizes[2]))
    return np.array(scores)


def accuracy(trips: trajdata.LabelledTrips, *, every: int = 1) -> tuple[float, float]:
    """The share of every n-th point on its labelled edge, by the HMM and by the nearest edge."""
    keep, roads = every_nth(trips, every), trips.roads
    sparse, truth = trips.keep_points(keep), trips.edge[keep]
    xy = roads.projection.to_metres(sparse.lon, sparse.lat)
    nearest = roads.candidates(xy, k=1, grow=True).edge[:, 0]
    return np.mean(trajdata.match(sparse, roads).edge == truth), np.mean(nearest == truth)


def u_turns(trips: trajdata.LabelledTrips) -> int:
    edges, roads = trips.routes.edges, trips.roads
    same_trip = np.diff(ragged.owners(trips.routes.offsets)) == 0
    return int(np.sum(same_trip & (roads.source[edges[:-1]] == roads.target[edges[1:]])))


def every_nth(trips: Trajectories, n: int) -> np.ndarray:
    """A mask of every n-th point of each trip, and both its ends."""
    return (ragged.positions(trips.offsets) % n == 0) | ragged.ends(trips.offsets)


def _trips(tracks: list[np.ndarray]) -> Trajectories:
    lon, lat, time = np.concatenate(tracks).T
    offsets = ragged.offsets_of([len(track) for track in tracks])
    ids = np.arange(len(tracks)).astype(str).astype(object)
    return Trajectories(lon=lon, lat=lat, time=time, offsets=offsets, trip_ids=ids)


def _roads(ends: np.ndarray, lines: list[np.ndarray]) -> RoadNetwork:
    lon, lat = np.concatenate(lines).T
    return RoadNetwork(
        edge_ids=np.arange(len(lines)).astype(str).astype(object),
        source=ends[:, 0],
        target=ends[:, 1],
        lon=lon,
        lat=lat,
        offsets=ragged.offsets_of([len(line) for line in lines]),
        road_class=np.zeros(len(lines), dtype=np.int64),
    )


def _report(name: str, cases: list[Case], every: int) -> None:
    scores = np.concatenate([route_f1(case, every=every) for case in cases])
    (median, by_length), mean = np.median(scores, axis=0), scores[:, 0].mean()
    print(f"{name:<28}{len(scores):>6}{median:>11.3f}{mean:>9.3f}{by_length:>18.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kubicka", type=Path, help="a folder of .track files and their kin")
    parser.add_argument("--porto-routes", type=Path, help="a folder with edges.csv and trips.csv")
    parser.add_argument("--trips", type=Path, help="dense trips to label")
    parser.add_argument("--roads", type=Path, help="their roads")
    args = parser.parse_args()
    if (args.trips is None) != (args.roads is None):
        parser.error("--trips and --roads go together")

    print(f"{'routes':<28}{'trips':>6}{'median F1':>11}{'mean F1':>9}{'median by length':>18}")
    if args.kubicka:
        cases = kubicka(args.kubicka)
        for every in (1, 15, 60):
            _report(f"Kubička, {every} s", cases, every)
    if args.porto_routes:
        case = porto_routes(args.porto_routes)
        for every in (1, 10):
            _report(f"third-party Porto, {15 * every} s", [case], every)
    dense, usual = trajdata.generate_city(200, interval_s=1), trajdata.generate_city()
    cities = {"1 s": (dense, 1), "15 s": (usual, 1), "150 s": (usual, 10)}
    for name, (city, every) in cities.items():
        _report(f"generated city, {name}", [city_case(city)], every)

    print(f"\n{'points on their true edge':<28}{'HMM':>6}{'nearest edge':>14}")
    for name, (city, every) in cities.items():
        hmm, nearest = accuracy(city.trips, every=every)
        print(f"{'generated city, ' + name:<28}{hmm:>6.3f}{nearest:>14.3f}")

    if args.trips:
        trips, _ = trajdata.clean(trajdata.read_trips(args.trips).trips)
        labelled, dropped = trajdata.label(trips, trajdata.read_roads(args.roads))
        hmm, nearest = accuracy(labelled, every=10)
        print(f"\n{trips} became {labelled} with {u_turns(labelled):,} U-turns; dropped {dropped}")
        print(f"every 10th point gets its label back: HMM {hmm:.3f}, nearest edge {nearest:.3f}")


if __name__ == "__main__":
    main()
