"""What a run returns."""

from dataclasses import dataclass, field

from torch import nn

from unlearn.checkpoint import Checkpoint
from unlearn.trainer import Epoch


@dataclass(frozen=True)
class Change:
    """A mean loss on a fixed sample, in eval mode, before and after a run."""

    before: float
    after: float


@dataclass(frozen=True)
class Result:
    """A new model, and how it came about.

    Attributes:
        model: The caller's own model is never changed.
        seconds: Wall time of all that the method needs, without the checks before and after it.
        changed_share: The share of the trainable weights that differ from those at the start.
        history: A dict per epoch: ``epoch``, ``seconds``, ``lr``, and the mean of each loss that
            the steps saw (``train_loss``, ``validation_loss``, ``retain_loss``, ``forget_loss``).
        retain_loss: Before and after, on a sample; None from :func:`train`, or if it diverged.
        forget_loss: Likewise.
        warnings: What looks wrong with the run. Each is issued as an ``UnlearningWarning`` too.
        diverged: Whether a loss or a weight stopped being finite. The model's trainable weights
            are then all NaN, so that it cannot pass for one that forgot.
        checkpoint: From :func:`train`, if one was asked for.
    """

    model: nn.Module = field(repr=False)
    seconds: float
    changed_share: float
    history: list[Epoch] = field(default_factory=list, repr=False)
    retain_loss: Change | None = None
    forget_loss: Change | None = None
    warnings: tuple[str, ...] = ()
    diverged: bool = False
    checkpoint: Checkpoint | None = field(default=None, repr=False)


def changed_share(model: nn.Module, original: nn.Module) -> float:
    """The share of the trainable weights that differ; one with no counterpart has changed."""
    old = dict(original.named_parameters())
    same = total = 0
    for name, weight in model.named_parameters():
        if weight.requires_grad:
            total += weight.numel()
            if name in old and old[name].shape == weight.shape:
                same += int((weight == old[name].to(weight.device)).sum())
    return (total - same) / max(total, 1)
