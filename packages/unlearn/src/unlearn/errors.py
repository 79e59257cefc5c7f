"""What the library raises and warns with."""

from collections.abc import Sequence


class SetupError(ValueError):
    """The arguments cannot work. ``problems`` lists every cause that was found."""

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        if len(self.problems) == 1:
            return self.problems[0]
        return "\n- ".join([f"{len(self.problems)} problems:", *self.problems])


class Diverged(ArithmeticError):
    """A loss or a weight stopped being finite. ``history`` has the epochs before that."""

    def __init__(self, reason: str, history: Sequence[dict[str, float]] = ()) -> None:
        super().__init__(reason)
        self.history = list(history)


class UnlearningWarning(UserWarning):
    """A run finished, but its model is unlikely to be what was wanted."""


def require(*conditions: tuple[bool, str]) -> None:
    """Raise one error with the message of every condition that does not hold."""
    problems = [message for holds, message in conditions if not holds]
    if problems:
        raise SetupError(*problems)
