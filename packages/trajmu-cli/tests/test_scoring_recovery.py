from dataclasses import replace

import numpy as np
import pytest

import trajdata
from trajmodels import Matching, Recovery, Trained
from trajmu.tasks import TASKS

SETTINGS = Recovery.presets["quick"]


@pytest.fixture(scope="module")
def trips():
    return trajdata.generate_city(280, size_m=1500, trip_m=2000, seed=5).trips


@pytest.fixture(scope="module")
def split(trips):
    return trajdata.forget_users(trips, trajdata.split_trips(len(trips), seed=0), 0.2, seed=0)


@pytest.fixture
def scorer(trips):
    matching = Matching(
        SETTINGS.matching, trips.roads, np.zeros((len(trips.roads), 32), np.float32)
    )
    task = Recovery.pretrain(trips, trips, SETTINGS, base=Trained(matching, matching.new_model(0)))
    return TASKS["recovery"].scorer(task, task.examples(trips), 3)


def at(output, trips, xy):
    lon, lat = trips.roads.projection.to_degrees(xy)
    return replace(output, lon=lon, lat=lat, edge=trips.edge)


def test_metrics_have_known_values_on_each_set(scorer, trips, split):
    forgotten = np.isin(trajdata.ragged.owners(trips.offsets), split.forget)
    xy = trips.roads.position(trips.edge, trips.fraction) + forgotten[:, None] * [30, 40]
    output = at(scorer.baselines()["Constant speed"], trips, xy)
    metrics = scorer.measure(replace(output, edge=np.where(forgotten, -1, trips.edge)), split)
    assert metrics["forget"] == pytest.approx({"mae_m": 50, "acc": 0}, abs=1e-3)
    for name in ("retain", "unseen"):
        assert metrics[name] == pytest.approx({"mae_m": 0, "acc": 1}, abs=1e-3)


def test_mma_runs_once_and_all_outputs_share_its_matches(scorer):
    calls, task = [], scorer.task
    task.mma.register_forward_hook(lambda *_: calls.append(1))
    first = scorer.predict(task.new_model(0))
    once = len(calls)
    for other in [scorer.predict(task.new_model(1)), *scorer.baselines().values()]:
        np.testing.assert_array_equal(other.lon[other.observed], first.lon[first.observed])
        assert not np.array_equal(other.lon, first.lon)
    assert len(calls) == once > 0
    direct = task.predict(task.new_model(0), scorer.examples, seed=3)
    np.testing.assert_array_equal(direct.lon, first.lon)


def test_the_attack_finds_a_leak_planted_in_the_output(scorer, trips, split):
    output = scorer.baselines()["Constant speed"]
    xy = trips.roads.position(trips.edge, trips.fraction)
    assert scorer.attack(at(output, trips, xy), split).auc == pytest.approx(0.5, abs=0.15)

    unseen = np.isin(trajdata.ragged.owners(trips.offsets), split.unseen)
    noise = unseen[:, None] * np.random.default_rng(0).normal(0, 150, xy.shape)
    attack = scorer.attack(at(output, trips, xy + noise), split)
    assert attack.auc > 0.9
    assert attack.member_share > 0.85
