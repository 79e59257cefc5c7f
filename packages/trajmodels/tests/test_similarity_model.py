"""BLUE on packed batches, against a plain padded one made of torch's own modules."""

import math
from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.utils.rnn import pad_sequence

import trajdata
from trajdata import Trajectories, ragged
from trajmodels import Similarity, SimilaritySettings
from trajmodels.nn import linear
from trajmodels.similarity.features import spatial_features, time_features

SETTINGS = SimilaritySettings(width=8, depths=(1, 2, 2), heads=2, hidden=16, dropout=0.0)
LENGTHS = [1, 2, 9, 30, 8, 7, 45, 160]


@pytest.fixture
def trips():
    rng = np.random.default_rng(0)
    lon, lat = rng.normal(2e-4, 6e-4, (2, sum(LENGTHS))).cumsum(axis=1)
    return Trajectories(
        lon=lon - 8.6,
        lat=lat + 41.1,
        time=1.4e9 + rng.uniform(1, 4000, sum(LENGTHS)).cumsum(),
        offsets=ragged.offsets_of(LENGTHS),
        trip_ids=np.array(list("abcdefgh"), dtype=object),
    )


@pytest.fixture
def task(trips):
    return Similarity.pretrain(trips, trips, SETTINGS)


@pytest.fixture
def model(task):
    model = task.new_model(0)
    generator = torch.Generator().manual_seed(0)
    for weight in model.parameters():
        weight.data += 0.1 * torch.randn(weight.shape, generator=generator)
    return model


def attention_weights(ours):
    parts = ours.query, ours.key, ours.value
    return {
        "in_proj_weight": torch.cat([part.weight for part in parts]),
        "in_proj_bias": torch.cat([part.bias for part in parts]),
        **dict(ours.out.named_parameters("out_proj")),
    }


def attend(ours, queries, keys, empty):
    theirs = nn.MultiheadAttention(queries.shape[2], ours.heads, batch_first=True, device="meta")
    inputs = queries, keys, keys, empty
    return torch.func.functional_call(theirs, attention_weights(ours), inputs)[0]


def transform(ours, tokens, empty):
    first = ours.layers[0]
    sizes = tokens.shape[2], first.attention.heads, first.feed_forward[0].out_features
    theirs = nn.TransformerEncoderLayer(*sizes, dropout=0.0, batch_first=True, device="meta")
    for layer in ours.layers:
        weights = {f"self_attn.{k}": w for k, w in attention_weights(layer.attention).items()}
        for name, part in {
            "linear1": layer.feed_forward[0],
            "linear2": layer.feed_forward[-1],
            "norm1": layer.attention_norm,
            "norm2": layer.output_norm,
        }.items():
            weights.update(part.named_parameters(name))
        tokens = torch.func.functional_call(theirs, weights, (tokens, None, empty))
    return tokens


def position_table(length, width):
    waves = [math.sin, math.cos]
    return torch.tensor(
        [
            [waves[i % 2](place / 10_000 ** (i // 2 * 2 / width)) for i in range(width)]
            for place in range(length)
        ]
    )


def runs_of(places, decimals):
    rounded = [tuple(place) for place in np.round(places, decimals)]
    return [list(run) for _, run in groupby(range(len(places)), rounded.__getitem__)]


def padded_blue(model, trips, box):
    """Each trip's vector and loss, as the paper describes them."""
    dtype = model.embedding.cls.dtype
    alone = [trips.take(np.array([i])) for i in range(len(trips))]
    spatial = [torch.tensor(spatial_features(t, box)).float().to(dtype) for t in alone]
    time = [torch.tensor(time_features(t.time)).float().to(dtype) for t in alone]
    places = [np.column_stack([t.lon, t.lat]) for t in alone]
    embed = model.embedding
    rows = [
        embed.spatial(s) + torch.cat([embed.trend(t), embed.phase(t).sin()], dim=1)
        for s, t in zip(spatial, time, strict=True)
    ]
    cls, encoded, empty = embed.cls.expand(len(trips), 1, -1), [], []
    for level, decimals in enumerate([3, 2, None]):
        tokens = torch.cat([cls, pad_sequence(rows, batch_first=True)], dim=1)
        empty.append(torch.arange(tokens.shape[1]) > torch.tensor([[len(row)] for row in rows]))
        tokens = tokens + position_table(*tokens.shape[1:])
        encoded.append(transform(model.encoders[level], tokens, empty[level]))
        cls = encoded[level][:, :1]
        if decimals is not None:
            for i, row in enumerate(encoded[level][:, 1:]):
                runs, scores = runs_of(places[i], decimals), model.scorers[level](row)[:, 0]
                rows[i] = torch.stack([scores[run].softmax(0) @ row[run] for run in runs])
                places[i] = places[i][[run[0] for run in runs]]

    tokens = transform(model.decoders[2], encoded[2], empty[2])
    for level in (1, 0):
        tokens = attend(model.descents[level].across, encoded[level], tokens, empty[level + 1])
        tokens = attend(model.descents[level].within, tokens, tokens, empty[level])
        tokens = transform(model.decoders[level], tokens + encoded[level], empty[level])
    losses = [
        sum(
            nn.functional.mse_loss(nn.Sequential(*head)(row[1 : 1 + len(target)]), target)
            for head, target in [(model.spatial_head, s), (model.time_head, t)]
        )
        for row, s, t in zip(tokens, spatial, time, strict=True)
    ]
    return cls[:, 0], torch.stack(losses)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_vectors_losses_and_gradients_equal_the_padded_networks(trips, task, model, dtype):
    model = model.to(dtype)
    batch = task.examples(trips).fetch(np.arange(len(trips)), np.random.default_rng(0))
    batch.encoder.features.data = batch.encoder.features.to(dtype)
    points, fine, coarse = (len(level.positions) for level in batch.encoder.levels)
    assert points > fine > coarse > 2 * len(trips)

    ours = model.embed(batch.encoder), task.adapter.loss(model(batch), batch)
    theirs = padded_blue(model, trips, task.box)
    # The fixed positions are float32 in both.
    torch.testing.assert_close(ours, theirs, atol=1e-5, rtol=1e-5)
    torch.manual_seed(0)
    directions, weights = [torch.randn_like(part) for part in ours], list(model.parameters())
    gradients = (
        torch.autograd.grad(outputs, weights, directions, materialize_grads=True)
        for outputs in (ours, theirs)
    )
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


def test_a_trips_vector_and_loss_do_not_depend_on_its_batch_mates(trips, task, model):
    def outputs(rows):
        examples = task.examples(trips.take(rows))
        batch = examples.fetch(np.arange(len(rows)), np.random.default_rng(0))
        losses = task.adapter.loss(model(batch), batch).detach().numpy()
        return np.column_stack([task.predict(model, examples).values, losses])

    order = np.random.default_rng(0).permutation(len(trips))
    alone = np.vstack([outputs(row) for row in order[:, None]])
    np.testing.assert_allclose(outputs(order), alone, atol=1e-5)


def test_bfloat16_keeps_the_neighbours_and_the_gradient_and_spares_the_audit(monkeypatch):
    trips, _ = trajdata.clean(trajdata.generate_city(150, seed=0).trips)
    task = Similarity.pretrain(trips, trips, replace(Similarity.presets["quick"], dropout=0.0))
    model, examples = task.new_model(0), task.examples(trips)
    batch = examples.fetch(np.arange(32), np.random.default_rng(0))

    def outputs(has_bfloat16):
        monkeypatch.setattr(linear, "_HAS_BFLOAT16", has_bfloat16)
        trained, audited = (task.adapter.loss(model.train(m)(batch), batch) for m in (True, False))
        gradient = torch.autograd.grad(trained.sum(), list(model.parameters()))
        return task.predict(model, examples), torch.cat([g.flatten() for g in gradient]), audited

    (exact, gradient, audited), (rough, rough_gradient, same) = outputs(False), outputs(True)
    assert torch.equal(audited, same)
    assert 0 < (rough_gradient - gradient).norm() < 0.02 * gradient.norm()
    spread = np.linalg.norm(exact.values - exact.values.mean(0))
    assert 0 < np.linalg.norm(rough.values - exact.values) < 0.03 * spread
    assert np.mean(rough.nearest(k=1).rows == exact.nearest(k=1).rows) > 0.9


def test_the_distance_is_the_loss_with_the_teacher_as_its_target(trips, task):
    batch = task.examples(trips).fetch(np.arange(len(trips)), np.random.default_rng(0))
    teacher = torch.zeros_like(batch.encoder.features)
    student = teacher + torch.tensor([1.0] * 6 + [2.0] * 6)
    student[batch.encoder.levels[0].first] = 99
    assert task.adapter.distance(student, teacher, batch).tolist() == [5] * len(trips)


def test_the_papers_sizes_have_its_number_of_weights_and_take_a_step(trips):
    task = Similarity.pretrain(trips, trips, Similarity.presets["paper"])
    model = task.new_model(0)
    assert sum(weight.numel() for weight in model.parameters()) == pytest.approx(3.5e6, rel=0.01)
    batch = task.examples(trips).fetch(np.arange(4), np.random.default_rng(0))
    task.adapter.loss(model(batch), batch).mean().backward()
    assert model.embedding.cls.grad.isfinite().all()
    assert model.embedding.cls.grad.any()
