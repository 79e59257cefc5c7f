"""The tables of leak against cost."""

from dataclasses import replace

from trajmu.report.table import Column, Entry, Table, column_of, measured, method_blocks, tabulate
from trajmu.report.wording import listed
from trajmu.results import Record
from trajmu.results.cells import RETRAINS, Cells, labels
from trajmu.results.findings import quality, tally, trace, verdicts
from trajmu.results.measures import Measure, figure, time_share
from trajmu.results.names import metric_name, number, percent, title

CANARY_LEVEL = 0.05


def leak_table(table_number: str, heading: str, cells: Cells) -> Table:
    """For the cells of one dataset, task and scenario, with the cheapest method first."""
    metric, cost = cells[0]["metrics"][0], Measure(cells, time_share)
    columns = [column_of("Time", cost, spell=percent)]
    if audited(cells):
        columns += [
            Column("AUC", lambda name: _auc(cells, name)),
            Column("Verdict", lambda name: _verdict(cells, name), numeric=False),
        ]
    if has_canaries(cells):
        columns.append(Column("Canaries found", lambda name: _canaries(cells, name)))
    unseen = Measure(cells, figure("metrics", "unseen", metric))
    columns.append(column_of(f"Unseen {metric_name(metric)}", unseen))
    columns.append(Column("Quality", lambda name: _quality(cells, name), numeric=False))

    reasons = [
        f"No audit of {row['label'] if audited(cells) else 'any model'}: {reason}."
        for cell in cells
        for row in cell.rows.values()
        if not row["failed"] and (reason := row["undefined"].get("audit"))
    ]
    blocks = method_blocks(cells, cost.mean)
    caption = (
        f"{title(listed('ratio', cells))}; {listed('seed', cells)}. Time is a share of Retrain's."
    )
    return tabulate(table_number, heading, caption, columns, blocks, list(dict.fromkeys(reasons)))


def audited(cells: Cells) -> bool:
    return any(verdicts(cells, name) for name in labels(cells))


def has_canaries(cells: Cells) -> bool:
    return any(canary_tests(cells, name) for name in labels(cells))


def canary_tests(cells: Cells, name: str) -> list[Record]:
    return [row["canaries"] for cell in cells if (row := cell.row(name)) and row["canaries"]]


def _auc(cells: Cells, name: str) -> Entry:
    """The interval is in the chart, and in the CSV file."""
    entry = measured(Measure(cells, figure("audit", "auc")), name, lambda auc: number(auc, 2))
    ends = {end: Measure(cells, figure("audit", end)).mean(name) for end in ("low", "high")}
    return replace(entry, data={**entry.data, **ends})


def _verdict(cells: Cells, name: str) -> Entry:
    found = verdicts(cells, name)
    if not found:
        return Entry()
    text = tally(cells, name) if len(set(found)) > 1 else found[0]
    return Entry(text, tone=tone(cells, name), data={"": text})


def tone(cells: Cells, name: str) -> str:
    """The name of the colour for what a method's audits add up to."""
    return str(trace(cells, name)).replace(" ", "-")


def _quality(cells: Cells, name: str) -> Entry:
    found = None if name in RETRAINS else quality(cells, name)
    if found is None:
        return Entry()
    return Entry(found, tone="" if found == "kept" else "flagged", data={"": found})


def _canaries(cells: Cells, name: str) -> Entry:
    """A seed's cells share their canaries, so their tests are counted and never merged."""
    tests = canary_tests(cells, name)
    right = sum(test["right"] for test in tests)
    guesses = right + sum(test["wrong"] for test in tests)
    if not guesses:
        return Entry()
    p_values = [test["p_value"] for test in tests]
    aside = f"p<{CANARY_LEVEL} in {sum(p < CANARY_LEVEL for p in p_values)} of {len(tests)}"
    if len(tests) == 1:
        aside = "p<0.001" if p_values[0] < 0.001 else f"p={p_values[0]:.3f}"
    return Entry(
        percent(right / guesses), aside, data={"": right / guesses, "least p": min(p_values)}
    )
