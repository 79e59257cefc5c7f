from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import trajdata
import unlearn
from trajmodels import Matching
from trajmodels.matching.detours import without_detours

SETTINGS = replace(Matching.presets["quick"], epochs=6, batch_size=32)


@pytest.fixture(scope="module")
def trips():
    return trajdata.generate_city(260, size_m=1500, trip_m=2500, seed=3).trips


@pytest.fixture(scope="module")
def task(trips):
    return Matching.pretrain(trips, trips, SETTINGS)


@pytest.fixture(scope="module")
def examples(task, trips):
    return task.examples(trips)


def cosine(a, b):
    lengths = np.linalg.norm(a) * np.linalg.norm(b)
    return a @ b / lengths if lengths > 1e-9 else 0


def test_candidate_features_equal_their_definitions(examples, trips):
    roads = trips.roads
    points, offsets = examples.sparse_points(np.array([5, 2]), np.random.default_rng(0))
    expected, labels = [], []
    for own in np.split(points, offsets[1:-1]):
        xy = roads.projection.to_metres(trips.lon[own], trips.lat[own])
        found = roads.candidates(xy, grow=True)
        for i, j in zip(*np.nonzero(found.edge >= 0), strict=True):
            edge, here = found.edge[i, j], xy[i]
            start, end = roads.start_xy[edge] - here, roads.end_xy[edge] - here
            road = found.xy[i, j] - here
            onward, inward = xy[min(i + 1, len(xy) - 1)] - here, here - xy[max(i - 1, 0)]
            expected.append(
                [
                    *(cosine(end - start, step) for step in (onward, inward)),
                    np.exp(-(road @ road) / (2 * 15**2)),
                    *(cosine(end - start, other) for other in (-start, end, road)),
                    *(cosine(a, b) for a, b in ((start, end), (start, road), (end, road))),
                ]
            )
            labels.append(edge == trips.edge[own[i]])
    batch = examples.batch_of(points, offsets)
    np.testing.assert_allclose(batch.features, expected, atol=1e-4)
    assert batch.is_label.tolist() == labels


def padded_losses(model, batch, offsets):
    """MMA on a (points, 10) table of candidates, with its inputs joined and torch's attention."""
    valid = torch.arange(10) < batch.by_point.lengths[:, None]
    joined = torch.zeros(*valid.shape, model.edges.embedding_dim + 9)
    joined[valid] = torch.cat([model.edges(batch.edge), batch.features], dim=1)

    def linear(inputs, *layers):
        weight = torch.cat([layer.weight for layer in layers], dim=1)
        return F.linear(inputs, weight, sum(p.bias for p in layers if p.bias is not None))

    candidates = linear(joined, model.candidate_edge, model.candidate_features).relu()
    lengths = np.diff(offsets).tolist()
    # Each trip is encoded alone; test_nn checks the encoder itself against torch's.
    alone = [
        model.encoder(model.point(own), type(batch.pairing).of(np.array([0, len(own)])))
        for own in batch.points.split(lengths)
    ]
    points = torch.cat(alone)[:, None].expand_as(candidates)
    pairs = torch.cat([points, candidates], dim=2)
    energy = linear(pairs, model.attention_point, model.attention_candidate).tanh()
    weights = model.attention_score(energy).masked_fill(~valid[..., None], -torch.inf).softmax(1)
    context = (weights * candidates).sum(1, keepdim=True).expand_as(candidates)
    triples = torch.cat([points, context, candidates], dim=2)
    hidden = linear(triples, model.head_point, model.head_context, model.head_candidate).relu()
    targets = torch.zeros(valid.shape)
    targets[valid] = batch.is_label
    errors = F.binary_cross_entropy(
        model.head_logit(hidden)[..., 0].sigmoid(), targets, reduction="none"
    )
    rows = zip(errors.split(lengths), valid.split(lengths), strict=True)
    return torch.stack([error[mask].mean() for error, mask in rows])


def test_packed_losses_and_gradients_equal_the_padded_ones(task, examples):
    model = task.new_model(0).eval()
    dense = replace(examples, kept_share=0.5)
    points, offsets = dense.sparse_points(np.arange(12), np.random.default_rng(0))
    batch = dense.batch_of(points, offsets)
    packed, padded = task.adapter.loss(model(batch), batch), padded_losses(model, batch, offsets)
    torch.testing.assert_close(packed, padded)
    weights = list(model.parameters())
    torch.testing.assert_close(
        torch.autograd.grad(packed.sum(), weights), torch.autograd.grad(padded.sum(), weights)
    )


def test_a_trips_matches_do_not_depend_on_its_batch_mates(task, examples):
    model = task.new_model(0)
    together = task.predict(model, examples)
    own = slice(*together.offsets[7:9])
    alone = task.match(model, examples, together.points[own], np.array([0, own.stop - own.start]))
    np.testing.assert_allclose(alone.probabilities, together.probabilities[own], atol=1e-6)
    assert model.training


def test_training_beats_the_nearest_edge_on_unseen_trips(task, examples, trips):
    train, validation, unseen = (examples.take(p) for p in np.split(np.arange(260), [180, 200]))
    found = task.predict(task.train(train, validation).model, unseen, seed=4)
    outputs = {"MMA": found} | task.baselines(unseen, seed=4)
    assert all(np.array_equal(output.points, found.points) for output in outputs.values())
    right = {name: np.mean(o.edge == trips.edge[o.points]) for name, o in outputs.items()}
    assert min(right["MMA"], right["HMM"]) > right["Nearest edge"] + 0.05
    routes = found.routes(trips.roads)
    slots = routes.offsets[trajdata.ragged.owners(found.offsets)] + routes.step
    assert np.array_equal(routes.edges[slots], found.edge)


def test_the_kept_share_falls_from_a_half_to_a_tenth(task, examples):
    recipe = replace(task, settings=Matching.presets["paper"]).recipe(examples)
    shares = [recipe.at(examples, epoch / 50).kept_share for epoch in (0, 1, 2, 16, 50)]
    assert shares == pytest.approx([0.5, 0.45, 0.405, 0.1, 0.1])


def test_a_short_schedule_still_ends_at_the_evaluated_share(task, examples):
    assert task.recipe(examples).at(examples, 1.0).kept_share == 0.1


@pytest.mark.parametrize("frozen", [False, True])
def test_edge_vectors_start_from_node2vec_and_train_unless_frozen(task, examples, frozen):
    task = replace(task, settings=replace(SETTINGS, freeze_edges=frozen))
    before = task.edge_vectors.copy()
    assert np.array_equal(task.new_model(0).edges.weight.detach(), before)
    recipe = unlearn.Recipe(1, 64, 1e-2, init=task.new_model)
    model = unlearn.train(examples, adapter=task.adapter, recipe=recipe).model
    assert np.array_equal(model.edges.weight.detach(), before) == frozen
    assert np.array_equal(task.edge_vectors, before)


def test_a_point_far_from_every_road_and_a_parked_vehicle_are_matched(task, trips):
    odd = trips.take(np.arange(2))
    odd.lon[0] += 0.5
    odd.lon[odd.offsets[1] :], odd.lat[odd.offsets[1] :] = odd.lon[-1], odd.lat[-1]
    found = task.predict(task.new_model(0), task.examples(odd))
    assert (found.edge >= 0).all()
    assert np.isfinite(found.probabilities).all()


def test_unlabelled_trips_need_roads(trips):
    plain = trips.keep_points(np.ones(trips.n_points, dtype=bool))
    with pytest.raises(trajdata.DataError, match="road network"):
        Matching.select(plain, None, SETTINGS)
    labelled, _ = Matching.select(plain, trips.roads, SETTINGS)
    assert len(labelled) > 0.95 * len(trips)


def test_trips_without_labels_are_matched_alike_but_cannot_be_trained_on(task, trips):
    labelled, model = trips.take(np.arange(5)), task.new_model(0)
    bare = labelled.keep_points(np.ones(labelled.n_points, dtype=bool))
    assert np.array_equal(*(task.match_trips(model, each).edge for each in (labelled, bare)))
    with pytest.raises(unlearn.SetupError, match="no road labels"):
        task.train(task.examples(bare), task.examples(labelled))


def test_a_doubtful_point_on_a_far_edge_is_left_off_the_route(trips):
    trip, roads = trips.take(np.arange(3)), trips.roads
    edge, confidence = trip.edge.copy(), np.ones(trip.n_points)
    assert without_detours(trip, roads, edge, trip.fraction, confidence).all()
    edge[3] = np.hypot(*(roads.start_xy - roads.start_xy[edge[3]]).T).argmax()
    confidence[3] = 0.4
    kept = without_detours(trip, roads, edge, trip.fraction, confidence)
    assert np.flatnonzero(~kept).tolist() == [3]
