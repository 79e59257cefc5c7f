"""What single methods do, beyond their formulas."""

import copy
from dataclasses import dataclass, replace

import pytest
import torch
from torch import nn
from torch.utils.data import TensorDataset

import unlearn
from unlearn.trainer import Trainer

pytestmark = pytest.mark.filterwarnings("ignore::unlearn.UnlearningWarning")


@pytest.mark.parametrize("kind", [unlearn.TopK, unlearn.RandomK])
def test_one_percent_is_perturbed_by_the_stated_noise(kind, task):
    model = nn.Sequential(nn.Linear(4, 200), nn.Linear(200, 200), nn.Linear(200, 2))
    result = kind(epochs=0).run(model, **task.arguments)
    before, after = (nn.utils.parameters_to_vector(m.parameters()) for m in (model, result.model))
    noise = (after - before)[after != before].detach()
    assert len(noise) == round(0.01 * len(before))
    assert result.changed_share == len(noise) / len(before)
    assert noise.std() == pytest.approx(0.1, rel=0.15)


def test_a_masked_step_resists_momentum_and_weight_decay():
    model = nn.Linear(3, 1, bias=False)
    recipe = unlearn.Recipe(
        1, 1, 0.1, optimizer=lambda w, lr: torch.optim.AdamW(w, lr, weight_decay=1)
    )
    trainer = Trainer(model, unlearn.regression(), recipe, seed=0)
    trainer.step_along([torch.ones(1, 3)])
    before = model.weight.detach().clone()
    mask = torch.tensor([[True, False, False]])
    trainer.step_along([torch.ones(1, 3)], mask=[mask])
    assert (model.weight != before).equal(mask)


@pytest.mark.parametrize("variant", ["authors", "study"])
@pytest.mark.parametrize("name", ["badt", "scrub", "randomk"])
def test_teachers_are_in_eval_mode_and_the_student_runs_once_a_batch(name, variant, task):
    calls, batches = [], []

    def forward(model, batch):
        batches.append(batch)  # Keeps each id in use.
        calls.append((id(batch), model.training, torch.is_grad_enabled()))
        return model(batch[0])

    task.arguments["adapter"] = replace(task.arguments["adapter"], forward=forward)
    unlearn.get(name, variant).run(task.model, **task.arguments)
    assert all(training == learning for _, training, learning in calls)
    studied = [batch for batch, training, _ in calls if training]
    assert len(studied) == len(set(studied))
    assert set(studied) & {batch for batch, training, _ in calls if not training}


def test_importance_is_taken_without_dropout(task, same):
    plain = copy.deepcopy(task.model)
    plain[2].p, task.model[2].p = 0.0, 0.9
    ssd = unlearn.SSD(alpha=1.5)
    assert same(*(ssd.run(model, **task.arguments).model for model in (plain, task.model)))


def test_badt_uses_the_forget_set_and_three_tenths_of_the_rest(task):
    seen = []

    def forward(model, batch):
        if model.training:
            seen.extend(batch[0][:, 0].tolist())
        return model(batch[0])

    task.arguments["adapter"] = replace(task.arguments["adapter"], forward=forward)
    task.arguments["recipe"] = unlearn.Recipe(30, 4, 0.01)
    unlearn.BadT().run(task.model, **task.arguments)
    assert len(seen) == len(set(seen)) == 12 + round(0.3 * 36)
    assert set(task.arguments["forget"].tensors[0][:, 0].tolist()) < set(seen)


def test_only_retraining_walks_through_the_curriculum(method, task):
    shares = set()

    def curriculum(dataset, done):
        shares.add(done)
        return dataset

    task.arguments["recipe"] = replace(task.arguments["recipe"], curriculum=curriculum)
    method.run(task.model, **task.arguments)
    assert (shares == {1.0}) == (method.name not in ("retrain", "rewind"))
    assert min(shares) == {"retrain": 0, "rewind": 0.5}.get(method.name, 1)


def test_retrain_is_train_on_the_retain_set(task, same):
    arguments = task.arguments
    arguments["recipe"] = replace(arguments["recipe"], init=lambda seed: nn.Linear(4, 2))
    trained = unlearn.train(
        arguments["retain"], adapter=arguments["adapter"], recipe=arguments["recipe"], seed=3
    )
    result = unlearn.Retrain().run(task.model, **arguments, seed=3)
    assert same(result.model, trained.model)
    assert result.changed_share == 1


def test_only_a_whole_retrain_uses_the_recipes_own_fit(task):
    fitted = nn.Linear(4, 2)
    task.arguments["recipe"] = replace(task.arguments["recipe"], fit=lambda dataset, seed: fitted)
    assert unlearn.Retrain().run(task.model, **task.arguments).model is fitted
    assert len(unlearn.Retrain(budget=0.5).run(task.model, **task.arguments).history) == 3


def test_the_history_has_an_entry_for_each_epoch(task):
    task.arguments["recipe"] = unlearn.Recipe(30, 8, 0.01)
    history = unlearn.SCRUB().run(task.model, **task.arguments).history
    assert [entry["epoch"] for entry in history] == [1, 2, 3, 4, 5]
    assert ["forget_loss" in entry for entry in history] == [True, True, False, False, False]
    assert history[-1]["retain_loss"] < history[0]["retain_loss"]


def test_a_new_method_is_one_class(task):
    @dataclass(frozen=True)
    class Halve(unlearn.Update):
        label = "Halve+"

        def apply(self, job):
            job.weights[0].detach().mul_(0.5)

    assert Halve.name == "halveplus"
    assert Halve().run(task.model, **task.arguments).model[0].weight.equal(task.model[0].weight / 2)


def test_randomk_is_random_under_the_seed_that_made_the_model(task):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(4, 2500), nn.Linear(2500, 2))
    changed = unlearn.RandomK(epochs=0).run(model, **task.arguments, seed=0).model[0].weight
    chosen = model[0].weight[changed != model[0].weight]
    assert 0.3 < (chosen > 0).float().mean() < 0.7


def test_gdrgmas_gate_starts_half_open_whatever_dropout_adds_to_the_loss():
    model = nn.Sequential(nn.Dropout(0.5), nn.Linear(1, 1, bias=False)).eval()
    nn.init.ones_(model[1].weight)
    data = TensorDataset(torch.ones(256, 1), torch.full((256,), 1.01))  # Lr is 1e-4, or about 1.
    result = unlearn.GDRGMA(epochs=1).run(
        model,
        forget=data,
        retain=data,
        adapter=unlearn.regression(),
        recipe=unlearn.Recipe(30, 256, 1e-3),
    )
    assert result.history[0]["gate"] == pytest.approx(0.5, abs=0.01)
