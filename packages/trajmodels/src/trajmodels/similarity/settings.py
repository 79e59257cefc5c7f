"""BLUE's sizes and training schedule."""

from dataclasses import dataclass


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
        rules = {
            "max_points must be at least 2": self.max_points >= 2,
            "box_trim must be in [0, 0.5)": 0 <= self.box_trim < 0.5,
            "depths must be three numbers, each at least 1": (
                len(self.depths) == 3 and min(self.depths) >= 1
            ),
            "width must be even, and a multiple of heads": (
                0 < self.heads <= self.width and self.width % self.heads == self.width % 2 == 0
            ),
            "dropout must be in [0, 1)": 0 <= self.dropout < 1,
        }
        if broken := [rule for rule, holds in rules.items() if not holds]:
            raise ValueError("; ".join(broken))


PRESETS = {
    "quick": SimilaritySettings(
        width=64, depths=(1, 1, 1), heads=2, hidden=64, epochs=5, batch_size=32, lr=1.2e-3
    ),
    "standard": SimilaritySettings(
        width=64, depths=(1, 2, 1), heads=2, hidden=128, epochs=8, lr=5e-4
    ),
    "paper": SimilaritySettings(),
}
