"""Whether a model still gives its forget set away. The answer is evidence, never a certificate."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from torch import nn

from unlearn import roc
from unlearn.adapter import LossAdapter
from unlearn.batches import Dataset
from unlearn.checks import dataset_problem
from unlearn.errors import require
from unlearn.roc import Floats
from unlearn.scoring import DRAWS, example_losses

Verdict: TypeAlias = Literal["remembers", "over-forgets", "no trace found", "inconclusive"]

MARGIN = 0.05
ERROR_RATE = 0.05
MAGNITUDE_ERROR_SHARE = 0.2  # The magnitude test's error rate, as a share of the interval's.
OFFSET_SHARE = 0.01  # The c of log(loss + c), as a share of the references' mean loss.


class Losses(NamedTuple):
    """One model's :func:`example_losses` on each set. See :func:`audit` for ``alike``."""

    forget: ArrayLike
    unseen: ArrayLike
    alike: ArrayLike | None = None


@dataclass(frozen=True)
class Audit:
    """What an attacker who holds reference models learns from a model's losses.

    Attributes:
        auc: Of forget against unseen examples. 0.5 for a true retrain, above it for a model that
            remembers, and below it for one that gives them away by being bad at them.
        low: With ``high``, an interval that misses the true AUC at a rate of ``error_rate``.
        verdict: ``reason`` says why, in a sentence.
        tpr_at_1_fpr: The share of the forget set found while accusing 1% of the unseen set; None
            with fewer than 100 unseen examples.
        user_auc: The AUC of each user's mean score; None without users.
        magnitude_auc: The AUC of the scores' distance from their median, which sees remembered
            and over-forgotten examples that cancel in ``auc``.
        loss_gap: The model's mean loss minus the references', on ``alike`` or else on the unseen
            set. Below zero, it knows more of such examples in general than a retrain would.
        original_auc: The AUC of the original model, if that was given.
    """

    auc: float
    low: float
    high: float
    verdict: Verdict
    reason: str
    tpr_at_1_fpr: float | None
    user_auc: float | None
    magnitude_auc: float
    loss_gap: float
    original_auc: float | None
    margin: float
    error_rate: float

    def __str__(self) -> str:
        interval = f"{100 * (1 - self.error_rate):g}% interval {self.low:.3f} to {self.high:.3f}"
        return f"{self.verdict}: AUC {self.auc:.3f} ({interval}); {self.reason}"


def audit(
    model: nn.Module,
    *,
    forget: Dataset,
    unseen: Dataset,
    references: Sequence[nn.Module],
    adapter: LossAdapter,
    original: nn.Module | None = None,
    alike: Dataset | None = None,
    forget_users: ArrayLike | None = None,
    unseen_users: ArrayLike | None = None,
    margin: float = MARGIN,
    error_rate: float = ERROR_RATE,
    draws: int = DRAWS,
    batch_size: int = 256,
    seed: int = 0,
) -> Audit:
    """Try to tell the forget set from unseen examples by the model's losses.

    Args:
        unseen: Examples that no model trained or stopped early on, chosen as the forget set was.
        references: Models trained without either set, from other seeds than the audited one.
        original: The model before unlearning. If it passes too, the audit has no power.
        alike: Unseen examples of the forgotten users or kind, for the loss gap alone.
        forget_users: With ``unseen_users``, each example's user. The interval then allows for a
            user's examples being alike.
        margin: ``no trace found`` needs the whole interval within this of 0.5.
        error_rate: How often the interval may flag a true retrain.
        draws: Of a batch's randomness, the same for every model. One is enough if it has none.
    """
    given = {"forget": forget, "unseen": unseen} | ({} if alike is None else {"alike": alike})
    problems = {name: dataset_problem(dataset) for name, dataset in given.items()}
    require(*((not problem, f"the {name} set {problem}") for name, problem in problems.items()))

    def losses(of: nn.Module) -> Losses:
        return Losses(
            *(
                example_losses(
                    of, dataset, adapter=adapter, draws=draws, seed=seed, batch_size=batch_size
                )
                for dataset in given.values()
            )
        )

    return audit_losses(
        losses(model),
        references=[losses(reference) for reference in references],
        original=None if original is None else losses(original),
        forget_users=forget_users,
        unseen_users=unseen_users,
        margin=margin,
        error_rate=error_rate,
        seed=seed,
    )


def audit_losses(
    losses: Losses,
    *,
    references: Sequence[Losses],
    original: Losses | None = None,
    forget_users: ArrayLike | None = None,
    unseen_users: ArrayLike | None = None,
    margin: float = MARGIN,
    error_rate: float = ERROR_RATE,
    seed: int = 0,
) -> Audit:
    """:func:`audit` on losses that are already computed, with the same draws for every model."""
    model, others = _arrays(losses), [_arrays(reference) for reference in references]
    before = None if original is None else _arrays(original)
    users = [np.asarray(ids) for ids in (forget_users, unseen_users) if ids is not None]
    _check(model, others, before, (forget_users, unseen_users), margin, error_rate)

    n_forget, n_unseen = len(model[0]), len(model[1])
    units = users or np.split(np.arange(n_forget + n_unseen), [n_forget])
    bootstrap = roc.Bootstrap.over(units[0], units[1], seed)
    scores = _scores(model, others)
    found = _Evidence.weigh(scores, bootstrap, error_rate)
    power = None
    if before is not None:
        power = _Evidence.weigh(_scores(before, others), bootstrap, error_rate)
    verdict, reason = _judge(found, power, margin)
    return Audit(
        auc=found.auc,
        low=found.low,
        high=found.high,
        verdict=verdict,
        reason=reason,
        tpr_at_1_fpr=roc.true_positive_rate(*scores, false_rate=0.01),
        user_auc=roc.auc(*map(_user_means, scores, users)) if users else None,
        magnitude_auc=found.magnitude_auc,
        loss_gap=float(model[-1].mean() - np.mean([other[-1] for other in others])),
        original_auc=None if power is None else power.auc,
        margin=margin,
        error_rate=error_rate,
    )


@dataclass(frozen=True)
class _Evidence:
    auc: float
    low: float
    high: float
    magnitude_auc: float
    spreads: bool  # Whether the forget set's scores lie further out than chance allows.

    @classmethod
    def weigh(
        cls, scores: tuple[Floats, Floats], bootstrap: roc.Bootstrap, error_rate: float
    ) -> "_Evidence":
        auc, reach = roc.auc(*scores), bootstrap.reach(*scores, tail=error_rate / 2)
        centre = np.median(np.concatenate(scores))
        sizes = np.abs(scores[0] - centre), np.abs(scores[1] - centre)
        magnitude_auc = roc.auc(*sizes)
        by_chance = bootstrap.reach(*sizes, tail=error_rate * MAGNITUDE_ERROR_SHARE)
        low, high = max(auc - reach, 0.0), min(auc + reach, 1.0)
        return cls(auc, low, high, magnitude_auc, magnitude_auc - by_chance > 0.5)

    @property
    def flagged(self) -> bool:
        return self.spreads or not self.low <= 0.5 <= self.high


def _judge(found: _Evidence, original: _Evidence | None, margin: float) -> tuple[Verdict, str]:
    if found.low > 0.5:
        return "remembers", "it fits the forget set better than a retrain would"
    if found.high < 0.5:
        return "over-forgets", "it fits the forget set worse than a retrain would"
    if found.spreads:
        verdict: Verdict = "remembers" if found.auc >= 0.5 else "over-forgets"
        return verdict, "it fits some of the forget set too well and some too badly"
    if original is not None and not original.flagged:
        return "inconclusive", "the original model passes too, so the audit has no power"
    if found.low < 0.5 - margin or found.high > 0.5 + margin:
        return "inconclusive", f"the interval is not within {margin:g} of 0.5: use more examples"
    unchecked = ", but no original was given to show the audit's power" if original is None else ""
    return "no trace found", f"the interval is within {margin:g} of 0.5{unchecked}"


def _scores(model: list[Floats], references: list[list[Floats]]) -> tuple[Floats, Floats]:
    """The references' mean log loss minus the model's, for the forget set and the unseen set."""
    table = np.array([np.concatenate(losses[:2]) for losses in (model, *references)])
    table -= min(table.min(), 0)  # Some losses can be negative.
    logs = np.log(table + max(OFFSET_SHARE * table[1:].mean(), 1e-30))
    scores = logs[1:].mean(0) - logs[0]
    return scores[: len(model[0])], scores[len(model[0]) :]


def _user_means(scores: Floats, users: NDArray[Any]) -> Floats:
    owners = np.unique(users, return_inverse=True)[1]
    return np.asarray(np.bincount(owners, scores) / np.bincount(owners), dtype=np.float64)


def _arrays(losses: Losses) -> list[Floats]:
    return [np.asarray(values, dtype=np.float64) for values in losses if values is not None]


def users_fit(
    forget_users: ArrayLike | None, unseen_users: ArrayLike | None, shapes: list[tuple[int, ...]]
) -> tuple[bool, str]:
    """A condition for :func:`require`."""
    given = [np.shape(ids) for ids in (forget_users, unseen_users) if ids is not None]
    return (
        not given or given == shapes,
        "forget_users and unseen_users go together, each with one user for every example",
    )


def _check(
    model: list[Floats],
    references: list[list[Floats]],
    original: list[Floats] | None,
    users: tuple[ArrayLike | None, ArrayLike | None],
    margin: float,
    error_rate: float,
) -> None:
    shapes = [values.shape for values in model]
    everyone = [model, *references, *([] if original is None else [original])]
    require(
        (len(references) > 0, "the audit needs at least one reference model"),
        (
            len(model) >= 2 and all(values.ndim == 1 and len(values) for values in model),
            f"the forget and unseen sets each need a flat, non-empty array of losses: {shapes}",
        ),
        (
            all([values.shape for values in losses] == shapes for losses in everyone),
            "every model needs losses for the same examples",
        ),
        (
            all(np.isfinite(values).all() for losses in everyone for values in losses),
            "some losses are not finite",
        ),
        (
            not any(all(map(np.array_equal, model, losses)) for losses in references),
            "a model cannot be its own reference: train another with a different seed",
        ),
        users_fit(*users, shapes[:2]),
        (0 < margin < 0.5, f"margin must be between 0 and 0.5: {margin}"),
        (0 < error_rate < 1, f"error_rate must be between 0 and 1: {error_rate}"),
    )
