"""Ids of trips, users and nodes: those that are missing, rounded or repeated."""

import re
from collections.abc import Iterable

from trajdata.arrays import Texts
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
