"""How close a method comes to retraining: SimScore, a method's mean score, and ranks."""

import math
from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import TypeVar

_Name = TypeVar("_Name")

HIGHER_IS_BETTER: Mapping[str, bool] = MappingProxyType(
    {
        "mr": False,
        "hr10": True,
        "sed_m": False,
        "range_f1": True,
        "f1": True,
        "acc": True,
        "mae_m": False,
    }
)


def simscore(value: float | None, reference: float | None) -> float | None:
    """The smaller of two results over the larger, and 1 when both are 0.

    It is ``None`` when either is undefined (``None`` or NaN).

    >>> simscore(2.0, 2.5), simscore(0, 0), simscore(None, 2.5)
    (0.8, 1.0, None)
    """
    value, reference = _defined(value), _defined(reference)
    if value is None or reference is None:
        return None
    low, high = sorted((value, reference))
    if low < 0:
        raise ValueError(f"SimScore needs results of 0 or more, not {low}")
    return low / high if high else 1.0


def mean_simscore(
    values: Iterable[float | None], references: Iterable[float | None]
) -> float | None:
    """A method's score: the plain mean SimScore of its results against Retrain's, pair by pair.

    A result that is undefined for Retrain is left out, for every method alike. The score is
    ``None`` when that leaves nothing, or when the method lacks a result that Retrain has.

    >>> mean_simscore([1.0, 0.25, None], [1.0, 0.5, None])
    0.75
    """
    scores = []
    for value, reference in zip(values, references, strict=True):
        if (score := simscore(value, reference)) is not None:
            scores.append(score)
        elif _defined(reference) is not None:
            return None
    return math.fsum(scores) / len(scores) if scores else None


def ranks(scores: Mapping[_Name, float | None]) -> dict[_Name, int | None]:
    """Rank 1 for the highest score. Equal scores share a rank, and an undefined score has none.

    >>> ranks({"ssd": 0.9, "badt": 0.9, "topk": 0.4, "neggrad": None})
    {'ssd': 1, 'badt': 1, 'topk': 3, 'neggrad': None}
    """
    defined = {name: s for name, score in scores.items() if (s := _defined(score)) is not None}
    return {
        name: 1 + sum(other > defined[name] for other in defined.values())
        if name in defined
        else None
        for name in scores
    }


def _defined(value: float | None) -> float | None:
    if value is None or math.isnan(value):
        return None
    if math.isinf(value):
        raise ValueError(f"a result must be finite or undefined, not {value}")
    return float(value)
