"""Sets a Porto grid's results beside the study's Tables 1 to 3. Prints Markdown tables.

python benchmarks/against_paper.py DIR...
"""

import argparse

from scipy.stats import spearmanr

from trajmetrics import ranks
from trajmu import Results
from trajmu.results.cells import SETS, cells_of, labels, split
from trajmu.results.measures import Measure, figure, mean_over_sets, simscore
from trajmu.results.names import metric_name

TASKS = ["similarity", "simplification", "matching", "recovery"]
NINE = ["finetune", "neggrad", "badt", "scrub", "gdrgma", "topk", "randomk", "sfron", "ssd"]
OURS_ALONE = ["secondretrain", "original", "shortretrain", "regrow"]
# Liu et al., in the order of NINE. Table 1 spans three datasets; of Table 2, Porto's columns.
RANKS = {
    "similarity": [3, 9, 6, 5, 1, 8, 2, 7, 4],
    "simplification": [5, 4, 7, 8, 6, 2, 1, 9, 3],
    "matching": [1, 9, 2, 8, 5, 3, 4, 7, 6],
    "recovery": [5, 9, 4, 8, 1, 6, 3, 7, 2],
}
SPEEDUPS = {
    "similarity": [11, 25, 2, 3, 29, 9, 23, 7, 30],
    "simplification": [114, 288, 28, 28, 460, 98, 248, 77, 322],
    "matching": [9, 23, 3, 3, 38, 7, 16, 6, 27],
    "recovery": [15, 37, 2, 2, 53, 4, 5, 10, 44],
}
# Retrain first. SED is in degrees.
METRICS = {
    "similarity": [1.875, 1.633, 5791, 4.735, 2.867, 1.798, 4567, 2.031, 70.56, 1.820],
    "simplification": [0.038, 0.039, 0.039, 0.039, 0.038, 0.038, 0.038, 0.039, 0.039, 0.039],
    "matching": [0.870, 0.886, 0.110, 0.887, 0.685, 0.907, 0.887, 0.893, 0.759, 0.902],
    "recovery": [100.2, 115.2, 402.4, 115.5, 391.8, 99.01, 111.7, 104.8, 306.5, 103.4],
}


def text(value, layout):
    return "" if value is None else format(value, layout)


def print_task(task, cells):
    metric, names = cells[0]["metrics"][0], labels(cells)
    scenarios = split(cells, "scenario")
    readings = [*(figure("metrics", on, metric) for on in SETS), figure("mia")]
    measures = [Measure(some, read) for some in scenarios for read in readings]
    scores = {name: simscore(measures, name) for name in NINE + OURS_ALONE}
    rank = ranks({name: scores[name] for name in NINE})
    audited = [cell for cell in cells if cell["ratio"] == 0.2]
    speedup = Measure(audited, figure("speedup"))
    aucs = [Measure(some, figure("audit", "auc")) for some in split(audited, "scenario")]
    paper_metric = dict(zip(["retrain", *NINE], METRICS[task], strict=True))
    paper_rank, paper_speedup = (dict(zip(NINE, t[task], strict=True)) for t in (RANKS, SPEEDUPS))

    print(f"\n{task}: {len(cells)} tables\n")
    print(
        f"| Method | {metric_name(metric)} | Paper | SimScore | Rank | Paper | Speed-up | Paper "
        f"| AUC, User | AUC, Area |\n|---{'|--:' * 9}|"
    )
    for name in ["retrain", *OURS_ALONE, *sorted(NINE, key=lambda name: rank[name] or 99)]:
        row = [
            names[name],
            text(Measure(cells, mean_over_sets(metric)).mean(name), "#.4g").rstrip("."),
            text(paper_metric.get(name), "g"),
            text(scores.get(name), ".3f"),
            text(rank.get(name), "d"),
            text(paper_rank.get(name), "d"),
            text(speedup.mean(name), ".0f"),
            text(paper_speedup.get(name), "d"),
            *(text(auc.mean(name), ".2f") for auc in aucs),
        ]
        print(f"| {' | '.join(row)} |")

    by_rank = spearmanr([rank[name] or len(NINE) for name in NINE], RANKS[task]).statistic
    by_speed = spearmanr([speedup.mean(name) or 0 for name in NINE], SPEEDUPS[task]).statistic
    print(f"\nSpearman with the paper: ranks {by_rank:.2f}, speed-ups {by_speed:.2f}")
    for some in scenarios:
        mia = Measure(some, figure("mia"))
        found = ", ".join(f"{names[n]} {mia.mean(n):.3f}" for n in ("retrain", "original"))
        print(f"MIA, {some[0]['scenario']}: {found}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+")
    cells = [cell for path in parser.parse_args().folders for cell in cells_of(Results.load(path))]
    for task in TASKS:
        if some := [cell for cell in cells if cell["task"] == task]:
            print_task(task, some)


if __name__ == "__main__":
    main()
