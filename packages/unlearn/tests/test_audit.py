"""The audit's arithmetic, on arrays."""

import itertools
import math

import numpy as np
import pytest
import torch
from torch import nn

import unlearn
from unlearn import Losses, roc


def audit_scores(forget, unseen, **options):
    """Audit a model whose log losses lie below its reference's by these amounts."""
    reference = Losses(np.ones(len(forget)), np.ones(len(unseen)))
    model = Losses(np.exp(-np.asarray(forget)), np.exp(-np.asarray(unseen)))
    return unlearn.audit_losses(model, references=[reference], **options)


def pairwise_auc(members, others):
    return np.mean([(a > b) + (a == b) / 2 for a in members for b in others])


def test_auc_counts_pairs_and_halves_ties():
    rng = np.random.default_rng(0)
    members, others = rng.integers(1, 6, 40), rng.integers(5, size=30)
    assert audit_scores(members, others).auc == pytest.approx(pairwise_auc(members, others))


def test_the_score_is_the_references_mean_log_loss_minus_the_models():
    model, *references = np.random.default_rng(0).exponential(size=(3, 2, 50))
    c = 0.01 * np.mean(references)
    scores = np.log(np.array(references) + c).mean(0) - np.log(model + c)
    found = unlearn.audit_losses(Losses(*model), references=[Losses(*r) for r in references])
    assert found.auc == pytest.approx(pairwise_auc(*scores))
    assert found.loss_gap == pytest.approx(model[1].mean() - np.mean(references, axis=0)[1].mean())


def test_negative_losses_and_the_gap_on_alike_examples():
    reference = Losses([-1.0] * 20, [-1.0] * 20, [-1.0, -2.0])
    found = unlearn.audit_losses(
        Losses([-3.0] * 20, [-1.0] * 20, [-2.0, -2.0]), references=[reference]
    )
    assert (found.auc, found.verdict, found.loss_gap) == (1, "remembers", -0.5)


def test_true_positives_at_one_percent():
    unseen = np.arange(200) / 100  # Two of them lie above 1.97.
    assert audit_scores([1.965, 1.97, 1.975, 3], unseen).tpr_at_1_fpr == 0.5
    assert audit_scores([1, 2], unseen[:99]).tpr_at_1_fpr is None


def test_the_auc_of_users_means():
    users = {"forget_users": ["a", "a", "b"], "unseen_users": ["c", "d", "d"]}
    assert audit_scores([0, 2, 0.2], [0.5, 0, 0.2], **users).user_auc == 0.75
    assert audit_scores([0, 2, 0.2], [0.5, 0, 0.2]).user_auc is None


@pytest.mark.parametrize(
    ("share", "freedom", "printed"), [(0.975, 4, 2.776), (0.99, 3, 4.541), (0.975, 30, 2.042)]
)
def test_students_quantiles_match_the_tables(share, freedom, printed):
    assert roc.student_quantile(share, freedom) == pytest.approx(printed, rel=0.01)


@pytest.mark.parametrize("n_each", [30, 5000])
def test_the_bootstrap_is_the_auc_of_users_drawn_with_replacement(n_each):
    rng = np.random.default_rng(0)
    scores, users = rng.integers(9, size=(2, n_each)), rng.permuted(np.arange(2 * n_each) % 12)
    users = users.reshape(2, n_each)
    rng, expected = np.random.default_rng(1), []
    for _ in range(roc.RESAMPLES):
        times = np.bincount(rng.integers(12, size=12), minlength=12)[users]
        expected.append(roc.auc(*map(np.repeat, scores, times)))
    np.testing.assert_allclose(roc.Bootstrap(*users, seed=1)._resampled_aucs(*scores), expected)


def test_the_interval_covers_the_true_auc():
    rng, truth = np.random.default_rng(0), (1 + math.erf(0.25)) / 2
    audits = [audit_scores(rng.normal(0.5, size=60), rng.normal(size=60)) for _ in range(200)]
    assert 0.92 <= np.mean([found.low <= truth <= found.high for found in audits]) <= 0.99


def test_users_who_differ_raise_no_false_alarms_once_they_are_named():
    rng, users = np.random.default_rng(0), np.repeat(np.arange(20), 10)
    named = {"forget_users": users[:80], "unseen_users": users[80:]}
    alarms = np.zeros(2)
    for _ in range(150):
        scores = rng.normal(size=20)[users] + rng.normal(size=200) / 2
        for index, options in enumerate((named, {})):
            verdict = audit_scores(scores[:80], scores[80:], **options).verdict
            alarms[index] += (verdict in ("remembers", "over-forgets")) / 150
    assert 0.01 < alarms[0] < 0.09
    assert alarms[1] > 0.3


def test_a_single_user_is_resampled_by_example():
    rng = np.random.default_rng(0)
    scores = rng.normal(1, size=50), rng.normal(size=200)
    found = audit_scores(*scores, forget_users=[999] * 50, unseen_users=np.arange(200))
    assert found.verdict == "remembers"
    assert found.low == pytest.approx(audit_scores(*scores).low, abs=0.01)


def test_a_few_examples_that_separate_prove_nothing():
    assert audit_scores([1, 2], [-1, -2]).verdict == "inconclusive"


def test_each_verdict():
    even = np.linspace(-1, 1, 1000)
    assert audit_scores(even + 0.2, even).verdict == "remembers"
    assert audit_scores(even - 0.2, even).verdict == "over-forgets"
    assert audit_scores(even[::10], even).verdict == "inconclusive"
    assert audit_scores(even[::10], even, margin=0.1).verdict == "no trace found"
    assert str(audit_scores(even, even)).startswith("no trace found: AUC 0.500 (95% interval 0.47")
    assert "(99.9% interval" in str(audit_scores(even, even, error_rate=0.001))

    leaky, clean = (Losses(np.exp(-even - shift), np.exp(-even)) for shift in (0.5, 0))
    assert audit_scores(even, even, original=leaky).verdict == "no trace found"
    powerless = audit_scores(even, even, original=clean)
    assert (powerless.verdict, powerless.original_auc) == ("inconclusive", 0.5)
    assert audit_scores(even - 0.2, even, original=clean).verdict == "over-forgets"


def test_remembering_and_over_forgetting_do_not_cancel():
    even = np.linspace(-1, 1, 1000)
    found = audit_scores(2 * even + 0.01, even)
    assert found.low < 0.5 < found.high
    assert found.magnitude_auc == pytest.approx(0.75, abs=0.01)
    assert found.verdict == "remembers"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"references": []}, "at least one reference"),
        ({"references": [([1, 2], [3])]}, "its own reference"),
        ({"references": [([1], [3])]}, "the same examples"),
        ({"original": ([1, math.nan], [3])}, "not finite"),
        ({"losses": ([], [3])}, "non-empty"),
        ({"forget_users": [1, 2]}, "go together"),
        ({"margin": 0, "error_rate": 1}, "2 problems"),
    ],
)
def test_bad_arguments(change, message):
    with pytest.raises(unlearn.SetupError, match=message):
        unlearn.audit_losses(**{"losses": ([1, 2], [3]), "references": [([2, 2], [2])], **change})


class Noisy:
    def __len__(self):
        return 50

    def fetch(self, indices, rng):
        return (torch.from_numpy(rng.normal(size=len(indices))),)


def test_draws_are_fixed_and_averaged_in_eval_mode_with_the_audit_loss():
    adapter = unlearn.LossAdapter(lambda output, _: 0 * output, audit_loss=lambda output, _: output)
    model = nn.Dropout(0.5)
    found = unlearn.example_losses(model, Noisy(), adapter=adapter, draws=3, seed=7, batch_size=16)
    np.testing.assert_allclose(found, np.random.default_rng(7).normal(size=(3, 50)).mean(0))
    assert model.training


def test_an_empty_set_is_named(task):
    with pytest.raises(unlearn.SetupError, match="the alike set is empty"):
        unlearn.audit(
            task.model,
            forget=task.everything,
            unseen=task.everything,
            alike=[],
            references=[],
            adapter=task.arguments["adapter"],
        )


@pytest.mark.parametrize("right", range(9))
def test_canaries_against_every_way_the_coins_could_fall(right):
    found = unlearn.canary_test([0] * right + [2] * (8 - right) + [1], [1] * 9)
    flips = np.array(list(itertools.product([0, 1], repeat=8))).sum(1)
    assert (found.right, found.wrong, found.tied) == (right, 8 - right, 1)
    assert found.p_value == pytest.approx(np.mean(abs(flips - 4) >= abs(right - 4)))


def test_canaries_that_all_tie_or_do_not_pair():
    assert unlearn.canary_test([1, 1], [1, 1]).p_value == 1
    with pytest.raises(unlearn.SetupError, match="each twin"):
        unlearn.canary_test([1, 1], [1])
