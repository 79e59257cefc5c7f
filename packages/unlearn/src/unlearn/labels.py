"""What methods are called: in a look-up, and as rows of a table."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np


def plain_name(spelling: str) -> str:
    """Lower case without punctuation, but for a plus sign, which tells methods apart."""
    return "".join(filter(str.isalnum, spelling.lower().replace("+", "plus")))


def suffix(method: Any, usual: Mapping[str, Any] | None = None) -> str:
    """Such as ``(alpha=5)``: the fields that differ from ``usual``, or else from their defaults."""
    expected = {field.name: field.default for field in dataclasses.fields(method)}
    changed = [
        f"{name}={getattr(method, name)!r}"
        for name, value in {**expected, **(usual or {})}.items()
        if not _equal(getattr(method, name), value)
    ]
    return f"({', '.join(changed)})" if changed else ""


def clash(label: str, method: Any, other: Any) -> str | None:
    """What is wrong if two methods that would share a row are not the same one.

    ``==`` can't tell: it overlooks attributes that are not fields, and fails on arrays.
    """
    ours, theirs = vars(method), vars(other)
    alike = type(method) is type(other) and ours.keys() == theirs.keys()
    if alike and all(_equal(ours[name], theirs[name]) for name in ours):
        return None
    return (
        f"two different methods are both called {label}: give one a class with another label,"
        " or make what tells them apart a dataclass field"
    )


def _equal(one: Any, other: Any) -> bool:
    if one is other:
        return True
    if hasattr(one, "shape") or hasattr(other, "shape"):
        return np.array_equal(one, other)
    return bool(one == other)
