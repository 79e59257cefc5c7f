"""DuckDB, set up the same way for every reader and writer."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

import duckdb
import numpy as np
from numpy.typing import NDArray

from trajdata.errors import DataError

Database: TypeAlias = duckdb.DuckDBPyConnection

# Beyond this DuckDB moves its tables to the temporary folder.
_MEMORY = "1GB"
_MAX_THREADS = 8

_SETUP = r"""
SET TimeZone = 'UTC';
SET Calendar = 'gregorian';
SET enable_progress_bar = false;

CREATE MACRO words(cell) AS nullif(trim(cell), '');

CREATE MACRO number(cell) AS coalesce(
    try_cast(cell AS DOUBLE), try_cast(translate(cell, ',−', '.-') AS DOUBLE));

-- Lists, tuples, GeoJSON and WKT all become JSON, which parses four times faster than a cast.
-- WKT is taken apart without a capturing group, which would triple the time.
CREATE MACRO innermost(cell) AS trim(split_part(split_part(cell, '(', -1), ')', 1), E' \t\r\n');
CREATE MACRO wkt_as_json(cell) AS CASE
    WHEN regexp_matches(cell, '(?i)LINESTRING[ ZM]*\(\s*\(?[^()]*\d[^()]*\)?\s*\)\s*$')
    THEN '[[' || regexp_replace(
        regexp_replace(innermost(cell), '\s*,\s*', '],[', 'g'), '\s+', ',', 'g') || ']]' END;
CREATE MACRO coordinates(cell) AS try(from_json(CASE
    WHEN starts_with(cell, '[[') THEN cell
    WHEN regexp_matches(cell, '(?i)LINESTRING[ ZM]*\(') THEN wkt_as_json(cell)
    ELSE regexp_extract(translate(cell, '()', '[]'), '(?s)\[.*\]')
END, '[["double"]]'));
"""


@contextmanager
def connect(subject: object) -> Iterator[Database]:
    """A private database that fetches nothing, and whose input errors name ``subject``."""
    with TemporaryDirectory(prefix="trajdata-") as spill:
        config: dict[str, Any] = {
            "autoinstall_known_extensions": False,
            "python_enable_replacements": False,
            "memory_limit": _MEMORY,
            "temp_directory": spill,
            "threads": min(os.cpu_count() or 1, _MAX_THREADS),
        }
        with duckdb.connect(config=config) as database:
            database.execute(_SETUP)
            try:
                yield database
            except (duckdb.InvalidInputException, duckdb.IOException) as error:
                raise DataError(f"{subject}: {_cause(str(error))}") from error


def literal(text: object) -> str:
    """This text as an SQL string."""
    return "'" + str(text).replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def fetch(database: Database, query: str) -> list[NDArray[Any]]:
    """The result's columns as plain arrays, in which a null is NaN or empty text."""
    columns = database.execute(query).fetchnumpy().values()
    return [np.ma.filled(column, "" if column.dtype == object else np.nan) for column in columns]


def _cause(message: str) -> str:
    """One line in place of DuckDB's page, whose advice is about options that users don't have."""
    line = re.search(r"Error on Line: (\d+)", message)
    place = f"row {line[1]}" if line else "a row"
    if "Invalid unicode" in message:
        return f"{place} is not UTF-8 text: save the file as UTF-8"
    if limit := re.search(r"Maximum line size of (\d+)", message):
        return f"{place} is longer than the limit of {int(limit[1]):,} bytes"
    return message.splitlines()[0].partition("Error: ")[2][:200]
