"""What every method promises, on every kind of model."""

import copy
import pickle
import random
from dataclasses import FrozenInstanceError, replace

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.data import TensorDataset

import unlearn

pytestmark = pytest.mark.filterwarnings("ignore::unlearn.UnlearningWarning")


class Awkward(nn.Module):
    """Sparse, tied, frozen, bare and unused weights, with batch norm, dropout and a dict output."""

    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(40, 6, sparse=True)
        self.frozen = nn.Linear(4, 6).requires_grad_(False)
        self.first, self.second = nn.Linear(6, 6), nn.Linear(6, 6)
        self.second.weight = self.first.weight
        self.norm, self.dropout = nn.BatchNorm1d(6), nn.Dropout(0.2)
        self.bare = nn.Parameter(torch.randn(6, 2))
        self.unused = nn.Linear(1, 1)

    def forward(self, ids, x):
        hidden = self.first(self.table(ids) + self.frozen(x)).tanh()
        hidden = self.second(self.dropout(self.norm(hidden)))
        return {"hidden": hidden, "logits": hidden @ self.bare}


def awkward_task(dtype=torch.float32, n_forget=9):
    data = torch.arange(40), torch.randn(40, 4).to(dtype), torch.randint(2, (40,))
    checkpoint = unlearn.Checkpoint(0.5, Awkward().to(dtype).state_dict())
    model = Awkward().to(dtype)
    model.frozen.load_state_dict({k: checkpoint.weights[f"frozen.{k}"] for k in ("weight", "bias")})
    return model, {
        "forget": TensorDataset(*(part[:n_forget] for part in data)),
        "retain": TensorDataset(*(part[n_forget:] for part in data)),
        "adapter": unlearn.classification(),
        "recipe": unlearn.Recipe(6, 10, 0.01, clip_norm=5.0, checkpoint=checkpoint),
    }


def random_states():
    numpy_state = np.random.get_state()  # noqa: NPY002
    return (
        random.getstate(),
        numpy_state[1].tolist(),
        numpy_state[2],
        torch.get_rng_state().tolist(),
    )


def modes(model):
    return [module.training for module in model.modules()]


def test_contract(method, same):
    model, arguments = awkward_task()
    model.dropout.eval()
    kept, states, shares = copy.deepcopy(model), random_states(), []

    result = method.run(model, **arguments, seed=1, progress=shares.append)

    assert same(model, kept)
    assert modes(model) == modes(kept) == modes(result.model)
    assert all(w.grad is None for w in [*model.parameters(), *result.model.parameters()])
    assert random_states() == states
    assert not {w.data_ptr() for w in model.parameters()} & {
        w.data_ptr() for w in result.model.parameters()
    }
    assert same(result.model.frozen, model.frozen)
    assert not result.model.frozen.weight.requires_grad
    assert result.model.first.weight is result.model.second.weight
    assert (result.changed_share > 0) == (method.name != "original")
    assert shares == sorted(shares)
    assert shares[-1] == 1
    assert result.seconds > 0

    torch.manual_seed(99)
    with torch.no_grad():
        assert same(method.run(model, **arguments, seed=1).model, result.model)
    if method.name != "original":
        assert not same(method.run(model, **arguments, seed=2).model, result.model)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_and_a_single_example(method, dtype):
    model, arguments = awkward_task(dtype, n_forget=1)
    result = method.run(model, **arguments)
    assert {weight.dtype for weight in result.model.parameters()} == {dtype}
    assert result.model.norm.running_mean.dtype == dtype
    assert (result.changed_share > 0) == (method.name != "original")


def test_a_method_is_a_frozen_value(method):
    assert pickle.loads(pickle.dumps(method)) == method
    assert type(unlearn.get(method.label)) is type(method)
    with pytest.raises(FrozenInstanceError):
        method.epochs = 1


def test_running_statistics_lose_the_forget_set(method):
    x = torch.randn(40, 3)
    x[:8] += 100
    y = torch.randn(40)
    model = nn.Sequential(nn.BatchNorm1d(3), nn.Linear(3, 1))
    model(x)
    result = method.run(
        model,
        forget=TensorDataset(x[:8], y[:8]),
        retain=TensorDataset(x[8:], y[8:]),
        adapter=unlearn.regression(),
        recipe=unlearn.Recipe(6, 8, 1e-3, checkpoint=unlearn.Checkpoint(0.5, model.state_dict())),
    )
    norm = result.model[0]
    assert norm.momentum == 0.1
    if isinstance(method, unlearn.Update):
        torch.testing.assert_close(norm.running_mean, x[8:].mean(0))
    assert (norm.running_mean.abs().max() > 1) == (method.name == "original")


@pytest.mark.parametrize("name", ["retrain", "finetune", "regrow"])
@pytest.mark.parametrize("init", [None, lambda seed: Awkward()])
def test_a_frozen_norm_layer_keeps_its_statistics(name, init, same):
    model, arguments = awkward_task()
    model.norm.requires_grad_(False).running_mean.fill_(0.3)
    arguments["recipe"] = replace(arguments["recipe"], init=init)
    assert same(unlearn.get(name).run(model, **arguments).model.norm, model.norm)


def test_retraining_keeps_nothing_of_any_trainable_weight():
    model, arguments = awkward_task()
    arguments["recipe"] = unlearn.Recipe(1, 40, 1e-30)
    model.attention = nn.MultiheadAttention(4, 2)
    nn.init.ones_(model.attention.in_proj_bias)
    fresh = unlearn.Retrain().run(model, **arguments, seed=5).model
    assert (fresh.bare != model.bare).all()
    assert (fresh.table.weight != model.table.weight).all()
    assert not fresh.attention.in_proj_bias.any()


def test_a_forward_pass_that_changes_weights_leaves_the_callers_alone(same):
    model = nn.Sequential(nn.Embedding(6, 3, max_norm=0.1), nn.Linear(3, 1))
    kept, data = copy.deepcopy(model), TensorDataset(torch.arange(6), torch.randn(6))
    unlearn.FineTune().run(
        model,
        forget=data,
        retain=data,
        adapter=unlearn.regression(),
        recipe=unlearn.Recipe(1, 6, 0.1),
    )
    assert same(model, kept)


def test_sparse_adam():
    model = nn.Embedding(6, 1, sparse=True)
    result = unlearn.FineTune().run(
        model,
        forget=TensorDataset(torch.arange(2), torch.randn(2)),
        retain=TensorDataset(torch.arange(2, 6), torch.randn(4)),
        adapter=unlearn.regression(),
        recipe=unlearn.Recipe(30, 6, 0.1, optimizer=torch.optim.SparseAdam, clip_norm=1.0),
    )
    assert (result.model.weight != model.weight)[:, 0].tolist() == [False] * 2 + [True] * 4


def test_importance_on_a_recurrent_model():
    data = TensorDataset(torch.randn(8, 5, 2), torch.randn(8, 5, 3))
    result = unlearn.TopK(epochs=0, share=1 / 3).run(
        nn.GRU(2, 3, batch_first=True),
        forget=data,
        retain=data,
        adapter=unlearn.regression(),
        recipe=unlearn.Recipe(1, 8, 0.1),
    )
    assert result.changed_share == pytest.approx(1 / 3)
    assert torch.backends.cudnn.enabled


def test_a_model_that_ends_in_a_bare_squeeze(method, task, same):
    plain = method.run(task.model, **task.arguments).model
    task.model.register_forward_hook(lambda _, __, output: output.squeeze())
    assert same(method.run(task.model, **task.arguments).model, plain)


def test_a_method_leaves_no_hook_behind(method, task):
    model = method.run(task.model, **task.arguments).model
    assert not any(m._forward_hooks or m._forward_pre_hooks for m in model.modules())


def test_a_random_curriculum_leaves_the_global_generator_alone(task):
    def curriculum(dataset, done):
        torch.rand(1)
        return dataset

    task.arguments["recipe"] = unlearn.Recipe(2, 8, 0.01, curriculum=curriculum)
    before = torch.get_rng_state()
    unlearn.Original().run(task.model, **task.arguments)
    assert torch.get_rng_state().equal(before)
