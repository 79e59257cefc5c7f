import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from trajmetrics import hit_ratio, mean_rank, twin_ranks

similarities = pytest.mark.parametrize("similarity", ["dot", "euclidean"])


def ranks_one_by_one(queries, twins, database, own_rows, similarity):
    ranks = []
    for i, query in enumerate(queries):
        others = database if own_rows is None else np.delete(database, own_rows[i], axis=0)
        rows = np.vstack([twins[i], others])
        scores = (rows * query if similarity == "dot" else -((rows - query) ** 2)).sum(axis=1)
        ranks.append((scores >= scores[0]).sum())
    return ranks


@similarities
@pytest.mark.parametrize("leave_out", [False, True])
@pytest.mark.parametrize("whole_numbers", [False, True], ids=["no ties", "many ties"])
def test_ranks_match_a_loop_across_blocks(similarity, leave_out, whole_numbers):
    rng = np.random.default_rng(0)
    database, noise = rng.normal(0, 2, (2100, 5)), rng.normal(size=(600, 5))
    if whole_numbers:
        database, noise = database.round(), noise.round()
    rows = rng.permutation(len(database))[:600]
    queries, own_rows = database[rows], rows if leave_out else None
    assert_array_equal(
        twin_ranks(queries, queries + noise, database, own_rows=own_rows, similarity=similarity),
        ranks_one_by_one(queries, queries + noise, database, own_rows, similarity),
    )


@similarities
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_copy_of_the_twin_always_counts_against_the_query(similarity, dtype):
    queries, twins = np.random.default_rng(1).normal(3, 1, (2, 300, 127)).astype(dtype)
    once = twin_ranks(queries, twins, twins, own_rows=np.arange(300), similarity=similarity)
    assert_array_equal(twin_ranks(queries, twins, twins, similarity=similarity), once + 1)


@similarities
@pytest.mark.parametrize("value", [0.0, 0.1])
def test_a_collapsed_model_ranks_last(similarity, value):
    same = np.full((50, 64), value)
    assert set(twin_ranks(same, same, same, own_rows=np.arange(50), similarity=similarity)) == {50}


@similarities
def test_nearly_equal_vectors_are_not_ties(similarity):
    database = 4.5e6 + np.random.default_rng(2).normal(size=(200, 32))
    queries, twins = database[:50], database[:50] + 0.5 * np.resize([1, -1], 32)
    own_rows = np.arange(50)
    assert_array_equal(
        twin_ranks(queries, twins, database, own_rows=own_rows, similarity=similarity),
        ranks_one_by_one(queries, twins, database, own_rows, similarity),
    )


def test_the_score_matrix_is_never_whole():
    vectors = np.random.default_rng(3).normal(size=(10_000, 4))
    tracemalloc.start()
    twin_ranks(vectors, vectors, vectors)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10e6  # The whole matrix is 800 MB.


@similarities
def test_empty_sets(similarity):
    one, none = np.ones((1, 3)), np.empty((0, 3))
    assert twin_ranks(one, one, none, similarity=similarity).tolist() == [1]
    ranks = twin_ranks(none, none, one, similarity=similarity)
    assert (mean_rank(ranks), hit_ratio(ranks)) == (None, None)


def test_mean_rank_and_hit_ratio():
    ranks = [1, 10, 11, 2]
    assert (mean_rank(ranks), hit_ratio(ranks), hit_ratio(ranks, k=1)) == (6, 0.75, 0.25)
    with pytest.raises(ValueError, match="k must be at least 1"):
        hit_ratio(ranks, k=0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"queries": [[np.nan, 0]]}, "queries holds 1 NaN"),
        ({"twins": [[np.inf, 0]]}, "twins holds 1 NaN or infinite"),
        ({"database": [[np.nan, 0]]}, "database holds 1 NaN"),
        ({"database": [[1, 2, 3]]}, r"database must have shape \(any, 2\)"),
        ({"own_rows": [1]}, "own_rows must hold indices from 0 to 0"),
        ({"similarity": "cosine"}, "'dot' or 'euclidean'"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        twin_ranks(**{"queries": [[1, 0]], "twins": [[1, 0]], "database": [[1, 0]]} | change)
