"""Budgets, the draw, the classical baselines and the queries' score."""

from itertools import groupby, pairwise

import numpy as np
import pytest

from trajdata import ragged
from trajmodels import SimplificationSettings
from trajmodels.simplification import query_size, sampling
from trajmodels.simplification.queries import query_score
from trajmodels.simplification.settings import GnnSettings, TBertSettings
from trajmodels.simplification.windows import Windows


def walks(seed, lengths=(0, 1, 2, 3, 9, 30, 50)):
    """Random walks as (x, y, t), some of whose timestamps repeat."""
    rng = np.random.default_rng(seed)
    offsets = ragged.offsets_of(lengths)
    steps = np.column_stack([rng.normal(size=(offsets[-1], 2)), rng.integers(3, size=offsets[-1])])
    return steps.cumsum(axis=0), offsets


@pytest.mark.parametrize(
    ("length", "rate", "kept_per_trip"),
    [(50, 0.2, 10), (50, 1, 50), (50, 0.01, 2), (50, None, 7), (5000, None, 250), (10, None, 5)],
)
def test_the_budget_counts_the_ends(length, rate, kept_per_trip):
    assert sampling.budget_of(length * np.arange(11), rate) == 10 * (kept_per_trip - 2)


@pytest.mark.parametrize("budget", [0, 1, 17, 83, 84])
def test_every_method_keeps_the_ends_and_spends_the_whole_budget(budget):
    points, offsets = walks(budget)
    score, ends = np.abs(points[:, 0]), ragged.ends(offsets)
    for kept in (
        sampling.highest(score, offsets, budget),
        sampling.drawn(score, offsets, budget, seed=0),
        sampling.uniform(offsets, budget),
        sampling.top_down(points, offsets, budget),
        sampling.top_down(np.zeros_like(points), offsets, budget),
    ):
        assert kept[ends].all()
        assert kept[~ends].sum() == budget


def test_a_point_is_drawn_in_proportion_to_its_score():
    score = np.tile([1.0, 2, 5], 100_000)
    kept = sampling.drawn(score, np.array([0, len(score)]), 5000, seed=0)
    np.testing.assert_allclose(kept.reshape(-1, 3).sum(0) / 5000, [1 / 8, 2 / 8, 5 / 8], atol=0.02)


def test_a_draw_changes_only_as_far_as_the_scores_do():
    score, offsets = np.ones(1000), np.array([0, 1000])
    before = sampling.drawn(score, offsets, 100, seed=3)
    score[np.flatnonzero(~before)[0]] = 1e9
    assert (sampling.drawn(score, offsets, 100, seed=3) != before).sum() == 2


def test_uniform_spaces_points_evenly():
    kept = sampling.uniform(np.array([0, 13, 38]), 7)
    assert np.flatnonzero(kept).tolist() == [0, 4, 8, 12, 13, 17, 21, 25, 29, 33, 37]


@pytest.mark.parametrize("seed", range(5))
def test_top_down_matches_splitting_one_segment_at_a_time(seed):
    points, offsets = walks(seed)
    kept = ragged.ends(offsets)
    agreed = 0
    for budget in range(1, 41):
        errors = np.zeros(len(points))
        for a, b in pairwise(np.flatnonzero(kept)):
            for i in range(a + 1, b):
                span = points[b, 2] - points[a, 2]
                share = (points[i, 2] - points[a, 2]) / span if span else 0
                errors[i] = np.linalg.norm(
                    (points[a] + share * (points[b] - points[a]) - points[i])[:2]
                )
        kept[errors.argmax()] = True
        found = sampling.top_down(points, offsets, budget)
        # They may part while the budget cuts through points of one rank.
        assert (found != kept).sum() <= 6
        agreed += (found == kept).all()
    assert agreed >= 30


@pytest.mark.parametrize("seed", range(3))
def test_query_score_matches_a_loop_over_the_boxes(seed):
    points, offsets = walks(seed)
    size, trip = np.array([3.0, 4.0, 40.0]), ragged.owners(offsets)
    tiles = np.floor((points - points.min(axis=0)) / size + np.random.default_rng(1).random(3))
    expected = np.zeros(len(points))
    for (*tile, own), run in groupby(range(len(points)), lambda i: (*tiles[i], trip[i])):
        hit, passage = (tiles == tile).all(axis=1), list(run)
        if not (hit[offsets[own]] or hit[offsets[own + 1] - 1]):
            share = hit.sum() / len(set(trip[hit]))
            expected[passage[len(passage) // 2]] = share * len(passage) / sum(trip[hit] == own)
    found = query_score(points, offsets, size, np.random.default_rng(1))
    np.testing.assert_allclose(found, expected / expected.sum(), atol=1e-7)


def test_query_size_follows_the_data_unless_it_is_given():
    starts = 100.0 * np.arange(80)
    points = np.stack([[[0, 0, t], [1200, 1600, t + 60]] for t in starts]).reshape(-1, 3)
    offsets, settings = 2 * np.arange(81), SimplificationSettings()
    assert query_size(points, offsets, settings).tolist() == [500, 500, 3000]
    assert query_size(points[:2], offsets[:2], settings).tolist() == [500, 500, 60]
    assert query_size(0 * points, offsets, settings).tolist() == [1, 1, 1]
    given = SimplificationSettings(query_side_m=70, query_span_s=9)
    assert query_size(points, offsets, given).tolist() == [70, 70, 9]


def test_windows_split_trips_evenly_and_margins_stay_in_the_trip():
    windows = Windows.of(ragged.offsets_of([0, 4, 11, 0, 5]), size=5)
    assert windows.offsets.tolist() == [0, 4, 7, 11, 15, 20]
    points, offsets = windows.points(np.array([1, 2, 4]), margin=2)
    read = [points[a:b].tolist() for a, b in pairwise(offsets)]
    assert read == [list(range(4, 9)), list(range(5, 13)), list(range(15, 20))]
    assert set(windows.draw(np.full(50, 2), np.random.default_rng(0))) == {1, 2, 3}


@pytest.mark.parametrize(
    ("kind", "name", "value", "message"),
    [
        (SimplificationSettings, "rate", 0, "rate must be positive"),
        (SimplificationSettings, "rate", 5, "rate is a share"),
        (SimplificationSettings, "rate", float("nan"), "rate must be positive"),
        (SimplificationSettings, "query_weight", -1, "query_weight must be zero or more"),
        (GnnSettings, "neighbours", 0, "neighbours must be positive"),
        (TBertSettings, "width", 100, "a multiple of 8 heads"),
    ],
)
def test_a_bad_setting_is_named(kind, name, value, message):
    with pytest.raises(ValueError, match=message):
        kind(**{name: value})
