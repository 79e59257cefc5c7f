"""Roads in GeoJSON, Shapefile and GeoPackage, in any CRS."""

import struct
from dataclasses import replace
from typing import Any

import numpy as np

from trajdata import ragged
from trajdata.arrays import Floats, Texts
from trajdata.errors import DataError
from trajdata.geometry import to_wgs84
from trajdata.reading.account import Account
from trajdata.reading.roads.columns import lines_of, roles_of
from trajdata.reading.roads.extras import extra
from trajdata.reading.roads.lines import Lines, usable
from trajdata.reading.sources import File
from trajdata.reading.tables import Layout

_LINE, _MULTI_LINE = 2, 5


def gis_lines(file: File, account: Account) -> Lines:
    pyogrio = extra("pyogrio", "gis", file.name)
    try:
        layer = _layer_of(pyogrio.list_layers(file.path).tolist(), file)
        meta, _, shapes, fields = pyogrio.raw.read(file.path, layer=layer, force_2d=True)
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        raise DataError(f"{file.name} is not a readable GIS file: {error}") from error
    found = roles_of(Layout(tuple(meta["fields"])), account)
    found.pop("geometry", None)

    by_feature = [_parts(shape) for shape in shapes]
    n_parts = np.array([len(parts) for parts in by_feature], dtype=np.int64)
    account.count("features that are not lines", int((n_parts == 0).sum()))
    if not n_parts.any():
        raise DataError(f"{file.name} holds no lines")
    feature = np.repeat(np.arange(len(shapes)), n_parts)
    parts = [part for parts in by_feature for part in parts]
    lon, lat = np.concatenate(parts).T
    if meta["crs"]:
        lon, lat = to_wgs84(lon, lat, meta["crs"])
    account.understood["coordinates"] = meta["crs"][:60] if meta["crs"] else "no CRS: degrees"

    cells = {role: _texts(fields[i])[feature] for role, i in found.items()}
    if "id" not in cells and "key" not in cells:
        cells["id"] = feature.astype(str).astype(object)
    if n_parts.max() > 1:
        # Node ids belong to whole features, not to their parts.
        cells.pop("source", None)
    offsets = ragged.offsets_of([len(part) for part in parts])
    lines = lines_of(cells, lon, lat, offsets, lambda i: f"{file.name}, feature {feature[i] + 1}")
    return lines if lines.ends is not None else _cut_at_junctions(usable(lines, account))


def _layer_of(layers: list[list[Any]], file: File) -> str:
    names = [name for name, kind in layers if kind and ("LineString" in kind or kind == "Unknown")]
    names = [name for name in names if name.lower() in ("edges", "roads")] or names
    if len(names) != 1:
        found = ", ".join(f"{name} ({kind})" for name, kind in layers)
        raise DataError(f"{file.name} must hold one layer of lines, or one named roads: {found}")
    return str(names[0])


def _parts(wkb: bytes | None) -> list[Floats]:
    """The lines of a two-dimensional geometry, which GDAL gives in little-endian WKB."""
    kind, count = struct.unpack_from("<II", wkb, 1) if wkb else (0, 0)
    if wkb is None or kind not in (_LINE, _MULTI_LINE):
        return []
    at, parts = (0, []) if kind == _LINE else (9, [])
    for _ in range(1 if kind == _LINE else count):
        (n_vertices,) = struct.unpack_from("<I", wkb, at + 5)
        parts.append(np.frombuffer(wkb, "<f8", 2 * n_vertices, at + 9).reshape(-1, 2))
        at += 9 + 16 * n_vertices
    return parts


def _texts(values: Any) -> Texts:
    def text(value: object) -> str:
        # A column of integers with a gap arrives as floats.
        if isinstance(value, float):
            return "" if np.isnan(value) else repr(value).removesuffix(".0")
        return "" if value is None else str(value)

    return np.array([text(value) for value in values.tolist()], dtype=object)


def _cut_at_junctions(lines: Lines) -> Lines:
    """Cut where another line ends at, or passes through, a vertex. Pieces get ``#2``, ``#3``..."""
    place, is_end = lines.places(), ragged.ends(lines.offsets)
    steps = np.delete(np.stack([place[:-1], place[1:]], axis=1), lines.offsets[1:-1] - 1, axis=0)
    links = np.unique(np.sort(steps[steps[:, 0] != steps[:, 1]]), axis=0)
    is_junction = np.bincount(links.ravel(), minlength=place.max() + 1) > 2
    is_junction[place[is_end]] = True
    cut = is_junction[place] & ~is_end & (np.diff(place, prepend=-1) != 0)

    starts = np.union1d(lines.offsets[:-1], np.flatnonzero(cut))
    line = lines.offsets.searchsorted(starts, "right") - 1
    stops = np.minimum(np.append(starts[1:], len(place)) + 1, lines.offsets[line + 1])
    vertices, offsets = ragged.ranges(starts, stops - starts)
    piece = np.arange(len(line)) - line.searchsorted(line) + 1
    ids = lines.ids[line]
    return replace(
        lines,
        ids=np.where(piece > 1, ids + "#" + piece.astype(str).astype(object), ids),
        lon=lines.lon[vertices],
        lat=lines.lat[vertices],
        offsets=offsets,
        highway=lines.highway[line],
        oneway=None if lines.oneway is None else lines.oneway[line],
    )
