import numpy as np

from trajdata import ragged
from trajmodels.sparse import sparse_copy


def test_keeps_both_ends_and_the_share_of_the_rest():
    offsets = ragged.offsets_of([1, 2, 3, 12, 102])
    kept = sparse_copy(offsets, 0.1, np.random.default_rng(0))
    assert ragged.sums(kept, offsets).tolist() == [1, 2, 2, 3, 12]
    assert kept[offsets[:-1]].all()
    assert kept[offsets[1:] - 1].all()


def test_every_inner_point_is_as_likely():
    kept = sparse_copy(ragged.offsets_of([12] * 4000), 0.3, np.random.default_rng(0))
    np.testing.assert_allclose(kept.reshape(-1, 12).mean(axis=0)[1:-1], 0.3, atol=0.03)
