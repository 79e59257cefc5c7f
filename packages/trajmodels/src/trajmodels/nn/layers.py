"""Transformer layers on packed tokens."""

from functools import cache

import torch
from torch import Tensor, nn

from trajmodels.nn.attention import Attention, Pairing

# A prime, so that no layer's width lines up with the repeat.
_MASK_PERIOD = 1_048_573


class Dropout(nn.Module):
    """Dropout whose mask is a window, at a random offset, onto one long sequence of draws.

    On a CPU, drawing a fresh mask costs more than the linear layer before it.
    """

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, values: Tensor) -> Tensor:
        if not self.training or self.rate == 0:
            return values
        repeats = 1 << (values.numel() // _MASK_PERIOD + 1).bit_length()
        start = int(torch.randint(_MASK_PERIOD, ()))
        window = _masks(self.rate, repeats, values.device)[start : start + values.numel()]
        return values * window.view(values.shape)


@cache
def _masks(rate: float, repeats: int, device: torch.device) -> Tensor:
    draws = torch.rand(_MASK_PERIOD, generator=torch.Generator().manual_seed(0))
    return ((draws >= rate) / (1 - rate)).repeat(repeats).to(device)


def feed_forward(inputs: int, hidden: int, outputs: int, dropout: float = 0.0) -> nn.Sequential:
    """Two linear layers with a ReLU between them."""
    return nn.Sequential(
        nn.Linear(inputs, hidden),
        nn.ReLU(inplace=True),
        Dropout(dropout),
        nn.Linear(hidden, outputs),
    )


def sinusoids(positions: Tensor, width: int) -> Tensor:
    """The transformer's fixed encoding of each position: sines and cosines, interleaved."""
    steps = torch.arange(int(positions.max()) + 1, device=positions.device)
    angles = steps[:, None] * 10_000 ** (-torch.arange(0, width, 2, device=steps.device) / width)
    return torch.stack([angles.sin(), angles.cos()], dim=2).flatten(1).index_select(0, positions)


class EncoderLayer(nn.Module):
    """A post-norm transformer layer. Dropout acts on activations, not on attention weights."""

    def __init__(self, width: int, heads: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.attention = Attention(width, heads)
        self.attention_norm = nn.LayerNorm(width)
        self.feed_forward = feed_forward(width, hidden, width, dropout)
        self.output_norm = nn.LayerNorm(width)
        self.dropout = Dropout(dropout)

    def forward(self, tokens: Tensor, pairing: Pairing) -> Tensor:
        tokens = self.attention_norm(tokens + self.dropout(self.attention(tokens, tokens, pairing)))
        tokens = self.output_norm(tokens + self.dropout(self.feed_forward(tokens)))
        return tokens


class Encoder(nn.Module):
    """A stack of :class:`EncoderLayer`."""

    def __init__(self, depth: int, width: int, heads: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            EncoderLayer(width, heads, hidden, dropout) for _ in range(depth)
        )

    def forward(self, tokens: Tensor, pairing: Pairing) -> Tensor:
        for layer in self.layers:
            tokens = layer(tokens, pairing)
        return tokens
