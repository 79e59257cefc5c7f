import doctest
import importlib
import pkgutil
import re
import warnings
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.data import TensorDataset, random_split

import unlearn


def test_the_readmes_examples(capsys):
    readme = (Path(__file__).parents[1] / "README.md").read_text(encoding="utf-8")
    code = "\n".join(re.findall(r"```python\n(.*?)```", readme, flags=re.DOTALL))
    with warnings.catch_warnings(action="error"):
        exec(code, {})

    def verdicts(text):
        return re.findall(r"^(\w+(?: \w+)?(?: \*)?)  .*\d  ([a-z ]+)$", text, flags=re.MULTILINE)

    assert verdicts(capsys.readouterr().out) == verdicts(readme)
    assert len(verdicts(readme)) == 6
    assert re.search(r"```python\n(.*?)```", readme, flags=re.DOTALL)[1].count("\n") < 20


def test_the_docstrings_examples():
    modules = pkgutil.walk_packages(unlearn.__path__, "unlearn.")
    results = [doctest.testmod(importlib.import_module(module.name)) for module in modules]
    assert sum(result.attempted for result in results) > 0
    assert sum(result.failed for result in results) == 0


def test_the_least_that_a_user_must_write():
    """A hand-written loss, three numbers for a recipe, and every default."""
    data = TensorDataset(torch.randn(300, 20), torch.randint(2, (300,)))
    forget, retain, unseen = random_split(data, [40, 160, 100])
    adapter = unlearn.LossAdapter(
        loss=lambda output, batch: F.cross_entropy(output, batch[1], reduction="none"),
        distance="kl",
    )
    given = {"adapter": adapter, "recipe": unlearn.Recipe(epochs=30, batch_size=64, lr=1e-2)}
    untrained = nn.Sequential(nn.Linear(20, 64), nn.ReLU(), nn.Linear(64, 2))
    model = unlearn.train(forget + retain, model=untrained, **given).model
    given |= {"forget": forget, "retain": retain}
    with warnings.catch_warnings(action="ignore", category=unlearn.UnlearningWarning):
        result = unlearn.get("ssd").run(model, **given, seed=0)
        retrained = unlearn.Retrain().run(model, **given, seed=1).model
    audit = unlearn.audit(
        result.model, forget=forget, unseen=unseen, references=[retrained], adapter=adapter
    )
    assert 0 < result.changed_share < 0.1
    assert 0.5 < audit.low < audit.auc < audit.high
