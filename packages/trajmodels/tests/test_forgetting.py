from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch

import trajdata
import unlearn
from trajdata import ragged
from trajmodels import (
    Matching,
    Quality,
    Recovery,
    Similarity,
    Simplification,
    TripSets,
    forget,
    train_from_scratch,
)

only_mma = pytest.mark.parametrize("tiny", [Matching], indirect=True)


def content(old, new):
    return None


@pytest.fixture(scope="module")
def city():
    return trajdata.generate_city(160, size_m=1500, trip_m=900, interval_s=6).trips


@pytest.fixture(scope="module")
def planted(city):
    """One user's trips, all in the east, and the others', which keep well to the west of them."""
    x = city.roads.projection.to_metres(city.lon, city.lat)[:, 0]
    lone = np.flatnonzero(ragged.sums(x < 150, city.offsets) == 0)
    others = np.flatnonzero(ragged.sums(x > 0, city.offsets) == 0)
    assert len(lone) >= 3
    assert len(others) >= 10
    none = lone[:0]
    return TripSets(trips=city, forget=lone, retain=others[3:], validation=others[:3], unseen=none)


def trained_on(tiny, sets):
    train = sets.trips.take(np.union1d(sets.forget, sets.retain))
    return train_from_scratch(*tiny, train, sets.trips.take(sets.validation))


@pytest.fixture(scope="module")
def original(tiny, planted):
    return trained_on(tiny, planted)


def traces(trained, sets):
    """For each thing stored that could, whether it shows that someone has been in the east."""
    task, roads = trained.task, sets.trips.roads
    border = roads.projection.to_degrees(np.array([[120.0, 0.0]]))[0][0]
    east = np.minimum.reduceat(roads.lon, roads.offsets[:-1]) > border
    if isinstance(task, Similarity):
        return {"box": task.box.east > border}
    if isinstance(task, Simplification):
        grid = task.grid
        cells_lon = grid.projection.to_degrees(grid.cells * grid.cell_m)[0]
        kept = sets.trips.take(sets.retain)
        own_cells = np.floor(grid.projection.to_metres(kept.lon, kept.lat) / grid.cell_m)
        return {
            "cells": (cells_lon > border).any(),
            "origin": grid.projection.lon != np.median(kept.lon),
            "embeddings": len(task.tbert.cells) > len(np.unique(own_cells, axis=0)),
        }
    # An edge's row that nothing trained still points the way that it did at the start.
    rows, start = (m.edges.weight[east] for m in (trained.model, task.new_model(0)))
    found = {f"{task.model_name}'s edges": (torch.cosine_similarity(rows, start) < 1 - 1e-6).any()}
    if isinstance(task, Recovery):
        pace = (task.traffic.travel_s / roads.length_m)[east & (roads.road_class == 5)]
        found |= {"counts": task.traffic.count[east].any(), "travel times": np.ptp(pace) > 1e-9}
        found |= traces(task.base, sets)
    return found


@pytest.mark.parametrize("method", [unlearn.Regrow(), unlearn.NegGrad()], ids=lambda m: m.name)
def test_no_stage_still_reflects_a_place_that_only_the_forgotten_user_visited(
    original, planted, method
):
    old, epochs = original
    result = forget(old, planted, epochs=epochs, judge=content, method=method)
    assert [name for name, shows in traces(old, planted).items() if not shows] == []
    assert [name for name, shows in traces(result.trained, planted).items() if shows] == []
    assert [stage.name for stage in result.stages] == [
        *old.task.learned_stages,
        old.task.model_name,
    ]


def test_a_retrain_owes_nothing_to_the_forgotten_trips(tiny, original, planted):
    never_saw = trained_on(tiny, replace(planted, forget=planted.forget[:0]))[0]
    first, second = (
        forget(old, planted, epochs=original[1], judge=content, method=unlearn.Retrain()).trained
        for old in (original[0], never_saw)
    )
    torch.testing.assert_close(first.model.state_dict(), second.model.state_dict(), rtol=0, atol=0)


def ladder(stage):
    return [(a.method, a.settings.get("budget"), a.rejected) for a in stage.attempts]


@pytest.mark.parametrize("tiny", [Recovery], indirect=True)
def test_a_drop_in_quality_raises_the_budget_up_to_a_retrain_of_every_network(original, planted):
    def strict(old, new):
        return Quality({}, {}, ("mae_m",) if isinstance(new.task, Recovery) else ())

    mma, _, trmma = forget(original[0], planted, epochs=original[1], judge=strict).stages
    drop = "quality dropped (mae_m)"
    assert ladder(trmma) == [("Regrow", 0.1, drop), ("Regrow", 0.3, drop), ("Retrain", 1, None)]
    assert ladder(mma) == [("Regrow", 0.1, "TRMMA is retrained"), ("Retrain", 1, None)]
    assert mma.action == trmma.action == "retrained"


@dataclass(frozen=True)
class Scale(unlearn.Update):
    factor: float = 1.0

    def apply(self, job):
        for weight in job.weights:
            weight.detach().mul_(self.factor)


@only_mma
@pytest.mark.parametrize(("factor", "fault"), [(1.0, "changed no weight"), (1e38, "diverged")])
def test_a_run_that_does_nothing_or_breaks_is_never_kept(original, planted, factor, fault):
    result = forget(original[0], planted, epochs=original[1], judge=content, method=Scale(factor))
    first, last = result.stages[0].attempts
    assert fault in first.rejected
    assert (last.method, last.audit) == ("Retrain", None)


@only_mma
def test_a_model_that_remembers_is_caught_by_the_audit(tiny, city):
    # Labels that no rule explains can only be learned by heart.
    rng = np.random.default_rng(0)
    xy = city.roads.projection.to_metres(city.lon, city.lat)
    near = city.roads.candidates(xy, k=4, grow=True).edge
    trips = replace(city, edge=near[np.arange(len(xy)), rng.integers((near >= 0).sum(axis=1))])
    parts = np.split(rng.permutation(160), [60, 90, 100])
    sets = TripSets(
        trips=trips, **dict(zip(("forget", "retain", "validation", "unseen"), parts, strict=True))
    )
    settings = replace(tiny[1], width=32, hidden=32, dropout=0.0, kept_share=1.0, lr=1e-2)
    old, epochs = trained_on((Matching, settings), sets)
    recipe = replace(
        old.task.recipe(old.task.examples(trips)), epochs=60, validation=None, patience=None
    )
    seen = old.task.examples(trips).take(np.union1d(sets.forget, sets.retain))
    old = replace(old, model=unlearn.train(seen, adapter=old.task.adapter, recipe=recipe).model)

    result = forget(old, sets, epochs=epochs, judge=content, method=Scale(0.999))
    first, last = result.stages[0].attempts
    assert first.rejected == "the audit says remembers"
    assert first.audit.low > 0.5
    assert last.method == "Retrain"
    assert last.audit.low < 0.5 < last.audit.high
