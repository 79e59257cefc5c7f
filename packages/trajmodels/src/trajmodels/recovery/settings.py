"""TRMMA's sizes and training schedule."""

from dataclasses import dataclass, field

import unlearn
from trajmodels.checks import check_heads, check_numbers
from trajmodels.matching import Matching, MatchingSettings


@dataclass(frozen=True, kw_only=True)
class RecoverySettings:
    """The defaults are the paper's.

    Attributes:
        matching: For the MMA that is trained when none is handed over.
        attention_width: Of the decoder's additive attention over the route.
        window: The most edges of a route that one missing point chooses among.
        kept_share: Of a trip's inner points, how many its sparse copy shows.
        max_points: A longer trip trains on a random stretch of this many points at a time.
        forcing_decay: Teacher forcing starts at 1 and falls by this factor an epoch.
    """

    matching: MatchingSettings = field(default_factory=MatchingSettings)
    width: int = 64
    depth: int = 4
    heads: int = 4
    hidden: int = 128
    attention_width: int = 64
    dropout: float = 0.1
    window: int = 64

    kept_share: float = 0.1
    max_points: int = 200
    forcing_decay: float = 0.9
    epochs: int = 50
    patience: int = 20
    batch_size: int = 256
    lr: float = 1e-3
    schedule: unlearn.ReduceOnPlateau | unlearn.WarmupCosine = field(
        default_factory=lambda: unlearn.ReduceOnPlateau(0.8, 2)
    )

    def __post_init__(self) -> None:
        shares = {"kept_share", "forcing_decay"}
        check_numbers(self, may_be_zero=shares, shares=shares)
        check_heads(self.width, self.heads)
        if self.max_points < 2:
            raise ValueError("max_points must be at least 2")


PRESETS = {
    "quick": RecoverySettings(
        matching=Matching.presets["quick"],
        width=32,
        depth=1,
        heads=2,
        hidden=64,
        attention_width=16,
        dropout=0.0,
        window=16,
        forcing_decay=0.1,
        epochs=5,
        batch_size=64,
        lr=2e-3,
        schedule=unlearn.WarmupCosine(0.1, 0.05),
    ),
    "standard": RecoverySettings(
        matching=Matching.presets["standard"],
        depth=1,
        attention_width=16,
        dropout=0.0,
        window=24,
        forcing_decay=0.1,
        epochs=12,
        batch_size=128,
        lr=4e-3,
        schedule=unlearn.WarmupCosine(0.05, 0.05),
    ),
    "paper": RecoverySettings(),
}
