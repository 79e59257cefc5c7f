"""Each method against its formula, worked out in numpy for a linear model under plain SGD.

A batch holds a whole set, so the order of examples does not matter. The weights are one matrix:
its last column is the bias, which torch keeps as the last tensor.
"""

import itertools
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.data import TensorDataset

import unlearn

pytestmark = pytest.mark.filterwarnings("ignore::unlearn.UnlearningWarning")

LR = 0.02
_rng = np.random.default_rng(3)
START, UNTRAINED = _rng.normal(size=(2, 2, 4))
FORGET = (_rng.normal(size=(4, 3)) * [3, 1, 0.3], _rng.normal(size=(4, 2)))
RETAIN = (_rng.normal(size=(10, 3)), _rng.normal(size=(10, 2)))
ALL = tuple(np.concatenate(pair) for pair in zip(FORGET, RETAIN, strict=True))
WEIGHT, BIAS = np.s_[:, :3], np.s_[:, 3]


def linear(theta):
    model = nn.Linear(3, 2).double()
    model.load_state_dict(
        {"weight": torch.tensor(theta[WEIGHT]), "bias": torch.tensor(theta[BIAS])}
    )
    return model


ADAPTER = unlearn.regression()
RECIPE = unlearn.Recipe(30, 16, LR, init=lambda seed: linear(UNTRAINED), optimizer=torch.optim.SGD)


def run(method, forget=FORGET, retain=RETAIN, adapter=ADAPTER, **recipe):
    model = method.run(
        linear(START),
        forget=TensorDataset(*map(torch.tensor, forget)),
        retain=TensorDataset(*map(torch.tensor, retain)),
        adapter=adapter,
        recipe=replace(RECIPE, **recipe),
    ).model
    return np.column_stack([model.weight.detach().numpy(), model.bias.detach().numpy()])


def with_ones(x):
    return np.column_stack([x, np.ones(len(x))])


def losses(theta, data):
    return ((with_ones(data[0]) @ theta.T - data[1]) ** 2).mean(1)


def example_gradients(theta, data):
    x = with_ones(data[0])
    return (x @ theta.T - data[1])[:, :, None] * x[:, None, :]  # 2 (ŷ − y) x over 2 outputs.


def grad(theta, data):
    return example_gradients(theta, data).mean(0)


def grad_distance(theta, teacher, data):
    return grad(theta, (data[0], with_ones(data[0]) @ teacher.T))


def fisher(data, per):
    gradients = example_gradients(START, data)
    return gradients.mean(0) ** 2 if per == "batch" else (gradients**2).mean(0)


def descend(theta, gradient, steps):
    for _ in range(steps):
        theta = theta - LR * gradient(theta)
    return theta


def close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-12)


def test_original():
    close(run(unlearn.Original()), START)


@pytest.mark.parametrize(("budget", "steps"), [(1.0, 30), (0.1, 3), (0.001, 1)])
def test_retrain(budget, steps):
    close(run(unlearn.Retrain(budget)), descend(UNTRAINED, lambda t: grad(t, RETAIN), steps))


@pytest.mark.parametrize(("epochs", "steps"), [(30, 4), (50, 4), (15, 2), (100, 8), (1, 1)])
def test_finetune_scales_with_the_recipe(epochs, steps):
    expected = descend(START, lambda t: grad(t, RETAIN), steps)
    close(run(unlearn.FineTune(), epochs=epochs), expected)


def test_finetune_ignores_the_schedule_and_clips():
    def clipped(theta):
        return 0.1 * grad(theta, RETAIN) / (np.linalg.norm(grad(theta, RETAIN)) + 1e-6)

    found = run(unlearn.FineTune(), schedule=unlearn.WarmupCosine(), clip_norm=0.1)
    close(found, descend(START, clipped, 4))


def test_neggrad_ascends_on_the_forget_set():
    close(run(unlearn.NegGrad()), descend(START, lambda t: -grad(t, FORGET), 7))


@pytest.mark.parametrize(("start", "theta"), [("original", START), ("untrained", UNTRAINED)])
def test_badt_in_the_study(start, theta):
    def gradient(t):
        contrast = grad_distance(t, START, RETAIN) - grad_distance(t, UNTRAINED, RETAIN)
        return grad(t, RETAIN) + 0.1 * contrast

    close(run(unlearn.get("badt", "study", start=start)), descend(theta, gradient, 10))


def test_badt_by_its_authors():
    alike = tuple(np.repeat(part[:1], 10, axis=0) for part in RETAIN)  # Any 30% are the same.
    steps = [
        lambda t: grad_distance(t, UNTRAINED, FORGET),
        lambda t: grad_distance(t, START, alike),
    ]
    close_in_some_order(run(unlearn.BadT(epochs=2), retain=alike), steps, 2)


def test_scrub_in_the_study():
    theta = START
    for _ in range(10):
        theta = theta + LR * (grad(theta, FORGET) + 0.1 * grad_distance(theta, START, FORGET))
        theta = theta - LR * (grad(theta, RETAIN) + 0.1 * grad_distance(theta, START, RETAIN))
    close(run(unlearn.get("scrub", "study")), theta)


def test_scrub_by_its_authors():
    theta = run(unlearn.SCRUB(), lr=1e-30)  # The jitter alone.
    assert 0 < np.abs(theta / START - 1).min() < np.abs(theta / START - 1).max() < 5e-3
    for epoch in range(5):
        if epoch < 2:
            theta = theta + LR * grad_distance(theta, START, FORGET)
        theta = theta - LR * (grad(theta, RETAIN) + 0.1 * grad_distance(theta, START, RETAIN))
    close(run(unlearn.SCRUB()), theta)


def off(vector, other):
    return vector - (vector * other).sum() / (other**2).sum() * other


def gdrgma(epochs, gate):
    theta, previous, conflicts = START, None, 0
    for _ in range(epochs):
        a, b = grad(theta, RETAIN), -grad(theta, FORGET)
        raw = b[BIAS].copy()
        if previous is not None and raw @ previous < 0:
            b[BIAS] = off(raw, previous)
        previous = raw
        for part in (WEIGHT, BIAS):
            if (a[part] * b[part]).sum() < 0:
                a[part], b[part] = off(a[part], b[part]), off(b[part], a[part])
                conflicts += 1
        share = gate(losses(theta, RETAIN).mean())
        theta = theta - LR * ((1 - share) * a + share * b)
    assert conflicts
    return theta


@pytest.mark.parametrize(("variant", "epochs"), [("authors", 10), ("study", 2)])
def test_gdrgma(variant, epochs):
    level = losses(START, RETAIN).mean()
    expected = gdrgma(epochs, lambda loss: 1 / (1 + np.exp(2 * (loss / level - 1))))
    close(run(unlearn.get("gdrgma", variant)), expected)


def test_gdrgma_with_the_published_gate():
    expected = gdrgma(2, lambda loss: np.exp(-np.logaddexp(0, 100 * (loss - 0.02))))
    close(run(unlearn.GDRGMA(epochs=2, gate_loss=0.02)), expected)


def test_gdrgma_projects_off_the_conflicting_gradients_in_its_bank():
    # The loss is linear in one tensor, so an example's gradient is the example itself.
    vectors = torch.tensor([[1.0, 0.0], [-1.0, 1.0], [-2.0, -1.0]], dtype=torch.float64)
    model = nn.Linear(2, 1, bias=False).double()
    found = unlearn.GDRGMA(epochs=2, steepness=0).run(
        model,
        forget=TensorDataset(vectors),
        retain=TensorDataset(torch.zeros_like(vectors)),
        adapter=unlearn.LossAdapter(lambda output, batch: output[:, 0]),
        recipe=unlearn.Recipe(30, 1, 1.0, optimizer=torch.optim.SGD),
    )
    moved = 2 * (found.model.weight - model.weight).detach().numpy()[0]  # The gate is a half.

    def outcome(order):
        steps = list(vectors.numpy()[list(order)])
        total = sum(steps[:3])
        for index in range(3, 6):
            against = [old for old in steps[index - 3 : index] if old @ steps[index] < 0]
            total += off(steps[index], np.mean(against, axis=0)) if against else steps[index]
        return total

    orders = list(itertools.permutations(range(3)))
    assert any(np.allclose(moved, outcome(first + second)) for first in orders for second in orders)
    assert not np.allclose(moved, 2 * vectors.sum(0).numpy())


@pytest.mark.parametrize("js_weight", [0.1, -0.1])
@pytest.mark.parametrize(("kind", "steps"), [(unlearn.TopK, 10), (unlearn.RandomK, 4)])
def test_perturb_then_repair(kind, steps, js_weight):
    perturbed = run(kind(epochs=0, share=0.25))
    assert (perturbed != START).sum() == 2
    expected = descend(
        perturbed, lambda t: grad(t, RETAIN) + js_weight * grad_distance(t, START, FORGET), steps
    )
    close(run(kind(share=0.25, js_weight=js_weight)), expected)


@pytest.mark.parametrize("per", ["batch", "example"])
def test_topk_picks_the_largest_fisher_values(per):
    values = fisher(FORGET, per)
    changed = run(unlearn.TopK(epochs=0, share=0.5, fisher_per=per)) != START
    assert (changed == (values > np.median(values))).all()


def sfron(*, every, power, cosine, fast=1.0, per="batch"):
    mask = fisher(FORGET, per) > fisher(RETAIN, per)
    assert 0 < mask.sum() < mask.size
    theta = START
    for step in range(10):
        slow = theta
        if step % every == 0:
            emphasis = losses(theta, FORGET) ** -power
            ascent = np.tensordot(emphasis / emphasis.sum(), example_gradients(theta, FORGET), 1)
            ascent *= 25 * mask * ((1 + np.cos(np.pi * step / 10)) / 2 if cosine else 1)
            theta = theta + LR * ascent * min(1, 7 / (np.linalg.norm(ascent) + 1e-6))
        theta = theta - LR * grad(theta, RETAIN)
        theta = slow + fast * (theta - slow)
    return theta


def test_sfron_in_the_study():
    close(run(unlearn.get("sfron", "study")), sfron(every=1, power=0, cosine=False))


def test_sfron_by_its_authors():
    close(run(unlearn.SFROn()), sfron(every=5, power=0.5, cosine=True))


def test_sfron_below_its_clipping_norm():
    # Clipping hides the weight and its decay unless the gradient is small.
    mask = fisher(FORGET, "batch") > fisher(RETAIN, "batch")
    theta = START
    for weight in (0.1, 0.05):
        theta = theta + LR * weight * mask * grad(theta, FORGET)
        theta = theta - LR * grad(theta, RETAIN)
    close(run(unlearn.SFROn(epochs=2, forget_weight=0.1, ascend_every=1, loss_power=0)), theta)


def test_sfron_with_slow_weights():
    expected = sfron(every=5, power=0.5, cosine=True, fast=0.3, per="example")
    close(run(unlearn.SFROn(fast_share=0.3, fisher_per="example")), expected)


@pytest.mark.parametrize(("per", "alpha"), [("batch", 10), ("example", 1.2)])
def test_ssd(per, alpha):
    on_forget, on_all = fisher(FORGET, per), fisher(ALL, per)
    chosen = on_forget > alpha * on_all
    assert 0 < chosen.sum() < chosen.size
    expected = np.where(chosen, START * np.minimum(on_all / on_forget, 1), START)
    close(run(unlearn.SSD(alpha=alpha, fisher_per=per)), expected)


def test_ssd_per_example_cannot_pass_one_over_the_ratio():
    close(run(unlearn.SSD(alpha=14 / 4, fisher_per="example")), START)


def test_regrow_on_a_dense_model():
    theta = START + 0.8 * (UNTRAINED - START)
    # Nine tenths of 3 epochs of 10 examples, less 8 for the search, rounds to 2 steps.
    for done in (1 / 4, 3 / 4):
        theta = theta - 2 * LR * (1 - done) / 0.8 * grad(theta, RETAIN)
    close(run(unlearn.Regrow()), theta)


def test_neggrad_plus():
    expected = descend(START, lambda t: 0.95 * grad(t, RETAIN) - 0.05 * grad(t, FORGET), 5)
    close(run(unlearn.NegGradPlus()), expected)


def test_rewind_goes_on_with_the_momentum_and_the_schedule():
    recipe = {
        "optimizer": lambda weights, lr: torch.optim.SGD(weights, lr, momentum=0.9),
        "schedule": lambda done, losses: 1 - done + len(losses) / 100,
    }
    trained = unlearn.train(
        TensorDataset(*map(torch.tensor, ALL)),
        adapter=ADAPTER,
        recipe=replace(RECIPE, **recipe),
        checkpoint_at=0.8,
    )
    theta, velocity = UNTRAINED, 0
    for step in range(30):
        velocity = 0.9 * velocity + grad(theta, ALL if step < 24 else RETAIN)
        theta = theta - LR * (1 - (step + 0.5) / 30 + step / 100) * velocity
    for _ in range(2):  # The first run must leave the checkpoint as it was.
        close(run(unlearn.Rewind(), checkpoint=trained.checkpoint, **recipe), theta)


def close_in_some_order(found, steps, epochs):
    """Each epoch takes a step down each gradient, in any order."""
    outcomes = [START]
    for _ in range(epochs):
        outcomes = [
            descend(descend(theta, first, 1), second, 1)
            for theta in outcomes
            for first, second in itertools.permutations(steps)
        ]
    close(found, min(outcomes, key=lambda theta: np.abs(theta - found).sum()))


NEGATING = replace(ADAPTER, relabel=lambda batch, other, rng: (batch[0], -batch[1]))
NEGATED = FORGET[0], -FORGET[1]


def test_randlabel():
    steps = [lambda t: grad(t, NEGATED), lambda t: grad(t, RETAIN)]
    close_in_some_order(run(unlearn.RandLabel(), adapter=NEGATING), steps, 4)


def test_salun():
    size = np.abs(example_gradients(START, FORGET).sum(0))
    mask = size > np.median(size)
    steps = [lambda t: mask * grad(t, NEGATED), lambda t: mask * grad(t, RETAIN)]
    close_in_some_order(run(unlearn.SalUn(), adapter=NEGATING), steps, 4)


def input_gradient(theta, x, y):
    return (with_ones(x) @ theta.T - y) @ theta[WEIGHT] / len(x)


def climbed(x, slope, bound, steps):
    stride = bound / steps * x.std()
    for _ in range(steps):
        x = x + stride * np.sign(slope(x))
    return x


def test_unsir():
    noisy = climbed(FORGET[0], lambda x: input_gradient(START, x, FORGET[1]), 2.0, 5), FORGET[1]
    assert (losses(START, noisy) > losses(START, FORGET)).all()
    theta = START
    for _ in range(2):  # The noise is against θ0 in the second epoch too.
        theta = theta - LR * (grad(theta, RETAIN) + grad(theta, noisy))
        theta = theta - LR * grad(theta, RETAIN)
    close(run(unlearn.UNSIR(epochs=2)), theta)


def transport_gradient(x, others):
    """Of the cosine cost under the entropic plan, by scaling rows and columns until they settle."""
    length = np.linalg.norm(x, axis=1, keepdims=True)
    unit, others = x / length, others / np.linalg.norm(others, axis=1, keepdims=True)
    plan = np.exp((unit @ others.T - 1) / 0.1)
    for _ in range(500):
        plan /= plan.sum(1, keepdims=True) * len(x)
        plan /= plan.sum(0) * len(others)
    pull = plan @ others
    return -(pull - (pull * unit).sum(1, keepdims=True) * unit) / length


@pytest.mark.parametrize("loss_weight", [0.0, 0.1, 1.0])
def test_dlfd(loss_weight):
    x, y = RETAIN

    def gradient(theta):
        def slope(x):
            away, worse = transport_gradient(x, FORGET[0]), input_gradient(theta, x, y)
            return away / np.linalg.norm(away) - loss_weight * worse / np.linalg.norm(worse)

        return grad(theta, (climbed(x, slope, 0.3, 3), y))

    close(run(unlearn.DLFD(epochs=2, loss_weight=loss_weight)), descend(START, gradient, 2))
