"""Membership inference: does a model's output tell its training trips from unseen ones?"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from trajmetrics._arrays import (
    Floats,
    Ints,
    as_floats,
    as_indices,
    as_ints,
    as_offsets,
    check_time_order,
)
from trajmetrics._classifier import Floats32, Networks
from trajmetrics._trip_features import describe
from trajmetrics.per_trip import mean_defined

_FOLDS = 5
_MAX_DEVIATIONS = 6


@dataclass(frozen=True)
class Attack:
    """An attack's outcome. Both are ``None`` with fewer than two members or two non-members.

    Attributes:
        member_share: The share of the targets that it calls members: the MIA score. It is near
            0.5 when the attack learned nothing, and ``None`` without targets.
        auc: How well it tells members from non-members that it did not train on. 0.5 is chance.
    """

    member_share: float | None
    auc: float | None


def confidence_attack(
    members: ArrayLike,
    non_members: ArrayLike,
    targets: ArrayLike,
    *,
    seed: int,
    groups: tuple[ArrayLike, ArrayLike] | None = None,
) -> Attack:
    """Learn to tell members from non-members by their output vectors, then judge the targets.

    Both classes are dealt into folds. A classifier trains on all folds but one, which gives its
    AUC and its threshold: the score at which it errs equally often on both classes. The outcome
    is the mean over the folds.

    Args:
        members, non_members, targets: One vector a row, for the retain, unseen and forget set.
        groups: An integer for each member and for each non-member. Rows of one class with the same
            integer, such as the points of one trip, are held out together and count as one
            towards the two that a class needs.
    """
    members = as_floats("members", members, (None, None))
    width = members.shape[1]
    non_members = as_floats("non_members", non_members, (None, width))
    targets = as_floats("targets", targets, (None, width))
    if not width:
        raise ValueError("members must have at least one column")
    sizes = len(members), len(non_members)
    group_ids = [
        np.unique(as_ints("groups", ids, size), return_inverse=True)[1]
        for ids, size in zip(groups or map(np.arange, sizes), sizes, strict=True)
    ]
    n_groups = [int(ids.max(initial=-1)) + 1 for ids in group_ids]
    n_folds = min(_FOLDS, *n_groups)
    if n_folds < 2:
        return Attack(member_share=None, auc=None)

    rng = np.random.default_rng(seed)
    member_fold, non_member_fold = (
        rng.permutation(n)[ids] % n_folds for ids, n in zip(group_ids, n_groups, strict=True)
    )
    features, rows = _distinct(_standardise(np.vstack([members, non_members, targets]), sum(sizes)))
    member_rows, non_member_rows, target_rows = np.split(rows, np.cumsum(sizes))

    networks = Networks(n_folds, width, rng)
    training = [
        (member_rows[member_fold != fold], non_member_rows[non_member_fold != fold])
        for fold in range(n_folds)
    ]
    networks.fit(features, training, rng)

    shares, aucs = [], []
    for fold, logits in enumerate(networks.scores(features)):
        scores = logits.astype(np.float64)
        member_scores = scores[member_rows[member_fold == fold]]
        non_member_scores = scores[non_member_rows[non_member_fold == fold]]
        shares.append(_decide(scores[target_rows], member_scores, non_member_scores))
        aucs.append(_auc(member_scores, non_member_scores))
    return Attack(member_share=mean_defined(np.concatenate(shares)), auc=mean_defined(aucs))


def sample_attack(
    points: ArrayLike,
    offsets: ArrayLike,
    members: ArrayLike,
    non_members: ArrayLike,
    targets: ArrayLike,
    *,
    seed: int,
) -> Attack:
    """The same attack on output trajectories, each described by its places, times and motion.

    Args:
        points: Rows of ``(x, y, t)``, in time order within each trip. ``t`` is in seconds.
        offsets: Trip ``i`` is the points ``offsets[i]`` to ``offsets[i + 1]``.
        members, non_members, targets: Indices of the retain, unseen and forget trips.
    """
    points = as_floats("points", points, (None, 3))
    offsets = as_offsets("offsets", offsets, len(points))
    check_time_order(points[:, 2], offsets)
    filled = np.diff(offsets) > 0
    sets = []
    for name, values in ("members", members), ("non_members", non_members), ("targets", targets):
        trips = as_indices(name, values, len(filled))
        if not filled[trips].all():
            raise ValueError(
                f"{name} includes trip {trips[filled[trips].argmin()]}, which is empty"
            )
        sets.append(trips)
    if not len(points):
        return Attack(member_share=None, auc=None)
    features, row = describe(points, np.unique(offsets)), np.cumsum(filled) - 1
    return confidence_attack(*(features[row[trips]] for trips in sets), seed=seed)


def _standardise(rows: Floats, n_known: int) -> Floats32:
    """Columns in standard deviations of the first ``n_known`` rows; 0 where those never vary.

    ``rows`` is overwritten.
    """
    # Shifting by one row first makes a constant column exactly 0, which its mean would not.
    rows -= rows[0].copy()
    rows -= rows[:n_known].mean(axis=0)
    spread = np.sqrt(np.einsum("ij,ij->j", rows[:n_known], rows[:n_known]) / n_known)
    rows /= np.where(spread > 0, spread, np.inf)
    rows.clip(-_MAX_DEVIATIONS, _MAX_DEVIATIONS, out=rows)
    return np.ascontiguousarray(rows, dtype=np.float32)


def _distinct(features: Floats32) -> tuple[Floats32, Ints]:
    """The distinct rows and each row's place among them, so that equal rows tie exactly."""
    as_bytes = (features + 0).view(f"V{features[0].nbytes}").ravel()  # Adding 0 turns -0 into 0.
    _, first, place = np.unique(as_bytes, return_index=True, return_inverse=True)
    return features[first], place


def _decide(scores: Floats, members: Floats, non_members: Floats) -> Floats:
    """1 for a member and 0 for a non-member, at the equal-error threshold of held-out scores.

    A score exactly at the threshold gets the odds of the coin toss that evens out the errors.
    """
    levels, level = np.unique(np.concatenate([members, non_members]), return_inverse=True)
    # Whole-number weights give each class exactly ``half`` of the mass.
    sizes = len(members), len(non_members)
    mass, half = np.bincount(level, np.repeat(sizes[::-1], sizes)), sizes[0] * sizes[1]
    up_to = np.cumsum(mass)
    low, high = np.searchsorted(up_to, half, "left"), np.searchsorted(up_to, half, "right")
    threshold = (levels[low] + levels[high]) / 2
    odds = (up_to[low] - half) / mass[low] if low == high else 0.5
    return np.where(scores == threshold, odds, scores > threshold)


def _auc(members: Floats, non_members: Floats) -> float:
    """The chance that a member outscores a non-member, with a tie as a half."""
    ordered = np.sort(non_members)
    beaten = np.searchsorted(ordered, members, "left") + np.searchsorted(ordered, members, "right")
    return float(beaten.mean()) / (2 * len(ordered))
