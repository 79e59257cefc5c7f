"""The GNN and its loss, against plain implementations on one window at a time."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from trajdata import Trajectories, ragged
from trajmodels import Simplification
from trajmodels.simplification.examples import SimplificationExamples
from trajmodels.simplification.gnn import GNN
from trajmodels.simplification.grid import Grid
from trajmodels.simplification.importance import importance
from trajmodels.simplification.settings import GnnSettings, GridSettings
from trajmodels.simplification.windows import Windows
from trajmodels.task import seeded

ADAPTER = Simplification.adapter
LENGTHS = [40, 3, 200, 11, 7, 190, 25, 12, 5]


def examples_of(lengths, window=500):
    rng, offsets = np.random.default_rng(0), ragged.offsets_of(lengths)
    n = offsets[-1]
    trips = Trajectories(
        lon=rng.random(n) / 50,
        lat=rng.random(n) / 50,
        time=np.arange(n, dtype=float),
        offsets=offsets,
        trip_ids=np.arange(len(lengths)).astype(str).astype(object),
    )
    vectors = rng.standard_normal((n, 12), np.float32)
    grid, windows = Grid.of(trips, GridSettings()), Windows.of(offsets, window)
    examples = SimplificationExamples.of(trips, grid, windows, vectors, neighbours=10)
    return replace(examples, picked=ragged.positions(offsets) % 4 == 1)


@pytest.fixture(scope="module")
def examples():
    return examples_of(LENGTHS)


@pytest.fixture
def model():
    with seeded(0):
        model = GNN(12, GnnSettings(width=8, heads=3)).eval()
        for layer in (model.first, model.second):
            torch.nn.init.normal_(layer.bias, std=0.1)
    return model


def whole_batch(examples):
    return examples.fetch(np.arange(len(examples)), np.random.default_rng(0))


def by_trip(examples, values):
    return torch.from_numpy(values).split(examples.source.lengths.tolist())


def plain_gat(layer, nodes, linked):
    heads = []
    for weight, source, target in zip(
        layer.weight.chunk(len(layer.source)), layer.source, layer.target, strict=True
    ):
        h = nodes @ weight.T
        scores = F.leaky_relu((h @ target)[:, None] + (h @ source)[None, :], 0.2)
        heads.append(scores.masked_fill(~linked, -torch.inf).softmax(1) @ h)
    return torch.cat(heads, dim=1) + layer.bias


def plain_z(model, x):
    nodes = torch.cat([x, x.mean(0, keepdim=True)])
    linked = torch.eye(len(nodes), dtype=torch.bool)
    linked[-1] = linked[:, -1] = True
    hidden = F.elu(plain_gat(model.first, nodes, linked))
    return F.normalize(plain_gat(model.second, hidden, linked)[:-1])


def plain_terms(z, x):
    squared = (z[:, None] - z[None]).square().sum(2)
    cosines = F.cosine_similarity(x[:, None], x[None], dim=2).fill_diagonal_(-2)
    nearest = cosines.topk(min(10, len(x) - 1)).indices
    return squared.gather(1, nearest).mean(1), (-2 * squared).exp().mean(1).log()


def plain_losses(model, examples):
    own, picks, summaries = [], [], []
    vectors = by_trip(examples, examples.vectors)
    for x, picked in zip(vectors, by_trip(examples, examples.picked), strict=True):
        z = plain_z(model, x)
        uniqueness, globality = plain_terms(z, x)
        weights = (uniqueness * globality).softmax(0)
        own.append(uniqueness.mean() + 0.3 * globality.mean() + 1.2)
        picks.append(F.binary_cross_entropy(weights, picked.float()))
        summaries.append(z[[0, -1, *weights.topk(3).indices.tolist()]].mean(0))
    a, b = (
        F.normalize(torch.stack(summaries)),
        F.normalize(torch.stack([x.mean(0) for x in vectors])),
    )
    return torch.stack(own), (a @ a.T - b @ b.T).square().mean(1), torch.stack(picks)


def test_outputs_match_plain_graph_attention(model, examples):
    batch = whole_batch(examples)
    assert len(batch.blocks) > 1
    output = zip(ADAPTER.forward(model, batch), batch.blocks, strict=True)
    rows = [
        z[filled] for block, stars in output for z, filled in zip(block, stars.filled, strict=True)
    ]
    for row, x in zip(batch.rows, by_trip(examples, examples.vectors), strict=True):
        torch.testing.assert_close(rows[row], plain_z(model, x))


def test_loss_and_gradient_match_the_formula(model, examples):
    batch = whole_batch(examples)
    own, gram, picks = plain_losses(model, examples)
    found, expected = ADAPTER.loss(ADAPTER.forward(model, batch), batch), own + 0.5 * gram + picks
    torch.testing.assert_close(found, expected)
    weights, mix = list(model.parameters()), torch.arange(len(found)) / 10
    torch.testing.assert_close(
        torch.autograd.grad(found @ mix, weights),
        torch.autograd.grad(expected @ mix, weights),
        atol=1e-4,
        rtol=1e-3,
    )


def test_audit_loss_has_neither_gram_term_nor_picks(model, examples):
    batch = whole_batch(examples)
    found = ADAPTER.audit_loss(ADAPTER.forward(model, batch), batch)
    torch.testing.assert_close(found, plain_losses(model, examples)[0])


def test_audit_loss_stays_positive_when_minimised_directly(examples):
    batch = whole_batch(examples)
    with seeded(0):
        free = [torch.randn(*stars.filled.shape, 8, requires_grad=True) for stars in batch.blocks]
    optimizer = torch.optim.Adam(free, lr=0.2)
    for _ in range(40):
        losses = ADAPTER.audit_loss([F.normalize(z, dim=2) for z in free], batch)
        assert (losses > 0).all()
        optimizer.zero_grad()
        losses.sum().backward()
        optimizer.step()
    assert losses.min() < 1.2


def test_without_picks_their_term_is_absent(model, examples):
    batch = whole_batch(replace(examples, picked=np.zeros_like(examples.picked)))
    own, gram, _ = plain_losses(model, examples)
    torch.testing.assert_close(ADAPTER.loss(ADAPTER.forward(model, batch), batch), own + 0.5 * gram)


def test_distance_is_each_trips_mean_squared_error(model, examples):
    with seeded(1):
        other = GNN(12, GnnSettings(width=8, heads=3)).eval()
    batch = whole_batch(examples)
    found = ADAPTER.distance(ADAPTER.forward(model, batch), ADAPTER.forward(other, batch), batch)
    vectors = by_trip(examples, examples.vectors)
    expected = [F.mse_loss(plain_z(model, x), plain_z(other, x)) for x in vectors]
    torch.testing.assert_close(found, torch.stack(expected))


def test_importance_is_the_sigmoid_at_unit_length_in_each_trip(model):
    examples = examples_of([30, 7, 45], window=15).take(np.array([2, 0]))
    windows = torch.from_numpy(examples.vectors).split([15, 15, 7, 15, 15, 15])
    scores = [torch.mul(*plain_terms(plain_z(model, x), x)).sigmoid().detach() for x in windows]
    expected = [F.normalize(torch.cat(trip), dim=0) for trip in (scores[3:], scores[:2])]
    np.testing.assert_allclose(importance(model, examples), torch.cat(expected), rtol=1e-4)


def test_a_points_vector_depends_on_the_other_points(model, examples):
    stars = examples.stars(np.array([0]))
    points = stars.points.clone().requires_grad_()
    (gradient,) = torch.autograd.grad(model(replace(stars, points=points))[0, 0, 0], points)
    assert (gradient[0].norm(dim=1) > 0).all()
