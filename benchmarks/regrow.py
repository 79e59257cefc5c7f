"""Regrow at several budgets, under both scenarios.

python benchmarks/regrow.py TRIPS ROADS --task matching --seeds 0 1 --budgets 0.05 0.1 --out DIR

``regrow_summary.py`` pools what this writes.
"""

import argparse

import trajmu
import unlearn


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trips")
    parser.add_argument("roads")
    parser.add_argument("--task", default="matching")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--budgets", type=float, nargs="+", default=[0.1])
    parser.add_argument("--canaries", type=int, default=0)
    parser.add_argument("--out", required=True)
    args = parser.parse_args()

    study = trajmu.Study(
        tasks=[args.task],
        methods=[unlearn.Regrow(budget) for budget in args.budgets],
        scenarios=["user", "area"],
        seeds=args.seeds,
        canaries=args.canaries,
    )
    results = trajmu.evaluate(trajmu.Dataset.read(args.trips, args.roads), study, out=args.out)
    print(*trajmu.findings(results).values())


if __name__ == "__main__":
    main()
