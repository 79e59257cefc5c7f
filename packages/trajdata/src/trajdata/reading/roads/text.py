"""Roads in tables: with a geometry column, as ``edgeOSM.txt``, or as arcs and nodes."""

from collections.abc import Mapping
from dataclasses import replace

from trajdata import ragged
from trajdata.database import Database, fetch
from trajdata.errors import DataError
from trajdata.reading import tables
from trajdata.reading.account import Account
from trajdata.reading.roads.columns import VOCABULARY, lines_of, roles_of
from trajdata.reading.roads.lines import Lines
from trajdata.reading.sources import File


def table_lines(database: Database, file: File, account: Account) -> Lines:
    layout = tables.layout_of(database, file, VOCABULARY)
    found = roles_of(layout, account)
    if "geometry" not in found:
        raise DataError(
            f"{file.name} has no column of road geometry (geometry, wkt or coordinates). "
            f"It has: {layout.listing()}"
        )
    geometry = f"c{found.pop('geometry')}"
    # One null vertex marks a line as unreadable, as opposed to absent.
    vertices = f"""CASE WHEN ragged THEN [NULL]
        WHEN words({geometry}) IS NOT NULL THEN coalesce(coordinates({geometry}), [NULL]) END"""
    cells = {role: f"c{i}" for role, i in found.items()}
    return _lines(database, file, layout.scan([file]), cells, vertices, layout.skip)


def edge_osm_lines(database: Database, file: File) -> Lines:
    """``id u v n lat lon lat lon ...``, with the classes in an optional ``wayTypeOSM.txt``."""
    cells = {"id": "cell[1]", "source": "cell[2]", "target": "cell[3]"}
    rows = _spaced(file)
    if (types := _beside(file, "wayTypeOSM.txt")).path.is_file() and not types.is_empty:
        kinds = f"SELECT cell[1] AS id, min(cell[2]) AS kind FROM {_spaced(types)} GROUP BY 1"
        rows = f"(FROM {rows} LEFT JOIN ({kinds}) ON id = cell[1] ORDER BY n)"
        cells["highway"] = "kind"
    vertices = """CASE WHEN len(cell) = 4 + 2 * number(cell[4])
        THEN [[number(cell[i + 1]), number(cell[i])] FOR i IN range(5, len(cell), 2)]
        ELSE [NULL] END"""
    return replace(_lines(database, file, rows, cells, vertices), is_directed=True)


def arc_lines(database: Database, file: File) -> Lines:
    """``from to`` in ``.arcs``, as row numbers of the ``lon lat`` in ``.nodes``."""
    nodes = _beside(file, f"{file.path.stem}.nodes")
    if not nodes.path.is_file():
        raise DataError(f"{file.name} needs {nodes.path.name} beside it")
    database.execute(
        "CREATE TABLE nodes AS SELECT n::TEXT AS node, [number(cell[1]), number(cell[2])] AS place "
        f"FROM {_spaced(nodes)}"
    )
    rows = f"""(SELECT arcs.*, [a.place, b.place] AS places FROM {_spaced(file)} AS arcs
        LEFT JOIN nodes a ON a.node = cell[1] LEFT JOIN nodes b ON b.node = cell[2] ORDER BY n)"""
    cells = {"source": "cell[1]", "target": "cell[2]"}
    return replace(_lines(database, file, rows, cells, "places"), is_directed=True)


def _beside(file: File, name: str) -> File:
    return File(file.path.with_name(name), name)


def _spaced(file: File) -> str:
    """A relation of each row's number ``n`` from 0, and the list ``cell``."""
    lines = tables.Layout(("line",), separator=tables.WHOLE_LINES).scan([file])
    return rf"""(SELECT row_number() OVER () - 1 AS n, regexp_extract_all(c0, '\S+') AS cell, blank
                 FROM {lines} WHERE NOT blank)"""


def _lines(
    database: Database,
    file: File,
    rows: str,
    cells: Mapping[str, str],
    vertices: str,
    rows_above: int = 0,
) -> Lines:
    texts = "".join(f', words({cell}) AS "{role}"' for role, cell in cells.items())
    database.execute(f"""CREATE TABLE roads AS
        SELECT blank, ({vertices})::DOUBLE[][] AS vertices {texts} FROM {rows}""")
    roles = "".join(f', "{role}"' for role in cells)
    row, lengths, *columns = fetch(
        database, f"SELECT rowid, coalesce(len(vertices), 0) {roles} FROM roads WHERE NOT blank"
    )
    if len(row) == 0:
        raise DataError(f"{file.name} has no rows of roads")
    lon, lat = fetch(
        database, "SELECT p[1], p[2] FROM (SELECT unnest(vertices) AS p FROM roads WHERE NOT blank)"
    )
    return lines_of(
        dict(zip(cells, columns, strict=True)),
        lon,
        lat,
        ragged.offsets_of(lengths),
        lambda line: f"{file.name}, row {row[line] + rows_above + 1}",
    )
