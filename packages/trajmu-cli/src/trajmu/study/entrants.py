"""The rows of a table: Retrain, the three controls, and the methods that were asked for."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import unlearn
from trajmu.errors import SettingsError
from trajmu.study.settings import Study
from unlearn.labels import clash, suffix


@dataclass(frozen=True)
class Entrant:
    """``name`` is a row's key in the results, and ``label`` its spelling in a table."""

    name: str
    label: str
    method: unlearn.Method


RETRAIN = Entrant("retrain", "Retrain", unlearn.Retrain())
ORIGINAL = Entrant("original", "Original", unlearn.Original())
SECOND_RETRAIN = Entrant("secondretrain", "Second Retrain", unlearn.Retrain())
SHORT_RETRAIN = Entrant("shortretrain", "Short Retrain", unlearn.Retrain(budget=0.1))
_ALWAYS = (RETRAIN, ORIGINAL, SECOND_RETRAIN, SHORT_RETRAIN)


def entrants(study: Study) -> list[Entrant]:
    found = {entrant.name: entrant for entrant in _ALWAYS}
    for wanted in _spelt_out(study):
        if isinstance(wanted, str):
            method = get_method(wanted, study.variant)
            entrant = Entrant(method.name, method.label, method)
        else:
            entrant = _with_own_settings(wanted, study.variant)
        first = found.setdefault(entrant.name, entrant)
        if problem := clash(entrant.label, entrant.method, first.method):
            raise SettingsError(problem)
    return list(found.values())


def get_method(name: str, variant: str, **settings: Any) -> unlearn.Method:
    try:
        return unlearn.get(name, variant, **settings)
    except unlearn.SetupError as error:
        raise SettingsError("; ".join(error.problems)) from None


def _spelt_out(study: Study) -> Iterator[str | unlearn.Method]:
    for wanted in study.methods or unlearn.DEFAULT_METHODS:
        is_all = isinstance(wanted, str) and wanted.lower() == "all"
        yield from unlearn.method_names() if is_all else [wanted]


def _with_own_settings(method: unlearn.Method, variant: str) -> Entrant:
    """Named with the settings that its bare name wouldn't give, so that both can be in a table."""
    if not isinstance(method, unlearn.Method):
        raise SettingsError(f"{method!r} is not a name or a method such as unlearn.SSD()")
    changed = suffix(method, unlearn.VARIANTS[variant].get(method.name))
    return Entrant(method.name + changed, method.label + changed, method)
