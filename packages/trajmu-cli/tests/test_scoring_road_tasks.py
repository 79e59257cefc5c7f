"""The scorers of matching and recovery, on a small generated city."""

from dataclasses import replace

import numpy as np
import pytest

import trajdata
from trajdata import ragged
from trajmodels import Matching, Recovery, Trained
from trajmu.tasks import TASKS

SETTINGS = Recovery.presets["quick"]


@pytest.fixture(scope="module")
def trips():
    return trajdata.generate_city(280, size_m=1500, trip_m=2000, seed=5).trips


@pytest.fixture(scope="module")
def split(trips):
    return trajdata.forget_users(trips, trajdata.split_trips(len(trips), seed=0), 0.2, seed=0)


@pytest.fixture(scope="module")
def matching(trips):
    task = Matching(SETTINGS.matching, trips.roads, np.zeros((len(trips.roads), 32), np.float32))
    return TASKS["matching"].scorer(task, task.examples(trips), 3)


@pytest.fixture(scope="module")
def matches(matching):
    return matching.predict(matching.task.new_model(0))


@pytest.fixture
def recovery(matching, trips):
    base = Trained(matching.task, matching.task.new_model(0))
    task = Recovery.pretrain(trips, trips, SETTINGS, base=base)
    return TASKS["recovery"].scorer(task, task.examples(trips), 3)


def test_matches_are_scored_against_the_labels_of_the_kept_points(matching, trips, split, matches):
    forgotten = np.isin(ragged.owners(matches.offsets), split.forget)
    edge = np.where(forgotten, len(trips.roads), trips.edge[matches.points])
    assert matching.measure(replace(matches, edge=edge), split) == {
        "forget": {"f1": 0, "acc": 0},
        "retain": {"f1": 1, "acc": 1},
        "unseen": {"f1": 1, "acc": 1},
    }


@pytest.mark.parametrize("forgotten", [False, True])
def test_the_confidence_attack_finds_a_model_that_is_surer_of_the_trips_it_knows(
    matching, split, matches, forgotten
):
    known = split.retain if forgotten else np.union1d(split.retain, split.forget)
    probabilities = np.random.default_rng(0).uniform(0, 0.5, matches.probabilities.shape)
    probabilities[np.isin(ragged.owners(matches.offsets), known), 3] += 0.5
    attack = matching.attack(replace(matches, probabilities=probabilities), split)
    assert attack.auc > 0.95
    assert attack.member_share == pytest.approx(0 if forgotten else 1, abs=0.1)


def at(output, trips, xy):
    lon, lat = trips.roads.projection.to_degrees(xy)
    return replace(output, lon=lon, lat=lat, edge=trips.edge)


def test_recovery_metrics_have_known_values_on_each_set(recovery, trips, split):
    forgotten = np.isin(ragged.owners(trips.offsets), split.forget)
    xy = trips.roads.position(trips.edge, trips.fraction) + forgotten[:, None] * [30, 40]
    output = at(recovery.baselines()["Constant speed"], trips, xy)
    metrics = recovery.measure(replace(output, edge=np.where(forgotten, -1, trips.edge)), split)
    assert metrics["forget"] == pytest.approx({"mae_m": 50, "acc": 0}, abs=1e-3)
    for name in ("retain", "unseen"):
        assert metrics[name] == pytest.approx({"mae_m": 0, "acc": 1}, abs=1e-3)


def test_mma_runs_once_and_all_outputs_share_its_matches(recovery):
    calls, task = [], recovery.task
    task.mma.register_forward_hook(lambda *_: calls.append(1))
    first = recovery.predict(task.new_model(0))
    once = len(calls)
    for other in [recovery.predict(task.new_model(1)), *recovery.baselines().values()]:
        np.testing.assert_array_equal(other.lon[other.observed], first.lon[first.observed])
        assert not np.array_equal(other.lon, first.lon)
    assert len(calls) == once > 0
    direct = task.predict(task.new_model(0), recovery.examples, seed=3)
    np.testing.assert_array_equal(direct.lon, first.lon)


def test_the_sample_attack_finds_a_leak_planted_in_the_output(recovery, trips, split):
    output = recovery.baselines()["Constant speed"]
    xy = trips.roads.position(trips.edge, trips.fraction)
    assert recovery.attack(at(output, trips, xy), split).auc == pytest.approx(0.5, abs=0.15)

    unseen = np.isin(ragged.owners(trips.offsets), split.unseen)
    noise = unseen[:, None] * np.random.default_rng(0).normal(0, 150, xy.shape)
    attack = recovery.attack(at(output, trips, xy + noise), split)
    assert attack.auc > 0.9
    assert attack.member_share > 0.85
