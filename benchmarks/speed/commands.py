"""Whole commands, and the Python functions behind them."""

from functools import partial

import numpy as np

import trajdata
import trajmu
from benchmarks.speed.harness import command, timed
from trajmu.tasks import STUDY_TASKS, TASKS


def bare(inputs):
    yield min((command("--help", "--help") for _ in range(5)), key=lambda found: found.seconds)
    out = inputs.scratch / "results"
    yield command("evaluate", "evaluate", "--out", out)
    yield command("evaluate", "evaluate", "--out", out, note="resumed, with nothing left to do")
    yield from _report(out)
    yield from _report(_repeated(out, 10, inputs.scratch / "larger"))


def _report(folder):
    size = {"count": len(trajmu.Results.load(folder).cells), "unit": "tables"}
    yield command("report", "report", folder, **size)
    yield timed("write_report", partial(trajmu.write_report, folder), **size)


def _repeated(folder, times, out):
    """The same results as those of several datasets, each of which gets its own charts."""
    results = trajmu.Results.load(folder)
    for records in (results.cells, results.rows, results.baselines):
        records[:] = [each | {"dataset": f"copy {n}"} for n in range(times) for each in records]
    results.save(out)
    return out


def study(inputs):
    """Every method, the metrics, the attack, the audit and the report: matching at ``quick``."""
    files, out = (inputs.trips_path, inputs.roads_path), inputs.scratch
    size = {"count": len(inputs.trips()), "unit": "trips"}
    options = "--task", "matching", "--method", "all", "--preset", "quick", "--out", out / "command"
    yield command("evaluate", "evaluate", files[0], "--roads", files[1], *options, **size)
    same = trajmu.Study(tasks=["matching"], methods=["all"], preset="quick")
    yield timed(
        "evaluate",
        lambda: trajmu.evaluate(trajmu.Dataset.read(*files), same, out=out / "python"),
        **size,
    )


def generate(inputs):
    count = len(inputs.trips())
    yield timed("generate_city", partial(trajdata.generate_city, count), count, "trips", repeat=2)
    arguments = "data", "generate", "--trips", count, "--out", inputs.scratch / "city"
    yield command("data generate", *arguments, count=count, unit="trips")


def deletion(inputs):
    """At the ``quick`` sizes, forgetting a twentieth of the users."""
    path = inputs.trips_path
    trips = trajdata.read_trips(path).trips  # Uncleaned, as the model folder knows them.
    users, size = list(np.unique(trips.user_ids)[::20]), {"count": len(trips), "unit": "trips"}
    for task in STUDY_TASKS:
        model, twin, *outs = (inputs.scratch / f"{task}-{number}" for number in range(4))
        roads = inputs.roads_path if TASKS[task].needs_roads else None
        train = partial(trajmu.train, trips, twin, task=task, roads=roads, preset="quick")
        yield timed(f"train: {task}", train, **size)
        options = "--task", task, "--preset", "quick", "--out", model
        options += ("--roads", roads) if roads else ()
        yield command("train", "train", path, *options, **size, note=task)

        applied = [out.with_suffix(".parquet") for out in outs]
        yield timed(f"apply: {task}", partial(trajmu.apply, model, trips, applied[0]), **size)
        yield command("apply", "apply", model, path, "--out", applied[1], **size, note=task)

        forget = partial(trajmu.forget, model, trips, trajmu.Request(users=users), outs[0])
        yield timed(f"forget: {task}", forget, **size)
        request = "--out", outs[1], "--user", *users
        yield command("forget", "forget", model, path, *request, **size, note=task)


CASES = [bare, study, generate, deletion]
