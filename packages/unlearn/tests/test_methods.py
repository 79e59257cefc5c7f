import copy
import warnings
from dataclasses import dataclass, replace

import pytest
import torch
from torch import nn
from torch.utils.data import Subset, TensorDataset

import unlearn
from unlearn.trainer import Trainer

quiet = pytest.mark.filterwarnings("ignore::unlearn.UnlearningWarning")


@quiet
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


@quiet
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


@quiet
def test_importance_is_taken_without_dropout(task, same):
    plain = copy.deepcopy(task.model)
    plain[2].p, task.model[2].p = 0.0, 0.9
    ssd = unlearn.SSD(alpha=1.5)
    assert same(*(ssd.run(model, **task.arguments).model for model in (plain, task.model)))


@quiet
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


@quiet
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


@quiet
def test_only_a_whole_retrain_uses_the_recipes_own_fit(task):
    fitted = nn.Linear(4, 2)
    task.arguments["recipe"] = replace(task.arguments["recipe"], fit=lambda dataset, seed: fitted)
    assert unlearn.Retrain().run(task.model, **task.arguments).model is fitted
    assert len(unlearn.Retrain(budget=0.5).run(task.model, **task.arguments).history) == 3


@quiet
def test_the_history_has_an_entry_for_each_epoch(task):
    task.arguments["recipe"] = unlearn.Recipe(30, 8, 0.01)
    history = unlearn.SCRUB().run(task.model, **task.arguments).history
    assert [entry["epoch"] for entry in history] == [1, 2, 3, 4, 5]
    assert ["forget_loss" in entry for entry in history] == [True, True, False, False, False]
    assert history[-1]["retain_loss"] < history[0]["retain_loss"]


@quiet
def test_a_new_method_is_one_class(task):
    @dataclass(frozen=True)
    class Halve(unlearn.Update):
        label = "Halve+"

        def apply(self, job):
            job.weights[0].detach().mul_(0.5)

    assert Halve.name == "halveplus"
    assert Halve().run(task.model, **task.arguments).model[0].weight.equal(task.model[0].weight / 2)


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


def test_the_papers_spellings():
    spellings = ["FineTune", "NegGrad", "BadT", "GDR-GMA", "GDRGMA", "Top-K", "SFRon", "sfr_on"]
    labels = ["FineTune", "NegGrad", "BadT", "GDR-GMA", "GDR-GMA", "TopK", "SFR-on", "SFR-on"]
    assert [unlearn.get(spelling).label for spelling in spellings] == labels


@quiet
def test_randomk_is_random_under_the_seed_that_made_the_model(task):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(4, 2500), nn.Linear(2500, 2))
    changed = unlearn.RandomK(epochs=0).run(model, **task.arguments, seed=0).model[0].weight
    chosen = model[0].weight[changed != model[0].weight]
    assert 0.3 < (chosen > 0).float().mean() < 0.7


@quiet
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
