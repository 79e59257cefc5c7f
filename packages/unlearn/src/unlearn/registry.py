"""Methods by name, in their authors' settings or in the study's."""

import dataclasses
import difflib
from collections.abc import Iterable, Mapping
from typing import Any

from unlearn.errors import SetupError
from unlearn.method import Method, plain_name
from unlearn.methods.baselines import FineTune, NegGrad, Original, Retrain
from unlearn.methods.distillation import SCRUB, BadT
from unlearn.methods.gdrgma import GDRGMA
from unlearn.methods.regrow import Regrow
from unlearn.methods.selective import SSD, RandomK, SFROn, TopK

_CLASSES: tuple[type[Method], ...] = (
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
METHODS: dict[str, type[Method]] = {method.name: method for method in _CLASSES}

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

    >>> get("GDR-GMA", variant="study", steepness=4.0)
    GDRGMA(epochs=2, steepness=4.0, gate_loss=None)
    """
    key = plain_name(name)
    if key not in METHODS:
        raise SetupError(f"unknown method {name!r}: {_hint(key, METHODS)}")
    if variant not in VARIANTS:
        raise SetupError(f"unknown variant {variant!r}: {_hint(variant, VARIANTS)}")
    method = METHODS[key]
    known = [field.name for field in dataclasses.fields(method)]
    if unknown := [setting for setting in settings if setting not in known]:
        raise SetupError(
            *(f"{method.label} has no setting {s!r}: {_hint(s, known)}" for s in unknown)
        )
    return method(**{**VARIANTS[variant].get(key, {}), **settings})


def _hint(wrong: str, known: Iterable[str]) -> str:
    nearest = difflib.get_close_matches(wrong, known, n=1)
    return f"did you mean {nearest[0]!r}?" if nearest else f"choose from [{', '.join(known)}]"
