"""The BLUE network and its loss."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

import unlearn
from trajmodels.nn import (
    Attention,
    Encoder,
    Linear,
    Pairing,
    feed_forward,
    restored,
    rounded,
    rounding,
    should_round,
    sinusoids,
)
from trajmodels.similarity.examples import EncoderBatch, SimilarityBatch
from trajmodels.similarity.features import SPATIAL_FEATURES, TIME_FEATURES
from trajmodels.similarity.settings import SimilaritySettings


class Embedding(nn.Module):
    """A linear map of a point's spatial features, plus [linear ‖ sine of linear] of its time."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.spatial = nn.Linear(SPATIAL_FEATURES, width)
        self.trend = nn.Linear(TIME_FEATURES, width // 2)
        self.phase = nn.Linear(TIME_FEATURES, width // 2)
        self.cls = nn.Parameter(0.02 * torch.randn(width))

    def forward(self, features: Tensor, first: Tensor) -> Tensor:
        spatial, time = features[:, :SPATIAL_FEATURES], features[:, SPATIAL_FEATURES:]
        tokens = torch.cat([self.trend(time), self.phase(time).sin()], dim=1)
        return tokens.add_(self.spatial(spatial)).index_put_((first,), self.cls)


class Descent(nn.Module):
    """The way down a level: cross-attention to the coarser one, self-attention, and a skip."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.across = Attention(width, heads)
        self.within = Attention(width, heads)

    def forward(self, encoded: Tensor, coarser: Tensor, upward: Pairing, level: Pairing) -> Tensor:
        rough = should_round(encoded, self.within.out)
        queries, keys = (rounded(encoded), rounded(coarser)) if rough else (encoded, coarser)
        mixed = self.across.mix(queries, keys, upward)
        mixed = self.within.mix(mixed, mixed, level, before=self.across.out)
        attended: Tensor = self.within.out(mixed)
        return (restored(attended, like=encoded) if rough else attended).add_(encoded)


class BLUE(nn.Module):
    """Encodes a trip from fine to coarse, and rebuilds its points' features from coarse to fine."""

    def __init__(self, settings: SimilaritySettings) -> None:
        super().__init__()
        width, heads = settings.width, settings.heads
        self.embedding = Embedding(width)
        self.encoders, self.decoders = (
            nn.ModuleList(
                Encoder(depth, width, heads, settings.hidden, settings.dropout)
                for depth in settings.depths
            )
            for _ in range(2)
        )
        self.scorers = nn.ModuleList(_scorer(width) for _ in range(2))
        self.descents = nn.ModuleList(Descent(width, heads) for _ in range(2))
        self.spatial_head = feed_forward(width, width, SPATIAL_FEATURES)
        self.time_head = feed_forward(width, width, TIME_FEATURES)

    def forward(self, batch: SimilarityBatch) -> Tensor:
        """Each token's rebuilt features. Those of a CLS token mean nothing."""
        levels = batch.encoder.levels
        encoded, tokens = self._climb(batch.encoder)
        tokens = self.decoders[2](self.encoders[2](tokens, levels[2].pairing), levels[2].pairing)
        for i in (1, 0):
            tokens = self.descents[i](encoded[i], tokens, batch.to_coarser[i], levels[i].pairing)
            tokens = self.decoders[i](tokens, levels[i].pairing)
        return torch.cat([self.spatial_head(tokens), self.time_head(tokens)], dim=1)

    def embed(self, batch: EncoderBatch) -> Tensor:
        """Each trip's vector: the CLS token that the top level's encoder puts out."""
        top = batch.levels[2]
        # Pooling averages the rounding of the finer levels away. The top one is short, and exact.
        with rounding():
            _, tokens = self._climb(batch)
        vectors: Tensor = self.encoders[2](tokens, top.pairing, only=(top.first, batch.cls_to_top))
        return vectors

    def _climb(self, batch: EncoderBatch) -> tuple[list[Tensor], Tensor]:
        """The encoder's output at the two finer levels, and its input at the top one."""
        tokens = self.embedding(batch.features, batch.levels[0].first)
        width, encoded = tokens.shape[1], []
        for i, runs in enumerate(batch.runs):
            level = batch.levels[i]
            tokens = self.encoders[i](tokens.add_(sinusoids(level.positions, width)), level.pairing)
            encoded.append(tokens)
            tokens = runs.pool(tokens, self.scorers[i](tokens).squeeze(1))
        return encoded, tokens.add_(sinusoids(batch.levels[2].positions, width))


def _scorer(width: int) -> nn.Sequential:
    # A softmax follows, so a last bias would change nothing.
    return nn.Sequential(
        Linear(width, width),
        nn.LayerNorm(width),
        nn.ReLU(inplace=True),
        nn.Linear(width, 1, bias=False),
    )


def _squared_error(rebuilt: Tensor, target: Tensor, batch: SimilarityBatch) -> Tensor:
    """The MSE of each trip's spatial features, plus that of its time features."""
    errors = (rebuilt - target).square()
    errors = errors[:, :SPATIAL_FEATURES].mean(1) + errors[:, SPATIAL_FEATURES:].mean(1)
    of_points = errors.index_fill(0, batch.encoder.levels[0].first, 0)
    return batch.by_trip.sum(of_points) / (batch.by_trip.lengths - 1)


def _loss(rebuilt: Tensor, batch: SimilarityBatch) -> Tensor:
    return _squared_error(rebuilt, batch.target, batch)


def _relabel(
    batch: SimilarityBatch, other: SimilarityBatch, rng: np.random.Generator
) -> SimilarityBatch:
    """Each trip is to be rebuilt as one of the other batch's, stretched to its own length."""
    by_trip = batch.by_trip
    donors = by_trip.lengths.new_tensor(rng.integers(len(other.by_trip), size=len(by_trip)))
    donor = by_trip.spread(donors)
    point = (batch.encoder.levels[0].positions - 1).clamp(min=0)
    stretched = point * (other.by_trip.lengths[donor] - 1) // by_trip.spread(by_trip.lengths - 1)
    return replace(batch, target=other.target[other.encoder.levels[0].first[donor] + 1 + stretched])


ADAPTER = unlearn.LossAdapter(
    loss=_loss,
    distance=_squared_error,
    relabel=_relabel,
    embedding="embedding",
    features="encoders.2",
)
