"""The TRMMA network and its loss."""

from dataclasses import replace
from typing import TypeAlias

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

import unlearn
from trajmodels.nn import (
    Attention,
    Dropout,
    EncoderLayer,
    Linear,
    Packing,
    bernoulli_js,
    bernoulli_kl,
    feed_forward,
)
from trajmodels.recovery.batch import END_FEATURES, LEG_FEATURES, GapBatch, Labels
from trajmodels.recovery.decoder import Decoder, Output, Path
from trajmodels.recovery.settings import RecoverySettings
from trajmodels.recovery.traffic import EDGE_FEATURES
from trajmodels.road_tasks import other_candidate

_Batch: TypeAlias = tuple[GapBatch, Labels]

# Legs further into a route share the last learned position.
_POSITIONS = 128
_HOURS, _HOUR_WIDTH = 48, 8
_EDGE_WEIGHT, _FRACTION_WEIGHT = 10.0, 5.0
# The error along the route is counted in edges of a typical length.
_TYPICAL_EDGE_M = 100.0


class DualLayer(nn.Module):
    """The observed ends attend to each other; the route attends to itself, and then to them."""

    def __init__(self, width: int, heads: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.ends = EncoderLayer(width, heads, hidden, dropout)
        self.to_legs, self.to_ends = Attention(width, heads), Attention(width, heads)
        self.feed_forward = feed_forward(width, hidden, width, dropout)
        self.legs_norm, self.ends_norm, self.output_norm = (nn.LayerNorm(width) for _ in range(3))
        self.dropout = Dropout(dropout)

    def forward(self, ends: Tensor, legs: Tensor, batch: GapBatch) -> tuple[Tensor, Tensor]:
        ends = self.ends(ends, batch.ends_to_ends)
        legs = self.legs_norm(legs + self.dropout(self.to_legs(legs, legs, batch.legs_to_legs)))
        legs = self.ends_norm(legs + self.dropout(self.to_ends(legs, ends, batch.legs_to_ends)))
        return ends, self.output_norm(legs + self.dropout(self.feed_forward(legs)))


class TRMMA(nn.Module):
    """Places the missing points of each gap along its route."""

    def __init__(self, edge_vectors: Tensor, settings: RecoverySettings) -> None:
        super().__init__()
        width, (n_edges, edge_width) = settings.width, edge_vectors.shape
        self.edges = nn.Embedding(n_edges, edge_width, _weight=edge_vectors.clone())
        self.positions = nn.Embedding(_POSITIONS, width)
        nn.init.normal_(self.positions.weight, std=0.02)
        self.leg = Linear(edge_width + EDGE_FEATURES + LEG_FEATURES, width)
        self.end = nn.Linear(END_FEATURES, width)
        self.layers = nn.ModuleList(
            DualLayer(width, settings.heads, settings.hidden, settings.dropout)
            for _ in range(settings.depth)
        )
        self.hours = nn.Embedding(_HOURS, _HOUR_WIDTH)
        self.start = nn.Linear(width + _HOUR_WIDTH, width)
        self.decoder = Decoder(settings)

    def forward(self, batch: GapBatch, labels: Labels | None = None) -> tuple[Output, Path]:
        """``labels`` serve only the steps that they mark as forced."""
        edges = self.edges.weight.index_select(0, batch.edge)
        legs = self.leg(torch.cat([edges, batch.leg_features], dim=1))
        legs = legs + self.positions.weight.index_select(
            0, batch.position.clamp(max=_POSITIONS - 1)
        )
        ends = self.end(batch.ends)
        for layer in self.layers:
            ends, legs = layer(ends, legs, batch)
        hidden = self.start(torch.cat([batch.by_gap.mean(legs), self.hours(batch.hour)], dim=1))
        decoded: tuple[Output, Path] = self.decoder(legs, hidden.tanh(), batch, labels)
        return decoded


def _loss(output: Output, batch: _Batch) -> Tensor:
    labels = batch[1]
    edges = F.binary_cross_entropy_with_logits(output.logits, labels.is_label, reduction="none")
    # Two fractions can be compared only on one edge, so the true point is measured along the route.
    error_m = labels.along_m(output.leg, output.fraction) - labels.along_m(
        labels.leg, labels.fraction
    )
    fractions = labels.points_by_trip.mean(error_m.abs()) / _TYPICAL_EDGE_M
    return _EDGE_WEIGHT * labels.choices_by_trip.mean(edges) + _FRACTION_WEIGHT * fractions


# The batch fixes each point's choices, and no logit is masked by the path that a model took. So two
# models' logits answer the same questions, however differently they decode.
def _kl(output: Output, teacher: Output, batch: _Batch) -> Tensor:
    return batch[1].choices_by_trip.mean(bernoulli_kl(output.logits, teacher.logits))


def _js(output: Output, other: Output, batch: _Batch) -> Tensor:
    return batch[1].choices_by_trip.mean(bernoulli_js(output.logits, other.logits))


def _relabel(batch: _Batch, _: _Batch, rng: np.random.Generator) -> _Batch:
    """Each missing point goes to a random place on another of the legs that it chooses among."""
    gaps, labels = batch
    choices = gaps.choices
    chosen = other_candidate(labels.is_label, Packing(choices.point, choices.offsets.diff()), rng)
    leg = choices.leg[chosen]
    low, high = gaps.covered[leg].unbind(1)
    fraction = low.lerp(high, low.new_tensor(rng.random(len(leg))))
    return gaps, replace(labels, leg=leg, fraction=fraction, is_label=chosen.float())


ADAPTER = unlearn.LossAdapter(
    loss=_loss,
    distance=_kl,
    js_distance=_js,
    forward=lambda model, batch: model(*batch)[0],
    relabel=_relabel,
    embedding="leg",
    features="start",
)
