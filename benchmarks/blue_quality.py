"""BLUE's mean rank on unseen trips, beside the untrained network's and the classical baseline's.

python benchmarks/blue_quality.py [--trips train.csv] [--preset standard] [--seed 0] [--float32]
"""

import argparse

import torch

import trajdata
from trajmodels import Similarity
from trajmu import Dataset
from trajmu.scoring.similarity import SimilarityScorer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trips", help="a file of trips; by default, the generated city")
    parser.add_argument("--preset", default="quick", choices=Similarity.presets)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--float32", action="store_true", help="never multiply in bfloat16")
    args = parser.parse_args()
    torch.backends.mkldnn.enabled = not args.float32

    dataset = Dataset.read(args.trips) if args.trips else Dataset.city()
    settings, seed = Similarity.presets[args.preset], args.seed
    trips, _ = Similarity.select(dataset.trips, None, settings)
    split = trajdata.split_trips(len(trips), seed=seed)
    task = Similarity.pretrain(trips.take(split.train), trips.take(split.validation), settings)
    examples = task.examples(trips)
    trained = task.train(examples.take(split.train), examples.take(split.validation), seed=seed)

    scorer = SimilarityScorer(task, examples, seed)
    models = {"Untrained": task.new_model(seed), "Trained": trained.model}
    outputs = {name: scorer.predict(model) for name, model in models.items()} | scorer.baselines()
    sets = trajdata.forget_users(trips, split, 0.2, seed=seed)
    for name, output in outputs.items():
        unseen = scorer.measure(output, sets)["unseen"]
        print(f"{name}: MR {unseen['mr']:.2f}, HR@10 {unseen['hr10']:.3f}")


if __name__ == "__main__":
    main()
