"""How names and numbers are spelt for a reader."""

_METRICS = {
    "mr": "MR",
    "hr10": "HR@10",
    "sed_m": "SED (m)",
    "range_f1": "range F1",
    "f1": "F1",
    "acc": "Acc",
    "mae_m": "MAE (m)",
}
# Invisible, but part of the spelling in Persian and in Indic scripts.
_JOINERS = "\u200c\u200d"


def metric_name(key: str) -> str:
    """A plug-in's metric goes by its key."""
    return _METRICS.get(key, key)


def title(name: str) -> str:
    return name[:1].upper() + name[1:]


def number(value: float | None, decimals: int = 3, *, like: float | None = None) -> str:
    """With one decimal from 10 up. A spread is written ``like`` its mean."""
    if value is None:
        return "-"
    return f"{value:.{decimals if abs(value if like is None else like) < 10 else 1}f}"


def percent(share: float) -> str:
    return f"{share:.{1 if share < 0.0095 else 0}%}"


def printable(text: str) -> str:
    """On one line, and free of the control codes that steer a terminal or reverse a sentence."""
    return "".join(
        c if c.isprintable() or c in _JOINERS else " " if c.isspace() else "\ufffd" for c in text
    )
