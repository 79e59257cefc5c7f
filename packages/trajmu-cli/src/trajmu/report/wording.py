"""Phrases that several parts of the report share."""

from trajmu.results.cells import Cells, distinct
from trajmu.results.names import metric_name, title


def listed(key: str, cells: Cells) -> str:
    """Such as "seeds 0, 1, 2"."""
    values = sorted(distinct(cells, key))
    return f"{key}{'s' if values[1:] else ''} {', '.join(map(str, values))}"


def setting(cells: Cells, *, among: Cells) -> str:
    """Of cells with one scenario and dataset, such as "User", or "User on porto" among others."""
    several = len(distinct(among, "dataset")) > 1
    return title(cells[0]["scenario"]) + (f" on {cells[0]['dataset']}" if several else "")


def metric_direction(cells: Cells, which: int = 0) -> str:
    metric = cells[0]["metrics"][which]
    better = "higher" if cells[0].sign(metric) > 0 else "lower"
    return f"{better} {metric_name(metric)} is better"
