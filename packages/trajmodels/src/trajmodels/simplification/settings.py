"""The sizes and schedules of MLSimp's stages. The defaults are the paper's."""

from dataclasses import dataclass, field

from trajmodels.checks import check_heads, check_numbers
from trajmodels.node2vec import Node2Vec


@dataclass(frozen=True, kw_only=True)
class GridSettings:
    """A cell is rare with at most ``rare_points`` points, or outside the ``max_cells`` busiest."""

    cell_m: float = 100.0
    rare_points: int = 50
    max_cells: int = 50_000

    def __post_init__(self) -> None:
        check_numbers(self, may_be_zero={"rare_points"})


@dataclass(frozen=True, kw_only=True)
class TBertSettings:
    """T-BERT reads a window together with ``margin`` more points on each side."""

    width: int = 128
    depth: int = 4
    heads: int = 8
    hidden: int = 512
    dropout: float = 0.1
    margin: int = 100
    masked_share: float = 0.2
    epochs: int = 2000
    batch_size: int = 64
    lr: float = 1e-4

    def __post_init__(self) -> None:
        check_numbers(self, may_be_zero={"margin"}, shares={"masked_share"})
        check_heads(self.width, self.heads)


@dataclass(frozen=True, kw_only=True)
class GnnSettings:
    """``width`` is that of one head, and of the output."""

    width: int = 32
    heads: int = 4
    dropout: float = 0.2
    neighbours: int = 10
    epochs: int = 20
    batch_size: int = 64
    lr: float = 1e-4

    def __post_init__(self) -> None:
        check_numbers(self)


@dataclass(frozen=True, kw_only=True)
class DiffusionSettings:
    """The model picks ``picks`` points of a window, in ``sampling_steps`` strided steps."""

    width: int = 256
    encoder_depth: int = 3
    denoiser_depth: int = 2
    heads: int = 4
    hidden: int = 512
    steps: int = 2000
    sampling_steps: int = 500
    picks: int = 20
    epochs: int = 20
    batch_size: int = 64
    lr: float = 1e-4

    def __post_init__(self) -> None:
        check_numbers(self)
        check_heads(self.width, self.heads)


@dataclass(frozen=True, kw_only=True)
class SimplificationSettings:
    """MLSimp, from the trips that it is given to the points that it keeps.

    Attributes:
        max_trips: In all: 1,400 leaves 1,000 for training.
        window: The most points that a model takes in at once.
        rounds: Of mutual learning, before the last GNN.
        batch_size: Of the last GNN, and so of unlearning.
        anneal: Warm each stage's learning rate up and let it fall, as short schedules need.
        rate: The share of all points to keep, ends included. By default seven points of the mean
            trip, but no less than 5% and no more than half.
        top: Keep the points with the highest scores, rather than drawing by score.
        query_weight: The range queries' part in a point's score. The rest is its importance.
        query_side_m, query_span_s: The size of a range query; by default, derived from the trips.
    """

    max_trips: int = 1400
    window: int = 500
    grid: GridSettings = field(default_factory=GridSettings)
    node2vec: Node2Vec = field(default_factory=Node2Vec)
    tbert: TBertSettings = field(default_factory=TBertSettings)
    gnn: GnnSettings = field(default_factory=GnnSettings)
    diffusion: DiffusionSettings = field(default_factory=DiffusionSettings)
    rounds: int = 10
    batch_size: int = 32
    anneal: bool = False

    rate: float | None = None
    top: bool = False
    query_weight: float = 0.5
    query_side_m: float | None = None
    query_span_s: float | None = None

    def __post_init__(self) -> None:
        check_numbers(self, may_be_zero={"query_weight"}, shares={"rate", "query_weight"})


PRESETS = {
    "quick": SimplificationSettings(
        max_trips=700,
        window=64,
        grid=GridSettings(rare_points=5, max_cells=600),
        node2vec=Node2Vec(walks_per_node=5, walk_length=20, window=4),
        tbert=TBertSettings(
            width=32, depth=1, heads=2, hidden=64, margin=8, epochs=15, batch_size=32, lr=8e-3
        ),
        gnn=GnnSettings(width=16, heads=2, epochs=6, lr=1e-2),
        diffusion=DiffusionSettings(
            width=32,
            encoder_depth=1,
            denoiser_depth=1,
            heads=2,
            hidden=64,
            sampling_steps=3,
            picks=6,
            epochs=3,
            batch_size=32,
            lr=5e-3,
        ),
        rounds=2,
        anneal=True,
    ),
    "standard": SimplificationSettings(
        window=128,
        grid=GridSettings(rare_points=5, max_cells=3000),
        node2vec=Node2Vec(walks_per_node=10, walk_length=30, window=5),
        tbert=TBertSettings(
            width=64, depth=2, heads=4, hidden=128, margin=16, epochs=40, batch_size=32, lr=4e-3
        ),
        gnn=GnnSettings(epochs=12, lr=5e-3),
        diffusion=DiffusionSettings(
            width=64,
            encoder_depth=2,
            denoiser_depth=1,
            hidden=128,
            sampling_steps=5,
            picks=6,
            epochs=8,
            batch_size=32,
            lr=2e-3,
        ),
        rounds=3,
        anneal=True,
    ),
    "paper": SimplificationSettings(),
}
