"""node2vec (Grover and Leskovec, 2016) at p = q = 1, on a graph given as adjacency lists."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from trajdata.arrays import Floats, Ints, Texts
from trajmodels.checks import check_numbers


@dataclass(frozen=True, kw_only=True)
class Node2Vec:
    """Skip-gram on random walks."""

    walks_per_node: int = 10
    walk_length: int = 80
    window: int = 10

    def __post_init__(self) -> None:
        check_numbers(self)

    def walks(
        self, neighbours: Ints, offsets: Ints, weights: Floats | None = None, *, seed: int = 0
    ) -> Ints:
        """One walk a row, all stepped at once. After a dead end a row holds -1."""
        rng = np.random.default_rng(seed)
        mass = np.concatenate(
            [[0], np.cumsum(np.ones(len(neighbours)) if weights is None else weights)]
        )
        degree = np.diff(offsets)
        walks = np.full((len(degree) * self.walks_per_node, self.walk_length), -1)
        walks[:, 0] = rng.permutation(len(walks)) % len(degree)
        walking = np.arange(len(walks))
        for step in range(1, self.walk_length):
            walking = walking[degree[walks[walking, step - 1]] > 0]
            here = walks[walking, step - 1]
            first, end = offsets[here], offsets[here + 1]
            drawn = np.searchsorted(mass, rng.uniform(mass[first], mass[end]), side="right") - 1
            walks[walking, step] = neighbours[np.minimum(drawn, end - 1)]
        return walks

    def embed(
        self,
        neighbours: Ints,
        offsets: Ints,
        weights: Floats | None = None,
        *,
        width: int,
        seed: int = 0,
    ) -> NDArray[np.float32]:
        """A vector per node. Node ``i`` links to ``neighbours[offsets[i]:offsets[i + 1]]``."""
        from gensim.models import Word2Vec  # a second to import, and only needed here

        walks = self.walks(neighbours, offsets, weights, seed=seed)
        names = np.arange(len(offsets) - 1).astype(str).astype(object)
        model = Word2Vec(
            _Sentences(walks, names),
            vector_size=width,
            window=self.window,
            min_count=1,
            sg=1,
            sample=0,
            epochs=1,
            seed=seed % 2**32,
            workers=1,  # more would make the result depend on thread timing
        )
        return np.asarray(model.wv[names.tolist()], dtype=np.float32)


@dataclass(frozen=True)
class _Sentences:
    """Walks as the lists of words that Word2Vec reads, twice, without holding them all."""

    walks: Ints
    names: Texts

    def __iter__(self) -> Iterator[list[str]]:
        return (self.names[walk[walk >= 0]].tolist() for walk in self.walks)
