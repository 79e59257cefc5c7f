"""Graph attention on the stars that windows and their points form."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from trajmodels.nn import Dropout, Packing
from trajmodels.simplification.examples import GraphBatch
from trajmodels.simplification.settings import GnnSettings

_SLOPE = 0.2


class StarAttention(nn.Module):
    """A GAT layer (Veličković et al., 2018) with self-loops, on stars.

    A point has two edges, from itself and from its window, so its softmax is a sigmoid.
    """

    def __init__(self, inputs: int, heads: int, width: int) -> None:
        super().__init__()
        self.linear = nn.Linear(inputs, heads * width, bias=False)
        self.source = nn.Parameter(torch.empty(heads, width))
        self.target = nn.Parameter(torch.empty(heads, width))
        self.bias = nn.Parameter(torch.zeros(heads * width))
        for weight in (self.linear.weight, self.source, self.target):
            nn.init.xavier_uniform_(weight)

    def forward(
        self, points: Tensor, windows: Tensor, packing: Packing, *, update_windows: bool = True
    ) -> tuple[Tensor, Tensor]:
        heads, width = self.source.shape
        # Folded into the linear map, the attention vectors score a node straight from its input.
        weight = self.linear.weight.view(heads, width, -1)
        scorer = (torch.stack([self.source, self.target])[:, :, None] @ weight).view(2 * heads, -1)
        point_source, point_target = (scorer @ points.T).T.split(heads, dim=1)
        window_source, window_target = F.linear(windows, scorer).split(heads, dim=1)

        # Attention weights sum to 1, so the bias can go in before the mixing.
        point_values, window_values = (
            F.linear(nodes, self.linear.weight, self.bias).view(-1, heads, width)
            for nodes in (points, windows)
        )
        from_self = F.leaky_relu(point_source + point_target, _SLOPE)
        from_window = F.leaky_relu(packing.spread(window_source) + point_target, _SLOPE)
        share = torch.sigmoid(from_window - from_self)[:, :, None]
        points = torch.lerp(point_values, packing.spread(window_values), share).flatten(1)
        if not update_windows:
            return points, windows

        from_self = F.leaky_relu(window_source + window_target, _SLOPE)
        from_point = F.leaky_relu(point_source + packing.spread(window_target), _SLOPE)
        owner = packing.owner[:, None].expand_as(from_point)
        highest = from_self.detach().scatter_reduce(0, owner, from_point.detach(), "amax")
        own, each = (from_self - highest).exp(), (from_point - packing.spread(highest)).exp()
        mixed = own[:, :, None] * window_values + packing.sum(each[:, :, None] * point_values)
        return points, (mixed / (own + packing.sum(each))[:, :, None]).flatten(1)


class GNN(nn.Module):
    """Gives each point a unit vector *z*, from which its importance follows."""

    def __init__(self, inputs: int, settings: GnnSettings) -> None:
        super().__init__()
        self.first = StarAttention(inputs, settings.heads, settings.width)
        self.dropout = Dropout(settings.dropout)
        self.second = StarAttention(settings.heads * settings.width, 1, settings.width)

    def forward(self, batch: GraphBatch) -> Tensor:
        packing = batch.layout.packing
        hidden = self.first(batch.points, batch.windows, packing)
        points, windows = (self.dropout(F.elu(nodes)) for nodes in hidden)
        return F.normalize(self.second(points, windows, packing, update_windows=False)[0])
