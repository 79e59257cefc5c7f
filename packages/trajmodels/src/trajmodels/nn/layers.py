"""Transformer layers on packed tokens."""

from functools import cache

import torch
import torch.nn.functional as F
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
        return values * _mask(values, self.rate, 1 / (1 - self.rate))


def _mask(values: Tensor, rate: float, kept: float) -> Tensor:
    """0 where a value is dropped, and ``kept`` elsewhere."""
    repeats = 1 << (values.numel() // _MASK_PERIOD + 1).bit_length()
    start = int(torch.randint(_MASK_PERIOD, ()))
    window = _masks(rate, kept, repeats, values.device)[start : start + values.numel()]
    return window.view(values.shape)


@cache
def _masks(rate: float, kept: float, repeats: int, device: torch.device) -> Tensor:
    draws = torch.rand(_MASK_PERIOD, generator=torch.Generator().manual_seed(0))
    return ((draws >= rate) * kept).repeat(repeats).to(device)


class _FeedForward(nn.Sequential):
    """Linear, ReLU, dropout, linear. Dropout costs it no tensor and nothing on the way back."""

    def forward(self, input: Tensor) -> Tensor:
        first, rectify, dropout, last = self
        hidden, weight = first(input), last.weight
        if dropout.training and dropout.rate > 0:
            # Unknown to autograd: the ReLU passes no gradient to a unit at 0 in any case.
            hidden.detach().mul_(_mask(hidden, dropout.rate, 1.0))
            weight = weight / (1 - dropout.rate)
        return F.linear(rectify(hidden), weight, last.bias)


def feed_forward(inputs: int, hidden: int, outputs: int, dropout: float = 0.0) -> nn.Sequential:
    """Two linear layers with a ReLU between them."""
    return _FeedForward(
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

    def forward(self, tokens: Tensor, pairing: Pairing, keys: Tensor | None = None) -> Tensor:
        attended = self.attention(tokens, tokens if keys is None else keys, pairing)
        tokens = self.attention_norm(self.dropout(attended).add_(tokens))
        return self.output_norm(self.dropout(self.feed_forward(tokens)).add_(tokens))


class Encoder(nn.Module):
    """A stack of :class:`EncoderLayer`."""

    def __init__(self, depth: int, width: int, heads: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            EncoderLayer(width, heads, hidden, dropout) for _ in range(depth)
        )

    def forward(
        self, tokens: Tensor, pairing: Pairing, only: tuple[Tensor, Pairing] | None = None
    ) -> Tensor:
        """``only`` holds some tokens' indices, and their pairing with all the tokens.

        The last layer then works on those alone, and only they are returned.
        """
        for layer in self.layers:
            if only is not None and layer is self.layers[-1]:
                tokens = layer(tokens.index_select(0, only[0]), only[1], keys=tokens)
            else:
                tokens = layer(tokens, pairing)
        return tokens
