"""The paper's Tables 1 to 7, rebuilt from the results."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import TypeAlias

from trajmetrics import ranks
from trajmu.report.table import (
    NOISE_MARK,
    Column,
    Entry,
    Order,
    Table,
    column_of,
    method_blocks,
    tabulate,
)
from trajmu.report.wording import metric_direction, setting
from trajmu.results.cells import RETRAINS, SETS, Cells, distinct, labels, split
from trajmu.results.measures import Measure, figure, mean_over_sets, simscore
from trajmu.results.names import metric_name, number, title
from trajmu.results.text import warning_notes

# The paper's numbers. A plug-in's task takes the next free one.
_TASK_TABLES = {"similarity": 4, "simplification": 5, "matching": 6, "recovery": 7}

Ranks: TypeAlias = Mapping[str, int | None]


@dataclass(frozen=True)
class Ranking:
    """Ranks from all the cells, and from each seed's alone."""

    pooled: Ranks
    by_seed: Mapping[int, Ranks]
    within_noise: frozenset[str] = frozenset()

    def entry(self, name: str) -> Entry:
        rank = self.pooled.get(name)
        if rank is None:
            return Entry()
        data: dict[str, float | str] = {"": rank}
        aside = mark = ""
        if name in self.within_noise:
            data["within noise"], mark = "yes", NOISE_MARK
        alone = [found for seed in self.by_seed.values() if (found := seed.get(name))]
        if len(alone) > 1:
            data |= {"best seed": min(alone), "worst seed": max(alone)}
            aside = f"({'–'.join(map(str, sorted({min(alone), max(alone)})))})"
        return Entry(str(rank), aside, mark, data=data)


def by_task(cells: Cells) -> list[Cells]:
    """In the paper's order, with plug-ins' tasks last."""
    last = max(_TASK_TABLES.values()) + 1
    return sorted(split(cells, "task"), key=lambda some: _TASK_TABLES.get(some[0]["task"], last))


def paper_tables(cells: Cells) -> list[Table]:
    tasks = by_task(cells)
    rankings = [_by_simscore(list(_task_measures(some).values())) for some in tasks]
    free = count(max(_TASK_TABLES.values()) + 1)
    details = [
        _task_table(_TASK_TABLES.get(some[0]["task"]) or next(free), some, ranking)
        for some, ranking in zip(tasks, rankings, strict=True)
    ]
    order = _by_sum(rankings).pooled.get
    overviews = [_summary(cells, rankings), _by_dataset(cells, order), _by_scenario(cells, order)]
    return overviews + details


def _summary(cells: Cells, rankings: list[Ranking]) -> Table:
    speedups = [Measure(some, figure("speedup")) for some in by_task(cells)]
    tasks = [title(speedup.cells[0]["task"]) for speedup in speedups]
    ranked, timed = "Rank by SimScore", "Speed-up over Retrain"
    left = [Column(task, r.entry, ranked) for task, r in zip(tasks, rankings, strict=True)]
    right = [
        column_of(task, speedup, timed, _factor)
        for task, speedup in zip(tasks, speedups, strict=True)
    ]
    overall = _by_sum(rankings)
    caption = "Each method's closeness to Retrain, and how many times faster it is."
    if len(tasks) > 1:
        by_speed = [_rank([s], lambda some, name: some[0].mean(name)) for s in speedups]
        left.append(Column("Sum rank", overall.entry, ranked))
        right.append(Column("Sum rank", _by_sum(by_speed).entry, timed))
        caption += " Sum rank orders the sums of the tasks' ranks."
    _, methods = method_blocks(cells, overall.pooled.get)
    return tabulate("1", "Summary of all tasks", caption, left + right, [methods])


def _by_dataset(cells: Cells, order: Order) -> Table:
    columns = []
    for of_dataset in split(cells, "dataset"):
        tasks, group = by_task(of_dataset), of_dataset[0]["dataset"]
        first, second = (
            [Measure(some, mean_over_sets(some[0]["metrics"][which])) for some in tasks]
            for which in (0, 1)
        )
        for some, measure in zip(tasks, first, strict=True):
            heading = f"{title(some[0]['task'])} {metric_name(some[0]['metrics'][0])}"
            columns.append(column_of(heading, measure, group))
        columns.append(Column("Rank", _by_simscore(first).entry, group))
        columns.append(Column("Rank by second metrics", _by_simscore(second).entry, group))
    seconds = ", ".join(metric_name(some[0]["metrics"][1]) for some in by_task(cells))
    caption = (
        "Means over the scenarios and the three sets, ranked by their SimScore. "
        f"Second metrics: {seconds}."
    )
    return tabulate("2", "Task results by dataset", caption, columns, method_blocks(cells, order))


def _by_scenario(cells: Cells, order: Order) -> Table:
    columns = []
    for of_scenario in split(cells, "scenario"):
        group = title(of_scenario[0]["scenario"])
        measures = [Measure(some, figure("mia")) for some in by_task(of_scenario)]
        columns += [column_of(title(m.cells[0]["task"]), m, group) for m in measures]
        columns.append(Column("Rank", _by_simscore(measures).entry, group))
    caption = (
        "The share of the forget set that the paper's attack calls members, ranked by its "
        "SimScore. An attack that learns nothing gives about 0.5."
    )
    return tabulate(
        "3", "Membership attack by scenario", caption, columns, method_blocks(cells, order)
    )


def _task_measures(cells: Cells) -> dict[tuple[str, str], Measure]:
    """By upper and lower heading."""
    metric = cells[0]["metrics"][0]
    measures = {}
    for some in split(cells, "dataset", "scenario"):
        group = setting(some, among=cells)
        for on in SETS:
            measures[group, title(on)] = Measure(some, figure("metrics", on, metric))
        measures[group, "MIA"] = Measure(some, figure("mia"))
    return measures


def _task_table(table_number: int, cells: Cells, ranking: Ranking) -> Table:
    measures = _task_measures(cells)

    def score(name: str) -> Entry:
        found = simscore(list(measures.values()), name)
        return Entry() if found is None else Entry(number(found), data={"": found})

    columns = [column_of(heading, m, group) for (group, heading), m in measures.items()]
    columns += [Column("SimScore", score), Column("Rank", ranking.entry)]
    rows = [row for cell in cells for row in cell.rows.values()]
    failures = [f"Failed: {row['label']} ({row['failed']})" for row in rows if row["failed"]]
    return tabulate(
        str(table_number),
        f"{title(cells[0]['task'])} with {cells[0]['model']}",
        f"{metric_name(cells[0]['metrics'][0])} on each set, and the membership attack (MIA). "
        f"{title(metric_direction(cells))}, but SimScore asks for Retrain's figures.",
        columns,
        method_blocks(cells, ranking.pooled.get),
        [*warning_notes(rows), *dict.fromkeys(failures)],
    )


def _factor(speedup: float) -> str:
    return f"{speedup:,.{1 if speedup < 100 else 0}f}"


def _rank(
    measures: Sequence[Measure], score: Callable[[Sequence[Measure], str], float | None]
) -> Ranking:
    cells = [cell for measure in measures for cell in measure.cells]
    names = [name for name in labels(cells) if name not in RETRAINS]

    def ranked(some: Sequence[Measure]) -> Ranks:
        return ranks({name: score(some, name) for name in names})

    seeds = distinct(cells, "seed")
    return Ranking(ranked(measures), {s: ranked([m.with_seed(s) for m in measures]) for s in seeds})


def _by_simscore(measures: Sequence[Measure]) -> Ranking:
    ranking, floor = _rank(measures, simscore), simscore(measures, "secondretrain")
    close = frozenset(
        name
        for name in ranking.pooled
        if floor is not None and (own := simscore(measures, name)) is not None and own >= floor
    )
    return Ranking(ranking.pooled, ranking.by_seed, close)


def _by_sum(rankings: Sequence[Ranking]) -> Ranking:
    """A method needs a rank in every task that has any, and a seed counts if it ran them all."""
    rankings = [ranking for ranking in rankings if any(ranking.pooled.values())]

    def ranked(parts: list[Ranks]) -> Ranks:
        found = {name: [part.get(name) for part in parts] for each in parts for name in each}
        return ranks({name: -sum(filter(None, own)) for name, own in found.items() if all(own)})

    seeds = {s for r in rankings for s in r.by_seed if all(s in o.by_seed for o in rankings)}
    by_seed = {seed: ranked([ranking.by_seed[seed] for ranking in rankings]) for seed in seeds}
    return Ranking(ranked([ranking.pooled for ranking in rankings]), by_seed)
