import pickle
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest
from pyproj import Geod

import unlearn
from trajdata import Box, DataError, Projection, Trajectories, ragged
from trajmodels import Similarity, SimilaritySettings, TripVectors
from trajmodels.similarity import vectors
from trajmodels.similarity.features import spatial_features, thin, time_features

TINY = SimilaritySettings(
    max_points=64, width=8, depths=(1, 1, 1), heads=2, hidden=16, epochs=3, batch_size=8, lr=1e-2
)
PORTO = Box(-8.7, 41.0, -8.5, 41.2)


def trips_of(*rows):
    """Each row is a trip's ``(lon, lat)`` pairs, 15 s apart."""
    lon, lat = np.concatenate([np.reshape(row, (-1, 2)) for row in rows]).T
    return Trajectories(
        lon=lon,
        lat=lat,
        time=1.4e9 + 15.0 * np.arange(len(lon)),
        offsets=ragged.offsets_of([len(row) for row in rows]),
        trip_ids=np.array([f"t{i}" for i in range(len(rows))], dtype=object),
    )


def walk(n_points, seed=0):
    steps = np.random.default_rng(seed).normal(0, 1e-3, (n_points, 2))
    return steps.cumsum(axis=0) + PORTO.centre


def test_spatial_features_agree_with_geodesics():
    trips = trips_of(walk(30), walk(20, seed=1))
    features = spatial_features(trips, PORTO)
    np.testing.assert_allclose(features[:, 0], (trips.lon + 8.7) / 0.2, atol=1e-7)
    np.testing.assert_allclose(features[:, 1], (trips.lat - 41.0) / 0.2, atol=1e-7)

    ahead, back, metres = Geod(a=6_371_000, f=0).inv(
        trips.lon[:-1], trips.lat[:-1], trips.lon[1:], trips.lat[1:]
    )
    to_next, to_previous = (np.column_stack([metres / 1000, a / 180]) for a in (ahead, back))
    to_next[29] = to_previous[29] = 0
    np.testing.assert_allclose(features[:, 2:4], [*to_next, [0, 0]], atol=1e-4)
    np.testing.assert_allclose(features[:, 4:], [[0, 0], *to_previous], atol=1e-4)


def test_a_step_across_the_antimeridian_is_short():
    features = spatial_features(trips_of([(179.9995, 0), (-179.9995, 0)]), PORTO)
    assert features[0, 2:4] == pytest.approx([0.1112, 0.5], abs=1e-4)


def test_time_features_agree_with_the_calendar():
    last_of_a_leap_year = datetime(2024, 12, 31, 23, 59, 59, tzinfo=UTC).timestamp()
    times = np.append(np.random.default_rng(0).uniform(0, 2e9, 200), [0, last_of_a_leap_year])
    dates = [datetime.fromtimestamp(time, UTC).timetuple() for time in times]
    counts = [(d.tm_yday - 1, d.tm_mday - 1, d.tm_wday, *d[3:6]) for d in dates]
    features = time_features(times)
    np.testing.assert_allclose((features + 0.5) * [365, 30, 6, 23, 59, 59], counts, atol=1e-4)
    assert np.abs(features).max() == 0.5


def test_thinning_keeps_both_ends_and_even_steps():
    trips = trips_of(walk(1), walk(5), walk(13), walk(6))
    kept = (thin(trips, 5).time - 1.4e9) / 15
    assert kept.tolist() == [0, 1, 2, 3, 4, 5, 6, 9, 12, 15, 18, 19, 20, 21, 22, 24]


def test_the_box_is_learned_from_the_train_trips_and_ignores_a_stray_one():
    train = trips_of(*(walk(100, seed) for seed in range(40)), [(0, 0), (0, 0.1)])
    box = Similarity.pretrain(train, trips_of(walk(5000) + 1), TINY).box
    assert box == pytest.approx(PORTO.centre * 2, abs=0.03)
    assert Similarity.learned_stages == ("the bounding box",)


def test_select_counts_what_it_drops_and_thins():
    parked, near, far = [(-8.6, 41.1)] * 20, [(0, 0), (0, 0.001)], [(0, 0), (0, 0.01)]
    trips, dropped = Similarity.select(
        trips_of(parked, near, far, walk(1), walk(10_000)), None, TINY
    )
    assert trips.trip_ids.tolist() == ["t2", "t4"]
    assert trips.lengths.tolist() == [2, 64]
    assert dropped == {
        "trips with fewer than 2 points": 1,
        "trips shorter than 1000 m": 2,
        "points thinned out of trips with more than 64": 10_000 - 64,
    }


ODD_TRIPS = {
    "one point": walk(1),
    "two points": walk(2),
    "parked": [(-8.6, 41.1)] * 50,
    "10,000 points": walk(10_000),
    "a jump across the world": [(-8.6, 41.1), (151.2, -33.9), (0, 90)],
}


@pytest.mark.parametrize("name", ODD_TRIPS)
@pytest.mark.parametrize("company", [0, 3])
def test_an_odd_trip_trains_and_embeds(name, company):
    trips = trips_of(ODD_TRIPS[name], *(walk(20, seed) for seed in range(company)))
    task = Similarity.pretrain(trips, trips, TINY)
    examples = task.examples(trips)
    assert examples.token_counts.max() <= TINY.max_points + 1
    assert np.abs(examples.features).max() <= 5
    model = task.train(examples, examples).model
    for found in (task.predict(model, examples), *task.baselines(examples).values()):
        assert len(found) == len(trips)
        assert np.isfinite(found.values).all()


@pytest.mark.parametrize(
    ("trips", "message"),
    [
        (trips_of(walk(3), []), "trip t1 has no points"),
        (trips_of(walk(3), [(np.nan, 41)]), "trip t1 has a coordinate"),
        (trips_of(walk(3)).take(np.arange(0)), "no trips"),
    ],
)
def test_unusable_trips_are_named(trips, message):
    with pytest.raises(DataError, match=message):
        Similarity(TINY, PORTO).examples(trips)
    with pytest.raises(DataError, match=message):
        Similarity.pretrain(trips, trips, TINY)


@pytest.mark.parametrize(
    "setting", [{"heads": 3}, {"depths": (1, 0, 1)}, {"max_points": 1}, {"dropout": 1.0}]
)
def test_impossible_settings_are_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        replace(TINY, **setting)


def test_training_learns_repeats_itself_and_feeds_a_method():
    trips = trips_of(*(walk(10 + seed, seed) for seed in range(32)))
    task = pickle.loads(pickle.dumps(Similarity.pretrain(trips, trips, replace(TINY, epochs=10))))
    examples = task.examples(trips)
    train, validation = examples.take(np.arange(24)), examples.take(np.arange(24, 32))
    first, second = (task.train(train, validation, seed=1) for _ in range(2))
    losses = [
        unlearn.example_losses(model, validation, adapter=task.adapter).mean()
        for model in (task.new_model(1), first.model)
    ]
    assert losses[1] < losses[0] / 2
    before = task.predict(first.model, examples).values
    np.testing.assert_array_equal(task.predict(second.model, examples).values, before)

    result = unlearn.get("scrub").run(
        first.model,
        forget=train.take(np.arange(8)),
        retain=train.take(np.arange(8, 24)),
        adapter=task.adapter,
        recipe=task.recipe(validation),
    )
    assert not np.allclose(task.predict(result.model, examples).values, before)


@pytest.mark.parametrize("similarity", ["dot", "euclidean"])
def test_nearest_equals_a_full_sort(similarity, monkeypatch):
    monkeypatch.setattr(vectors, "_SCORES_PER_BLOCK", 200)
    values = np.random.default_rng(0).normal(size=(70, 5)).astype(np.float32)
    trips, queries = TripVectors(values[:40], similarity), TripVectors(values[40:], similarity)

    def score(a, b):
        return a @ b if similarity == "dot" else -np.linalg.norm(a - b)

    scores = np.array([[score(a, b) for b in trips.values] for a in values])
    np.fill_diagonal(scores, -np.inf)
    for found, table in [(trips.nearest(k=3), scores[:40]), (trips.nearest(queries), scores[40:])]:
        k = found.rows.shape[1]
        np.testing.assert_array_equal(found.rows, np.argsort(-table)[:, :k])
        np.testing.assert_allclose(found.scores, -np.sort(-table)[:, :k], atol=1e-5)


def test_nearest_returns_no_more_than_there_is_and_refuses_nonsense():
    trips = TripVectors(np.eye(3, dtype=np.float32))
    assert trips.nearest(k=10).rows.shape == (3, 2)
    assert trips.nearest(trips.take(np.arange(1)), k=10).rows.shape == (1, 3)
    assert trips.take(np.arange(1)).nearest().rows.shape == (1, 0)
    with pytest.raises(ValueError, match="k must"):
        trips.nearest(k=0)
    with pytest.raises(ValueError, match="same model"):
        trips.nearest(TripVectors(np.eye(4, dtype=np.float32)))


def test_resampling_interpolates_each_trip_in_time():
    trips = trips_of(walk(7), walk(1, seed=1), walk(40, seed=2))
    trips = replace(trips, time=np.random.default_rng(0).uniform(1, 99, 48).cumsum())
    projection = Projection(*PORTO.centre)
    for i, found in enumerate(vectors.resample(trips, projection).values):
        trip = trips.take(np.array([i]))
        times = np.linspace(trip.time[0], trip.time[-1], 16)
        xy = projection.to_metres(trip.lon, trip.lat)
        expected = [np.interp(times, trip.time, axis) for axis in xy.T]
        np.testing.assert_allclose(found, np.ravel(expected), atol=1e-3)
