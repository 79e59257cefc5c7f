"""MLSimp from end to end: that each stage learns, and what becomes of odd input."""

import pickle
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import torch

import trajdata
import unlearn
from trajdata import DataError, Projection, Trajectories, ragged
from trajmodels import Simplification
from trajmodels.simplification import diffusion, training
from trajmodels.simplification.diffusion import Diffusion, Simplifications
from trajmodels.simplification.grid import Grid
from trajmodels.simplification.settings import GridSettings
from trajmodels.simplification.tbert import CellExamples
from trajmodels.task import seeded

QUICK = Simplification.presets["quick"]
SETTINGS = replace(QUICK, tbert=replace(QUICK.tbert, epochs=12))
TRAIN, HELD_OUT = np.arange(160), np.arange(160, 220)


def brief(settings):
    """The same sizes, with the least training."""
    return replace(
        settings,
        node2vec=replace(settings.node2vec, walks_per_node=1, walk_length=5),
        tbert=replace(settings.tbert, epochs=1),
        gnn=replace(settings.gnn, epochs=1),
        diffusion=replace(settings.diffusion, epochs=1, sampling_steps=2),
        rounds=2,
    )


def trips_at(xy, lengths, time=None):
    lon, lat = Projection(10, 50).to_degrees(np.asarray(xy, dtype=float))
    return Trajectories(
        lon=lon,
        lat=lat,
        time=np.arange(len(lon), dtype=float) if time is None else time,
        offsets=ragged.offsets_of(lengths),
        trip_ids=np.arange(len(lengths)).astype(str).astype(object),
    )


def wander(lengths):
    return trips_at(np.random.default_rng(0).normal(0, 30, (sum(lengths), 2)).cumsum(0), lengths)


@pytest.fixture(scope="module")
def trips():
    return trajdata.generate_city(220, size_m=2000, trip_m=3500).trips


@pytest.fixture(scope="module")
def task(trips):
    pretrained = Simplification.pretrain(trips.take(TRAIN), trips.take(HELD_OUT), SETTINGS)
    return pickle.loads(pickle.dumps(pretrained))


@pytest.fixture(scope="module")
def examples(task, trips):
    return task.examples(trips)


@pytest.fixture(scope="module")
def model(task, examples):
    return task.train(examples.take(TRAIN), examples.take(HELD_OUT)).model


def mean_loss(model, examples, adapter=Simplification.adapter):
    batch = examples.fetch(np.arange(len(examples)), np.random.default_rng(0))
    return adapter.loss(adapter.forward(model.eval(), batch), batch).mean().item()


def test_select_takes_a_seeded_sample_and_counts_the_rest():
    trips, settings = wander([2, 0] + [5] * 30), replace(QUICK, max_trips=20)
    chosen, dropped = Simplification.select(trips, None, settings, seed=1)
    assert chosen.lengths.tolist() == [5] * 20
    assert list(dropped.values()) == [2, 10]
    for seed, same in ((1, True), (2, False)):
        again, _ = Simplification.select(trips, None, settings, seed=seed)
        assert (again.trip_ids == chosen.trip_ids).all() == same


def test_rare_and_outlying_cells_count_as_the_nearest_frequent_one():
    # 121 cells with three points each, in a square around the origin, and one stray point.
    square = 100 * np.stack(np.meshgrid(*2 * [np.arange(-5, 6)]), axis=2).reshape(-1, 2)
    xy = np.concatenate([square, square, square, [[3000, 0]]])
    trips = trips_at(xy, [len(xy)])
    grid = Grid.of(trips, GridSettings(cell_m=97, rare_points=2))
    assert len(grid) == 121
    stray, far, edge, corner = grid.locate(
        trips_at([[3000, 0], [9e5, 1], [500, 0], [500, 500]], [4])
    )
    assert stray == far == edge != corner


def test_transitions_link_consecutive_cells_of_one_trip_both_ways():
    trips = trips_at([[0, 0], [0, 0], [350, 0], [0, 0], [0, 350], [0, 750]], [4, 2])
    grid = Grid.of(trips, GridSettings())
    a, _, b, _, c, d = grid.locate(trips)
    neighbours, offsets, counts = grid.transitions(trips)
    links = dict(zip(zip(ragged.owners(offsets), neighbours, strict=True), counts, strict=True))
    assert links == {(a, b): 2, (b, a): 2, (c, d): 1, (d, c): 1}


def test_tbert_fills_masked_cells_better_than_the_commonest_cell(task, trips):
    held_out = CellExamples.of(trips.take(HELD_OUT), task.grid, SETTINGS)
    batch = held_out.fetch(np.arange(len(held_out)), np.random.default_rng(0))
    truth, logits = batch.cell[batch.masked], task.tbert(batch)
    commonest = truth.bincount().max() / len(truth)
    assert (logits.argmax(1) == truth).float().mean() > 3 * commonest
    # It is not peeking.
    hidden = replace(batch, cell=batch.cell.index_fill(0, batch.masked, 0))
    assert torch.equal(task.tbert(hidden), logits)


def test_a_long_trips_vectors_are_those_of_each_window_read_with_its_margins(task):
    cells = CellExamples.of(wander([3 * 64]), task.grid, SETTINGS)
    middle = cells.batch_of(np.arange(64 - 8, 128 + 8), np.array([0, 80]), np.array([], dtype=int))
    expected = task.tbert.encode(middle)[8:-8].detach()
    np.testing.assert_allclose(task.tbert.embed(cells)[64:128], expected, atol=1e-4)


def test_the_diffusion_loss_falls_and_it_picks_what_it_was_shown(examples):
    settings = replace(SETTINGS.diffusion, epochs=20)
    turn = examples.shape[:, 3]
    shown = Simplifications.of(examples, turn, settings)
    with seeded(0):
        fresh = Diffusion(settings)
    recipe = training.recipe_of(settings, anneal=True)
    taught = replace(shown, examples=examples.take(TRAIN))
    trained = unlearn.train(taught, adapter=diffusion.ADAPTER, recipe=recipe, model=fresh).model

    held_out = replace(shown, examples=examples.take(HELD_OUT))
    before, after = (mean_loss(each, held_out, diffusion.ADAPTER) for each in (fresh, trained))
    assert after < 0.75 * before
    assert turn[trained.pick(held_out.examples)].mean() > 2 * turn.mean()


def test_each_window_gets_distinct_picks_whatever_its_company(task, trips, examples):
    offsets = examples.windows.offsets
    expected = np.minimum(np.diff(offsets), SETTINGS.diffusion.picks)
    assert (ragged.sums(examples.picked, offsets) == expected).all()
    assert task.examples(wander([3, 40])).picked[:3].all()
    alone = task.examples(trips.take(np.array([0])))
    assert (alone.picked == examples.picked[: trips.offsets[1]]).all()


def test_the_gnn_learns_and_follows_the_picks(task, examples, model):
    held_out = examples.take(HELD_OUT)
    assert mean_loss(model, held_out) < mean_loss(task.new_model(0), held_out) - 0.05

    def preference_after_training_on(picked):
        taught = replace(examples, picked=picked).take(TRAIN)
        scores = task.importance(task.train(taught, held_out).model, examples)
        return scores[examples.picked].mean() / scores[~examples.picked].mean()

    without = preference_after_training_on(np.zeros_like(examples.picked))
    assert preference_after_training_on(examples.picked) > without


def test_each_round_hands_its_picks_to_the_next_gnn(task, examples, monkeypatch):
    seen, train = [], unlearn.train

    def watched(dataset, **options):
        if options["adapter"] is task.adapter:
            seen.append(dataset.picked)
        return train(dataset, **options)

    monkeypatch.setattr(unlearn, "train", watched)
    retain = examples.take(np.arange(40))
    replace(task, settings=brief(SETTINGS)).recipe(retain).fit(retain, 0)
    first, second, last = seen
    assert not first.any()
    assert second.any()
    assert (last != second).any()


def test_retrain_learns_nothing_from_other_trips_or_the_old_picks(task, examples):
    retain, end = examples.take(np.arange(40)), examples.source.offsets[40]
    vectors, shape = examples.vectors.copy(), examples.shape.copy()
    vectors[end:] = shape[end:] = np.nan
    spoiled = replace(retain, vectors=vectors, shape=shape, picked=~retain.picked)
    fit = replace(task, settings=brief(SETTINGS)).recipe(retain).fit
    torch.testing.assert_close(fit(spoiled, 0).state_dict(), fit(retain, 0).state_dict())


def test_a_points_score_depends_on_the_rest_of_its_trip_and_on_no_other(task, model, trips):
    two = trips.take(np.argsort(trips.lengths)[100:102])
    lon, end = two.lon.copy(), two.offsets[1]
    lon[end - 8 : end] += 0.005
    before, after = (task.importance(model, task.examples(t)) for t in (two, replace(two, lon=lon)))
    # A ratio, so that the trip's scaling to unit length is not what changes it.
    assert abs(before[0] / before[3] - after[0] / after[3]) > 1e-4
    np.testing.assert_allclose(before[end:], after[end:], rtol=1e-5)


def test_all_methods_keep_the_ends_and_as_many_points(task, model, examples):
    subset = examples.take(HELD_OUT)
    outputs = [task.predict(model, subset), *task.baselines(subset).values()]
    assert [kept.sum() for kept in outputs] == 4 * [7 * len(subset)]
    assert all(kept[ragged.ends(subset.offsets)].all() for kept in outputs)


def test_the_seed_fixes_the_draw_and_top_needs_none(task, model, examples):
    first = task.predict(model, examples, seed=1)
    assert (task.predict(model, examples, seed=1) == first).all()
    assert (task.predict(model, examples, seed=2) != first).any()
    top = replace(task, settings=replace(SETTINGS, top=True, query_weight=0))
    kept, scores = top.predict(model, examples), task.importance(model, examples)
    assert scores[kept & ~ragged.ends(examples.offsets)].min() >= scores[~kept].max()


def test_simplifying_in_parts_keeps_what_predict_keeps(task, model, trips, examples, monkeypatch):
    monkeypatch.setattr("trajmodels.simplification.task._POINTS_PER_PART", 2000)
    kept = task.predict(model, examples, seed=1)
    np.testing.assert_array_equal(task.simplify(model, trips, seed=1).time, trips.time[kept])


def test_too_low_a_rate_keeps_the_ends(task, model, trips):
    simple = task.simplify(model, trips, rate=1e-6)
    assert (simple.lon == trips.lon[ragged.ends(trips.offsets)]).all()


@pytest.mark.parametrize(
    "odd",
    [
        pytest.param(wander([0, 1, 2, 3, 34]), id="a few points"),
        pytest.param(replace(wander([20, 20]), time=np.zeros(40)), id="one timestamp"),
        pytest.param(trips_at(np.zeros((40, 2)), [20, 20]), id="parked"),
        pytest.param(replace(wander([20, 20]), lon=np.full(40, -120.0)), id="another continent"),
        pytest.param(wander([]), id="no trips"),
    ],
)
def test_odd_trips_are_simplified(task, model, odd):
    examples = task.examples(odd)
    assert np.isfinite(task.importance(model, examples)).all()
    assert task.simplify(model, odd, rate=0.5).n_points == odd.n_points // 2


def test_training_survives_trips_that_never_move():
    parked = trips_at(np.zeros((60, 2)), [20, 3, 37], time=np.zeros(60))
    task = Simplification.pretrain(parked, parked, brief(QUICK))
    examples = task.examples(parked)
    assert task.predict(task.train(examples, examples).model, examples).sum() == 21


def test_pretraining_names_an_empty_set():
    with pytest.raises(DataError, match="validation set is empty"):
        Simplification.pretrain(wander([9]), wander([]), QUICK)


@pytest.mark.parametrize("weight", [0, 1e30, np.nan])
def test_a_wrecked_model_still_keeps_the_budget(task, examples, weight):
    wrecked = task.new_model(0).requires_grad_(False)
    for each in wrecked.parameters():
        each.fill_(weight)
    assert task.predict(wrecked, examples).sum() == 7 * len(examples)


def test_memory_is_linear_in_a_trips_length(task, model):
    def peak_bytes(n_points):
        trip = wander([n_points])
        tracemalloc.start()
        simple = task.simplify(model, trip)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert simple.n_points == n_points // 20
        return peak

    assert peak_bytes(40_000) < 4.5 * peak_bytes(10_000)
    # tracemalloc sees numpy's memory only. torch gets blocks of a bounded size.
    windows = CellExamples.of(wander([40_000]), task.grid, SETTINGS).windows
    for part in windows.in_chunks(np.array([0])) + windows.blocks(np.arange(len(windows))):
        assert np.prod(windows.table(part)[0].shape) < 9000


def test_the_paper_preset_takes_a_few_steps_and_simplifies():
    trips = wander([510, 30])
    task = Simplification.pretrain(trips, trips, brief(Simplification.presets["paper"]))
    examples = task.examples(trips)
    result = task.train(examples, examples)
    assert examples.vectors.shape == (540, 128)
    assert examples.picked.sum() == 3 * 20
    assert np.isfinite(result.history[0]["train_loss"])

    # At this width, simplify multiplies in bfloat16 where the CPU has it.
    half = replace(task, settings=replace(task.settings, rate=0.5))
    kept = half.predict(result.model, examples)
    assert np.isin(half.simplify(result.model, trips).time, trips.time[kept]).mean() > 0.98
