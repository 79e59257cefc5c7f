import numpy as np
import torch

from trajdata import ragged
from trajmodels.nn import Packing
from trajmodels.road_tasks import other_candidate, sparse_copy


def test_keeps_both_ends_and_the_share_of_the_rest():
    offsets = ragged.offsets_of([1, 2, 3, 12, 102])
    kept = sparse_copy(offsets, 0.1, np.random.default_rng(0))
    assert ragged.sums(kept, offsets).tolist() == [1, 2, 2, 3, 12]
    assert kept[offsets[:-1]].all()
    assert kept[offsets[1:] - 1].all()


def test_every_inner_point_is_as_likely():
    kept = sparse_copy(ragged.offsets_of([12] * 4000), 0.3, np.random.default_rng(0))
    np.testing.assert_allclose(kept.reshape(-1, 12).mean(axis=0)[1:-1], 0.3, atol=0.03)


def test_each_other_candidate_is_as_likely():
    # A point with three candidates, one with only its label, and one whose label is missing.
    is_label = torch.tensor([0.0, 1, 0, 1, 0, 0]).repeat(1000)
    by_point = Packing.of(np.cumsum([0, *[3, 1, 2] * 1000]))
    chosen = other_candidate(is_label, by_point, np.random.default_rng(0))
    shares = chosen.view(1000, 6).float().mean(0)
    np.testing.assert_allclose(shares, [0.5, 0, 0.5, 1, 0.5, 0.5], atol=0.05)
