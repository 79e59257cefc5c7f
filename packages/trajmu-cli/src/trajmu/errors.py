"""What trajmu raises for a mistake in its settings, and how it words a misspelt name."""

import difflib
from collections.abc import Collection


class SettingsError(ValueError):
    """A setting can't work. The message names it."""


def require_known(kind: str, name: str, known: Collection[str]) -> None:
    if name not in known:
        nearest = difflib.get_close_matches(name.lower(), known, n=1)
        hint = f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(known)}"
        raise SettingsError(f"unknown {kind} {name!r}: {hint}")
