"""Wrong targets: the ready adapters', and how RandLabel holds on to them."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch
from torch.nn import functional as F

import unlearn

pytestmark = pytest.mark.filterwarnings("ignore::unlearn.UnlearningWarning")


def relabel(adapter, targets, others):
    batch = torch.zeros(len(targets)), targets
    inputs, wrong = adapter.relabel(batch, (None, others), np.random.default_rng(0))
    assert inputs is batch[0]
    assert (wrong.shape, wrong.dtype) == (targets.shape, targets.dtype)
    return wrong


def test_a_wrong_class_is_any_other_with_equal_chances():
    others = torch.tensor([0, 1, 2, 3, 3, 3, 3, 3, 4])
    counts = relabel(unlearn.classification(), torch.full((4000,), 2), others).bincount()
    assert counts[2] == 0
    assert (counts[[0, 1, 3, 4]] - 1000).abs().max() < 100  # The standard error is 27.


@pytest.mark.parametrize("labels", [torch.tensor([0, 1, 0]), torch.tensor([[0.0], [1.0], [0.0]])])
def test_two_classes_swap_even_if_the_retain_batch_shows_one(labels):
    assert relabel(unlearn.classification(), labels, 0 * labels).equal(1 - labels)


def test_sequences_of_labels_keep_their_padding():
    labels, others = torch.tensor([[2, 3, -100]] * 50), torch.tensor([[2, 3, 4, -100]])
    wrong = relabel(unlearn.classification(), labels, others)
    assert ((wrong == labels) == (labels == -100)).all()
    assert wrong[:, :2].unique().tolist() == [0, 1, 2, 3, 4]


def test_probabilities_stay_probabilities():
    labels = F.one_hot(torch.randint(3, (50,))).float()
    wrong = relabel(unlearn.classification(), labels, torch.eye(3))
    assert (wrong.sum(1) == 1).all()
    assert not (wrong * labels).any()


@pytest.mark.parametrize("shape", [(), (1,), (3,)])
def test_regression_takes_the_targets_of_retained_examples(shape):
    others = torch.randn(9, *shape)
    wrong = relabel(unlearn.regression(), torch.randn(5, *shape), others)
    assert all(row in others.tolist() for row in wrong.tolist())


def test_dicts_and_dataclasses_keep_their_form_and_are_not_changed():
    @dataclass(frozen=True)
    class Item:
        x: str
        y: torch.Tensor

    adapter, rng = unlearn.classification(target="y"), np.random.default_rng(0)
    for kind in (dict, Item):
        batch = kind(x="kept", y=torch.tensor(1)[None])
        assert adapter.relabel(batch, batch, rng) == kind(x="kept", y=torch.tensor([0]))
        assert batch == kind(x="kept", y=torch.tensor([1]))


def test_a_language_model_keeps_its_text_and_its_prompt():
    ids, other = torch.tensor([[5, 6, 7, 8]]), torch.tensor([[7, 8, 9]])
    adapter, rng = unlearn.causal_lm(), np.random.default_rng(0)
    wrong = adapter.relabel(ids, other, rng)
    assert wrong["input_ids"] is ids
    assert (wrong["labels"] != ids).all()
    prompted = {"input_ids": ids, "labels": ids.where(ids > 6, -100)}
    labels = adapter.relabel(prompted, other, rng)["labels"][0].tolist()
    assert labels[:2] == [-100, -100]
    assert labels[2] in (8, 9)


def test_an_example_keeps_its_wrong_target_through_the_run(task):
    shown = []

    def loss(output, batch):
        if torch.is_grad_enabled():
            shown.extend(zip(batch[0][:, 0].tolist(), batch[1].tolist(), strict=True))
        return output[:, 0]

    task.arguments["adapter"] = replace(
        unlearn.regression(),
        loss=loss,
        relabel=lambda batch, other, rng: (batch[0], torch.tensor(2 + rng.random(len(batch[0])))),
    )
    task.arguments["recipe"] = unlearn.Recipe(30, 5, 0.01)
    unlearn.RandLabel().run(task.model, **task.arguments)
    wrong = [pair for pair in shown if pair[1] >= 2]
    assert (len(wrong), len(set(wrong)), len({y for _, y in wrong})) == (4 * 12, 12, 12)
    assert len(shown) == 4 * 48
