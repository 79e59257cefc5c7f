import pickle
from dataclasses import replace

import numpy as np
import pytest
import torch

import trajdata
from trajdata import DataError, LabelledTrips, Projection, RoadNetwork, Trajectories, ragged
from trajmodels import Matching, Recovery, Trained
from trajmodels.recovery.batch import hour_slot
from trajmodels.recovery.traffic import Traffic

QUICK = Recovery.presets["quick"]
SETTINGS = replace(QUICK, matching=replace(QUICK.matching, epochs=4), epochs=5, batch_size=32)
METRES = Projection(10.0, 50.0)
N_EDGES = 400


@pytest.fixture(scope="module")
def city():
    return trajdata.generate_city(300, size_m=1500, trip_m=2500, seed=3).trips


@pytest.fixture(scope="module")
def task(city):
    return Recovery.pretrain(city.take(np.arange(220)), city.take(np.arange(220, 240)), SETTINGS)


@pytest.fixture(scope="module")
def unseen(task, city):
    return task.examples(city).take(np.arange(240, 300))


@pytest.fixture(scope="module")
def model(task, city):
    examples = task.examples(city)
    return task.train(examples.take(np.arange(220)), examples.take(np.arange(220, 240))).model


@pytest.fixture(scope="module")
def street():
    """One way to the east, in edges of 100 m."""
    nodes = np.arange(N_EDGES)
    x = 100.0 * np.column_stack([nodes, nodes + 1]).ravel()
    lon, lat = METRES.to_degrees(np.column_stack([x, 0 * x]))
    return RoadNetwork(
        edge_ids=nodes.astype(str).astype(object),
        source=nodes,
        target=nodes + 1,
        lon=lon,
        lat=lat,
        offsets=2 * np.arange(N_EDGES + 1),
        road_class=0 * nodes,
    )


def points_at(*x_m, time=None):
    """One trip along the street for each list of distances; by default a point every 15 s."""
    x, offsets = np.concatenate(x_m).astype(float), ragged.offsets_of([len(x) for x in x_m])
    lon, lat = METRES.to_degrees(np.column_stack([x, 0 * x]))
    return {
        "lon": lon,
        "lat": lat,
        "time": 15.0 * ragged.positions(offsets) if time is None else np.array(time, dtype=float),
        "offsets": offsets,
        "trip_ids": np.arange(len(x_m)).astype(str).astype(object),
    }


def drives(street, *x_m, time=None):
    points = points_at(*x_m, time=time)
    edge, rest_m = np.divmod(np.concatenate(x_m), 100)
    edge, fraction = edge.astype(np.int64), rest_m / 100
    routes = street.routes(edge, fraction, points["offsets"])
    return LabelledTrips(**points, edge=edge, fraction=fraction, routes=routes, roads=street)


def x_of(trips):
    return METRES.to_metres(trips.lon, trips.lat)[:, 0]


@pytest.fixture(scope="module")
def on_street(street):
    """A task whose MMA has one candidate, the nearest edge, and so is right without training."""
    matching = Matching(
        replace(QUICK.matching, candidates=1), street, np.zeros((N_EDGES, 32), np.float32)
    )
    trips = drives(street, np.arange(50, 3000, 120))
    return Recovery.pretrain(trips, trips, QUICK, base=Trained(matching, matching.new_model(0)))


def mae_m(recovered, truth):
    xy = truth.roads.projection.to_metres(recovered.lon, recovered.lat)
    return np.hypot(*(xy - truth.roads.position(truth.edge, truth.fraction)).T).mean()


def test_training_beats_constant_speed_and_the_untrained_network(task, model, unseen):
    error_m = mae_m(task.predict(model, unseen), unseen.trips)
    assert error_m < mae_m(task.baselines(unseen)["Constant speed"], unseen.trips)
    assert error_m < mae_m(task.predict(task.new_model(0), unseen), unseen.trips)


@pytest.mark.parametrize("damage", [0.0, 3.0, 1e30, np.nan])
def test_even_a_wrecked_model_goes_forward_along_the_route(on_street, street, damage):
    model, rng = on_street.new_model(0), np.random.default_rng(0)
    for weight in model.parameters():
        weight.data += damage * torch.from_numpy(rng.normal(size=weight.shape)).float()
    trips = drives(street, *(np.sort(rng.uniform(0, 5000, 40)) for _ in range(8)))
    recovered = on_street.predict(model, on_street.examples(trips))
    x = x_of(recovered).reshape(8, 40)
    assert (np.diff(x) > -0.01).all()
    np.testing.assert_allclose(
        x.ravel()[recovered.observed], x_of(trips)[recovered.observed], 0, 0.1
    )
    np.testing.assert_allclose(x.ravel(), 100 * (recovered.edge + recovered.fraction), atol=0.1)


def test_prediction_reads_no_label_and_no_missing_point(task, model, unseen):
    trips = unseen.trips
    recovered = task.predict(model, task.examples(trips), seed=2)
    spoiled = replace(
        trips,
        lon=np.where(recovered.observed, trips.lon, trips.lon[::-1]),
        edge=trips.edge[::-1],
        fraction=1 - trips.fraction,
        routes=replace(trips.routes, edges=trips.routes.edges[::-1]),
    )
    again = task.predict(model, task.examples(spoiled), seed=2)
    np.testing.assert_array_equal(again.lon, recovered.lon)
    np.testing.assert_array_equal(recovered.time, trips.time)


def test_a_recovered_trip_does_not_depend_on_the_others(task, model, unseen):
    trips = unseen.trips
    sparse = trips.keep_points(ragged.positions(trips.offsets) % 8 == 0)
    together, _ = task.recover(model, sparse, interval_s=15)
    for row in np.array([[0], [17], [59]]):
        alone, _ = task.recover(model, sparse.take(row), interval_s=15)
        np.testing.assert_array_equal(alone.edge, together.take(row).edge)
        np.testing.assert_allclose(alone.fraction, together.take(row).fraction, atol=1e-3)


def test_the_interpolations_have_known_answers(on_street, street):
    travel_s = np.full(N_EDGES, 10.0)
    travel_s[1] = 30
    task = replace(
        on_street,
        settings=replace(QUICK, kept_share=0),
        traffic=replace(on_street.traffic, travel_s=travel_s),
    )
    trips = drives(street, [50, 51, 52, 53, 250], time=[0, 4, 20, 38, 40])
    found = task.baselines(task.examples(trips))
    np.testing.assert_allclose(x_of(found["Constant speed"]), [50, 70, 150, 240, 250], atol=0.1)
    np.testing.assert_allclose(x_of(found["Mean travel times"]), [50, 90, 150, 230, 250], atol=0.1)


def test_traffic_counts_whole_passages_and_shrinks_to_the_class(street):
    # Edge 1 takes 10 s and edge 2 takes 20 s. Edges 0 and 3 are only driven in part.
    trips = drives(street, *[[50, 100, 200, 300, 350]] * 3, time=[0, 5, 15, 35, 99] * 3)
    traffic = Traffic.of(trips)
    assert traffic.count[:5].tolist() == [0, 3, 3, 0, 0]
    np.testing.assert_allclose(traffic.travel_s[:5], [15, 12.5, 17.5, 15, 15], rtol=0.01)
    assert traffic.edge_features(street).shape == (N_EDGES, 18)


def test_hours_tell_weekends_from_weekdays():
    times = ["2024-03-08T23:59", "2024-03-09T00:00", "2024-03-10T13:30", "2024-03-11T07:00"]
    seconds = np.array(times, dtype="datetime64[s]").astype(float)
    assert hour_slot(seconds).tolist() == [23, 24, 37, 7]


def test_the_mma_handed_over_is_used_and_left_alone(task, city):
    before = task.mma.edges.weight.clone()
    second = Recovery.pretrain(city, city, SETTINGS, base=Trained(task.matching, task.mma))
    assert second.mma is task.mma
    fresh = second.new_model(0)
    assert torch.equal(fresh.edges.weight, before)
    fresh.edges.weight.data += 1
    assert torch.equal(task.mma.edges.weight, before)


def test_a_wrong_base_is_refused(task, model, city, on_street):
    with pytest.raises(ValueError, match="trained MMA"):
        Recovery.pretrain(city, city, SETTINGS, base=Trained(task, model))
    with pytest.raises(ValueError, match="another road network"):
        Recovery.pretrain(city, city, SETTINGS, base=Trained(on_street.matching, on_street.mma))


def test_task_and_model_survive_pickling(task, model, unseen):
    copied_task, copied_model = pickle.loads(pickle.dumps((task, model)))
    np.testing.assert_array_equal(
        copied_task.predict(copied_model, unseen).lon, task.predict(model, unseen).lon
    )


ODD_TRIPS = {
    "two points": ([10, 450], {}),
    "nothing missing": (np.arange(10, 900, 70), {"kept_share": 1.0}),
    "parked": (np.full(30, 250), {}),
    "a gap of 600 points": (np.linspace(10, 39_000, 602), {"kept_share": 0.0, "max_points": 602}),
    "10,000 points": (np.linspace(10, 39_000, 10_000), {}),
}


@pytest.mark.parametrize("name", ODD_TRIPS)
def test_odd_trips_train_and_are_recovered(on_street, street, name):
    x_m, changes = ODD_TRIPS[name]
    task = replace(on_street, settings=replace(QUICK, epochs=1, **changes))
    examples = task.examples(drives(street, x_m))
    batch, _ = examples.fetch(np.arange(1), np.random.default_rng(0))
    assert len(batch.choices.leg) <= task.settings.max_points * task.settings.window

    result = task.train(examples, examples)
    assert np.isfinite(result.history[0]["train_loss"])
    x = x_of(task.predict(result.model, examples))
    assert (np.diff(x) > -0.01).all()
    np.testing.assert_allclose(x[[0, -1]], [x_m[0], x_m[-1]], atol=0.5)
    assert np.abs(x - x_m).mean() <= 0.05 * np.ptp(x_m) + 0.1


def test_a_gap_with_no_time_in_it_is_defined(on_street, street):
    examples = on_street.examples(drives(street, np.arange(10, 900, 70), time=np.zeros(13)))
    model = replace(on_street, settings=replace(QUICK, epochs=1)).train(examples, examples).model
    assert np.isfinite(on_street.predict(model, examples).lon).all()


def test_recover_spaces_points_and_counts_what_it_cannot_route(on_street):
    # The second trip goes against the one-way street, and the third falls silent for two hours.
    sparse = Trajectories(
        **points_at(
            [50, 650, 690], [950, 350], [50, 150], [70], time=[0, 62, 66, 0, 45, 0, 7200, 5]
        )
    )
    recovered, unfilled = on_street.recover(on_street.new_model(0), sparse, interval_s=15)
    assert unfilled == {
        "gaps longer than 3600 s, left open": 1,
        "gaps with no route, filled along a straight line": 1,
    }
    assert recovered.lengths.tolist() == [6, 4, 2, 1]
    assert recovered.time[:6].tolist() == [0, 15.5, 31, 46.5, 62, 66]
    np.testing.assert_array_equal(recovered.time[recovered.observed], sparse.time)
    backward = recovered.take(np.array([1]))
    assert backward.edge.tolist() == [9, -1, -1, 3]
    np.testing.assert_allclose(x_of(backward), [950, 750, 550, 350], atol=0.1)


def test_a_fix_that_falls_back_a_little_leaves_the_vehicle_standing(on_street):
    sparse = Trajectories(**points_at([260, 240], time=[0, 60]))
    recovered, _ = on_street.recover(on_street.new_model(0), sparse, interval_s=15)
    np.testing.assert_allclose(x_of(recovered), [260, 260, 260, 260, 240], atol=0.1)


def test_recover_names_what_is_wrong_with_its_input(on_street):
    model, good = on_street.new_model(0), Trajectories(**points_at([50, 650]))
    with pytest.raises(ValueError, match="must be positive"):
        on_street.recover(model, good, interval_s=0)
    for trips, cause in [
        (replace(good, time=good.time[::-1]), "time order"),
        (replace(good, lat=good.lat + 5), "elsewhere"),
        (Trajectories(**points_at([50, 650], [])), "no points"),
    ]:
        with pytest.raises(DataError, match=cause):
            on_street.recover(model, trips, interval_s=15)
