"""Methods by name, in their authors' settings or in the study's."""

import dataclasses
import difflib
from collections.abc import Iterable, Mapping
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from unlearn.errors import SetupError
from unlearn.labels import plain_name
from unlearn.method import Method
from unlearn.methods.baselines import FineTune, NegGrad, NegGradPlus, Original, Retrain, Rewind
from unlearn.methods.distillation import SCRUB, BadT
from unlearn.methods.gdrgma import GDRGMA
from unlearn.methods.noise import DLFD, UNSIR
from unlearn.methods.regrow import Regrow
from unlearn.methods.relabelling import RandLabel, SalUn
from unlearn.methods.selective import SSD, RandomK, SFROn, TopK

ENTRY_POINT_GROUP = "unlearn.methods"

_DEFAULT: tuple[type[Method], ...] = (
    Original,
    Retrain,
    FineTune,
    NegGrad,
    BadT,
    SCRUB,
    GDRGMA,
    TopK,
    RandomK,
    SFROn,
    SSD,
    Regrow,
)
_FURTHER: tuple[type[Method], ...] = (NegGradPlus, Rewind, RandLabel, SalUn, UNSIR, DLFD)
METHODS: dict[str, type[Method]] = {method.name: method for method in _DEFAULT + _FURTHER}
# The study's ten, Original and Regrow: those that need nothing but a loss and a distance.
DEFAULT_METHODS = tuple(method.name for method in _DEFAULT)

# Where each variant departs from a class's defaults.
VARIANTS: Mapping[str, Mapping[str, Mapping[str, Any]]] = {
    "authors": {},
    "study": {
        "badt": {"epochs": 10, "objective": "contrast", "retain_share": 1.0},
        "scrub": {
            "epochs": 10,
            "ascent_share": 1.0,
            "forget_loss_weight": 1.0,
            "forget_distance_weight": 0.1,
            "jitter": 0.0,
        },
        "gdrgma": {"epochs": 2},
        "sfron": {"ascend_every": 1, "loss_power": 0.0, "decay": "none"},
    },
}


def get(name: str, variant: str = "authors", **settings: Any) -> Method:
    """The method of this name, however it is capitalised or punctuated.

    A name that is not built in is looked up among the entry points of installed packages.

    >>> get("GDR-GMA", variant="study", steepness=4.0)
    GDRGMA(epochs=2, steepness=4.0, gate_loss=None)
    """
    key = plain_name(name)
    method = METHODS.get(key) or _installed(name)
    if variant not in VARIANTS:
        raise SetupError(f"unknown variant {variant!r}: {_hint(variant, VARIANTS)}")
    known = [field.name for field in dataclasses.fields(method)]
    if unknown := [setting for setting in settings if setting not in known]:
        raise SetupError(
            *(f"{method.label} has no setting {s!r}: {_hint(s, known)}" for s in unknown)
        )
    try:
        return method(**{**VARIANTS[variant].get(key, {}), **settings})
    except TypeError as error:  # A plug-in's setting has no default, or its class is abstract.
        raise SetupError(f"{method.label} can't be made: {error}") from error


def method_names() -> list[str]:
    """Every name that :func:`get` knows, built in and installed. Nothing is imported."""
    return list(dict.fromkeys([*METHODS, *sorted(_entry_points())]))


def _entry_points() -> dict[str, list[EntryPoint]]:
    found: dict[str, list[EntryPoint]] = {}
    for point in entry_points(group=ENTRY_POINT_GROUP):
        found.setdefault(plain_name(point.name), []).append(point)
    return found


def _installed(name: str) -> type[Method]:
    key = plain_name(name)
    points = _entry_points().get(key)
    if points is None:
        raise SetupError(f"unknown method {name!r}: {_hint(key, method_names())}")
    source = " and ".join(sorted({point.value for point in points}))
    if len({point.value for point in points}) > 1:
        raise SetupError(f"{source} are each installed as {name!r}: keep one")
    try:
        method = points[0].load()
    except Exception as error:  # Importing another package can raise anything.
        raise SetupError(f"{source} fails to load: {type(error).__name__}: {error}") from error
    if not (isinstance(method, type) and issubclass(method, Method)):
        raise SetupError(f"{source} is not a subclass of unlearn.Method")
    if method.name != key:
        raise SetupError(f"{source} is installed as {name!r}, but its label is {method.label!r}")
    return method


def _hint(wrong: str, known: Iterable[str]) -> str:
    nearest = difflib.get_close_matches(wrong, known, n=1)
    return f"did you mean {nearest[0]!r}?" if nearest else f"choose from [{', '.join(known)}]"
