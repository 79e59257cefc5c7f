"""Multi-head attention on packed tokens."""

import torch
from torch import Tensor, nn

from trajmodels.nn.linear import Linear, product, restored, rounded, should_round
from trajmodels.nn.pairing import Pairing


class Attention(nn.Module):
    """Initialised as ``nn.MultiheadAttention`` is."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value, self.out = (Linear(width, width) for _ in range(4))
        for layer in (self.query, self.key, self.value):
            nn.init.xavier_uniform_(layer.weight, gain=0.5**0.5)
        for layer in (self.query, self.key, self.value, self.out):
            nn.init.zeros_(layer.bias)

    def forward(self, queries: Tensor, keys: Tensor, pairing: Pairing) -> Tensor:
        if not should_round(queries, self.out):
            attended: Tensor = self.out(self.mix(queries, keys, pairing))
            return attended
        rough = rounded(queries)
        mixed = self.mix(rough, rough if keys is queries else rounded(keys), pairing)
        return restored(self.out(mixed), like=queries)

    def mix(
        self, queries: Tensor, keys: Tensor, pairing: Pairing, before: nn.Linear | None = None
    ) -> Tensor:
        """All but the last linear layer. ``before`` is one that the tokens have yet to pass."""
        if queries is keys:
            parts = self._project(keys, [self.query, self.key, self.value], before)
        else:
            parts = self._project(queries, [self.query], before)
            parts += self._project(keys, [self.key, self.value], before)
        return pairing.attend(*parts).flatten(1)

    def _project(
        self, tokens: Tensor, layers: list[Linear], before: nn.Linear | None
    ) -> tuple[Tensor, ...]:
        """Joining the layers' weights saves passes over all the tokens."""
        weight = torch.cat([layer.weight for layer in layers])
        bias = torch.cat([layer.bias for layer in layers])
        if before is not None:
            weight, bias = weight @ before.weight, weight @ before.bias + bias
        joined = product(tokens, weight, bias)
        return joined.view(len(tokens), len(layers), self.heads, -1).unbind(1)
