"""The rows of a table: Retrain, the three controls, and the methods that were asked for."""

from dataclasses import asdict, dataclass

import unlearn
from trajmu.errors import SettingsError
from trajmu.study.settings import Study


@dataclass(frozen=True)
class Entrant:
    """``name`` is a row's key in the results, and ``label`` its spelling in a table."""

    name: str
    label: str
    method: unlearn.Method


RETRAIN = Entrant("retrain", "Retrain", unlearn.Retrain())
ORIGINAL = Entrant("original", "Original", unlearn.Original())
#: Rebuilds the pre-trained stages too, from another seed, so it never saw the forget set.
SECOND_RETRAIN = Entrant("secondretrain", "Second Retrain", unlearn.Retrain())
SHORT_RETRAIN = Entrant("shortretrain", "Short Retrain", unlearn.Retrain(budget=0.1))
_ALWAYS = (RETRAIN, ORIGINAL, SECOND_RETRAIN, SHORT_RETRAIN)


def entrants(study: Study) -> list[Entrant]:
    found = {entrant.name: entrant for entrant in _ALWAYS}
    for wanted in study.methods or unlearn.METHODS:
        if isinstance(wanted, str):
            try:
                method = unlearn.get(wanted, study.variant)
            except unlearn.SetupError as error:
                raise SettingsError(str(error)) from None
            entrant = Entrant(method.name, method.label, method)
        else:
            entrant = _with_own_settings(wanted)
        found.setdefault(entrant.name, entrant)
    return list(found.values())


def _with_own_settings(method: unlearn.Method) -> Entrant:
    """Named with its settings, so that a study can compare a method with itself."""
    default = asdict(type(method)())
    changed = [f"{key}={value!r}" for key, value in asdict(method).items() if value != default[key]]
    suffix = f"({', '.join(changed)})" if changed else ""
    return Entrant(method.name + suffix, method.label + suffix, method)
