import math
from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch
from torch.nn import functional as F
from torch.utils.data import TensorDataset

import unlearn

CONTROLS = ["Original", "Retrain", "Second Retrain", "Short Retrain"]


@dataclass(frozen=True)
class Explode(unlearn.Update):
    def apply(self, job):
        job.weights[0].detach().fill_(math.inf)


@pytest.fixture
def arguments(task):
    x = torch.randn(30, 4)
    return {"model": task.model, "unseen": TensorDataset(x, (x[:, 0] > 0).long())} | task.arguments


def test_the_default_is_the_controls_and_each_default_method_once(arguments):
    shares = []
    table = unlearn.compare(**arguments, progress=shares.append)
    labels = [unlearn.METHODS[name].label for name in unlearn.DEFAULT_METHODS]
    assert list(table) == CONTROLS + labels[2:]
    assert shares == [done / len(table) for done in range(1, len(table) + 1)]


def test_a_row_is_what_run_and_audit_give_by_hand(arguments, task, same):
    users = {"forget_users": np.arange(12) // 2, "unseen_users": 6 + np.arange(30) // 2}
    metrics = {"Mode": lambda model: model.training, "Bias": lambda model: model[0].bias[0]}
    table = unlearn.compare(**arguments, methods="finetune", metrics=metrics, seed=3, **users)
    model = unlearn.FineTune().run(task.model, **task.arguments, seed=3).model
    row, retrains = table["FineTune"], [table[label].result.model for label in CONTROLS[1:3]]
    assert same(row.result.model, model)
    assert row.result.model.training
    assert row.metrics == {"Mode": 0, "Bias": model[0].bias[0].item()}
    for name, loss in row.losses.items():
        x, y = arguments[name].tensors
        assert loss == pytest.approx(F.cross_entropy(model.eval()(x), y).item())

    given = {key: arguments[key] for key in ("forget", "unseen", "adapter")} | users
    given |= {"original": task.model, "seed": 3, "batch_size": 8}
    assert row.audit == unlearn.audit(model, references=retrains, **given)
    assert table["Retrain"].audit == unlearn.audit(retrains[0], references=retrains[1:], **given)


def test_no_reference_starts_from_the_seed_that_the_caller_trained_with(arguments):
    seeds = []

    def init(seed):
        seeds.append(seed)
        return torch.nn.Linear(4, 2)

    arguments["recipe"] = replace(arguments["recipe"], init=init)
    unlearn.compare(**arguments, methods=[])
    assert len({seed for seed in seeds if seed > 10**6}) == 2


def test_the_table(arguments):
    methods = [Explode(), "ssd", unlearn.SSD(), unlearn.SSD(alpha=1e9)]
    table = unlearn.compare(**arguments, methods=methods, metrics={"Half": lambda model: 0.5})
    assert list(table)[4:] == ["Explode", "SSD", "SSD(alpha=1000000000.0)"]
    assert table["Explode"].audit is None
    head, original, _, _, _, exploded, *_ = lines = str(table).splitlines()
    audit, losses = table["Original"].audit, table["Original"].losses
    assert head.endswith("Forget loss  Retain loss  Unseen loss   Half   AUC   Interval  Verdict")
    assert original.split()[2:6] == [*(f"{loss:.3f}" for loss in losses.values()), "0.500"]
    assert original.endswith(f"{audit.auc:.2f}  {audit.low:.2f}-{audit.high:.2f}  {audit.verdict}")
    assert exploded.startswith("Explode *")
    assert exploded.index("diverged") == head.index("Verdict")
    assert lines[-1] == "* SSD(alpha=1000000000.0) changed no weight, so it forgot nothing"


def test_a_loss_that_is_infinite_only_off_the_retain_set_spoils_one_row(arguments):
    @dataclass(frozen=True)
    class Mark(unlearn.Update):
        def apply(self, job):
            job.model[3].bias.detach().add_(1000)

    def loss(output, batch):
        overflows = (output[:, 0] > 500) & (batch[0] == arguments["unseen"][0][0]).all(1)
        return F.cross_entropy(output, batch[1], reduction="none").masked_fill(overflows, math.inf)

    table = unlearn.compare(**arguments | {"adapter": unlearn.LossAdapter(loss)}, methods=[Mark()])
    assert [label for label, row in table.items() if row.audit is None] == ["Mark"]


def test_without_a_retrain_there_is_no_comparison(arguments):
    arguments["recipe"] = unlearn.Recipe(3, 8, 1e30, optimizer=torch.optim.SGD)
    with pytest.raises(unlearn.Diverged, match="Retrain diverged"):
        unlearn.compare(**arguments)


def test_every_problem_of_every_method_comes_before_any_work(arguments):
    arguments["adapter"] = replace(arguments["adapter"], relabel=None)
    arguments |= {"unseen": [], "recipe": unlearn.Recipe(1, 8, 0.1, init=pytest.fail)}
    with pytest.raises(unlearn.SetupError) as caught:
        unlearn.compare(**arguments, methods=["scrubb", unlearn.SSD, "salun", "rewind"])
    expected = ["mean 'scrub'", "not a name", "relabel=", "checkpoint is", "unseen set is empty"]
    assert all(part in line for part, line in zip(expected, caught.value.problems, strict=True))


def test_bad_audit_options_come_before_any_work(arguments):
    arguments["recipe"] = unlearn.Recipe(1, 8, 0.1, init=pytest.fail)
    with pytest.raises(unlearn.SetupError, match=r"(?s)go together.*draws must"):
        unlearn.compare(**arguments, forget_users=[1], draws=0)


def test_no_method_takes_anothers_row_or_is_silently_dropped(arguments):
    class Retrain(unlearn.FineTune):
        pass

    class Scaled(unlearn.FineTune):
        def __init__(self, factor):
            self.factor = factor

    arguments["recipe"] = unlearn.Recipe(1, 8, 0.1, init=pytest.fail)
    with pytest.raises(unlearn.SetupError, match=r"(?s)both called Retrain.*both called Scaled"):
        unlearn.compare(**arguments, methods=[Retrain(), Scaled(1), Scaled(2)])


def test_repeats_have_one_row_even_with_an_array_for_a_setting(arguments):
    @dataclass(frozen=True)
    class Weighted(unlearn.FineTune):
        by: object = None

    methods = [Weighted(by=np.ones(2)), Weighted(by=np.ones(2)), unlearn.Retrain(budget=0.1)]
    table = unlearn.compare(**arguments, methods=methods)
    assert list(table) == [*CONTROLS, "Weighted(by=array([1., 1.]))"]


def test_a_broken_metric_fails_before_any_work(arguments):
    arguments["recipe"] = unlearn.Recipe(1, 8, 0.1, init=lambda seed: pytest.fail("trained"))
    with pytest.raises(AttributeError, match="scor"):
        unlearn.compare(**arguments, metrics={"Score": lambda model: model.scor})
