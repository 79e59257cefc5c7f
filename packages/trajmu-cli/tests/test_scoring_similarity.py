from dataclasses import replace

import numpy as np
import pytest
import torch

import unlearn
from trajdata import ForgetSplit, Trajectories, ragged
from trajmodels import Similarity, SimilaritySettings, TripVectors
from trajmu.scoring.similarity import SimilarityScorer, TwinVectors, noisy_twins
from trajmu.tasks import TASKS


def trips_of(lengths):
    rng, offsets = np.random.default_rng(0), ragged.offsets_of(lengths)
    starts = rng.normal(0, 0.03, (2, len(lengths))).repeat(lengths, axis=1)
    lon, lat = starts + 1e-3 * ragged.positions(offsets)
    return Trajectories(
        lon=lon - 8.6,
        lat=lat + 41.1,
        time=1.4e9 + 15.0 * np.arange(len(lon)),
        offsets=offsets,
        trip_ids=np.arange(len(lengths)).astype(str).astype(object),
    )


def split_of(n_trips):
    order = np.random.default_rng(0).permutation(n_trips)
    forget, retain, unseen = map(np.sort, np.split(order, [n_trips // 6, n_trips * 2 // 3]))
    return ForgetSplit(forget, retain, unseen, unseen)


@pytest.fixture
def scorer():
    trips = trips_of(np.arange(12, 42))
    task = Similarity.pretrain(trips, trips, SimilaritySettings(width=8, hidden=8))
    return SimilarityScorer(task, task.examples(trips), 0)


def test_the_registry_names_the_task_and_its_scorer():
    assert (TASKS["similarity"].task, TASKS["similarity"].scorer) == (Similarity, SimilarityScorer)


def test_a_twin_loses_a_tenth_of_the_points_beyond_twenty_and_the_rest_move():
    trips = trips_of([2, 20, 29, 30, 57, 5020])
    twins = noisy_twins(trips, seed=0)
    assert twins.lengths.tolist() == [2, 20, 29, 29, 54, 4520]
    kept = np.isin(trips.time, twins.time)
    assert (~kept[-5020:]).reshape(4, -1).mean(axis=1) == pytest.approx(0.1, abs=0.03)
    moves = np.stack([twins.lon - trips.lon[kept], twins.lat - trips.lat[kept]]) / 0.0002
    np.testing.assert_allclose(np.cov(moves), np.eye(2), atol=0.06)
    np.testing.assert_allclose(moves.mean(axis=1), 0, atol=0.05)
    np.testing.assert_array_equal(noisy_twins(trips, seed=0).lon, twins.lon)
    assert not np.array_equal(noisy_twins(trips, seed=1).time, twins.time)


def test_ranks_follow_the_protocol(scorer):
    rng, split = np.random.default_rng(0), split_of(120)
    trips = rng.normal(size=(120, 4)).astype(np.float32)
    twins = trips + rng.normal(size=trips.shape).astype(np.float32)
    measured = scorer.measure(TwinVectors(TripVectors(trips), TripVectors(twins)), split)
    for name, others in {"forget": "retain", "retain": "unseen", "unseen": "retain"}.items():
        queries = getattr(split, name)
        database = {*queries, *getattr(split, others)}
        ranks = [
            1 + sum(trips[i] @ trips[j] >= trips[i] @ twins[i] for j in database - {i})
            for i in queries
        ]
        expected = {"mr": np.mean(ranks), "hr10": np.mean([rank <= 10 for rank in ranks])}
        assert measured[name] == pytest.approx(expected)


def test_every_model_and_baseline_meets_the_same_twins_made_once(scorer, monkeypatch):
    model = scorer.task.new_model(0)
    first = scorer.predict(model)
    monkeypatch.delattr("trajmu.scoring.similarity.noisy_twins")
    np.testing.assert_array_equal(scorer.predict(model).values(), first.values())
    assert not np.allclose(*first.values())
    resampled = scorer.baselines()["16-point resampling"]
    assert scorer.measure(resampled, split_of(30))["unseen"] == {"mr": 1, "hr10": 1}


def test_a_subset_of_the_examples_gets_its_own_twins(scorer):
    subset = replace(scorer, examples=scorer.examples.take(np.array([7, 3])))
    assert subset.twins.trips.trip_ids.tolist() == ["7", "3"]


def test_a_model_that_overflows_has_diverged(scorer):
    model, split = scorer.task.new_model(0), split_of(30)
    with torch.no_grad():
        for weight in model.parameters():
            weight *= 1e30
    with pytest.raises(unlearn.Diverged):
        scorer.measure(scorer.predict(model), split)


@pytest.mark.parametrize("forgotten", [False, True])
def test_the_attack_finds_a_mark_on_the_trips_that_a_model_knows(scorer, forgotten):
    split = split_of(600)
    values = np.random.default_rng(0).normal(size=(600, 4)).astype(np.float32)
    values[split.retain if forgotten else np.union1d(split.retain, split.forget), 0] += 5
    attack = scorer.attack(TwinVectors(TripVectors(values), TripVectors(0 * values)), split)
    assert attack.auc > 0.95
    assert attack.member_share == pytest.approx(0 if forgotten else 1, abs=0.1)
