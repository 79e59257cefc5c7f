"""How well trip vectors retrieve a trip's noisy twin: MR and HR@k."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from trajmetrics._arrays import Floats, Ints, as_floats, as_indices
from trajmetrics.per_trip import mean_defined

# One block of scores is 4 MB, so it is still in the cache when it is compared.
_QUERY_BLOCK, _DATABASE_BLOCK = 512, 1024


def twin_ranks(
    queries: ArrayLike,
    twins: ArrayLike,
    database: ArrayLike,
    *,
    own_rows: ArrayLike | None = None,
    similarity: Literal["dot", "euclidean"] = "dot",
) -> Ints:
    """For each query, 1 + the number of database rows at least as similar to it as its twin.

    Ties count against the query, so a model that gives every trip the same vector ranks last.

    Args:
        queries, twins: One vector a row; ``twins[i]`` belongs to ``queries[i]``.
        database: The vectors that the twin competes with.
        own_rows: For each query, the database row that is its own trip and is left out.

    >>> twin_ranks([[0.0]], [[2.0]], [[0.0], [1.0], [3.0]], own_rows=[0], similarity="euclidean")
    array([2])
    """
    queries = as_floats("queries", queries, (None, None))
    twins = as_floats("twins", twins, queries.shape)
    database = as_floats("database", database, (None, queries.shape[1]))
    if own_rows is None:
        own = np.full(len(queries), -1)
    else:
        own = as_indices("own_rows", own_rows, len(database), len(queries))

    if similarity == "dot":
        magnitude = np.linalg.norm(queries, axis=1) * np.linalg.norm(twins, axis=1)
    elif similarity == "euclidean":
        # Nearer means a larger q·x − |x|²/2. Centring keeps far-off coordinates precise.
        centre = database.sum(axis=0) / max(len(database), 1)
        queries, twins = queries - centre, twins - centre
        magnitude = (np.linalg.norm(queries, axis=1) + np.linalg.norm(twins, axis=1)) ** 2
        queries = np.column_stack([queries, np.ones(len(queries))])
        twins, database = _with_half_square(twins), _with_half_square(database - centre)
    else:
        raise ValueError(f"similarity must be 'dot' or 'euclidean', not {similarity!r}")

    # The matrix product adds its terms in another order than the twin's score does. This bounds
    # the difference, and in float64 it is far below anything that float32 vectors can express.
    rounding = 2 * queries.shape[1] * np.finfo(np.float64).eps * magnitude
    to_beat = np.einsum("ij,ij->i", queries, twins) - rounding

    ranks = np.ones(len(queries), dtype=np.int64)
    for first_query in range(0, len(queries), _QUERY_BLOCK):
        rows = slice(first_query, first_query + _QUERY_BLOCK)
        for first in range(0, len(database), _DATABASE_BLOCK):
            beats = (
                queries[rows] @ database[first : first + _DATABASE_BLOCK].T >= to_beat[rows, None]
            )
            column = own[rows] - first
            in_block = (column >= 0) & (column < beats.shape[1])
            beats[in_block, column[in_block]] = False
            ranks[rows] += beats.sum(axis=1, dtype=np.int16)
    return ranks


def mean_rank(ranks: ArrayLike) -> float | None:
    """MR: the mean of the twins' ranks, or ``None`` when there are none."""
    return mean_defined(as_floats("ranks", ranks, (None,)))


def hit_ratio(ranks: ArrayLike, k: int = 10) -> float | None:
    """HR@k: the share of twins among the first ``k``, or ``None`` when there are none."""
    if k < 1:
        raise ValueError(f"k must be at least 1, not {k}")
    return mean_defined(as_floats("ranks", ranks, (None,)) <= k)


def _with_half_square(vectors: Floats) -> Floats:
    return np.column_stack([vectors, -np.einsum("ij,ij->i", vectors, vectors) / 2])
