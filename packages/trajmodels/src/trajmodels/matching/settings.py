"""MMA's sizes and training schedule."""

from dataclasses import dataclass, field

from trajmodels.checks import check_heads, check_numbers
from trajmodels.node2vec import Node2Vec


@dataclass(frozen=True, kw_only=True)
class MatchingSettings:
    """The defaults are the paper's.

    The share of points kept in training starts at ``first_kept_share`` and falls by the factor
    ``kept_share_decay`` an epoch, down to ``kept_share``, at which the model is evaluated.
    """

    candidates: int = 10
    radius_m: float = 50.0
    width: int = 64
    depth: int = 2
    heads: int = 4
    hidden: int = 128
    dropout: float = 0.1
    node2vec: Node2Vec = field(default_factory=Node2Vec)
    freeze_edges: bool = False

    kept_share: float = 0.1
    first_kept_share: float = 0.5
    kept_share_decay: float = 0.9
    epochs: int = 50
    patience: int = 5
    batch_size: int = 256
    lr: float = 1e-3

    def __post_init__(self) -> None:
        check_numbers(self, shares={"kept_share", "first_kept_share", "kept_share_decay"})
        check_heads(self.width, self.heads)


PRESETS = {
    "quick": MatchingSettings(
        width=32,
        depth=1,
        hidden=64,
        node2vec=Node2Vec(walks_per_node=4, walk_length=15, window=3),
        kept_share_decay=0.8,
        epochs=15,
        patience=15,
        batch_size=64,
        lr=4e-3,
    ),
    "standard": MatchingSettings(
        node2vec=Node2Vec(walks_per_node=5, walk_length=20, window=4),
        patience=8,  # A small validation set is noisy, and 5 can end while the share still falls.
        batch_size=128,
    ),
    "paper": MatchingSettings(),
}
