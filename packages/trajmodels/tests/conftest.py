"""Every task at the least size and training that still has all its stages."""

from dataclasses import replace

import pytest

from trajmodels import Matching, Recovery, Similarity, Simplification
from trajmodels.node2vec import Node2Vec


def _tiny(kind):
    quick, walks = kind.presets["quick"], Node2Vec(walks_per_node=1, walk_length=5, window=2)
    if kind is Similarity:
        return replace(quick, width=8, hidden=8, epochs=1, min_length_m=0, box_trim=0)
    if kind is Matching:
        return replace(quick, width=8, hidden=8, node2vec=walks, epochs=2)
    if kind is Recovery:
        return replace(quick, matching=_tiny(Matching), width=8, hidden=8, epochs=1)
    return replace(
        quick,
        node2vec=walks,
        tbert=replace(quick.tbert, width=8, epochs=1),
        gnn=replace(quick.gnn, epochs=1),
        diffusion=replace(quick.diffusion, width=8, epochs=1, sampling_steps=1),
        rounds=1,
    )


@pytest.fixture(
    scope="module",
    params=[Similarity, Simplification, Matching, Recovery],
    ids=lambda kind: kind.model_name,
)
def tiny(request):
    """A task's class and its settings."""
    return request.param, _tiny(request.param)
