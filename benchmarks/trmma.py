"""How fast TRMMA trains and recovers at the paper's sizes: 4 dual layers, batches of 256.

python benchmarks/trmma.py [--trips train.csv --roads roads] [--threads 2]
"""

import argparse
import resource
import time
from dataclasses import replace

import numpy as np
import torch

from trajmodels import Recovery
from trajmu import Dataset

BASELINE_TRIPS_PER_S = 3.6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trips", help="a file of trips; by default, the generated city")
    parser.add_argument("--roads")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--batches", type=int, default=10)
    args = parser.parse_args()
    torch.set_num_threads(args.threads)

    dataset = Dataset.read(args.trips, args.roads) if args.trips else Dataset.city(n_trips=3000)
    # A briefly trained MMA changes the table's starting values, and not the work of training it.
    paper = Recovery.presets["paper"]
    walks = replace(paper.matching.node2vec, walks_per_node=1, walk_length=10)
    settings = replace(paper, matching=replace(paper.matching, node2vec=walks, epochs=1), epochs=1)
    trips, _ = Recovery.select(dataset.trips, dataset.roads, settings)
    order = np.random.default_rng(0).permutation(len(trips))
    trips = trips.take(order[: args.batches * settings.batch_size])
    task = Recovery.pretrain(trips, trips.take(np.arange(1)), settings)

    started, cpu_started = time.perf_counter(), time.process_time()
    examples = task.examples(trips)
    model = task.train(examples, examples.take(np.arange(1))).model
    speed = len(trips) / (time.perf_counter() - started)
    print(f"Training, features included: {speed:,.0f} trips/s", end=", ")
    print(f"{speed / BASELINE_TRIPS_PER_S:.0f}× the baseline", end=" ")
    print(f"({len(trips) / (time.process_time() - cpu_started):,.0f} trips per CPU-second)")

    started = time.perf_counter()
    task.predict(model, examples)
    print(f"Matching and recovering: {len(trips) / (time.perf_counter() - started):,.0f} trips/s")
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB")


if __name__ == "__main__":
    main()
