"""The packed TRMMA against a padded one that takes every step for every gap, with gradients."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.nn.utils.rnn import pad_sequence

import trajdata
from trajmodels import Matching, Recovery, Trained
from trajmodels.recovery.additive import additive_scores

SETTINGS = replace(Recovery.presets["quick"], depth=2, window=6)


@pytest.fixture(scope="module")
def trips():
    return trajdata.generate_city(40, size_m=1500, trip_m=2500, seed=3).trips


@pytest.fixture(scope="module")
def task(trips):
    vectors = np.random.default_rng(0).normal(size=(len(trips.roads), 32)).astype(np.float32)
    matching = Matching(SETTINGS.matching, trips.roads, vectors)
    return Recovery.pretrain(trips, trips, SETTINGS, base=Trained(matching, matching.new_model(0)))


@pytest.fixture(scope="module")
def examples(task, trips):
    return task.examples(trips)


def attention(layer, queries, keys, valid):
    q, k, v = (
        linear(x).unflatten(2, (layer.heads, -1)).transpose(1, 2)
        for linear, x in [(layer.query, queries), (layer.key, keys), (layer.value, keys)]
    )
    scores = (q @ k.mT / q.shape[-1] ** 0.5).masked_fill(~valid[:, None, None], -torch.inf)
    return layer.out((scores.softmax(-1) @ v).transpose(1, 2).flatten(2))


def padded_losses(model, batch, labels):
    """Each trip's loss, and the path of each missing point."""
    sizes = batch.by_gap.lengths
    gaps = torch.arange(len(sizes))

    def pad(per_leg):
        return pad_sequence(per_leg.split(sizes.tolist()), batch_first=True)

    valid = pad(torch.ones(len(batch.edge), dtype=torch.bool))
    index, both = torch.arange(valid.shape[1]), torch.ones(len(sizes), 2, dtype=torch.bool)
    ends = model.end(batch.ends.view(len(sizes), 2, -1))
    legs = model.leg(torch.cat([model.edges(pad(batch.edge)), pad(batch.leg_features)], 2))
    legs = legs + model.positions(index)
    for layer in model.layers:
        inner = layer.ends
        ends = inner.attention_norm(ends + attention(inner.attention, ends, ends, both))
        ends = inner.output_norm(ends + inner.feed_forward(ends))
        legs = layer.legs_norm(legs + attention(layer.to_legs, legs, legs, valid))
        legs = layer.ends_norm(legs + attention(layer.to_ends, legs, ends, both))
        legs = layer.output_norm(legs + layer.feed_forward(legs))
    mean = (legs * valid[..., None]).sum(1) / sizes[:, None]
    hidden = model.start(torch.cat([mean, model.hours(batch.hour)], 1)).tanh()

    decoder, (low, high) = model.decoder, pad(batch.covered).unbind(2)
    time = pad(batch.travel_s) * decoder.delay(legs)[..., 0].exp()
    leaves = time.cumsum(1) / time.sum(1, keepdim=True)
    enters = leaves - time / time.sum(1, keepdim=True)
    length_m = pad(labels.length_m)
    start_m = length_m.cumsum(1) - length_m
    first = batch.leg_offsets[:-1]

    n_trips = len(labels.points_by_trip)
    entropies, errors, path = [[] for _ in range(n_trips)], [[] for _ in range(n_trips)], {}
    points_of = [torch.nonzero(batch.gap == gap)[:, 0] for gap in gaps]
    at = [(0, low[gap, 0].item()) for gap in gaps]
    for step, points in enumerate(pad_sequence(points_of)):
        previous_leg, previous_fraction = map(torch.tensor, zip(*at, strict=True))
        hidden = decoder.cell(
            legs[gaps, previous_leg]
            + decoder.previous_fraction(previous_fraction[:, None])
            + decoder.destination(legs[gaps, sizes - 1])
            + decoder.point(batch.point_features[points]),
            hidden,
        )
        scores = decoder.score((decoder.query(hidden)[:, None] + decoder.key(legs)).tanh())[..., 0]
        for gap in (gap for gap in gaps if step < len(points_of[gap])):
            point = points[gap]
            window = batch.choices.leg[batch.choices.point == point] - first[gap]
            shift, sharpness = decoder.curve(hidden[gap])
            start, end = (
                ((share[gap, window] - batch.elapsed_share[point]) / batch.drift[point] - shift)
                * F.softplus(sharpness + 0.5)
                for share in (enters, leaves)
            )
            below = torch.cat([torch.zeros(1), start[1:].sigmoid()])
            above = torch.cat([end[:-1].sigmoid(), torch.ones(1)])
            logits = (above - below).logit(1e-4) + scores[gap, window]
            p = (logits.sigmoid() + 1e-6) / (logits.sigmoid() + 1e-6).sum()
            k = int((p.cumsum(0) < 0.5).sum())
            median = (below[k] + (0.5 - p[:k].sum()) / p[k] * (above[k] - below[k])).logit(1e-6)
            part = ((median - start[k]) / (end[k] - start[k] + 1e-6)).clamp(0, 1).detach()
            hints = torch.stack([part, p[k].detach()])
            part = part + decoder.fraction(torch.cat([hidden[gap], p @ legs[gap, window], hints]))
            leg, true_leg = int(window[k]), int(labels.leg[point] - first[gap])
            fraction = low[gap, leg] + part[0] * (high[gap, leg] - low[gap, leg])

            trip = labels.points_by_trip.owner[point]
            entropies[trip] += F.softplus(torch.where(window == true_leg, -logits, logits))
            true_m = start_m[gap, true_leg] + labels.fraction[point] * length_m[gap, true_leg]
            errors[trip].append((start_m[gap, leg] + fraction * length_m[gap, leg] - true_m).abs())

            at[gap] = max(at[gap], (leg, fraction.clamp(low[gap, leg], high[gap, leg]).item()))
            path[int(point)] = (at[gap][0] + int(first[gap]), at[gap][1])
            if labels.forced[point]:
                at[gap] = (true_leg, labels.fraction[point].item())
    losses = [
        10 * torch.stack(entropy).mean() + 5 * torch.stack(error).mean() / 100
        for entropy, error in zip(entropies, errors, strict=True)
    ]
    return torch.stack(losses), [path[point] for point in sorted(path)]


@pytest.mark.parametrize("forcing", [0.0, 0.5, 1.0])
def test_packed_passes_equal_padded_ones(task, examples, forcing):
    batch, labels = replace(examples, forcing=forcing).fetch(np.arange(5), np.random.default_rng(1))
    assert batch.by_gap.lengths.max() > SETTINGS.window
    model = task.new_model(0)
    output, path = model(batch, labels)
    losses = task.adapter.loss(output, (batch, labels))
    expected, expected_path = padded_losses(model, batch, labels)

    torch.testing.assert_close(losses, expected, rtol=1e-4, atol=1e-4)
    np.testing.assert_allclose(np.column_stack(path), expected_path, atol=1e-3)
    names, weights = zip(*model.named_parameters(), strict=True)
    mix = torch.arange(1.0, 6.0)
    gradients = (torch.autograd.grad(each @ mix, weights) for each in (losses, expected))
    for name, packed, padded in zip(names, *gradients, strict=True):
        assert (packed - padded).norm() <= 2e-3 * padded.norm() + 1e-5, name


def test_the_output_is_the_same_with_and_without_gradients(task, examples):
    batch = replace(examples, forcing=0.5).fetch(np.arange(9), np.random.default_rng(1))
    model = task.new_model(0)
    with torch.no_grad():
        walked = task.adapter.forward(model, batch)
    torch.testing.assert_close(task.adapter.forward(model, batch), walked, rtol=1e-3, atol=1e-3)


def test_a_trips_loss_does_not_depend_on_its_batch_mates(task, examples, trips):
    model, rng = task.new_model(0), np.random.default_rng(0)

    def losses(rows):
        observed = [np.arange(*trips.offsets[[row, row + 1]], 3 + row % 7) for row in rows]
        offsets = np.cumsum([0, *map(len, observed)])
        batch = examples.batch_of(np.concatenate(observed), offsets, rng)
        return task.adapter.loss(task.adapter.forward(model, batch), batch)

    alone = torch.cat([losses([row]) for row in range(12)])
    torch.testing.assert_close(losses(range(12)), alone, rtol=1e-4, atol=1e-4)


def test_an_unforced_model_reads_no_label(task, examples):
    batch, labels = examples.fetch(np.arange(9), np.random.default_rng(1))
    model = task.new_model(0)
    torch.testing.assert_close(model(batch, labels), model(batch), rtol=0, atol=0)


def test_flips_come_from_the_batchs_generator_and_fall_with_training(task, examples):
    recipe = replace(task, settings=replace(SETTINGS, forcing_decay=0.9, epochs=20)).recipe(
        examples
    )

    def flips(progress):
        rng = np.random.default_rng(4)
        return recipe.at(examples, progress).fetch(np.arange(40), rng)[1].forced

    assert flips(0).all()
    assert flips(0.5).float().mean() == pytest.approx(0.9**10, abs=0.05)
    assert torch.equal(flips(0.5), flips(0.5))
    assert not flips(1).any()


def test_distances_compare_beliefs_of_models_that_decode_differently(task, examples):
    batch = examples.fetch(np.arange(6), np.random.default_rng(1))
    student, teacher = (task.adapter.forward(task.new_model(seed), batch) for seed in (0, 1))
    assert not torch.equal(student.leg, teacher.leg)

    def kl(p, q):
        pair = (torch.distributions.Bernoulli(each) for each in (p, q))
        per_choice, trip = torch.distributions.kl_divergence(*pair), batch[1].choices_by_trip.owner
        return torch.stack([per_choice[trip == row].mean() for row in range(6)]).float()

    p, q = teacher.logits.double().sigmoid(), student.logits.double().sigmoid()
    torch.testing.assert_close(task.adapter.distance(student, teacher, batch), kl(p, q))
    js = (kl(p, (p + q) / 2) + kl(q, (p + q) / 2)) / 2
    torch.testing.assert_close(task.adapter.js_distance(student, teacher, batch), js)


def test_additive_scores_in_many_blocks_equal_the_formula():
    generator = torch.Generator().manual_seed(0)
    queries, keys, weight = inputs = [
        torch.randn(shape, dtype=torch.float64, generator=generator, requires_grad=True)
        for shape in [(30, 64), (50, 64), (64,)]
    ]
    query, key = (torch.randint(n, (2500,), generator=generator) for n in (30, 50))
    scores = additive_scores(queries, keys, weight, query, key)
    expected = (queries[query] + keys[key]).tanh() @ weight
    torch.testing.assert_close(scores, expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(each.sin().sum(), inputs) for each in (scores, expected))
    )
