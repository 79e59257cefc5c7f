import copy
import math
from contextlib import nullcontext

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.data import TensorDataset

import unlearn
from unlearn import state


class Recorded:
    """A dataset that builds whole batches, each with noise, and remembers what it was asked."""

    def __init__(self, size):
        self.size, self.asked, self.noise = size, [], []

    def __len__(self):
        return self.size

    def fetch(self, indices, rng):
        self.asked.append(indices.tolist())
        self.noise.append(rng.random())
        return torch.full((len(indices), 1), self.noise[-1]), torch.ones(len(indices))


def train(dataset, epochs, batch_size, lr=0.1, seed=0, **options):
    options.setdefault("init", lambda seed: nn.Linear(1, 1))
    recipe = unlearn.Recipe(epochs, batch_size, lr, **options)
    return unlearn.train(dataset, adapter=unlearn.regression(), recipe=recipe, seed=seed)


def constant(target):
    return TensorDataset(torch.ones(4, 1), torch.full((4,), target))


def at_zero(seed):
    model = nn.Linear(1, 1, bias=False)
    nn.init.zeros_(model.weight)
    return model


def test_it_equals_a_plain_loop(task, same):
    x, y = task.everything.tensors
    task.model[2].p = 0.0
    kept, plain = copy.deepcopy(task.model), copy.deepcopy(task.model)
    optimizer, rng = torch.optim.Adam(plain.parameters(), 0.01), np.random.default_rng(4)
    for _ in range(6):
        for rows in rng.permutation(48).reshape(6, 8):
            optimizer.zero_grad()
            F.cross_entropy(plain(x[rows]), y[rows]).backward()
            optimizer.step()

    adapter, recipe = task.arguments["adapter"], task.arguments["recipe"]
    result = unlearn.train(
        task.everything, adapter=adapter, recipe=recipe, seed=4, model=task.model
    )
    torch.testing.assert_close(result.model.state_dict(), plain.state_dict())
    assert same(task.model, kept)
    assert not result.model.training


def test_an_epoch_is_every_example_once_in_even_batches():
    data = Recorded(17)
    history = train(data, 2.4, 8).history
    asked = data.asked[1:]  # After the trial batch.
    assert [len(batch) for batch in asked] == [6, 6, 5, 6, 6, 5, 6]
    first, second = np.concatenate(asked[:3]).tolist(), np.concatenate(asked[3:6]).tolist()
    assert sorted(first) == sorted(second) == list(range(17))
    assert first != second
    assert [entry["epoch"] for entry in history] == [1, 2, 2.4]


def test_the_seed_decides_everything(same):
    first, again, other = (train(Recorded(9), 2, 4, seed=seed).model for seed in (1, 1, 2))
    assert same(first, again)
    assert not same(first, other)


@pytest.mark.parametrize(("epochs", "steps"), [(2, 8), (0.5, 2)])
def test_a_short_run_compresses_curriculum_and_schedule(epochs, steps):
    shown, scheduled, late = [], [], Recorded(8)

    def curriculum(dataset, done):
        shown.append(done)
        return late if done >= 0.5 else dataset

    def schedule(done, losses):
        scheduled.append(done)
        return done

    result = train(Recorded(8), epochs, 2, curriculum=curriculum, schedule=schedule)
    assert shown == [step / steps for step in range(steps)]
    assert scheduled == [(step + 0.5) / steps for step in range(steps)]
    assert len(late.asked) == steps / 2
    assert result.history[-1]["lr"] == pytest.approx(0.1 * scheduled[-1])


def test_patience_stops_it_and_the_best_weights_return():
    # Each step halves the way to 1: 0.5, 0.75, 0.875 and so on. The validation set wants 0.75.
    options = {"optimizer": torch.optim.SGD, "init": at_zero, "validation": constant(0.75)}
    result = train(constant(1.0), 20, 4, lr=0.25, patience=3, **options)
    assert result.model.weight.item() == 0.75
    found = [entry["validation_loss"] for entry in result.history]
    assert found == [(0.25 - 0.5**epoch) ** 2 for epoch in range(1, 6)]


def test_validation_sees_the_same_draws_every_epoch():
    validation = Recorded(4)
    train(Recorded(4), 3, 2, validation=validation)
    assert validation.noise[1:3] == validation.noise[3:5] == validation.noise[5:]


def test_reduce_on_plateau_agrees_with_torch():
    losses = np.random.default_rng(0).random(60).tolist()
    optimizer = torch.optim.SGD([torch.zeros(1)], 1.0)
    oracle = torch.optim.lr_scheduler.ReduceLROnPlateau(
        optimizer, factor=0.8, patience=2, threshold=0
    )
    for epoch, loss in enumerate(losses, start=1):
        oracle.step(loss)
        multiple = unlearn.ReduceOnPlateau(0.8, 2)(0.0, losses[:epoch])
        assert multiple == pytest.approx(optimizer.param_groups[0]["lr"])


@pytest.mark.parametrize("validation", [None, constant(0.0)])
def test_a_plateau_lowers_the_rate(validation):
    schedule = unlearn.ReduceOnPlateau(0.5, 0)
    result = train(constant(0.0), 4, 4, init=at_zero, schedule=schedule, validation=validation)
    assert [entry["lr"] for entry in result.history] == [0.1, 0.1, 0.05, 0.025]


def test_the_users_own_fit():
    def fit(dataset, seed):
        return nn.Linear(len(dataset), seed)

    assert train(Recorded(5), 1, 1, seed=3, fit=fit).model.weight.shape == (3, 5)
    with pytest.raises(unlearn.SetupError, match="training set is empty"):
        train([], 1, 1, fit=fit)


def test_it_needs_something_to_train():
    with pytest.raises(unlearn.SetupError, match="nothing to train"):
        train(Recorded(5), 1, 1, init=None)


def test_a_validation_loss_that_is_not_finite():
    with pytest.raises(unlearn.Diverged, match="validation_loss became inf in epoch 1"):
        train(constant(0.0), 2, 4, validation=constant(math.inf))


@pytest.mark.parametrize(("poison", "error"), [(math.nan, unlearn.Diverged), (2.0, RuntimeError)])
def test_a_loss_that_raises_is_divergence_only_if_the_weights_are_gone(poison, error):
    def optimizer(weights, lr):
        sgd = torch.optim.SGD(weights, lr)
        sgd.register_step_post_hook(lambda *_: nn.init.constant_(weights[0], poison))
        return sgd

    adapter = unlearn.LossAdapter(
        lambda output, batch: F.binary_cross_entropy(output[:, 0], batch[1], reduction="none")
    )
    recipe = unlearn.Recipe(1, 2, 0.1, init=at_zero, optimizer=optimizer)
    with pytest.raises(error):
        unlearn.train(constant(1.0), adapter=adapter, recipe=recipe)


def test_the_generator_that_is_kept_is_the_accelerators_own(monkeypatch):
    # Older versions of torch take it for CUDA unless told, which fails on a Mac.
    asked = []
    monkeypatch.setattr(torch.accelerator, "device_count", lambda: 1)
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda: torch.device("mps"))
    monkeypatch.setattr(torch.random, "fork_rng", lambda **how: nullcontext(asked.append(how)))
    with state.seeded(0):
        assert asked == [{"devices": range(1), "device_type": "mps"}]
