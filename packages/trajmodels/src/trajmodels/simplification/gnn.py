"""Graph attention on the stars that windows and their points form."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from trajmodels.nn import Dropout
from trajmodels.simplification.examples import Stars
from trajmodels.simplification.settings import GnnSettings

_SLOPE = 0.2


class _Nodes(NamedTuple):
    """Nodes as a layer sees them. Per head: a message, and a score for each end of an edge."""

    inputs: Tensor
    value: Tensor
    as_source: Tensor
    as_target: Tensor


class StarAttention(nn.Module):
    """A GAT layer (Veličković et al., 2018) with self-loops, on stars.

    Tensors have the shape (stars, nodes, ...), with one node a star for the windows.
    """

    def __init__(self, inputs: int, heads: int, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(heads * width, inputs))
        self.source = nn.Parameter(torch.empty(heads, width))
        self.target = nn.Parameter(torch.empty(heads, width))
        self.bias = nn.Parameter(torch.zeros(heads * width))
        for weight in (self.weight, self.source, self.target):
            nn.init.xavier_uniform_(weight)

    def read(self, points: Tensor, windows: Tensor) -> tuple[_Nodes, _Nodes]:
        """Folded into the linear map, the attention vectors score a node in the same product."""
        heads, width = self.source.shape
        scorer = torch.stack([self.source, self.target])[:, :, None] @ self._by_head()
        weight = torch.cat([self.weight, scorer.flatten(0, 2)])
        # Attention weights sum to 1, so the bias can go in before the mixing.
        bias = F.pad(self.bias, (0, 2 * heads))

        def nodes(inputs: Tensor) -> _Nodes:
            value, *scores = F.linear(inputs, weight, bias).split_with_sizes(
                [heads * width, heads, heads], 2
            )
            return _Nodes(inputs, torch.unflatten(value, 2, (heads, width)), *scores)

        return nodes(points), nodes(windows)

    def to_points(self, points: _Nodes, windows: _Nodes) -> Tensor:
        """A point has two edges, from itself and from its window, so its softmax is a sigmoid."""
        from_self = F.leaky_relu(points.as_source + points.as_target, _SLOPE)
        from_window = F.leaky_relu(windows.as_source + points.as_target, _SLOPE)
        own_share = torch.sigmoid(from_self - from_window)[..., None]
        # Adding the negative spares the backward pass a negation at every point.
        return torch.addcmul(windows.value, points.value + -windows.value, own_share).flatten(2)

    def to_windows(self, points: _Nodes, windows: _Nodes, filled: Tensor) -> Tensor:
        """The inputs are mixed before the linear map, which spares a pass over every message."""
        sources = points.as_source.masked_fill(~filled[:, :, None], -torch.inf)
        scores = torch.cat([windows.as_source, sources], dim=1) + windows.as_target
        shares = F.leaky_relu(scores, _SLOPE).mT.softmax(2)
        mixed = torch.baddbmm(shares[:, :, :1] * windows.inputs, shares[:, :, 1:], points.inputs)
        return (mixed[:, :, None] * self._by_head()).sum(3).flatten(1)[:, None] + self.bias

    def _by_head(self) -> Tensor:
        return self.weight.view(*self.source.shape, -1)


class GNN(nn.Module):
    """Gives each point a unit vector *z*, from which its importance follows."""

    def __init__(self, inputs: int, settings: GnnSettings) -> None:
        super().__init__()
        self.embedding = nn.Identity()  # Where unlearning adds noise to T-BERT's vectors.
        self.first = StarAttention(inputs, settings.heads, settings.width)
        self.dropout = Dropout(settings.dropout)
        self.second = StarAttention(settings.heads * settings.width, 1, settings.width)

    def forward(self, stars: Stars) -> Tensor:
        nodes = self.first.read(self.embedding(stars.points), stars.windows[:, None])
        hidden = self.first.to_points(*nodes), self.first.to_windows(*nodes, stars.filled)
        nodes = self.second.read(*(self.dropout(F.elu(each)) for each in hidden))
        return F.normalize(self.second.to_points(*nodes), dim=2)
