"""Bad arguments and settings are found before any work."""

import pytest
import torch
from torch import nn
from torch.utils.data import Subset

import unlearn


def test_every_problem_is_listed_at_once(task):
    with pytest.raises(unlearn.SetupError) as caught:
        unlearn.SCRUB().run(
            task.model.requires_grad_(False),
            forget=Subset(task.everything, []),
            retain=task.everything,
            adapter=unlearn.LossAdapter(lambda output, batch: output.mean()),
        )
    expected = ["recipe is needed", "no trainable weights", "forget set is empty", "shape ()"]
    assert all(part in line for part, line in zip(expected, caught.value.problems, strict=True))
    assert str(caught.value).startswith("4 problems:\n- a recipe")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model": {}}, "must be a torch.nn.Module, not dict"),
        ({"model": nn.PReLU(init=torch.nan)}, "weights that are not finite"),
        ({"model": nn.Linear(5, 2)}, "a batch of the forget set fails with RuntimeError"),
        ({"adapter": len}, "an adapter is needed"),
        ({"retain": iter([])}, "retain set needs __len__ .* list_iterator"),
        ({"adapter": unlearn.LossAdapter(lambda *_: 0.5)}, "returned float"),
        ({"adapter": unlearn.LossAdapter(lambda out, _: out)}, r"returned shape \(3, 2\)"),
        (
            {"adapter": unlearn.LossAdapter(lambda out, _: out[:, 0], lambda a, b, _: a - b)},
            "the distance must return one value per example",
        ),
        ({"recipe": unlearn.Recipe(1, 1, 1, validation=[])}, "validation set is empty"),
    ],
)
def test_bad_arguments(change, message, task):
    with pytest.raises(unlearn.SetupError, match=message):
        unlearn.SCRUB().run(**{"model": task.model, **task.arguments, **change})


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: unlearn.get("scrubb"), "did you mean 'scrub'"),
        (lambda: unlearn.get("xyz"), "choose from .*finetune"),
        (lambda: unlearn.get("ssd", "author"), "did you mean 'authors'"),
        (lambda: unlearn.get("ssd", alfa=1), "SSD has no setting 'alfa': did you mean 'alpha'"),
        (lambda: unlearn.SSD(alpha=-1, fisher_per="x"), "(?s)alpha must be .*'batch' or 'example'"),
        (lambda: unlearn.Regrow(budget=2), "Regrow's budget must be above 0 and at most 1: 2"),
        (lambda: unlearn.FineTune(epochs="4"), "epochs must be a positive number"),
        (lambda: unlearn.GDRGMA(gate_loss=0), "a positive number or None"),
        (lambda: unlearn.SFROn(ascend_every=1.5), "a whole number"),
        (lambda: unlearn.Recipe(0, 1.5, 0), "3 problems"),
        (lambda: unlearn.Recipe(1, 1, 1, patience=2), "patience needs a validation set"),
        (lambda: unlearn.LossAdapter(len, "cosine"), "unknown distance 'cosine'"),
        (lambda: unlearn.WarmupCosine(5), "warmup_share"),
        (lambda: unlearn.ReduceOnPlateau(2), "factor"),
    ],
)
def test_bad_settings(build, message):
    with pytest.raises(ValueError, match=message):
        build()
