"""The examples that need no download."""

import re
import runpy
from pathlib import Path

import pytest
import torch
from torch.utils.data import TensorDataset

import unlearn

EXAMPLES = Path(__file__).parents[1] / "examples"


def compare(name, **options):
    return runpy.run_path(str(EXAMPLES / f"{name}.py"))["compare"](**options)


def check_every_method(table, near):
    """Each ran with its defaults, and kept the retain set's quality or said that it did not."""
    assert {kind() for kind in unlearn.METHODS.values()} <= {row.method for row in table.values()}
    assert not any(row.result.diverged for row in table.values())
    silent = {
        label: row
        for label, row in table.items()
        if not any("retain loss" in message for message in row.result.warnings)
    }
    assert 10 <= len(silent) < len(table)
    assert {label for label, row in silent.items() if not near(row, table["Retrain"])} == set()


def within_two_points(row, retrain):
    return row.metrics["Retain acc"] >= retrain.metrics["Retain acc"] - 0.02


def test_forgetting_a_digit():
    table = compare("digits", scenario="class")
    check_every_method(table, within_two_points)
    assert table["Original"].metrics["Forget acc"] > 0.95
    assert table["Retrain"].metrics["Forget acc"] == table["Regrow"].metrics["Forget acc"] == 0


def test_forgetting_mislabelled_digits():
    table = compare("digits", scenario="mislabelled")
    check_every_method(table, within_two_points)
    assert table["Original"].audit.verdict == "remembers"
    assert table["Retrain"].metrics["Test acc"] > table["Original"].metrics["Test acc"]


def test_forgetting_users():
    table = compare("recommender")
    # The losses are squared errors, so this is an RMSE within 15%.
    check_every_method(
        table, lambda row, retrain: row.losses["retain"] <= 1.15**2 * retrain.losses["retain"]
    )
    assert table["FineTune"].audit.verdict == "remembers"
    assert table["Regrow"].audit.auc == pytest.approx(0.5, abs=0.08)


def test_the_method_that_the_manual_adds():
    page = (EXAMPLES.parent / "docs/methods.md").read_text(encoding="utf-8")
    names = {"__name__": "builtins"}
    exec(re.search(r"# gentle\.py\n(.*?)```", page, re.DOTALL)[1], names)
    model = torch.nn.Embedding.from_pretrained(torch.zeros(2, 1), freeze=False)
    result = names["Gentle"]().run(
        model,
        forget=TensorDataset(torch.tensor([0]), torch.tensor([0.1])),
        retain=TensorDataset(torch.tensor([1]), torch.tensor([1.0])),
        adapter=unlearn.regression(),
        recipe=unlearn.Recipe(30, 1, 0.01),
    )
    assert result.forget_loss.after > result.forget_loss.before
    assert result.retain_loss.after < result.retain_loss.before
