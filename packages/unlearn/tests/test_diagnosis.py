"""What a run says about its own outcome."""

import warnings
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.data import TensorDataset

import unlearn
from unlearn import batches


@pytest.fixture
def trained(task):
    task.arguments["recipe"] = recipe = unlearn.Recipe(30, 16, 0.03)
    adapter = task.arguments["adapter"]
    return unlearn.train(task.everything, adapter=adapter, recipe=recipe, model=task.model).model


def test_a_run_that_changes_nothing_says_so(task):
    with pytest.warns(unlearn.UnlearningWarning, match="SSD changed no weight") as caught:
        result = unlearn.SSD(fisher_per="example").run(task.model, **task.arguments)
    assert result.warnings == (str(caught[0].message),)
    assert caught[0].filename == __file__
    assert result.retain_loss.before == result.retain_loss.after


def test_a_run_that_wrecks_the_model_says_so(task, trained):
    with pytest.warns(unlearn.UnlearningWarning, match="NegGrad raised the retain loss"):
        result = unlearn.NegGrad(epochs=30).run(trained, **task.arguments)
    assert result.forget_loss.after > 1 > result.forget_loss.before
    assert len(result.warnings) == 1


@pytest.mark.parametrize("name", ["original", "finetune", "retrain"])
def test_a_sound_run_is_quiet(name, task, trained):
    assert unlearn.get(name).run(trained, **task.arguments).warnings == ()


@pytest.mark.parametrize(("validation_target", "n_warnings"), [(1.0, 0), (0.0, 1)])
def test_a_validation_set_can_show_a_rise_to_be_harmless(validation_target, n_warnings):
    def constant(target):
        return TensorDataset(torch.ones(4, 1), torch.full((4,), target))

    model = nn.Linear(1, 1, bias=False)
    nn.init.zeros_(model.weight)
    with warnings.catch_warnings(action="ignore"):
        result = unlearn.NegGrad().run(  # Moves the output from 0 toward 1.
            model,
            forget=constant(-1.0),
            retain=constant(0.0),
            adapter=unlearn.regression(),
            recipe=unlearn.Recipe(30, 4, 0.1, validation=constant(validation_target)),
        )
    assert len(result.warnings) == n_warnings


@pytest.mark.parametrize(
    ("method", "lr", "message"),
    [
        (unlearn.NegGrad(epochs=30), 1e6, "forget_loss became"),
        (unlearn.NegGrad(epochs=1), 1e30, "retain loss became"),
        (unlearn.RandomK(epochs=0, share=1, noise=1e39), 1.0, "weights stopped being finite"),
    ],
)
def test_a_run_that_diverges_says_so_and_leaves_no_usable_model(method, lr, message):
    data = TensorDataset(torch.randn(4, 2), torch.randn(4))
    recipe = unlearn.Recipe(30, 4, lr, optimizer=torch.optim.SGD)
    model = nn.Linear(2, 1)
    with pytest.warns(unlearn.UnlearningWarning, match=f"diverged.*{message}") as caught:
        result = method.run(
            model, forget=data, retain=data, adapter=unlearn.regression(), recipe=recipe
        )
    assert result.diverged
    assert result.warnings == (str(caught[0].message),)
    assert bool(result.history) == (method.epochs > 0)
    assert result.model.weight.isnan().all()
    assert model.weight.isfinite().all()


@pytest.mark.parametrize("kind", [unlearn.SSD, unlearn.SalUn])
def test_importance_that_is_not_finite_is_divergence(kind, task):
    task.arguments["adapter"] = replace(
        task.arguments["adapter"], loss=lambda output, _: (0 * output[:, 0]).sqrt()
    )
    with pytest.warns(unlearn.UnlearningWarning, match="gradients are not finite"):
        assert kind().run(task.model, **task.arguments).diverged


@pytest.mark.parametrize(("hidden_loss", "n_warnings"), [(0.015, 0), (0.05, 1)])
def test_a_close_call_is_settled_on_more_examples(hidden_loss, n_warnings):
    # An example's loss is its own weight squared: 0 when trained, 1 when not. So the limit is 0.02.
    def table(loss):
        return nn.Embedding.from_pretrained(torch.full((512, 1), loss).sqrt(), freeze=False)

    (sampled,) = batches.sample(512, 128, 128, np.random.default_rng(0))

    class Spoil(unlearn.Update):
        def apply(self, job):
            job.weights[0].detach().fill_(hidden_loss**0.5)[sampled] = 0.015**0.5

    data = TensorDataset(torch.arange(512), torch.zeros(512))
    recipe = unlearn.Recipe(1, 128, 0.1, init=lambda seed: table(1.0))
    with warnings.catch_warnings(action="ignore"):
        result = Spoil().run(
            table(0.0), forget=data, retain=data, adapter=unlearn.regression(), recipe=recipe
        )
    assert result.retain_loss.after == pytest.approx(0.015)
    assert len(result.warnings) == n_warnings
