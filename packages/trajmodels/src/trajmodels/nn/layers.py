"""Transformer layers on packed tokens."""

from functools import cache
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from trajmodels.nn.attention import Attention
from trajmodels.nn.linear import product, restored, rounded, should_round
from trajmodels.nn.pairing import Pairing

# A prime, so that no layer's width lines up with the repeat, and small enough to stay in the cache.
_MASK_PERIOD = 65_521


class Dropout(nn.Module):
    """Dropout whose mask is one cycle of draws, repeated, and entered at a random place each time.

    On a CPU, drawing a fresh mask costs more than the linear layer before it.
    """

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, values: Tensor) -> Tensor:
        if not self.training or self.rate == 0:
            return values
        mask = _mask(self.rate, 1 / (1 - self.rate), values)
        masked: Tensor = _Masked.apply(values, mask)  # type: ignore[no-untyped-call]
        return masked


class _Masked(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, mask: Tensor) -> Tensor:
        ctx.mask = mask
        return _multiply(values, mask, out=values.new_empty(values.shape))

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return _multiply(gradient, ctx.mask, out=gradient.new_empty(gradient.shape)), None


def _mask(rate: float, kept: float, like: Tensor) -> Tensor:
    """One cycle: 0 where a value is dropped, and ``kept`` elsewhere."""
    start = int(torch.randint(_MASK_PERIOD, ()))
    return _two_cycles(rate, kept, like.device, like.dtype)[start : start + _MASK_PERIOD]


@cache
def _two_cycles(rate: float, kept: float, device: torch.device, dtype: torch.dtype) -> Tensor:
    order = torch.randperm(_MASK_PERIOD, generator=torch.Generator().manual_seed(0))
    return ((order >= rate * _MASK_PERIOD) * kept).repeat(2).to(device, dtype)


def _multiply(values: Tensor, mask: Tensor, *, out: Tensor) -> Tensor:
    """Multiply by a mask that repeats, without writing out the repeats."""
    cycles, rest = divmod(values.numel(), len(mask))
    (head, tail), (head_out, tail_out) = (
        tensor.reshape(-1).split_with_sizes([cycles * len(mask), rest]) for tensor in (values, out)
    )
    torch.mul(head.view(cycles, len(mask)), mask, out=head_out.view(cycles, len(mask)))
    torch.mul(tail, mask[:rest], out=tail_out)
    return out


class _FeedForward(nn.Sequential):
    """Linear, ReLU, dropout, linear. Dropout costs it no tensor and nothing on the way back."""

    def forward(self, input: Tensor) -> Tensor:
        first, rectify, dropout, last = cast(tuple[nn.Linear, nn.ReLU, Dropout, nn.Linear], self)
        rough = should_round(input, last)
        hidden = product(rounded(input) if rough else input, first.weight, first.bias)
        weight: Tensor = last.weight
        if dropout.training and dropout.rate > 0:
            # Unknown to autograd: the ReLU passes no gradient to a unit at 0 in any case.
            units = hidden.detach()
            _multiply(units, _mask(dropout.rate, 1.0, units), out=units)
            weight = weight / (1 - dropout.rate)
        output = product(rectify(hidden), weight, last.bias)
        return restored(output, like=input) if rough else output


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
        output: Tensor = self.output_norm(self.dropout(self.feed_forward(tokens)).add_(tokens))
        return output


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
