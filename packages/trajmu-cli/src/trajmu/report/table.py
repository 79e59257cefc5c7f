"""A table of the report, before it is written as HTML, CSV, Markdown or LaTeX."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import TypeAlias

from trajmu.results.cells import CONTROLS, RETRAINS, Cells, labels
from trajmu.results.measures import Measure
from trajmu.results.names import number

Order: TypeAlias = Callable[[str], float | None]

PARTIAL_MARK, NOISE_MARK = "†", "~"
_LEGEND = {
    NOISE_MARK: "As close to Retrain as the second Retrain is, so ranks among them are noise.",
    PARTIAL_MARK: "From only some runs: in the others it failed, wasn't run or is undefined.",
}


@dataclass(frozen=True)
class Entry:
    """One cell of a table.

    Attributes:
        aside: Follows the text in smaller type, as a spread does.
        mark: Points to a note.
        tone: A colour for the page. The text must say the same without it.
        data: The unrounded content for CSV, by what each part adds to the column's name.
    """

    text: str = "–"
    aside: str = ""
    mark: str = ""
    tone: str = ""
    data: Mapping[str, float | str | None] = field(default_factory=dict)

    def __str__(self) -> str:
        return f"{self.text}{self.mark} {self.aside}".strip()


@dataclass(frozen=True)
class Column:
    """``entry`` is called with a row's name. Neighbours of one ``group`` share a heading."""

    heading: str
    entry: Callable[[str], Entry]
    group: str = ""
    numeric: bool = True


@dataclass(frozen=True)
class Row:
    label: str
    entries: list[Entry]
    control: bool


@dataclass(frozen=True)
class Table:
    """Blocks of rows under columns. ``number`` is ours, and so may go into a file's name."""

    number: str
    title: str
    caption: str
    columns: Sequence[Column]
    blocks: list[list[Row]]
    notes: list[str]

    @property
    def rows(self) -> list[Row]:
        return [row for block in self.blocks for row in block]

    @property
    def widths(self) -> list[int]:
        """2 for a column with marks or asides, which a page sets apart to keep digits in line."""
        columns = zip(*(row.entries for row in self.rows), strict=True)
        return [1 + any(entry.mark or entry.aside for entry in column) for column in columns]

    def groups(self, widths: Sequence[int]) -> list[tuple[str, int]]:
        """Each upper heading and the width that it spans. Empty where there is none."""
        names = [c.group for c, n in zip(self.columns, widths, strict=True) for _ in range(n)]
        return [(name, len(list(run))) for name, run in groupby(names)] if any(names) else []


def tabulate(
    number: str,
    title: str,
    caption: str,
    columns: Sequence[Column],
    blocks: Sequence[Mapping[str, str]],
    notes: Sequence[str] = (),
) -> Table:
    """Fill in the columns for each block's rows, which are given as labels by name."""
    filled = [
        [
            Row(label, [column.entry(name) for column in columns], name in CONTROLS)
            for name, label in block.items()
        ]
        for block in blocks
        if block
    ]
    marks = {entry.mark for block in filled for row in block for entry in row.entries}
    legend = [f"{mark} {text}" for mark, text in _LEGEND.items() if mark in marks]
    return Table(number, title, caption, columns, filled, [*legend, *notes])


def method_blocks(cells: Cells, order: Order) -> list[dict[str, str]]:
    """The two retrains, then all other rows by rising ``order``, with those that have none last."""
    known = labels(cells)
    places = {name: order(name) for name in known if name not in RETRAINS}
    others = sorted(places, key=lambda name: (places[name] is None, places[name]))
    return [{name: known[name] for name in block if name in known} for block in (RETRAINS, others)]


def measured(measure: Measure, name: str, spell: Callable[[float], str] | None = None) -> Entry:
    """A mean, with its spread over seeds."""
    found = measure.of(name)
    if found is None:
        failed = any(cell.rows.get(name, {}).get("failed") for cell in measure.cells)
        return Entry("failed", tone="flagged") if failed else Entry()

    def text(value: float) -> str:
        return spell(value) if spell else number(value, like=found.mean)

    partial = found.n_cells < len(measure.cells)
    data: dict[str, float] = {"": found.mean}
    if found.spread is not None:
        data["sd"] = found.spread
    if partial:
        data["share of runs"] = found.n_cells / len(measure.cells)
    aside = "" if found.spread is None else f"±{text(found.spread)}"
    return Entry(text(found.mean), aside, PARTIAL_MARK if partial else "", data=data)


def column_of(
    heading: str, measure: Measure, group: str = "", spell: Callable[[float], str] | None = None
) -> Column:
    return Column(heading, lambda name: measured(measure, name, spell), group)
