"""Where UNSIR and DLFD put their noise and read their features."""

import itertools
from dataclasses import replace

import pytest
import torch
from torch import nn
from torch.nn import functional as F

import unlearn
from unlearn.methods.noise import sinkhorn
from unlearn.taps import Tap, find_taps

ADAPTER = unlearn.classification()
IDS, PIXELS = (torch.arange(3), None), (torch.ones(3, 1, 4, 4), None)


def convolutions():
    return nn.Sequential(nn.Dropout(), nn.Conv2d(1, 5, 1), nn.ReLU(), nn.Conv2d(5, 2, 1))


def test_the_default_taps():
    assert find_taps(convolutions(), ADAPTER, PIXELS) == (Tap("1", True), Tap("3", True))
    lookup = nn.Sequential(nn.Embedding(3, 2), nn.Tanh())
    assert find_taps(lookup, ADAPTER, IDS) == (Tap("0"), Tap("0"))
    assert find_taps(lookup.append(nn.Linear(2, 2)), ADAPTER, IDS) == (Tap("0"), Tap("2", True))


def test_named_taps_are_at_outputs():
    adapter = replace(ADAPTER, embedding="0", features="2")
    assert find_taps(convolutions(), adapter, PIXELS) == (Tap("0"), Tap("2"))


@pytest.mark.parametrize("option", ["embedding", "features"])
def test_a_wrong_name_is_found_before_any_work(option, task):
    task.arguments["adapter"] = replace(ADAPTER, **{option: "encoder"})
    with pytest.raises(unlearn.SetupError, match=f"^the adapter's {option} must .*'encoder'$"):
        unlearn.DLFD().run(task.model, **task.arguments)


def test_a_model_whose_layers_are_never_called():
    adapter = replace(ADAPTER, forward=lambda model, batch: model.weight[batch[0]])
    with pytest.raises(unlearn.SetupError, match="no layer can take noise"):
        find_taps(nn.Embedding(3, 2), adapter, IDS)


def test_a_convolutions_vectors_are_its_pixels():
    model, tap = convolutions(), Tap("1")
    model[2].inplace = True
    with tap.reading(model.eval()) as found:
        model(PIXELS[0])
    pixel = model[1].weight.flatten() + model[1].bias
    torch.testing.assert_close(tap.vectors(model, found), pixel.expand(3 * 16, 5))


def test_each_call_of_a_layer_gets_its_own_noise():
    layer = nn.Identity()
    with Tap("").adding(layer, [torch.ones(2), torch.full((3,), 2.0)]):
        assert [layer(torch.zeros(n)).tolist() for n in (2, 3)] == [[1, 1], [2, 2, 2]]
    assert layer(torch.zeros(1)) == 0


@pytest.mark.parametrize("seed", range(5))
def test_sinkhorn_is_near_the_best_assignment(seed):
    torch.manual_seed(seed)
    first, second = torch.randn(2, 5, 8)
    costs = 1 - F.cosine_similarity(first[:, None], second, dim=2)
    best = min(costs[range(5), order].mean() for order in itertools.permutations(range(5)))
    assert best - 0.01 < sinkhorn(first, second) < best + 0.08 < costs.mean()
