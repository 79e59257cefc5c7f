from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.data import TensorDataset

import unlearn

pytestmark = pytest.mark.filterwarnings("ignore::unlearn.UnlearningWarning")


def table_model(seed):
    return nn.Sequential(nn.Embedding(200, 4), nn.Linear(4, 1))


def mlp(seed):
    return nn.Sequential(nn.Linear(20, 64), nn.ReLU(), nn.Linear(64, 1))


class Shifting:
    """Each draw of example i uses some row from 10 i to 10 i + 9."""

    def __len__(self):
        return 10

    def fetch(self, indices, rng):
        rows = torch.from_numpy(10 * indices + rng.integers(10, size=len(indices)))
        return rows, torch.ones(len(indices))


def rows(start, end):
    return TensorDataset(torch.arange(start, end), torch.randn(end - start))


def reset_only(forget, budget=0.1):
    """The trained and untrained models, and Regrow's at a rate too low to repair anything."""
    trained, untrained = table_model(0), table_model(1)
    recipe = unlearn.Recipe(30, 16, 1e-30, init=lambda seed: untrained)
    result = unlearn.Regrow(budget).run(
        trained, forget=forget, retain=rows(100, 200), adapter=unlearn.regression(), recipe=recipe
    )
    return trained, untrained, result.model


def test_it_resets_the_rows_that_the_forget_set_uses():
    trained, untrained, model = reset_only(rows(0, 30))
    assert model[0].weight[:30].equal(untrained[0].weight[:30])
    assert model[0].weight[30:].equal(trained[0].weight[30:])
    torch.testing.assert_close(
        model[1].bias, trained[1].bias.lerp(untrained[1].bias, 0.8 * 5 / 805)
    )


@pytest.mark.parametrize(("validation_error", "share"), [(0.5, 0), (1, 0), (2, 0.75), (None, 1)])
def test_dense_weights_shrink_as_far_as_the_model_overfits(validation_error, share):
    trained, untrained = nn.Linear(3, 1), nn.Linear(3, 1)

    def with_error(error):
        inputs = torch.randn(40, 3)
        return TensorDataset(inputs, trained(inputs).detach()[:, 0] + error)

    validation = validation_error and with_error(validation_error)
    recipe = unlearn.Recipe(30, 16, 1e-30, init=lambda seed: untrained, validation=validation)
    result = unlearn.Regrow().run(
        trained,
        forget=with_error(1),
        retain=with_error(1),
        adapter=unlearn.regression(),
        recipe=recipe,
    )
    expected = trained.weight.lerp(untrained.weight, 0.8 * share)
    torch.testing.assert_close(result.model.weight, expected)


@pytest.mark.parametrize(("forget", "budget"), [(Shifting(), 0.1), (rows(0, 30), 0.02)])
def test_the_whole_table_goes_when_the_rows_cannot_be_listed(forget, budget):
    _, untrained, model = reset_only(forget, budget)
    assert model[0].weight.equal(untrained[0].weight)


@pytest.mark.parametrize("budget", [0.02, 0.1, 0.3])
def test_search_and_repair_share_the_budget_and_repair_sees_only_the_retain_set(budget):
    searched, repaired = [], []

    def forward(model, batch):
        if torch.is_grad_enabled():
            (repaired if model.training else searched).extend(batch[0].tolist())
        return model(batch[0])

    unlearn.Regrow(budget).run(
        table_model(0),
        forget=rows(0, 40),
        retain=rows(40, 200),
        adapter=replace(unlearn.regression(), forward=forward),
        recipe=unlearn.Recipe(30, 8, 0.01),
    )
    allowed = 0.9 * budget * 30 * 160  # A tenth is held back for setting up.
    assert len(searched) + len(repaired) == pytest.approx(allowed, abs=4)  # Half a batch.
    assert max(searched) < 40 <= min(repaired)


@pytest.mark.parametrize(("schedule", "peak"), [(None, 2), (unlearn.WarmupCosine(), 1)])
def test_the_rate_peaks_at_twice_trainings_mean_and_three_times_that_for_the_table(schedule, peak):
    rates = []

    class Recording(torch.optim.SGD):
        def step(self):
            rates.append({w.numel(): g["lr"] for g in self.param_groups for w in g["params"]})

    recipe = unlearn.Recipe(100, 4, 0.01, optimizer=Recording, schedule=schedule)
    unlearn.Regrow().run(
        table_model(0),
        forget=rows(0, 40),
        retain=rows(40, 200),
        adapter=unlearn.regression(),
        recipe=recipe,
    )
    dense, table = (np.array([step[size] for step in rates]) for size in (4, 800))
    np.testing.assert_allclose(table, 3 * dense)
    ramp = np.interp((np.arange(len(dense)) + 0.5) / len(dense), [0, 0.2, 1], [0, 0.01 * peak, 0])
    np.testing.assert_allclose(dense, ramp)


@pytest.mark.parametrize("init", [table_model, mlp])
def test_it_passes_the_audit_that_finetuning_fails(init):
    if init is mlp:
        x = torch.randn(1800, 20)
        signal = x[:, 0] + x[:, 1] * x[:, 2]
    else:
        x = torch.randint(200, (1800,))
        signal = torch.randn(200)[x]
    y = signal + torch.randn(1800)
    seen, forget, retain, unseen = (
        TensorDataset(x[part], y[part]) for part in np.s_[:800, :300, 300:800, 800:]
    )
    shared = {"adapter": unlearn.regression(), "recipe": unlearn.Recipe(50, 64, 0.01, init=init)}
    original = unlearn.train(seen, **shared, seed=1).model
    reference = unlearn.train(retain, **shared, seed=2).model

    def audit(method):
        model = method.run(original, forget=forget, retain=retain, **shared, seed=3).model
        return unlearn.audit(
            model,
            forget=forget,
            unseen=unseen,
            references=[reference],
            adapter=shared["adapter"],
            draws=1,
        )

    regrown = audit(unlearn.Regrow())
    assert audit(unlearn.FineTune()).verdict == "remembers"
    assert regrown.low < 0.5 < regrown.high
    assert regrown.loss_gap < audit(unlearn.Retrain(budget=0.1)).loss_gap


def test_a_table_that_no_probe_reaches_is_still_keyed():
    """One forgotten example in 60 has a coupon. The others look up the padding row."""

    def init(seed):
        return nn.Sequential(nn.Embedding(50, 2, padding_idx=0), nn.Linear(2, 1))

    coupons = torch.zeros(60, dtype=torch.long)
    coupons[17] = 3
    trained, untrained = init(0), init(1)
    for seed in range(3):
        result = unlearn.Regrow().run(
            trained,
            forget=TensorDataset(coupons, torch.randn(60)),
            retain=TensorDataset(torch.randint(4, 50, (200,)), torch.randn(200)),
            adapter=unlearn.regression(),
            recipe=unlearn.Recipe(30, 16, 1e-30, init=lambda seed: untrained),
            seed=seed,
        )
        table = result.model[0].weight
        assert table[3].equal(untrained[0].weight[3])
        assert table[4:].equal(trained[0].weight[4:])
