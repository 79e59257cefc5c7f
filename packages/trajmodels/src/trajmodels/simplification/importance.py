"""From the GNN's vectors to each point's importance, and to the GNN's loss."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

import unlearn
from trajdata import ragged
from trajdata.arrays import Floats
from trajmodels.simplification.examples import GraphBatch, SimplificationExamples
from trajmodels.simplification.windows import padded_blocks
from trajmodels.task import evaluating

_GLOBALITY_WEIGHT = 0.3
_GRAM_WEIGHT = 0.5
_GRAM_POINTS = 3
# By Jensen's inequality, since unit vectors lie a mean squared distance of at most 2 apart.
_LEAST_MEAN_GLOBALITY = -4.0


def uniqueness_and_globality(z: Tensor, batch: GraphBatch) -> tuple[Tensor, Tensor]:
    """The mean ‖z − z′‖² to a point's neighbours, and log mean exp(−2‖z − z′‖²) in its window.

    For unit vectors ‖z − z′‖² is 2 − 2 z·z′, so both come from one table of dot products.
    """
    sums = []
    for filled, unit, neighbours in padded_blocks(batch.pairing, z, batch.neighbours):
        products = (4 * unit) @ unit.mT
        near = products.gather(2, neighbours).sum(2)
        every = products.exp() @ filled[:, :, None].to(z.dtype)
        sums.append(torch.stack([near, every.squeeze(2)], dim=2))
    near, every = batch.pairing.queries.unpad(sums).unbind(1)
    packing, count = batch.layout.packing, batch.neighbours.shape[1]
    length = packing.spread(packing.lengths)
    return (2 * count - near / 2) / (length - 1).clamp(1, count), (every / length).log() - 4


def importance(model: nn.Module, examples: SimplificationExamples) -> Floats:
    """The importance of each point of these trips: of unit length within each trip."""
    scores = np.empty(examples.source.n_points)
    with evaluating(model) as device:
        for part in examples.windows.in_chunks(examples.rows):
            batch = unlearn.move(examples.batch_of(part), device)
            uniqueness, globality = uniqueness_and_globality(model(batch), batch)
            # A model whose outputs overflow has no preference.
            product = (uniqueness * globality).nan_to_num()
            scores[examples.windows.points(part)[0]] = product.sigmoid().cpu().numpy()
    points, offsets = ragged.gather(examples.source.offsets, examples.rows)
    scores = scores[points]
    return scores / np.sqrt(ragged.sums(scores**2, offsets)).repeat(np.diff(offsets))


def _own_loss(uniqueness: Tensor, globality: Tensor, batch: GraphBatch) -> Tensor:
    """The terms that need neither batch-mates nor picks, shifted so as not to fall below 0."""
    terms = uniqueness + _GLOBALITY_WEIGHT * (globality - _LEAST_MEAN_GLOBALITY)
    return batch.layout.packing.mean(terms)


def _gram_loss(z: Tensor, product: Tensor, batch: GraphBatch) -> Tensor:
    """Windows should resemble each other by their key points as they do by all their points."""
    table = batch.layout.table
    best = table.gather(1, batch.layout.top(product, _GRAM_POINTS))
    key_points = torch.cat([table[:, :1], table[:, -1:], best], dim=1)
    summary = z.index_select(0, key_points.flatten()).unflatten(0, key_points.shape).mean(1)
    summary, whole = F.normalize(summary), F.normalize(batch.windows)
    return (summary @ summary.T - whole @ whole.T).square().mean(1)


def _picks_loss(product: Tensor, batch: GraphBatch) -> Tensor:
    """Binary cross-entropy against the picks; 0 in the first round, which has none."""
    packing = batch.layout.packing
    logits = packing.softmax(product).logit(eps=1e-6)
    losses = F.binary_cross_entropy_with_logits(logits, batch.picked, reduction="none")
    return packing.mean(losses) * packing.max(batch.picked)


def _loss(z: Tensor, batch: GraphBatch) -> Tensor:
    uniqueness, globality = uniqueness_and_globality(z, batch)
    product = uniqueness * globality
    return (
        _own_loss(uniqueness, globality, batch)
        + _GRAM_WEIGHT * _gram_loss(z, product, batch)
        + _picks_loss(product, batch)
    )


def _audit_loss(z: Tensor, batch: GraphBatch) -> Tensor:
    return _own_loss(*uniqueness_and_globality(z, batch), batch)


def _distance(z: Tensor, other: Tensor, batch: GraphBatch) -> Tensor:
    return batch.layout.packing.mean((z - other).square().mean(1))


ADAPTER = unlearn.LossAdapter(loss=_loss, distance=_distance, audit_loss=_audit_loss)
