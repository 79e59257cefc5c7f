import numpy as np
import pytest

from trajdata import ragged
from trajmodels.node2vec import Node2Vec


def test_walks_follow_links_by_weight_and_stop_at_a_dead_end():
    # 0 leads to 1 or, three times as often, to 2. 1 leads back to 0, and 2 leads nowhere.
    walks = Node2Vec(walks_per_node=2000, walk_length=4).walks(
        np.array([1, 2, 0]), np.array([0, 2, 3, 3]), np.array([1.0, 3.0, 1.0])
    )
    assert np.bincount(walks[:, 0]).tolist() == [2000] * 3
    steps = set(zip(walks[:, :-1].ravel().tolist(), walks[:, 1:].ravel().tolist(), strict=True))
    assert steps == {(0, 1), (0, 2), (1, 0), (2, -1), (-1, -1)}
    assert np.mean(walks[walks[:, 0] == 0, 1] == 2) == pytest.approx(0.75, abs=0.03)


def test_linked_nodes_get_like_vectors_and_the_seed_fixes_them():
    clique = np.arange(200) // 10
    neighbours = np.concatenate([np.flatnonzero(clique == own) for own in clique])
    graph = neighbours, ragged.offsets_of([10] * 200 + [0])
    node2vec = Node2Vec(walks_per_node=10, walk_length=20, window=3)
    vectors = node2vec.embed(*graph, width=16, seed=1)
    assert vectors.shape == (201, 16)
    distances = np.linalg.norm(vectors[:200, None] - vectors[:200], axis=2)
    assert np.mean(clique[distances.argsort(axis=1)[:, 1]] == clique) > 0.95
    assert np.array_equal(vectors, node2vec.embed(*graph, width=16, seed=1))
    assert not np.array_equal(vectors, node2vec.embed(*graph, width=16, seed=2))
