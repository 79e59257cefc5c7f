"""Any table as one SQL relation of text cells, and where in a text file its header is."""

import csv
import glob
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path
from tempfile import mkdtemp
from typing import Literal, TypeAlias

from trajdata.database import Database, identifier, literal
from trajdata.errors import DataError
from trajdata.reading import limits
from trajdata.reading.sources import File

#: For each role that a column can play, its usual names as `plain` spells them, best first.
Vocabulary: TypeAlias = Mapping[str, Sequence[str]]

#: A separator that no text holds: each line is one cell.
WHOLE_LINES = "\x1f"
FRAME = "frame"
SEPARATORS = ",;\t|"
_TYPED: dict[str, Literal["parquet", "json"]] = {
    ".parquet": "parquet",
    ".pq": "parquet",
    ".jsonl": "json",
    ".ndjson": "json",
    ".json": "json",
}
TABLE_SUFFIXES = {"", ".csv", ".tsv", ".tab", ".txt", ".dat", *_TYPED}
_HEAD_CHARACTERS = 100_000
_HEAD_ROWS = 50


@dataclass(frozen=True)
class Layout:
    """A table's columns and, for text, its separator and the number of rows above its data."""

    names: tuple[str, ...]
    kind: Literal["text", "parquet", "json", "frame"] = "text"
    separator: str = ","
    skip: int = 0

    def find(self, vocabulary: Vocabulary) -> dict[str, int]:
        """The column of each role that has one."""
        names = [plain(name) for name in self.names]
        return {
            role: names.index(name)
            for role, usual in vocabulary.items()
            if (name := next((name for name in usual if name in names), None)) is not None
        }

    def listing(self) -> str:
        shown = ", ".join(repr(name[:30]) for name in self.names[:25])
        return shown + (", ..." if len(self.names) > 25 else "")

    def scan(self, files: Sequence[File]) -> str:
        """A relation of the cells ``c0``, ``c1``... and ``file_index``, ``blank``, ``ragged``."""
        cells = [f"c{i}" for i in range(len(self.names))]
        if self.kind == "text":
            rows, ragged = self._text(files, cells), self._ragged(cells)
        else:
            rows, ragged = self._typed(files, cells), "false"
        blank = " AND ".join(f"words({cell}) IS NULL" for cell in cells)
        # Within a condition, the test stops at the first cell that holds something.
        return f"(SELECT *, if({blank}, true, false) AS blank, {ragged} AS ragged FROM ({rows}))"

    def _text(self, files: Sequence[File], cells: list[str]) -> str:
        # Lenient, so that a broken row arrives and is counted. DuckDB pads short rows only when
        # it reads on one thread, if a cell may hold a line break.
        return f"""
            SELECT *, file_index FROM read_csv({_paths(files)},
                columns={_as_text([*cells, "beyond"])}, delim={literal(self.separator)},
                quote='"', escape='"', skip={self.skip}, header=false, auto_detect=false,
                hive_partitioning=false, compression='none', null_padding=true,
                strict_mode=false, parallel=false, max_line_size={limits.MAX_ROW_BYTES},
                buffer_size={2 * limits.MAX_ROW_BYTES})"""

    def _ragged(self, cells: list[str]) -> str:
        # A quote that is never closed would otherwise swallow the rows below it, uncounted.
        cell = f"[^{self.separator}\\n]*"
        whole_row = literal(f"\\n{cell}([{self.separator}]{cell}){{{len(cells) - 1}}}(\\n|$)")
        swallows = " OR ".join(
            f"(contains({cell}, chr(10)) AND regexp_matches({cell}, {whole_row}))" for cell in cells
        )
        return f"""CASE WHEN {swallows} THEN error('a quote is opened and never closed')
                   ELSE words(beyond) IS NOT NULL END"""

    def _typed(self, files: Sequence[File], cells: list[str]) -> str:
        casts = ", ".join(
            f"{identifier(name)}::VARCHAR AS {cell}"
            for name, cell in zip(self.names, cells, strict=True)
        )
        if self.kind == "frame":
            return f"SELECT {casts}, 0 AS file_index FROM {FRAME}"
        return f"SELECT {casts}, file_index FROM {_typed_source(self.kind, files, self.names)}"


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """A column's name without case, punctuation or a unit in brackets."""
    return re.sub(r"(?<=.)[(\[].*|[\W_]", "", name.casefold())


def layout_of(database: Database, file: File, vocabulary: Vocabulary) -> Layout:
    """The file's layout. In text, the header is the early row that names the most roles."""
    if kind := _TYPED.get(file.suffix):
        return Layout(column_names(database, _typed_source(kind, [file])), kind)
    head = head_of(file)
    layouts = [
        Layout(tuple(row), separator=separator, skip=number)
        for separator in SEPARATORS
        for number, row in enumerate(rows_of(head, separator), start=1)
    ]
    header = max(layouts, key=lambda layout: len(layout.find(vocabulary)))
    return header if header.find(vocabulary) else max(layouts, key=lambda row: len(row.names))


def head_of(file: File) -> str:
    if file.suffix in (".xlsx", ".xls", ".ods"):
        raise DataError(f"{file.name} is a spreadsheet: save it as CSV")
    try:
        with file.path.open(encoding="utf-8-sig") as stream:
            head = stream.read(_HEAD_CHARACTERS)
    except UnicodeDecodeError as error:
        raise DataError(f"{file.name} is not UTF-8 text: save it as UTF-8") from error
    return head or "\n"


def rows_of(head: str, separator: str) -> list[list[str]]:
    rows = csv.reader(io.StringIO(head), delimiter=separator, skipinitialspace=True)
    return list(islice(rows, _HEAD_ROWS))


def column_names(database: Database, source: str) -> tuple[str, ...]:
    return tuple(database.sql(f"FROM {source}").columns)


def as_csv(rows: Iterable[Sequence[object]], name: str, scratch: Path) -> File:
    """These rows as a file, so that what is no table is read as one from here on."""
    path = Path(mkdtemp(dir=scratch)) / "rows.csv"
    with path.open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream).writerows(rows)
    return File(path, name)


def _typed_source(kind: str, files: Sequence[File], names: Sequence[str] = ()) -> str:
    if kind == "parquet":
        return f"read_parquet({_paths(files)}, hive_types_autocast=false)"
    # As text, or DuckDB would guess at the order of day and month.
    columns = f"columns={_as_text(names)}, " if names else ""
    return f"read_json({_paths(files)}, {columns}maximum_object_size={limits.MAX_ROW_BYTES})"


def _as_text(names: Sequence[str]) -> str:
    return "{" + ", ".join(f"{literal(name)}: 'VARCHAR'" for name in names) + "}"


def _paths(files: Sequence[File]) -> str:
    return "[" + ", ".join(literal(glob.escape(str(file.path))) for file in files) + "]"
