import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

from trajmetrics import Attack, confidence_attack, sample_attack
from trajmetrics._classifier import Networks
from trajmetrics.attacks import _auc, _decide

COIN_TOSS, UNDEFINED = Attack(0.5, 0.5), Attack(None, None)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def shifted(rows):
    return rows + 0.7


def narrowed(rows):
    return rows * 0.5


def linked(rows):
    """No single column changes its distribution."""
    return np.column_stack([rows[:, 0], rows[:, 0], rows[:, 2:]])


@pytest.mark.parametrize("leak", [shifted, narrowed, linked])
def test_confidence_attack_finds_a_planted_leak(rng, leak):
    members, non_members = leak(rng.normal(size=(1500, 12))), rng.normal(size=(500, 12))
    forgotten = rng.normal(size=(300, 12))
    attack = confidence_attack(members, non_members, leak(forgotten), seed=0)
    assert attack.auc > 0.85
    assert attack.member_share > 0.75
    assert confidence_attack(members, non_members, forgotten, seed=0).member_share < 0.25


@pytest.mark.parametrize("sizes", [(600, 300), (2000, 200), (200, 2000)])
def test_confidence_attack_is_at_chance_without_a_leak(rng, sizes):
    attacks = [
        confidence_attack(*(rng.normal(size=(n, 32)) for n in (*sizes, 500)), seed=seed)
        for seed in range(4)
    ]
    assert_allclose([attack.member_share for attack in attacks], 0.5, atol=0.06)
    assert_allclose(np.mean([attack.auc for attack in attacks]), 0.5, atol=0.04)


def test_the_share_is_of_decisions_not_probabilities(rng):
    # Even at 1.5 the odds are only 82%, but the decision is always "member".
    members, non_members = rng.normal(0.5, 1, (1000, 1)), rng.normal(-0.5, 1, (1000, 1))
    attack = confidence_attack(members, non_members, [[1.5], [1], [0.7], [-1]], seed=0)
    assert attack.member_share == 0.75
    assert attack.auc == pytest.approx(0.76, abs=0.03)  # Φ(1/√2), the best possible.


def test_groups_stop_the_attack_from_recognising_a_trip(rng):
    trip = np.repeat(np.arange(100), 10)
    members, non_members = rng.normal(size=(2, 100, 32))[:, trip]
    assert confidence_attack(members, non_members, members, seed=0).auc > 0.9
    grouped = confidence_attack(members, non_members, members, seed=0, groups=(trip, trip))
    assert grouped.auc == pytest.approx(0.5, abs=0.12)


def test_the_seed_decides_the_outcome_and_units_do_not(rng):
    sets = rng.normal(size=(3, 100, 4))
    before = sets.copy()
    attack = confidence_attack(*sets, seed=1)
    assert attack == confidence_attack(*sets, seed=1) != confidence_attack(*sets, seed=2)
    assert attack == confidence_attack(*(sets * 2.0**100), seed=1)
    assert (sets == before).all()


@pytest.mark.parametrize("value", [0, 0.1, 1e30])
def test_constant_features_give_a_coin_toss(value):
    sets = [np.full((n, 10), value) for n in (333, 70, 5)]
    assert confidence_attack(*sets, seed=0) == COIN_TOSS


def test_tiny_sets():
    ones, zeros = np.ones((2, 3)), np.zeros((2, 3))
    assert confidence_attack(ones, zeros, ones[:1], seed=0) == Attack(1, 1)
    assert confidence_attack(ones, zeros, ones[:0], seed=0) == Attack(None, 1)
    assert confidence_attack(ones, zeros[:1], ones, seed=0) == UNDEFINED
    assert confidence_attack(ones[:0], zeros, ones, seed=0) == UNDEFINED
    assert confidence_attack(ones, zeros, ones, seed=0, groups=([0, 1], [4, 4])) == UNDEFINED


def drive(rng, *, noise_m=20.0, gap_s=15.0):
    n_points = rng.integers(10, 30)
    heading = rng.uniform(0, 2 * np.pi) + rng.normal(0, 0.2, n_points).cumsum()
    xy = rng.normal(0, 2000, 2) + 100 * np.c_[np.cos(heading), np.sin(heading)].cumsum(axis=0)
    time = rng.uniform(1.40e9, 1.41e9) + np.cumsum(rng.exponential(gap_s, n_points))
    return np.c_[xy + rng.normal(0, noise_m, xy.shape), time]


def attack_trips(members, non_members, targets):
    trips = [*members, *non_members, *targets]
    sets = np.split(np.arange(len(trips)), [len(members), len(members) + len(non_members)])
    return sample_attack(np.vstack(trips), np.cumsum([0, *map(len, trips)]), *sets, seed=0)


@pytest.mark.parametrize("leak", [{"noise_m": 5}, {"gap_s": 8}])
def test_sample_attack_finds_a_planted_leak(rng, leak):
    leaky, plain = [drive(rng, **leak) for _ in range(600)], [drive(rng) for _ in range(400)]
    attack = attack_trips(leaky[100:], plain[100:], leaky[:100])
    assert attack.auc > 0.85
    assert attack.member_share > 0.75
    assert attack_trips(leaky[100:], plain[100:], plain[:100]).member_share < 0.25


def test_sample_attack_notices_a_district_that_members_lack(rng):
    trips = [drive(rng) for _ in range(1500)]
    in_district = [np.hypot(*(trip[:, :2].mean(axis=0) - 1500)) < 2000 for trip in trips[500:]]
    forget = [trip for trip, inside in zip(trips[500:], in_district, strict=True) if inside]
    retain = [trip for trip, inside in zip(trips[500:], in_district, strict=True) if not inside]
    assert attack_trips(retain, trips[:500], forget).member_share < 0.1


def test_sample_attack_is_at_chance_without_a_leak(rng):
    attack = attack_trips(*([drive(rng) for _ in range(n)] for n in (1000, 500, 500)))
    assert_allclose([attack.member_share, attack.auc], 0.5, atol=0.06)


def test_the_sample_attack_needs_memory_for_only_a_few_copies_of_the_points(rng):
    points = rng.random((400_000, 3)).cumsum(axis=0)
    sets = np.split(np.arange(400), [200, 300])
    tracemalloc.start()
    sample_attack(points, np.arange(401) * 1000, *sets, seed=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 * points.nbytes


@pytest.mark.parametrize("n_points", [1, 2, 50])
def test_parked_vehicles_with_one_timestamp(n_points):
    parked = [np.full((n_points, 3), 0.1)] * 7
    assert attack_trips(parked, parked, parked) == COIN_TOSS


def test_an_empty_trip_is_an_error_only_within_a_set():
    points, offsets = np.repeat([[0, 0, 0], [9, 9, 9]], 3, axis=0), [0, 0, 1, 2, 3, 3, 4, 5, 6]
    assert sample_attack(points, offsets, [1, 2], [5, 6], [3], seed=0) == Attack(1, 1)
    assert sample_attack(points[:0], [0], [], [], [], seed=0) == UNDEFINED
    with pytest.raises(ValueError, match="targets includes trip 4, which is empty"):
        sample_attack(points, offsets, [1, 2], [5, 6], [3, 4], seed=0)


def test_bad_input_is_named():
    rows = np.ones((4, 3))
    with pytest.raises(ValueError, match="targets holds 12 NaN"):
        confidence_attack(rows, rows, rows * np.nan, seed=0)
    with pytest.raises(ValueError, match=r"non_members must have shape \(any, 3\)"):
        confidence_attack(rows, rows[:, :2], rows, seed=0)
    with pytest.raises(ValueError, match=r"groups must have shape \(4\)"):
        confidence_attack(rows, rows, rows, seed=0, groups=([0, 1], [0, 1]))
    with pytest.raises(ValueError, match="points holds 12 NaN or infinite"):
        sample_attack(rows * np.inf, range(5), [0, 1], [2, 3], [], seed=0)
    with pytest.raises(ValueError, match="targets must hold indices from 0 to 3"):
        sample_attack(rows, range(5), [0, 1], [2, 3], [-1], seed=0)


@pytest.mark.parametrize("n_levels", [1, 3, 1000])
def test_auc_and_threshold_with_ties(rng, n_levels):
    members, non_members = (rng.integers(n_levels, size=n).astype(float) for n in (70, 31))
    wins = [(m > n) + (m == n) / 2 for m in members for n in non_members]
    assert _auc(members, non_members) == pytest.approx(np.mean(wins))
    missed = 1 - _decide(members, members, non_members).mean()
    assert missed == pytest.approx(_decide(non_members, members, non_members).mean())


def test_the_gradient_matches_finite_differences(rng):
    networks = Networks(2, 3, rng)
    networks.parameters += rng.normal(0, 0.2, networks.parameters.shape)
    rows = rng.normal(size=(8, 3)).astype(np.float32)
    labels = np.resize(np.float32([1, 0]), (8, 1))
    gradient = networks.gradient(np.stack([rows, rows]), labels)

    def loss_after(column, change):
        before = networks.parameters[:, column].copy()
        networks.parameters[:, column] += change
        logits = networks.scores(rows.astype(np.float64))
        networks.parameters[:, column] = before
        return (np.logaddexp(0, logits) - labels.T * logits).mean(axis=1)

    columns = range(gradient.shape[1] - 1, 0, -7)
    slopes = [(loss_after(column, 1e-4) - loss_after(column, -1e-4)) / 2e-4 for column in columns]
    assert_allclose(gradient[:, columns].T, slopes, rtol=0.01, atol=1e-4)
