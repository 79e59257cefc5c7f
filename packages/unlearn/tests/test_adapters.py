"""Batches, distances and the ready adapters."""

import math
from collections import namedtuple
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from torch import nn
from torch.distributions import Bernoulli, Categorical, kl_divergence
from torch.nn import functional as F
from torch.testing import assert_close
from torch.utils.data import Subset, TensorDataset

import unlearn
from unlearn import batches


@dataclass(frozen=True)
class Item:
    input: torch.Tensor
    labels: torch.Tensor


@dataclass
class Output:
    loss: torch.Tensor | None
    values: torch.Tensor


class Many(list):
    def __getitems__(self, indices):
        return [self[index] for index in indices]


def losses(model, dataset, adapter):
    found = unlearn.example_losses(model, dataset, adapter=adapter, draws=1, batch_size=4)
    return torch.from_numpy(found).float()


@pytest.mark.parametrize(
    "build",
    [
        TensorDataset,
        lambda x, y: list(zip(x, y, strict=True)),
        lambda x, y: Many(zip(x, y, strict=True)),
        lambda x, y: [{"input": a, "labels": b} for a, b in zip(x, y, strict=True)],
        lambda x, y: list(map(Item, x, y)),
        lambda x, y: Subset(TensorDataset(x.flip(0), y.flip(0)), range(9, -1, -1)),
    ],
)
def test_every_kind_of_dataset_gives_the_same_losses(build):
    x, y, model = torch.randn(10, 4), torch.randint(3, (10,)), nn.Linear(4, 3)
    expected = F.cross_entropy(model(x), y, reduction="none")
    assert_close(losses(model, build(x, y), unlearn.classification()), expected)


def test_a_custom_collate():
    def collate(rows):
        return nn.utils.rnn.pad_sequence(rows, batch_first=True), torch.zeros(len(rows))

    model = nn.EmbeddingBag(5, 1, padding_idx=0, mode="sum")
    rows = [torch.arange(1, end) for end in (2, 5, 3)]
    expected = torch.stack([model.weight[row].sum() ** 2 for row in rows])
    assert_close(losses(model, rows, unlearn.regression(collate=collate)), expected)


def test_a_subclass_of_tensor_dataset_keeps_its_own_items():
    class Doubled(TensorDataset):
        def __getitem__(self, index):
            return (2 * self.tensors[0][index],)

    assert batches.fetch(Doubled(torch.ones(3)), np.arange(2), None)[0].tolist() == [2, 2]


def test_a_dataclass_may_leave_a_field_empty():
    assert batches.stack([Output(None, torch.ones(2))] * 3).loss is None


def test_every_tensor_of_a_batch_moves():
    class Own:
        def to(self, device):
            return device

    pair, x = namedtuple("Pair", "a b"), torch.ones(2, dtype=torch.float16)
    device = torch.device("meta")
    moved = batches.move(
        {"p": pair(x, "text"), "l": [Item(x, x.long())], "o": Own()}, device, widen=True
    )
    assert moved["p"].a.device == moved["l"][0].labels.device == moved["o"] == device
    assert (moved["p"].a.dtype, moved["l"][0].labels.dtype) == (torch.float32, torch.int64)
    assert moved["p"].b == "text"


def test_the_default_forward():
    x, forward = torch.randn(3, 2), unlearn.LossAdapter(len).forward
    for batch in ((x, None), {"input": x}, x):
        assert forward(nn.Identity(), batch) is x


def distance(name, output, other, **options):
    return unlearn.LossAdapter(len, name).distance_function(**options)(output, other, None)


def test_kl_is_from_the_teacher_and_over_the_last_axis():
    student, teacher = torch.randn(2, 5, 3, 4)
    expected = kl_divergence(Categorical(logits=teacher), Categorical(logits=student)).mean(1)
    assert_close(distance("kl", student, teacher), expected)


@pytest.mark.parametrize("shape", [(5,), (5, 1)])
def test_a_lone_logit_is_a_coin_and_not_a_softmax(shape):
    student, teacher = torch.randn(2, *shape)
    expected = kl_divergence(Bernoulli(logits=teacher), Bernoulli(logits=student)).flatten()
    assert_close(distance("kl", student, teacher), expected)


def test_js_and_which_distance_stands_in_for_it():
    p, q = torch.randn(2, 5, 4)
    middle = Categorical((p.softmax(1) + q.softmax(1)) / 2)
    expected = sum(kl_divergence(Categorical(logits=side), middle) for side in (p, q)) / 2
    assert_close(distance("js", p, q), expected)
    assert_close(distance("kl", p, q, symmetric=True), expected)
    assert_close(distance("mse", p, q, symmetric=True), ((p - q) ** 2).mean(1))
    assert unlearn.LossAdapter(len, min, js_distance=max).distance_function(symmetric=True) is max


def test_masked_classes_keep_the_gradient_finite():
    logits = torch.tensor([[0.0, -math.inf, -math.inf]], requires_grad=True)
    found = distance("js", logits, torch.tensor([[-math.inf, 0.0, -math.inf]]))
    found.backward()
    assert found.item() == pytest.approx(math.log(2))
    assert logits.grad.isfinite().all()


@pytest.mark.parametrize(
    "wrap",
    [
        lambda x: (x.sum(), x, None),
        lambda x: {"hidden": 0 * x, "logits": x},
        lambda x: {"values": x},
        lambda x: Output(x.sum(), x),
    ],
)
def test_outputs_that_are_not_tensors(wrap):
    a, b = torch.randn(2, 3, 4)
    assert_close(distance("mse", wrap(a), wrap(b)), distance("mse", a, b))


@pytest.mark.parametrize("output", ["text", (None,)])
def test_an_output_with_no_tensor(output):
    with pytest.raises(unlearn.SetupError, match="give a distance function"):
        distance("mse", output, output)


def test_classification_of_one_logit_soft_labels_and_sequences():
    def loss(logits, labels):
        return losses(nn.Identity(), TensorDataset(logits, labels), unlearn.classification())

    logits, y = torch.randn(6, 1), torch.randint(2, (6,))
    assert_close(loss(logits, y), -Bernoulli(logits=logits[:, 0]).log_prob(y.float()))
    logits, y = torch.randn(6, 5, 3), torch.randint(3, (6, 5))
    expected = -Categorical(logits=logits).log_prob(y).mean(1)
    assert_close(loss(logits, y), expected)
    assert_close(loss(logits, F.one_hot(y).float()), expected)


def test_regression_does_not_broadcast():
    x, y = torch.randn(6, 1), torch.randn(6)
    assert_close(
        losses(nn.Identity(), TensorDataset(x, y), unlearn.regression()), (x[:, 0] - y) ** 2
    )


def test_a_missing_target_names_the_keys():
    with pytest.raises(unlearn.SetupError, match=r"no 'labels'.*\['input', 'y'\]"):
        losses(nn.Identity(), [{"input": 1.0, "y": 1.0}], unlearn.regression())


class Bigram(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(7, 7)

    def forward(self, input_ids, attention_mask=None):
        return {"logits": self.table(input_ids)}


def test_a_language_models_loss_skips_padding_and_ignored_labels():
    model, ids, adapter = Bigram(), torch.tensor([3, 1, 4, 5]), unlearn.causal_lm()
    each = F.cross_entropy(model.table(ids[:-1]), ids[1:], reduction="none")
    mask = torch.tensor([0, 1, 1, 1, 1, 0])
    padded = {"input_ids": F.pad(ids, (1, 1)), "attention_mask": mask}
    for item in (ids, (ids,), padded):
        assert_close(losses(model, [item], adapter)[0], each.mean())
    prompted = {"input_ids": ids, "labels": torch.tensor([-100, -100, 4, 5])}
    assert_close(losses(model, [prompted], adapter)[0], each[1:].mean())


@pytest.mark.parametrize(("symmetric", "name"), [(False, "kl"), (True, "js")])
def test_a_language_models_distance_skips_padding(symmetric, name):
    a, b = torch.randn(2, 1, 5, 7)
    batch = {"input_ids": torch.ones(1, 5), "attention_mask": torch.tensor([[1, 1, 1, 0, 0]])}
    found = unlearn.causal_lm().distance_function(symmetric=symmetric)(a, b, batch)
    assert_close(found, distance(name, a[:, :2], b[:, :2]))
