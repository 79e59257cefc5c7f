"""How fast MMA trains and matches at the paper's sizes: half the points kept, batches of 256.

python benchmarks/mma.py [--trips train.csv --roads roads] [--threads 2]
"""

import argparse
import resource
import time
from dataclasses import replace

import torch

from trajmodels import Matching
from trajmu import Dataset

BASELINE_TRIPS_PER_S = 60


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trips", help="a file of trips; by default, the generated city")
    parser.add_argument("--roads")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--epochs", type=int, default=2)
    args = parser.parse_args()
    torch.set_num_threads(args.threads)

    dataset = Dataset.read(args.trips, args.roads) if args.trips else Dataset.city(n_trips=5000)
    # Fewer walks change the table's starting values, and not the work of training it.
    paper = Matching.presets["paper"]
    walks = replace(paper.node2vec, walks_per_node=1, walk_length=10)
    settings = replace(paper, node2vec=walks, kept_share=0.5, epochs=args.epochs)
    trips, _ = Matching.select(dataset.trips, dataset.roads, settings)
    task = Matching.pretrain(trips, trips, settings)

    started = time.perf_counter()
    examples = task.examples(trips)
    features_s = time.perf_counter() - started
    result = task.train(examples, examples.take(examples.rows[:1]))
    speed = args.epochs * len(trips) / (features_s + result.seconds)
    print(f"Training, features included: {speed:,.0f} trips/s", end=", ")
    print(f"{speed / BASELINE_TRIPS_PER_S:.1f}× the baseline")

    started = time.perf_counter()
    task.predict(result.model, examples)
    print(f"Matching: {len(trips) / (time.perf_counter() - started):,.0f} trips/s")
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB")


if __name__ == "__main__":
    main()
