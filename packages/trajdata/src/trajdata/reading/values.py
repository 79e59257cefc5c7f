"""Small things that several forms need."""

import re
from collections.abc import Iterable
from importlib import import_module
from types import ModuleType

from pyproj import Transformer
from pyproj.exceptions import ProjError

from trajdata.arrays import Floats, Texts
from trajdata.errors import DataError

#: How pandas, R, spreadsheets and databases write a missing value. Nan, though, is a name.
MISSING = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "NaN", "nan", "None", r"\N")
EXPONENT = re.compile(r"\d[.,]?(?P<decimals>\d*)(?P<e>[Ee])\+(?P<power>\d\d)")


def refuse_rounded(role: str, ids: Iterable[str], way_out: str = "") -> None:
    """Ids such as 1.37E+18 have lost the digits that told them apart."""
    for number in filter(None, map(EXPONENT.fullmatch, ids)):
        # A small e comes from a program that prints a whole float, which is exact to 15 digits.
        if int(number["power"]) > max(len(number["decimals"]), 14 if number["e"] == "e" else 0):
            raise DataError(
                f"a spreadsheet has rounded the {role} ids to {number[0]}, which merges {role}s: "
                f"export them again as text{way_out}"
            )


def distinct(ids: Texts) -> Texts:
    """The same ids, with ``#2``, ``#3``... after those that repeat."""
    taken = set(ids)
    if len(taken) == len(ids):
        return ids
    copies: dict[str, int] = {}
    renamed = ids.copy()
    for i, name in enumerate(ids):
        while name in copies and renamed[i] in taken:
            copies[name] += 1
            renamed[i] = f"{name}#{copies[name]}"
        copies.setdefault(name, 1)
    return renamed


def to_wgs84(x: Floats, y: Floats, crs: str) -> tuple[Floats, Floats]:
    try:
        return Transformer.from_crs(crs, "EPSG:4326", always_xy=True).transform(x, y)
    except ProjError as error:
        raise DataError(f"unknown CRS {crs[:60]!r}: give a code such as EPSG:32629") from error


def extra(module: str, feature: str, file: str) -> ModuleType:
    """The optional library that reads this file."""
    try:
        return import_module(module)
    except ImportError as error:
        raise DataError(
            f"reading {file} needs the optional feature {feature!r}: pip install {module}"
        ) from error
