"""The MMA network and its loss."""

from dataclasses import replace

import numpy as np
import torch.nn.functional as F
from torch import Tensor, nn

import unlearn
from trajmodels.matching.examples import CANDIDATE_FEATURES, POINT_FEATURES, MatchingBatch
from trajmodels.matching.settings import MatchingSettings
from trajmodels.nn import Encoder, Linear, bernoulli_js, bernoulli_kl
from trajmodels.road_tasks import other_candidate


class MMA(nn.Module):
    """Gives each candidate edge of each point a logit.

    A layer on joined inputs is written as the sum of its parts, so that a point's part is computed
    once and not once per candidate.
    """

    def __init__(self, edge_vectors: Tensor, settings: MatchingSettings) -> None:
        super().__init__()
        width, hidden = settings.width, settings.hidden
        self.edges = nn.Embedding(len(edge_vectors), width, _weight=edge_vectors.clone())
        self.edges.requires_grad_(not settings.freeze_edges)
        self.candidate_edge = Linear(width, width, bias=False)
        self.candidate_features = nn.Linear(CANDIDATE_FEATURES, width)

        self.point = nn.Linear(POINT_FEATURES, width)
        self.encoder = Encoder(settings.depth, width, settings.heads, hidden, settings.dropout)

        self.attention_point = Linear(width, width)
        self.attention_candidate = Linear(width, width, bias=False)
        self.attention_score = nn.Linear(width, 1, bias=False)

        self.head_point = Linear(width, hidden)
        self.head_context = Linear(width, hidden, bias=False)
        self.head_candidate = Linear(width, hidden, bias=False)
        self.head_logit = nn.Linear(hidden, 1)

    def forward(self, batch: MatchingBatch) -> Tensor:
        by_point = batch.by_point
        points = self.encoder(self.point(batch.points), batch.pairing)
        candidates = self.candidate_edge(self.edges.weight.index_select(0, batch.edge))
        candidates = candidates.add_(self.candidate_features(batch.features)).relu_()

        energy = self.attention_candidate(candidates)
        energy = energy.add_(by_point.spread(self.attention_point(points))).tanh_()
        context = by_point.pool(candidates, self.attention_score(energy).squeeze(1))

        shared = self.head_point(points) + self.head_context(context)
        hidden = self.head_candidate(candidates).add_(by_point.spread(shared)).relu_()
        logits: Tensor = self.head_logit(hidden).squeeze(1)
        return logits


def _loss(logits: Tensor, batch: MatchingBatch) -> Tensor:
    return batch.by_trip.mean(
        F.binary_cross_entropy_with_logits(logits, batch.is_label, reduction="none")
    )


def _relabel(batch: MatchingBatch, _: MatchingBatch, rng: np.random.Generator) -> MatchingBatch:
    return replace(batch, is_label=other_candidate(batch.is_label, batch.by_point, rng).float())


ADAPTER = unlearn.LossAdapter(
    loss=_loss,
    distance=lambda logits, other, batch: batch.by_trip.mean(bernoulli_kl(logits, other)),
    js_distance=lambda logits, other, batch: batch.by_trip.mean(bernoulli_js(logits, other)),
    forward=lambda model, batch: model(batch),
    relabel=_relabel,
    embedding="candidate_features",
)
