"""Names stay text in every format."""

import csv
import html
import io
import re

import pytest
from markdown_it import MarkdownIt

from trajmu.report.exports import as_csv, as_latex, as_markdown, write_tables
from trajmu.report.table import Column, Entry, tabulate


def table_of(name, number="1"):
    column = Column(name, lambda _: Entry("-1.0", "±0.5", data={"": -1.0, "sd": 0.5}), name)
    return tabulate(number, name, name, [column], [{"key": name}], [f"Failed: {name}"])


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(1)", "\t=1", "\r=1", "a;=1", 'a;"=1'])
def test_no_cell_is_a_formula_whichever_separator_a_spreadsheet_expects(name):
    text = as_csv(table_of(name))
    _, (_, *numbers) = csv.reader(io.StringIO(text), quoting=csv.QUOTE_NONNUMERIC)
    assert numbers == [-1.0, 0.5]
    for delimiter in ",;":
        cells = {c for line in csv.reader(io.StringIO(text), delimiter=delimiter) for c in line}
        assert [c for c in cells - {"-1.0"} if c.strip(' "').startswith(tuple("=+-@"))] == []


def test_markdown_renders_a_name_as_it_was_written(hostile):
    name = hostile + " `c` ~~d~~ ![e](f) &amp; <http://g>"
    markdown = MarkdownIt().enable(["table", "strikethrough"])
    page = markdown.render(as_markdown(table_of(name)))
    tags = set(re.findall(r"<(\w+)", page))
    assert tags == {"p", "strong", "table", "thead", "tbody", "tr", "th", "td"}
    cells = map(html.unescape, re.findall(r"<td[^>]*>(.*)</td>", page))
    assert list(cells) == [name, "-1.0 ±0.5"]


def test_latex_has_no_command_but_our_own():
    text = as_latex(table_of("[1]\\input{x}^^5c $%&#_~\n\n*"))
    assert (
        r"{[}1{]}\textbackslash{}input\{x\}\textasciicircum{}\textasciicircum{}5c "
        r"\$\%\&\#\_\textasciitilde{}  {*} & -1.0 $\pm$0.5 \\"
    ) in text.splitlines()
    assert r"\input" not in text


def test_an_earlier_reports_tables_go_and_other_files_stay(tmp_path):
    write_tables([table_of("a", "4"), table_of("a", "A2")], tmp_path)
    (tmp_path / "table-4-edited.tex").touch()
    write_tables([table_of("a", "1")], tmp_path)
    names = {path.name for path in tmp_path.iterdir()}
    assert names == {"table-1.csv", "table-1.md", "table-1.tex", "table-4-edited.tex"}
