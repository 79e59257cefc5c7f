"""Candidate search: the 10 nearest edges within 50 m, the radius growing until there is one.

    python benchmarks/candidates.py [TRIPS ROADS]

Without files it uses the generated city. Times are CPU time on one thread.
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

    start = time.process_time()
    roads.candidates(xy[:1])
    print(
        f"{len(xy):,} points, {len(roads):,} edges; first call {time.process_time() - start:.2f} s"
    )
    timer = timeit.Timer(lambda: roads.candidates(xy, grow=True), timer=time.process_time)
    rate = len(xy) / min(timer.repeat(repeat=3, number=1))
    print(f"{rate:,.0f} points/s, {rate / BASELINE_POINTS_S:.0f}x the study's code on Porto")


if __name__ == "__main__":
    main()
