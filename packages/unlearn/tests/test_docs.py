import doctest
import importlib
import pkgutil
import re
from pathlib import Path

import pytest

import unlearn


def test_the_readmes_examples(capsys):
    readme = (Path(__file__).parents[1] / "README.md").read_text(encoding="utf-8")
    code = "\n".join(re.findall(r"```python\n(.*?)```", readme, flags=re.DOTALL))
    with pytest.warns(unlearn.UnlearningWarning, match="Regrow raised the retain loss"):
        exec(code, {})
    assert capsys.readouterr().out == "no trace found\n"


def test_the_docstrings_examples():
    modules = pkgutil.walk_packages(unlearn.__path__, "unlearn.")
    results = [doctest.testmod(importlib.import_module(module.name)) for module in modules]
    assert sum(result.attempted for result in results) > 0
    assert sum(result.failed for result in results) == 0
