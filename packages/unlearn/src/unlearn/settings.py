"""Types for a method's settings, which carry the range that each must lie in."""

import dataclasses
import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from numbers import Integral, Real
from typing import Annotated, Any, Literal, NamedTuple, get_args, get_origin, get_type_hints


class Rule(NamedTuple):
    wording: str
    holds: Callable[[Any], bool]


def _number(wording: str, holds: Callable[[Any], bool]) -> Rule:
    return Rule(
        wording,
        lambda x: isinstance(x, Real) and not isinstance(x, bool) and math.isfinite(x) and holds(x),
    )


_POSITIVE = _number("a positive number", lambda x: x > 0)

Signed = Annotated[float, _number("a finite number", lambda x: True)]
Positive = Annotated[float, _POSITIVE]
PositiveOrNone = Annotated[
    float | None, Rule("a positive number or None", lambda x: x is None or _POSITIVE.holds(x))
]
NonNegative = Annotated[float, _number("zero or more", lambda x: x >= 0)]
Share = Annotated[float, _number("above 0 and at most 1", lambda x: 0 < x <= 1)]
ShareOrZero = Annotated[float, _number("from 0 to 1", lambda x: 0 <= x <= 1)]
Count = Annotated[
    int, _number("a whole number from 1", lambda x: isinstance(x, Integral) and x > 0)
]


def problems(settings: Any) -> Iterator[str]:
    """A message for each field of a dataclass that breaks its type's rule."""
    kinds = {field.name: field.type for field in dataclasses.fields(settings)}
    if any(isinstance(kind, str) for kind in kinds.values()):  # Postponed annotations.
        with suppress(NameError):  # Some name is known only to a type checker.
            kinds = get_type_hints(type(settings), include_extras=True)
    for field in dataclasses.fields(settings):
        value, options = getattr(settings, field.name), get_args(kinds[field.name])
        if get_origin(kinds[field.name]) is Literal and value not in options:
            yield f"{field.name} must be {' or '.join(map(repr, options))}: {value!r}"
        for rule in options:
            if isinstance(rule, Rule) and not rule.holds(value):
                yield f"{field.name} must be {rule.wording}: {value!r}"
