"""MLSimp beside the classical baselines, and what each of its parts adds, on unseen trips.

python benchmarks/mlsimp_quality.py [--trips train.csv | --long] [--preset standard] [--seed 1]
"""

import argparse
from collections import defaultdict
from dataclasses import replace

import numpy as np
import torch
from scipy.stats import spearmanr

import trajdata
import trajmetrics
from trajdata import ragged
from trajmodels import Simplification
from trajmodels.simplification import query_size, sampling
from trajmodels.simplification.tbert import CellExamples
from trajmu.scoring.simplification import SimplificationScorer

DRAWS = 10


def over_trip_mean(values, offsets):
    lengths = np.diff(offsets)
    return values / (ragged.sums(values, offsets) / lengths).repeat(lengths)


def compare(task, model, scorer, unseen):
    examples, points, offsets = scorer.examples, scorer.points, scorer.examples.offsets
    untrained, budget = task.new_model(scorer.seed), sampling.budget_of(offsets, None)

    def changed(**settings):
        return replace(task, settings=replace(task.settings, **settings))

    size = query_size(points, offsets, task.settings)
    boxes = trajmetrics.draw_boxes(points, size, n_boxes=1000, seed=scorer.seed + 1)
    hits = sum(((points >= low) & (points <= high)).all(axis=1) for low, high in boxes)
    importance = task.importance(model, examples)
    with_hits = importance / importance.sum() + hits / hits.sum()
    sharpened = over_trip_mean(importance, offsets) ** 8

    found = defaultdict(list)
    for seed in range(DRAWS):
        outputs = {
            "MLSimp": task.predict(model, examples, seed=seed),
            "Untrained GNN": task.predict(untrained, examples, seed=seed),
            **task.baselines(examples, seed=seed),
            "Queries alone": changed(query_weight=1).predict(model, examples, seed=seed),
            "GNN alone": changed(query_weight=0).predict(model, examples, seed=seed),
            "GNN alone, 8th power": sampling.drawn(sharpened, offsets, budget, seed),
            "Counting hits": sampling.drawn(with_hits, offsets, budget, seed),
            "top=True": changed(top=True).predict(model, examples, seed=seed),
        }
        for name, kept in outputs.items():
            sed_m = trajmetrics.sed_m(points[:, :2], points[:, 2], kept, offsets)
            found[name].append((sed_m[unseen].mean(), scorer.queries.f1(kept, unseen)))

    print(
        f"Kept: {outputs['MLSimp'].mean():.1%}. Queries: {size[0]:,.0f} m, {size[2] / 3600:.0f} h"
    )
    for name, values in found.items():
        (sed_m, f1), (sed_error, f1_error) = np.mean(values, 0), np.std(values, 0) / DRAWS**0.5
        print(f"{name:22} SED {sed_m:5.0f} ± {sed_error:2.0f} m   F1 {f1:.3f} ± {f1_error:.3f}")


def explain(task, model, scorer, unseen):
    examples, trips = scorer.examples, scorer.examples.trips
    cells = CellExamples.of(trips, task.grid, task.settings)
    batch = cells.fetch(unseen, np.random.default_rng(0))
    truth = batch.cell[batch.masked]
    with torch.no_grad():
        right = (task.tbert(batch).argmax(1) == truth).float().mean()
    print(
        f"Masked cells: T-BERT {right:.1%}, the commonest {truth.bincount().max() / len(truth):.1%}"
    )

    inner, needed = ~ragged.ends(trips.offsets), task.baselines(examples)["Top-down time-ratio"]
    for name, gnn in {"Trained": model, "Untrained": task.new_model(scorer.seed)}.items():
        importance = over_trip_mean(task.importance(gnn, examples), trips.offsets)
        print(
            f"{name} importance, over its trip's mean: deviation {importance.std():.2f}, "
            f"{importance[needed & inner].mean():.2f} at top-down's points, rank correlation with "
            f"step length {spearmanr(importance[inner], examples.shape[inner, 2]).statistic:.2f}"
        )
    print(
        f"Picked by diffusion: {examples.picked[needed & inner].mean():.1%} of top-down's points, "
        f"{examples.picked[inner].mean():.1%} of all"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trips", help="a file of trips; by default, the generated city")
    parser.add_argument("--long", action="store_true", help="generate 700 trips of 60 km")
    parser.add_argument("--preset", choices=Simplification.presets, default="quick")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()

    city = {"n_trips": 700, "trip_m": 60_000} if args.long else {}
    source = trajdata.read_trips(args.trips) if args.trips else trajdata.generate_city(**city)
    settings, seed = Simplification.presets[args.preset], args.seed
    trips, _ = Simplification.select(trajdata.clean(source.trips)[0], None, settings, seed=seed)
    print(trips)
    split = trajdata.split_trips(len(trips), seed=seed)
    sets = split.train, split.validation
    task = Simplification.pretrain(*map(trips.take, sets), settings, seed=seed)
    examples = task.examples(trips)
    model = task.train(*map(examples.take, sets), seed=seed).model
    scorer = SimplificationScorer(task, examples, seed)
    compare(task, model, scorer, split.unseen)
    explain(task, model, scorer, split.unseen)


if __name__ == "__main__":
    main()
