"""The audit on trained models whose truth is known.

Run this file to measure the false-alarm rate over more seeds: ``python test_honesty.py 400``.
"""

import sys
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.data import TensorDataset

import unlearn
from unlearn import roc

ADAPTER = unlearn.regression()
ALARMS = ("remembers", "over-forgets")
N_FEATURES = 12


def mlp(seed):
    return nn.Sequential(nn.Linear(N_FEATURES, 48), nn.ReLU(), nn.Linear(48, 1))


class World:
    """Noisy regression on users' examples, split into forget, retain and unseen sets."""

    def __init__(self, seed, scenario, *, n_users=60, epochs=25, init=mlp):
        rng = np.random.default_rng(seed)
        self.users = np.repeat(np.arange(n_users), 10)
        habits = rng.normal(size=(n_users, N_FEATURES))[self.users]
        self.x = 0.7 * (habits + rng.normal(size=habits.shape))
        self.y = self.x[:, 0] + rng.normal(size=len(self.x)) * np.where(self.x[:, 0] > 0, 1.5, 0.5)
        trained = self.users < n_users // 2 if scenario == "user" else rng.random(len(self.x)) < 0.5
        chosen = {
            "random": rng.random(len(self.x)) < 0.4,
            "user": self.users % 5 < 2,
            "area": self.x[:, 0] > 0.25,
        }[scenario]
        self.scenario, self.trained = scenario, trained
        self.forget, self.retain = trained & chosen, trained & ~chosen
        self.unseen = ~trained & chosen if scenario == "area" else ~trained
        self.recipe = unlearn.Recipe(epochs, 512, 0.03, init=init)

    def data(self, mask):
        return TensorDataset(*(torch.from_numpy(part[mask]).float() for part in (self.x, self.y)))

    def train(self, mask, seed):
        return unlearn.train(self.data(mask), adapter=ADAPTER, recipe=self.recipe, seed=seed).model

    def audit(self, model, reference, **options):
        if self.scenario == "user":
            options["forget_users"] = self.users[self.forget]
            options["unseen_users"] = self.users[self.unseen]
        sets = {"forget": self.data(self.forget), "unseen": self.data(self.unseen)}
        return unlearn.audit(
            model, **sets, references=[reference], adapter=ADAPTER, draws=1, **options
        )


def audit_true_retrains(scenario, n_seeds):
    audits = []
    for seed in range(n_seeds):
        world = World(seed, scenario)
        retrain, reference = (world.train(world.retain, 2 * seed + side) for side in (0, 1))
        audits.append(world.audit(retrain, reference))
    return np.array([a.verdict in ALARMS for a in audits]), np.array([a.auc for a in audits])


def test_true_retrains_are_flagged_at_about_the_stated_rate():
    alarms = []
    for scenario in ("random", "user", "area"):
        flagged, aucs = audit_true_retrains(scenario, 40)
        assert abs(aucs.mean() - 0.5) < 3 * aucs.std() / np.sqrt(len(aucs)), scenario
        alarms.append(flagged)
    assert 1 <= np.sum(alarms) <= 13  # Binomial(120, 0.05) lies here 99.5% of the time.


def test_an_area_alone_looks_like_a_leak_only_without_matching_and_references():
    naive, calibrated = [], []
    for seed in range(10):
        world = World(seed, "area", n_users=100)
        retrain, reference = (world.train(world.retain, side) for side in (1, 2))
        losses = partial(unlearn.example_losses, retrain, adapter=ADAPTER, draws=1)
        naive.append(roc.auc(losses(world.data(world.forget)), losses(world.data(~world.trained))))
        calibrated.append(world.audit(retrain, reference).auc)
    assert np.mean(naive) > 0.58
    assert np.mean(calibrated) == pytest.approx(0.5, abs=0.03)  # Three standard errors.


@pytest.mark.parametrize("scenario", ["random", "user", "area"])
def test_an_overfitted_original_remembers(scenario):
    world = World(0, scenario, epochs=150)
    original, reference = world.train(world.trained, 1), world.train(world.retain, 2)
    assert world.audit(original, reference, original=original).verdict == "remembers"


@pytest.mark.filterwarnings("ignore::unlearn.UnlearningWarning")
def test_strong_ascent_over_forgets():
    # A weight for each example, so that ascent can single the forget set out.
    ids, y = torch.arange(600), torch.randn(600)
    seen, forget, retain, unseen = (
        TensorDataset(ids[part], y[part]) for part in np.s_[:400, :200, 200:400, 400:]
    )
    recipe = unlearn.Recipe(30, 100, 0.1, init=lambda seed: nn.Embedding(600, 1))
    shared = {"adapter": ADAPTER, "recipe": recipe}
    original = unlearn.train(seen, **shared, seed=1).model
    references = [unlearn.train(retain, **shared, seed=2).model]
    ascended = (
        unlearn.NegGrad(epochs=30).run(original, forget=forget, retain=retain, **shared).model
    )
    audit = partial(
        unlearn.audit, forget=forget, unseen=unseen, references=references, adapter=ADAPTER
    )
    assert audit(original).verdict == "remembers"
    assert audit(ascended, original=original).verdict == "over-forgets"


def test_an_original_that_memorised_nothing_is_inconclusive():
    world = World(0, "random", n_users=800, epochs=3, init=lambda seed: nn.Linear(N_FEATURES, 1))
    original, reference = world.train(world.trained, 1), world.train(world.retain, 2)
    found = world.audit(original, reference, original=original)
    assert found.verdict == "inconclusive"
    assert "no power" in found.reason


if __name__ == "__main__":
    for name in ("random", "user", "area"):
        flagged, aucs = audit_true_retrains(name, int(sys.argv[1]))
        sys.stdout.write(f"{name}: {flagged.mean():.1%} flagged, mean AUC {aucs.mean():.3f}\n")
