"""The HMM's scores in docs/labels.md, by the benchmark that measures them."""

import os
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import trajdata

quality = SimpleNamespace(
    **runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "hmm_quality.py"))
)


@pytest.fixture
def data():
    if "TRAJMU_TEST_DATA" not in os.environ:
        pytest.skip("TRAJMU_TEST_DATA is not set")
    return Path(os.environ["TRAJMU_TEST_DATA"])


def test_hand_corrected_routes(data):
    cases = quality.kubicka(data / "kubicka")
    for every in (1, 15, 60):
        scores = [quality.route_f1(case, every=every)[0, 0] for case in cases]
        assert len(scores) == 20
        assert np.median(scores) >= 0.95


def test_third_party_porto_routes(data):
    scores = quality.route_f1(quality.porto_routes(data / "porto" / "third-party-routes"))[:, 0]
    assert np.median(scores) >= 0.98
    assert scores.mean() >= 0.93


def test_true_routes_of_the_generated_city():
    assert quality.route_f1(quality.city_case(trajdata.generate_city(300)))[:, 0].mean() >= 0.98


def test_porto_labels_are_many_and_consistent(data):
    trips, _ = trajdata.clean(trajdata.read_trips(data / "porto" / "train.csv").trips)
    labelled, _ = trajdata.label(trips, trajdata.read_roads(data / "porto" / "roads"))
    assert len(labelled) >= 6_000
    assert labelled.routes.connected.all()
    assert quality.u_turns(labelled) < 0.06 * len(labelled)
    hmm, nearest = quality.accuracy(labelled.take(np.arange(1_000)), every=10)
    assert hmm >= 0.9
    assert 0.65 < nearest < 0.77
