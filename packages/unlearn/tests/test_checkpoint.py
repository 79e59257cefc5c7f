import copy
from dataclasses import replace

import pytest
import torch
from torch import nn
from torch.utils.data import TensorDataset

import unlearn
from unlearn.checkpoint import Keeper

pytestmark = pytest.mark.filterwarnings("ignore::unlearn.UnlearningWarning")


def train(task, **options):
    given = {key: task.arguments[key] for key in ("adapter", "recipe")}
    return unlearn.train(task.everything, model=task.model, **given | options)


def test_a_checkpoint_is_the_training_so_far_and_changes_nothing(task, same):
    plain, result = train(task), train(task, checkpoint_at=0.5)
    assert plain.checkpoint is None
    assert same(result.model, plain.model)
    half = train(task, recipe=replace(task.arguments["recipe"], epochs=3))
    torch.testing.assert_close(result.checkpoint.weights, half.model.state_dict(), rtol=0, atol=0)
    assert result.checkpoint.optimizer_state["0.weight"]["step"] == 18
    assert result.checkpoint.losses == tuple(entry["train_loss"] for entry in half.history)


@pytest.mark.parametrize(("share", "done"), [(0, 0), (0.3, 11 / 36), (0.999, 35 / 36)])
def test_it_is_at_the_nearest_step(share, done, task):
    assert train(task, checkpoint_at=share).checkpoint.done == done


@pytest.mark.parametrize("best_epoch", [1, 7, 20, 55, 100])
def test_it_is_at_that_share_of_a_training_that_stops_early(best_epoch):
    # The weight rises by 1 an epoch, and the validation set wants it at best_epoch.
    model = nn.Linear(1, 1, bias=False)
    nn.init.zeros_(model.weight)
    adapter = unlearn.LossAdapter(lambda output, batch: (output[:, 0] - batch[1]).abs())
    data, validation = (
        TensorDataset(torch.ones(1, 1), torch.tensor([y])) for y in (999, best_epoch)
    )
    recipe = unlearn.Recipe(100, 1, 1, optimizer=torch.optim.SGD, validation=validation, patience=5)
    result = unlearn.train(data, adapter=adapter, recipe=recipe, model=model, checkpoint_at=0.8)
    epoch = result.checkpoint.weights["weight"].item()
    assert result.model.weight.item() == best_epoch > epoch == round(100 * result.checkpoint.done)
    assert epoch == pytest.approx(0.8 * best_epoch, rel=0.125, abs=1)


def test_checkpoints_that_can_no_longer_be_chosen_are_let_go():
    keeper = Keeper(0.8, earliest_end=0.01)
    for step in range(100):
        if keeper.due(step / 100, 100):
            keeper.keep(unlearn.Checkpoint(step / 100, {}))
        keeper.settle((step + 1) / 100)
        assert len(keeper._kept) <= 3


def test_one_from_a_loop_of_ones_own_goes_by_names_and_not_by_order(task):
    model = task.model
    model[0].bias.requires_grad_(False)
    optimizer = torch.optim.Adam(list(model.parameters())[::-1], lr=123)
    model(task.everything.tensors[0]).square().mean().backward()
    optimizer.step()
    checkpoint = unlearn.Checkpoint.of(model, optimizer, done=0.5)
    wanted = optimizer.state[model[3].bias]["exp_avg"].clone()
    optimizer.step()

    other = copy.deepcopy(model)
    resumed = torch.optim.Adam([w for w in other.parameters() if w.requires_grad], lr=0.1)
    checkpoint.restore(other, resumed)
    assert resumed.state[other[3].bias]["exp_avg"].equal(wanted)
    assert resumed.param_groups[0]["lr"] == 0.1
    assert other[3].bias.equal(checkpoint.weights["3.bias"])
    assert not other[3].bias.equal(model[3].bias)


@pytest.mark.parametrize(
    ("checkpoint", "message"),
    [(None, "a checkpoint is needed"), (unlearn.Checkpoint(0.5, {}), "not those of this kind")],
)
def test_rewind_without_a_fitting_checkpoint(checkpoint, message, task):
    task.arguments["recipe"] = replace(task.arguments["recipe"], checkpoint=checkpoint)
    with pytest.raises(unlearn.SetupError, match=message):
        unlearn.Rewind().run(task.model, **task.arguments)


def test_a_share_out_of_range(task):
    with pytest.raises(unlearn.SetupError, match=r"checkpoint_at must be in \[0, 1\): 24"):
        train(task, checkpoint_at=24)
    with pytest.raises(unlearn.SetupError, match="done must be in"):
        unlearn.Checkpoint(1, {})


def test_a_checkpoint_of_another_optimiser_than_the_recipes(task):
    optimizer = torch.optim.SGD(task.model.parameters(), lr=0.1, momentum=0.9)
    task.model(task.everything.tensors[0]).sum().backward()
    optimizer.step()
    checkpoint = unlearn.Checkpoint.of(task.model, optimizer, done=0.5)
    task.arguments["recipe"] = unlearn.Recipe(2, 8, 0.1, checkpoint=checkpoint)
    with pytest.raises(unlearn.SetupError, match="the one that training used"):
        unlearn.Rewind().run(task.model, **task.arguments)
