"""From the GNN's vectors to each point's importance, and to the GNN's loss."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

import unlearn
from trajdata import ragged
from trajdata.arrays import Floats
from trajmodels.simplification.examples import GraphBatch, SimplificationExamples, Stars
from trajmodels.simplification.windows import top_places
from trajmodels.task import evaluating

_GLOBALITY_WEIGHT = 0.3
_GRAM_WEIGHT = 0.5
_GRAM_POINTS = 3
_PAIRS_AT_ONCE = 1 << 20
# By Jensen's inequality, since unit vectors lie a mean squared distance of at most 2 apart.
_LEAST_MEAN_GLOBALITY = -4.0


class _PairSums(torch.autograd.Function):
    """Per point, Σ z·z′ over its neighbours and Σ exp(4 z·z′) over its row.

    Autograd would make twice as many passes over the table of pairs, the largest tensor here. It
    is worked through a few rows at a time, so that they stay in the cache.
    """

    @staticmethod
    def forward(ctx: Any, z: Tensor, neighbours: Tensor) -> tuple[Tensor, Tensor]:
        scale = 4 / math.log(2)
        near, every, tables = [], [], []
        for vectors, places in _by_rows(z, neighbours):
            pairs = (scale * vectors) @ vectors.mT
            near.append(pairs.gather(2, places).sum(2))
            every.append(pairs.exp2_().sum(2))
            tables.append(pairs)
        ctx.save_for_backward(z, neighbours, *tables)
        return torch.cat(near) / scale, torch.cat(every)

    @staticmethod
    def backward(ctx: Any, by_near: Tensor, by_all: Tensor) -> tuple[Tensor, None]:
        z, neighbours, *tables = ctx.saved_tensors
        gradients = []
        parts = _by_rows(z, neighbours, by_near, 4 * by_all)
        for pairs, (vectors, places, near, every) in zip(tables, parts, strict=True):
            # The table is symmetric, so one product serves a point as both z and z′.
            by_pair = (every[:, :, None] + every[:, None]).mul_(pairs)
            for table in (by_pair, by_pair.mT):
                table.scatter_add_(2, places, near[:, :, None].expand(places.shape))
            gradients.append(by_pair @ vectors)
        return torch.cat(gradients), None


def _by_rows(*tensors: Tensor) -> Iterator[tuple[Tensor, ...]]:
    rows = max(_PAIRS_AT_ONCE // tensors[0].shape[1] ** 2, 1)
    return zip(*(torch.split(tensor, rows) for tensor in tensors), strict=True)


def uniqueness_and_globality(z: Tensor, stars: Stars) -> tuple[Tensor, Tensor]:
    """The mean ‖z − z′‖² to a point's neighbours, and log mean exp(−2‖z − z′‖²) in its window.

    For unit vectors ‖z − z′‖² is 2 − 2 z·z′, so both come from one table of dot products.
    """
    filled, count = stars.filled, stars.neighbours.shape[2]
    z = z * filled[:, :, None]
    near, every = _PairSums.apply(z, stars.neighbours)  # type: ignore[no-untyped-call]
    length = filled.sum(1, keepdim=True)
    # Padding is now a zero vector, and has added exp(0) to each sum.
    mean = (every - (filled.shape[1] - length)) / length
    return 2 * (count - near) / (length - 1).clamp(1, count), mean.log() - 4


def importance(model: nn.Module, examples: SimplificationExamples) -> Floats:
    """The importance of each point of these trips: of unit length within each trip."""
    scores = np.empty(examples.source.n_points)
    windows = examples.windows.of_trips(examples.rows)
    with evaluating(model) as device:
        for block in examples.windows.blocks(windows):
            stars = unlearn.move(examples.stars(windows[block]), device)
            uniqueness, globality = uniqueness_and_globality(model(stars), stars)
            # A model whose outputs overflow has no preference.
            found = (uniqueness * globality).nan_to_num().sigmoid().cpu().numpy()
            table, filled = examples.windows.table(windows[block])
            scores[table[filled]] = found[filled]
    points, offsets = ragged.gather(examples.source.offsets, examples.rows)
    scores = scores[points]
    return scores / np.sqrt(ragged.sums(scores**2, offsets)).repeat(np.diff(offsets))


def _own_loss(uniqueness: Tensor, globality: Tensor, stars: Stars) -> Tensor:
    """The terms that need neither batch-mates nor picks, shifted so as not to fall below 0."""
    return stars.mean(uniqueness + _GLOBALITY_WEIGHT * (globality - _LEAST_MEAN_GLOBALITY))


def _picks_loss(product: Tensor, stars: Stars) -> Tensor:
    """Binary cross-entropy against the picks; 0 in the first round, which has none."""
    logits = product.masked_fill(~stars.filled, -torch.inf).softmax(1).logit(eps=1e-6)
    losses = F.binary_cross_entropy_with_logits(logits, stars.picked, reduction="none")
    return stars.mean(losses) * stars.picked.amax(1)


def _summary(z: Tensor, product: Tensor, stars: Stars) -> Tensor:
    """The mean vector of each window's ends and most important points."""
    last = stars.filled.sum(1, keepdim=True) - 1
    places = [torch.zeros_like(last), last, top_places(product, stars.filled, _GRAM_POINTS)]
    return z.take_along_dim(torch.cat(places, dim=1)[:, :, None], dim=1).mean(1)


def _loss(output: list[Tensor], batch: GraphBatch) -> Tensor:
    losses, summaries = [], []
    for z, stars in zip(output, batch.blocks, strict=True):
        uniqueness, globality = uniqueness_and_globality(z, stars)
        product = uniqueness * globality
        losses.append(_own_loss(uniqueness, globality, stars) + _picks_loss(product, stars))
        summaries.append(_summary(z, product, stars))
    # Windows should resemble each other by their summaries as they do by all their points.
    summary = F.normalize(torch.cat(summaries))
    whole = F.normalize(torch.cat([stars.windows for stars in batch.blocks]))
    gram = (summary @ summary.T - whole @ whole.T).square().mean(1)
    return (torch.cat(losses) + _GRAM_WEIGHT * gram)[batch.rows]


def _audit_loss(output: list[Tensor], batch: GraphBatch) -> Tensor:
    blocks = zip(output, batch.blocks, strict=True)
    losses = [_own_loss(*uniqueness_and_globality(z, stars), stars) for z, stars in blocks]
    return torch.cat(losses)[batch.rows]


def _distance(output: list[Tensor], other: list[Tensor], batch: GraphBatch) -> Tensor:
    blocks = zip(output, other, batch.blocks, strict=True)
    return torch.cat([stars.mean((a - b).square().mean(2)) for a, b, stars in blocks])[batch.rows]


def _relabel(batch: GraphBatch, _: GraphBatch, rng: np.random.Generator) -> GraphBatch:
    """Each point gets the pick and the neighbours of a random point of its window.

    Picks alone would not do: their term has too little gradient to change the model.
    """
    blocks = []
    for stars in batch.blocks:
        keys = stars.picked.new_tensor(rng.random(stars.picked.shape)).masked_fill(~stars.filled, 2)
        order = keys.argsort(1)
        neighbours = stars.neighbours.take_along_dim(order[:, :, None], dim=1)
        blocks.append(replace(stars, picked=stars.picked.gather(1, order), neighbours=neighbours))
    return replace(batch, blocks=blocks)


ADAPTER = unlearn.LossAdapter(
    loss=_loss,
    distance=_distance,
    forward=lambda model, batch: [model(stars) for stars in batch.blocks],
    audit_loss=_audit_loss,
    relabel=_relabel,
    embedding="embedding",
    features="",  # The output of the whole GNN.
)
