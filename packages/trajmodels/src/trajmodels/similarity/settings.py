"""BLUE's sizes and training schedule."""

from dataclasses import dataclass

from trajmodels.checks import check_heads, check_numbers


@dataclass(frozen=True, kw_only=True)
class SimilaritySettings:
    """The defaults are the paper's.

    Attributes:
        min_length_m: Shorter trips are dropped.
        max_points: Longer trips are thinned evenly, which bounds a batch's time and memory.
        box_trim: The share of the train points that the box leaves out on each side.
        depths: The layers on points, on runs at 3 decimals and on runs at 2 decimals, in the
            encoder and again in the decoder.
    """

    min_length_m: float = 1000.0
    max_points: int = 256
    box_trim: float = 0.002

    width: int = 128
    depths: tuple[int, int, int] = (2, 4, 2)
    heads: int = 4
    hidden: int = 512
    dropout: float = 0.1

    epochs: int = 30
    batch_size: int = 64
    lr: float = 1e-4
    warmup_share: float = 1 / 6
    final_lr_share: float = 0.01

    def __post_init__(self) -> None:
        optional = {"min_length_m", "box_trim", "warmup_share", "final_lr_share"}
        check_numbers(self, may_be_zero=optional, shares={"final_lr_share"})
        check_heads(self.width, self.heads)
        if self.max_points < 2:
            raise ValueError("max_points must be at least 2")
        if self.warmup_share >= 1:
            raise ValueError("warmup_share must be in [0, 1)")
        if self.box_trim >= 0.5:
            raise ValueError("box_trim must be in [0, 0.5)")
        if len(self.depths) != 3 or min(self.depths) < 1:
            raise ValueError("depths must be three numbers, each at least 1")


PRESETS = {
    "quick": SimilaritySettings(
        width=64, depths=(1, 1, 1), heads=2, hidden=64, epochs=5, batch_size=32, lr=1.2e-3
    ),
    "standard": SimilaritySettings(
        width=64, depths=(1, 2, 1), heads=2, hidden=128, epochs=8, lr=5e-4
    ),
    "paper": SimilaritySettings(),
}
