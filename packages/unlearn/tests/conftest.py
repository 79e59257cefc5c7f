from types import SimpleNamespace

import pytest
import torch
from torch import nn
from torch.utils.data import TensorDataset

import unlearn

EVERY_METHOD = {name: unlearn.get(name) for name in unlearn.METHODS}
EVERY_METHOD |= {f"{name}-study": unlearn.get(name, "study") for name in unlearn.VARIANTS["study"]}
# The default threshold is meant for small forget sets, and selects nothing in these.
EVERY_METHOD["ssd"] = unlearn.SSD(alpha=1.1, dampening=0.5)


@pytest.fixture(autouse=True)
def _seed():
    torch.set_num_threads(1)
    torch.manual_seed(0)


@pytest.fixture(params=EVERY_METHOD)
def method(request):
    return EVERY_METHOD[request.param]


@pytest.fixture
def same():
    """Whether two models have exactly the same parameters and buffers."""

    def compare(model, other):
        first, second = model.state_dict(), other.state_dict()
        return first.keys() == second.keys() and all(first[k].equal(second[k]) for k in first)

    return compare


@pytest.fixture
def task():
    """A small classifier, and the arguments to unlearn from it."""
    x = torch.randn(48, 4)
    y = (x[:, 0] > 0).long()
    model = nn.Sequential(nn.Linear(4, 16), nn.ReLU(), nn.Dropout(0.1), nn.Linear(16, 2))
    checkpoint = unlearn.Checkpoint(0.5, model.state_dict())
    return SimpleNamespace(
        model=model,
        everything=TensorDataset(x, y),
        arguments={
            "forget": TensorDataset(x[:12], y[:12]),
            "retain": TensorDataset(x[12:], y[12:]),
            "adapter": unlearn.classification(),
            "recipe": unlearn.Recipe(epochs=6, batch_size=8, lr=0.01, checkpoint=checkpoint),
        },
    )
