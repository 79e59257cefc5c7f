"""How fast BLUE trains and embeds at the paper's sizes, in batches of 64.

python benchmarks/blue.py [--trips train.csv] [--jobs 2] [--threads 1]

The speeds of the jobs are added up: like the jobs of a study, they run side by side.
"""

import argparse
import multiprocessing
import os
import resource
import time
from dataclasses import replace
from multiprocessing.pool import Pool
from threading import Barrier

import numpy as np
import torch

from trajdata import Trajectories
from trajmodels import Similarity
from trajmu import Dataset

BASELINE_TRIPS_PER_S = {"Training": 37, "Embedding": 526}
SETTINGS = replace(Similarity.presets["paper"], epochs=1)
# glibc keeps a batch's memory for the next one, in huge pages.
ALLOCATOR = {
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(1 << 30),
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
}


def measure(trips: Trajectories, threads: int, together: Barrier) -> dict[str, float]:
    torch.set_num_threads(threads)
    task = Similarity.pretrain(trips, trips, SETTINGS)
    examples = task.examples(trips)
    validation = examples.take(np.arange(1))
    model = task.train(examples.take(examples.rows[: SETTINGS.batch_size]), validation).model

    figures = {}
    for name, work in {
        "Training": lambda: task.train(task.examples(trips), validation),
        "Embedding": lambda: task.predict(model, task.examples(trips)),
    }.items():
        together.wait()
        started = time.perf_counter()
        work()
        figures[name] = len(trips) / (time.perf_counter() - started)

    left, right, out = torch.randn(4096, 128), torch.randn(128, 512), torch.zeros(4096, 512)
    together.wait()
    started = time.perf_counter()
    for _ in range(100):
        torch.mm(left, right, out=out)
    figures["GFLOP/s"] = 100 * 2 * left.numel() * 512 / 1e9 / (time.perf_counter() - started)
    return figures | {"GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trips", help="a file of trips; by default, the generated city")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--threads", type=int, default=1, help="of each job")
    parser.add_argument("--batches", type=int, default=20, help="of each job")
    args = parser.parse_args()

    dataset = Dataset.read(args.trips, None) if args.trips else Dataset.city(n_trips=2000)
    trips, _ = Similarity.select(dataset.trips, None, SETTINGS)
    size = (args.jobs, args.batches * SETTINGS.batch_size)
    samples = np.random.default_rng(0).integers(len(trips), size=size)

    os.environ.update(ALLOCATOR)
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, Pool(args.jobs, context=context) as pool:
        together = manager.Barrier(args.jobs)
        jobs = pool.starmap(measure, [(trips.take(s), args.threads, together) for s in samples])

    print(f"{trips.lengths[samples].mean():.0f} points a trip")
    for name, baseline in BASELINE_TRIPS_PER_S.items():
        speed = sum(job[name] for job in jobs)
        print(f"{name}: {speed:,.0f} trips/s, {speed / baseline:.1f}× the baseline")
    print(f"A plain matrix product: {sum(job['GFLOP/s'] for job in jobs):.0f} GFLOP/s")
    print(f"Peak memory of a job: {max(job['GB'] for job in jobs):.2f} GB")


if __name__ == "__main__":
    main()
