"""The simplification scorer, on a small generated city."""

from dataclasses import replace

import numpy as np
import pytest

import trajdata
from trajdata import ragged
from trajmu.tasks import TASKS

ENTRY = TASKS["simplification"]


@pytest.fixture(scope="module")
def trips():
    return trajdata.generate_city(420).trips


@pytest.fixture(scope="module")
def split(trips):
    return trajdata.forget_users(trips, trajdata.split_trips(len(trips), seed=0), 0.2, seed=0)


@pytest.fixture(scope="module")
def scorer(trips, split):
    quick = ENTRY.task.presets["quick"]
    settings = replace(quick, tbert=replace(quick.tbert, epochs=3), rounds=1)
    task = ENTRY.task.pretrain(trips.take(split.retain), trips.take(split.unseen), settings)
    return ENTRY.scorer(task, task.examples(trips), 0)


@pytest.fixture(scope="module")
def kept(scorer, split):
    sets = map(scorer.examples.take, (split.retain, split.unseen))
    return scorer.predict(scorer.task.train(*sets).model)


def test_each_set_is_scored_on_its_own_trips(scorer, trips, split):
    output = ragged.ends(trips.offsets) | np.isin(ragged.owners(trips.offsets), split.forget)
    metrics = scorer.measure(output, split)
    assert metrics["forget"] == {"sed_m": 0, "range_f1": 1}
    for name in ("retain", "unseen"):
        assert metrics[name]["sed_m"] > 300
        assert metrics[name]["range_f1"] < 0.6


def test_mlsimp_answers_range_queries_better_than_random_sampling(scorer, kept):
    assert scorer.queries.f1(kept) > scorer.queries.f1(scorer.baselines()["Random"]) + 0.02


def test_top_down_has_the_least_sed(scorer, split):
    sed_m = {
        name: scorer.measure(output, split)["retain"]["sed_m"]
        for name, output in scorer.baselines().items()
    }
    assert sed_m["Top-down time-ratio"] < sed_m["Uniform"] < sed_m["Random"]


def test_another_process_asks_the_same_queries(scorer, kept, split):
    assert replace(scorer).measure(kept, split) == scorer.measure(kept, split)
    assert replace(scorer, seed=1).measure(kept, split) != scorer.measure(kept, split)


def test_the_attack_sees_a_leak_only_where_there_is_one(scorer, kept, trips, split):
    assert scorer.attack(kept, split).auc < 0.65
    unseen = np.isin(ragged.owners(trips.offsets), split.unseen)
    leak = scorer.attack(kept | ~unseen, split)
    assert leak.auc > 0.9
    assert leak.member_share > 0.8
