"""RandLabel, SalUn, UNSIR and DLFD on each of the four models, against runs that cannot act."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import trajdata
import unlearn
from trajmodels import Matching, Recovery, Similarity, Simplification
from unlearn.methods import noise

pytestmark = pytest.mark.filterwarnings("ignore::unlearn.UnlearningWarning")


@pytest.fixture(scope="module")
def case(tiny):
    kind, settings = tiny
    trips = trajdata.generate_city(16, size_m=1000, trip_m=1500).trips
    task = kind.pretrain(trips, trips, settings)
    examples, recipe = task.examples(trips), unlearn.Recipe(30, 16, 0.01)
    model = unlearn.train(examples, adapter=task.adapter, recipe=recipe, model=task.new_model(0))
    forget, retain = examples.take(np.arange(6)), examples.take(np.arange(6, 16))

    def run(method, adapter=task.adapter):
        result = method.run(
            model.model, forget=forget, retain=retain, adapter=adapter, recipe=recipe
        )
        assert not result.diverged
        return result

    return SimpleNamespace(kind=kind, adapter=task.adapter, forget=forget, retain=retain, run=run)


def test_wrong_targets_are_well_formed_and_leave_the_batch_alone(case):
    def fetch(examples):
        return examples.fetch(np.arange(len(examples)), np.random.default_rng(0))

    given, other = fetch(case.forget), fetch(case.retain)
    wrong = case.adapter.relabel(given, other, np.random.default_rng(1))
    check = {Similarity: rebuilds, Simplification: shuffles, Matching: matches, Recovery: places}
    for batch in (given, fetch(case.forget)):
        check[case.kind](batch, wrong, other)


def rebuilds(batch, wrong, other):
    def trips(of):
        return [tokens[1:].tolist() for tokens in of.target.split(of.by_trip.lengths.tolist())]

    assert wrong.encoder.features.equal(batch.target)
    for points in trips(wrong):
        (donor,) = (trip for trip in trips(other) if trip[0] == points[0])
        assert points == [donor[i * len(donor) // len(points)] for i in range(len(points))]


def shuffles(batch, wrong, other):
    for before, after in zip(batch.blocks, wrong.blocks, strict=True):
        assert before.mean(before.picked).equal(after.mean(after.picked))
        assert not before.picked.equal(after.picked)
        lists = [stars.neighbours[stars.filled].tolist() for stars in (before, after)]
        assert lists[0] != lists[1]
        assert sorted(lists[0]) == sorted(lists[1])


def matches(batch, wrong, other):
    assert (batch.by_point.sum(wrong.is_label) == 1).all()
    kept = batch.by_point.sum(batch.is_label * wrong.is_label)
    assert not kept[batch.by_point.lengths > 1].any()


def places(batch, wrong, other):
    (gaps, before), after = batch, wrong[1]
    assert after.is_label.bool().equal(gaps.choices.leg == after.leg[gaps.choices.point])
    assert after.is_label.sum() == len(after.leg)
    assert (after.leg != before.leg)[gaps.choices.offsets.diff() > 1].all()
    low, high = gaps.covered[after.leg].unbind(1)
    assert ((low <= after.fraction) & (after.fraction <= high)).all()


@pytest.mark.parametrize("method", [unlearn.RandLabel(8), unlearn.SalUn(8)], ids=repr)
def test_wrong_targets_raise_the_loss_on_the_true_ones(method, case):
    result = case.run(method)
    control = case.run(method, replace(case.adapter, relabel=lambda batch, other, rng: batch))
    assert result.forget_loss.after > control.forget_loss.after
    assert (result.changed_share <= 0.501) == (method.name == "salun")


def test_unsir_trains_on_noise_that_raises_the_loss(case):
    result, control = case.run(unlearn.UNSIR()), case.run(unlearn.UNSIR(bound=1e-30))
    assert result.history[0]["forget_loss"] > 1.05 * control.history[0]["forget_loss"]
    assert unlearn.changed_share(result.model, control.model) > 0.2


def test_dlfd_trains_on_noise_that_moves_the_features_away(case, monkeypatch):
    control = case.run(unlearn.DLFD(bound=1e-30))
    distances, sinkhorn = [], noise.sinkhorn

    def recording(*sets):
        distances.append(sinkhorn(*sets))
        return distances[-1]

    monkeypatch.setattr(noise, "sinkhorn", recording)
    result = case.run(unlearn.DLFD())
    assert distances[0] < distances[1] < distances[2]
    assert unlearn.changed_share(result.model, control.model) > 0.2
