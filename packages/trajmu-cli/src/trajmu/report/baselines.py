"""The classical baselines, beside the original model."""

from trajmu.report.table import Table, column_of, tabulate
from trajmu.report.wording import metric_direction
from trajmu.results.cells import Cells, split
from trajmu.results.measures import Measure, figure
from trajmu.results.names import metric_name, title


def baseline_table(table_number: str, cells: Cells) -> Table:
    """For the cells of one task."""
    # In a namespace of their own, since nothing stops a baseline from being called "original".
    classical = {f"baseline {label}": label for cell in cells for label in cell.baselines}

    def unseen(some: Cells, metric: str) -> Measure:
        model, baseline = (figure("metrics", "unseen", metric, baseline=b) for b in (False, True))
        return Measure(
            some,
            lambda c, name: baseline(c, classical[name]) if name in classical else model(c, name),
        )

    datasets = split(cells, "dataset")
    columns = [
        column_of(metric_name(m), unseen(some, m), some[0]["dataset"] if datasets[1:] else "")
        for some in datasets
        for m in cells[0]["metrics"]
    ]
    rows = [row for cell in cells for row in cell.baselines.values()]
    return tabulate(
        table_number,
        title(cells[0]["task"]),
        f"On unseen trips, {metric_direction(cells)} and {metric_direction(cells, 1)}.",
        columns,
        [{"original": f"{cells[0]['model']}, before forgetting"}, classical],
        list(dict.fromkeys(f"Failed: {r['label']} ({r['failed']})" for r in rows if r["failed"])),
    )
