"""Pools runs of ``trajmu evaluate`` over their seeds, and holds Regrow to its aims.

python benchmarks/regrow_summary.py DIR... [--plot FILE.svg]
"""

import argparse
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from trajmetrics import HIGHER_IS_BETTER
from trajmu import Results

CONTROLS = ["original", "retrain", "secondretrain", "shortretrain"]
POWERFUL_AUC = 0.65
MOST_COST, MOST_LEAK_LEFT, MOST_QUALITY_LOST = 0.1, 0.15, 0.01


@dataclass
class Pooled:
    """One method on one task and scenario. Each array has a value per seed."""

    label: str
    auc: np.ndarray
    auc_error: np.ndarray
    quality: np.ndarray
    seconds: np.ndarray
    canaries: list[dict]

    @classmethod
    def of(cls, rows: list[dict], metric: str) -> "Pooled":
        audits = [row["audit"] for row in rows]
        return cls(
            label=rows[0]["label"],
            auc=np.array([audit["auc"] for audit in audits]),
            auc_error=np.array([(audit["high"] - audit["low"]) / 4 for audit in audits]),
            quality=np.array([row["metrics"]["unseen"][metric] for row in rows]),
            seconds=np.array([row["seconds"] for row in rows]),
            canaries=[row["canaries"] for row in rows if row["canaries"]],
        )

    @property
    def error(self) -> float:
        """The standard error of the mean AUC."""
        return np.linalg.norm(self.auc_error) / len(self.auc)

    def cost(self, retrain: "Pooled") -> float:
        return self.seconds.sum() / retrain.seconds.sum()


def pool(folders: list[str]) -> dict[tuple[str, str, str], dict[str, Pooled]]:
    """By task, scenario and metric, then by method. Of two runs of one seed, the later counts."""
    found = defaultdict(lambda: defaultdict(dict))
    for results in map(Results.load, folders):
        metrics = {cell["task"]: cell["metrics"][0] for cell in results.cells}
        for row in results.rows:
            if row["method"] in CONTROLS or row["method"].startswith("regrow"):
                key = row["task"], row["scenario"], metrics[row["task"]]
                found[key][row["method"]][row["seed"]] = row
    return {
        key: {
            name: Pooled.of([rows[seed] for seed in sorted(rows)], key[2])
            for name, rows in methods.items()
        }
        for key, methods in found.items()
    }


def misses(methods: dict[str, Pooled], metric: str) -> list[str]:
    regrow, original, retrain = methods["regrow"], methods["original"], methods["retrain"]
    sign = 1 if HIGHER_IS_BETTER[metric] else -1
    spread = retrain.quality.std(ddof=1) if len(retrain.quality) > 1 else 0
    tolerance = max(MOST_QUALITY_LOST * retrain.quality.mean(), spread)
    aims = {"quality": sign * (retrain.quality - regrow.quality).mean() <= tolerance}
    if original.auc.mean() >= POWERFUL_AUC:
        # A true retrain's expected AUC is 0.5.
        allowed = max(MOST_LEAK_LEFT * (original.auc.mean() - 0.5), 2 * regrow.error)
        aims["leak"] = abs(regrow.auc.mean() - 0.5) <= allowed
        aims["cost"] = regrow.cost(retrain) <= MOST_COST
        aims["short Retrain"] = sign * (regrow.quality - methods["shortretrain"].quality).mean() > 0
    return [aim for aim, met in aims.items() if not met]


def print_table(task: str, scenario: str, metric: str, methods: dict[str, Pooled]) -> None:
    missed = ", ".join(misses(methods, metric)) or "none"
    print(f"\n{task}, {scenario}; seeds: {len(methods['regrow'].auc)}; aims missed: {missed}\n")
    print(
        f"| Method | Cost | Audit AUC | Unseen {metric} | Canaries found |\n|---|--:|--:|--:|--:|"
    )
    for each in methods.values():
        right, wrong = (sum(test[key] for test in each.canaries) for key in ("right", "wrong"))
        print(
            f"| {each.label} | {each.cost(methods['retrain']):.1%} "
            f"| {each.auc.mean():.3f} ± {each.error:.3f} "
            f"| {each.quality.mean():.4g} ± {each.quality.std(ddof=len(each.auc) > 1):.2g} "
            f"| {right}/{right + wrong} |"
        )


def plot(pooled: dict[tuple[str, str, str], dict[str, Pooled]], path: str) -> None:
    """Leak and quality against cost, for matching."""
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    leak, quality = figure.subplots(1, 2, sharex=True)
    for scenario, colour in (("user", "C0"), ("area", "C1")):
        methods = pooled["matching", scenario, "f1"]
        retrain, short, name = methods["retrain"], methods["shortretrain"], scenario.capitalize()
        budgets = [each for method, each in methods.items() if method.startswith("regrow")]
        budgets.sort(key=lambda each: each.cost(retrain))
        costs = [each.cost(retrain) for each in budgets]
        line = {"color": colour, "marker": "o", "label": f"Regrow, {name}"}
        aucs, errors = zip(*((each.auc.mean(), 2 * each.error) for each in budgets), strict=True)
        leak.errorbar(costs, aucs, errors, capsize=3, **line)
        leak.axhline(
            methods["original"].auc.mean(), color=colour, ls=":", label=f"Original, {name}"
        )
        quality.plot(costs, [each.quality.mean() for each in budgets], **line)
        quality.axhline(retrain.quality.mean(), color=colour, ls="--", label=f"Retrain, {name}")
        quality.plot(
            short.cost(retrain),
            short.quality.mean(),
            "x",
            color=colour,
            label=f"Short Retrain, {name}",
        )
    leak.axhline(0.5, color="grey", lw=0.8)
    for axes, title in ((leak, "Audit AUC (0.5: no trace)"), (quality, "F1 on unseen trips")):
        axes.set(title=title, xlabel="Wall time as a share of Retrain's", xlim=(0, None))
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.legend(fontsize="small", frameon=False)
    figure.savefig(path, metadata={"Date": None} if path.endswith(".svg") else None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+")
    parser.add_argument("--plot")
    args = parser.parse_args()
    pooled = pool(args.folders)
    for key, methods in pooled.items():
        print_table(*key, methods)
    if args.plot:
        plot(pooled, args.plot)


if __name__ == "__main__":
    main()
