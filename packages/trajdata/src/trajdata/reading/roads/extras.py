"""Libraries that only some road files need."""

from importlib import import_module
from types import ModuleType

from trajdata.errors import DataError


def extra(module: str, feature: str, file: str) -> ModuleType:
    """The optional library that reads this file."""
    try:
        return import_module(module)
    except ImportError as error:
        raise DataError(
            f"reading {file} needs the optional feature {feature!r}: pip install {module}"
        ) from error
