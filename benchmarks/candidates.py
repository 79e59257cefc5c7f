"""Candidate search: the 10 nearest edges within 50 m, the radius growing until there is one.

    python benchmarks/candidates.py [TRIPS ROADS]

Without files it uses the generated city.
"""

import argparse
import time
import timeit

import trajdata

# The study's code on the Porto sample, on two cores of an AMD EPYC.
BASELINE_POINTS_S = 3_700


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("trips", nargs="?")
    parser.add_argument("roads", nargs="?")
    args = parser.parse_args()
    if args.roads:
        trips, roads = trajdata.read_trips(args.trips).trips, trajdata.read_roads(args.roads)
    elif args.trips:
        parser.error("trips need their roads")
    else:
        city = trajdata.generate_city(5_000)
        trips, roads = city.trips, city.roads
    xy = roads.projection.to_metres(trips.lon, trips.lat)

    start = time.perf_counter()
    roads.candidates(xy[:1])
    print(
        f"{len(xy):,} points, {len(roads):,} edges; first call {time.perf_counter() - start:.2f} s"
    )
    seconds = min(timeit.repeat(lambda: roads.candidates(xy, grow=True), number=1, repeat=3))
    rate = len(xy) / seconds
    print(f"{rate:,.0f} points/s, {rate / BASELINE_POINTS_S:.0f}x the study's code on Porto")


if __name__ == "__main__":
    main()
