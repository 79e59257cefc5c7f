"""Tables as CSV, Markdown and LaTeX. Whatever a name holds, it stays text in each of them."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from trajdata import replacing
from trajmu.report.table import Column, Table
from trajmu.results.names import printable

# The last three would make a link or an emoji.
_MARKDOWN = re.compile(r"[\\`*_\[\]<>|&~#$]|@|:(?=\S)|(?<=www)\.", re.IGNORECASE)
_LATEX = str.maketrans(
    {character: "\\" + character for character in "#$%&_{}"}
    # After the \\ that ends a row, a [ or a * would be read as its option.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': "''",
        "±": r"$\pm$",
        "×": r"$\times$",
        "†": r"\dag{}",
        "–": "--",
    }
)


def as_csv(table: Table) -> str:
    """Unrounded, with a spread or a range in columns of its own."""
    rows = table.rows
    parts = [
        (index, part)
        for index in range(len(table.columns))
        for part in dict.fromkeys(["", *(part for row in rows for part in row.entries[index].data)])
    ]
    header: list[float | str | None] = [
        "Method",
        *(f"{_name(table.columns[i])} {part}".rstrip() for i, part in parts),
    ]
    body = [[row.label, *(row.entries[i].data.get(part) for i, part in parts)] for row in rows]
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    for line in (header, *body):
        writer.writerow(_spreadsheet(value) if isinstance(value, str) else value for value in line)
    return text.getvalue()


def as_markdown(table: Table) -> str:
    def line(texts: Iterable[str]) -> str:
        return f"| {' | '.join(map(_markdown, texts))} |"

    rule = "".join("--:|" if column.numeric else "---|" for column in table.columns)
    lines = [
        line(["Method", *map(_name, table.columns)]),
        f"|---|{rule}",
        *(line([row.label, *map(str, row.entries)]) for row in table.rows),
    ]
    heading = f"**Table {table.number}: {_markdown(table.title)}.** {_markdown(table.caption)}"
    return "\n\n".join([heading, "\n".join(lines), *map(_markdown, table.notes)]) + "\n"


def as_latex(table: Table) -> str:
    """A float for ``\\input``, which shrinks to the line if it must."""

    def line(texts: Iterable[str]) -> str:
        return " & ".join(map(_latex, texts)) + r" \\"

    head = [line(["Method", *(column.heading for column in table.columns)])]
    if groups := table.groups([1] * len(table.columns)):
        spans, rules, first = [], [], 2
        for name, width in groups:
            spans.append(rf" & \multicolumn{{{width}}}{{c}}{{{_latex(name)}}}")
            if name:
                rules.append(rf"\cmidrule(lr){{{first}-{first + width - 1}}}")
            first += width
        head = ["".join(spans) + r" \\", " ".join(rules), *head]
    body = [
        text
        for block in table.blocks
        for text in (r"\midrule", *(line([row.label, *map(str, row.entries)]) for row in block))
    ]
    alignment = "".join("r" if column.numeric else "l" for column in table.columns)
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}.",
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{_latex(table.title)}. {_latex(table.caption)}}}",
        rf"\label{{tab:trajmu-{table.number.lower()}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{l{alignment}}}",
        r"\toprule",
        *head,
        *body,
        r"\bottomrule",
        r"\end{tabular}}",
        *(rf"\par{{\footnotesize {_latex(note)}}}" for note in table.notes),
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def write_tables(tables: Sequence[Table], folder: Path) -> None:
    """Write each table in each format, and remove the tables of an earlier report."""
    written = set()
    for table in tables:
        for suffix, write in ((".csv", as_csv), (".md", as_markdown), (".tex", as_latex)):
            path = folder / f"table-{table.number.lower()}{suffix}"
            with replacing(path) as partial:
                partial.write_text(write(table), encoding="utf-8")
            written.add(path)
    for path in set(folder.glob("table-*")) - written:
        if re.fullmatch(r"table-[ab]?\d+\.(csv|md|tex)", path.name):
            path.unlink(missing_ok=True)


def _name(column: Column) -> str:
    return f"{column.group}: {column.heading}" if column.group else column.heading


def _spreadsheet(text: str) -> str:
    """A spreadsheet may split a line at semicolons, so what follows one is guarded too."""
    return re.sub(r"""(^|;)(?=[\s"]*[=+@-])""", r"\1'", printable(text))


def _markdown(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", printable(text))


def _latex(text: str) -> str:
    return printable(text).translate(_LATEX)
