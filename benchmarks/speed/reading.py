"""Each reader, from Python and through ``inspect``."""

import os
from functools import partial

import duckdb

import trajdata
from benchmarks.speed.forms import ROAD_FORMS, TRIP_FORMS
from benchmarks.speed.harness import command, timed
from benchmarks.speed.inputs import SEED

UNNEST_PORTO = """
SELECT point[1], point[2] FROM (
    SELECT unnest(POLYLINE::DOUBLE[][]) AS point FROM read_csv(?, all_varchar=true))"""


def against_duckdb(path, n_points):
    """The whole reader on a Porto file, beside the one query that gets its points out."""
    connection = duckdb.connect(config={"threads": os.cpu_count()})

    def unnest():
        connection.execute(UNNEST_PORTO, [str(path)]).fetchnumpy()

    against = "DuckDB alone", timed("", unnest, n_points, "points", repeat=2).rate
    read = partial(trajdata.read_trips, path)
    return timed("Porto", read, n_points, "points", against=against, repeat=2)


def trips(inputs):
    source = inputs.trips()
    size = {"count": source.n_points, "unit": "points"}
    for form, (name, write) in TRIP_FORMS.items():
        path = inputs.scratch / name
        write(source, path)
        if form == "Porto":
            yield against_duckdb(path, source.n_points)
        else:
            yield timed(form, partial(trajdata.read_trips, path), **size)
        yield command(f"inspect {name}", "inspect", path, **size)
    yield timed("Cleaning", partial(trajdata.clean, source), **size)


def roads(inputs):
    for size_m in (5_000, 16_000):
        source = trajdata.generate_city(1, size_m=size_m, seed=SEED).roads
        for form, (name, write) in ROAD_FORMS.items():
            path = inputs.scratch / f"{size_m}-{name}"
            write(source, path)
            yield timed(form, partial(trajdata.read_roads, path), len(source), "edges", repeat=2)


CASES = [trips, roads]
