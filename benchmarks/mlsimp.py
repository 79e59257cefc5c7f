"""How fast MLSimp's GNN trains at the paper's sizes: trips of 500 points, in batches of 32.

python benchmarks/mlsimp.py [--trips train.csv] [--threads 2]
"""

import argparse
import resource
import time
from dataclasses import replace

import numpy as np
import torch

import trajdata
from trajmodels import Simplification

BASELINE_TRIPS_PER_S = 131
POINTS = 500


def joined(trips: trajdata.Trajectories, n_trips: int) -> trajdata.Trajectories:
    """Trips of 500 points. Few real ones are as long, so these are short ones laid end to end."""
    points = np.arange(n_trips * POINTS) % trips.n_points
    return trajdata.Trajectories(
        lon=trips.lon[points],
        lat=trips.lat[points],
        time=15.0 * np.arange(len(points)),
        offsets=POINTS * np.arange(n_trips + 1),
        trip_ids=np.arange(n_trips).astype(str).astype(object),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trips", help="a file of trips; by default, the generated city")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--epochs", type=int, default=20)
    args = parser.parse_args()
    torch.set_num_threads(args.threads)

    source = trajdata.read_trips(args.trips) if args.trips else trajdata.generate_city()
    trips = joined(trajdata.clean(source.trips)[0], 128)

    # The earlier stages have the paper's sizes but hardly any training: the GNN's work is the same.
    paper = Simplification.presets["paper"]
    settings = replace(
        paper,
        node2vec=replace(paper.node2vec, walks_per_node=1),
        tbert=replace(paper.tbert, epochs=1),
        gnn=replace(paper.gnn, epochs=args.epochs),
        diffusion=replace(paper.diffusion, epochs=1, sampling_steps=1),
        rounds=1,
    )
    task = Simplification.pretrain(trips.take(np.arange(4)), trips.take(np.arange(4, 6)), settings)
    examples = task.examples(trips)

    cpu_started = time.process_time()
    result = task.train(examples, examples)
    cpu_s = time.process_time() - cpu_started
    seen = args.epochs * len(trips)
    speed = seen / result.seconds
    print(f"GNN training: {speed:,.0f} trips/s, {speed / BASELINE_TRIPS_PER_S:.1f}× the baseline")
    print(f"              {seen / cpu_s:,.0f} trips per CPU-second")

    started = time.perf_counter()
    task.simplify(result.model, trips)
    speed = trips.n_points / (time.perf_counter() - started)
    print(f"Simplifying:  {speed:,.0f} points/s, T-BERT included")
    print(f"Peak memory:  {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB")


if __name__ == "__main__":
    main()
