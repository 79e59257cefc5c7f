"""Several methods and the controls, side by side on one model."""

import copy
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import nn

from unlearn import batches, labels, state
from unlearn.adapter import LossAdapter
from unlearn.auditing import Audit, Losses, audit_losses, users_fit
from unlearn.batches import Dataset
from unlearn.checks import check
from unlearn.errors import Diverged, SetupError, UnlearningWarning, require
from unlearn.method import Method
from unlearn.methods.baselines import Original, Retrain
from unlearn.recipe import Recipe
from unlearn.registry import DEFAULT_METHODS, get
from unlearn.result import Result
from unlearn.scoring import DRAWS, Scorer, example_losses
from unlearn.trainer import Progress

RETAIN_EXAMPLES = 1024
_RETRAINS = ("Retrain", "Second Retrain")


@dataclass(frozen=True)
class Row:
    """One method's outcome. If it diverged there are no losses or metrics.

    Attributes:
        losses: The mean audit loss on ``forget``, on a sample of ``retain``, and on ``unseen``.
        metrics: The caller's own, by name.
        audit: None if it diverged, or if its loss on some example is not finite.
    """

    method: Method
    result: Result
    losses: Mapping[str, float]
    metrics: Mapping[str, float]
    audit: Audit | None


@dataclass(frozen=True, repr=False)
class Comparison(Mapping[str, Row]):
    """Rows by label. It prints as a table, with each run's warnings below."""

    rows: Mapping[str, Row]

    def __getitem__(self, label: str) -> Row:
        return self.rows[label]

    def __iter__(self) -> Iterator[str]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        sound = self["Original"]
        numbers = ["Seconds", *(f"{name.title()} loss" for name in sound.losses), *sound.metrics]
        table = [["Method", *numbers, "AUC", "Interval", "Verdict"]]
        for label, row in self.items():
            cells = [label + " *" * bool(row.result.warnings), f"{row.result.seconds:.2f}"]
            if (audit := row.audit) is None:
                cells += ["-"] * (len(numbers) + 1) + ["diverged"]
            else:
                cells += [f"{x:#.3g}" for x in (*row.losses.values(), *row.metrics.values())]
                cells += [f"{audit.auc:.2f}", f"{audit.low:.2f}-{audit.high:.2f}", audit.verdict]
            table.append(cells)
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = [
            "  ".join([label.ljust(widths[0]), *map(str.rjust, middle, widths[1:]), verdict])
            for label, *middle, verdict in table
        ]
        notes = [
            f"* {label}{message.removeprefix(row.method.label)}"
            for label, row in self.items()
            for message in row.result.warnings
        ]
        return "\n".join([*lines, "", *notes] if notes else lines)


def compare(
    model: nn.Module,
    *,
    forget: Dataset,
    retain: Dataset,
    unseen: Dataset,
    adapter: LossAdapter,
    recipe: Recipe | None = None,
    methods: Sequence[str | Method] = DEFAULT_METHODS,
    metrics: Mapping[str, Callable[[nn.Module], float]] | None = None,
    forget_users: ArrayLike | None = None,
    unseen_users: ArrayLike | None = None,
    draws: int = DRAWS,
    seed: int = 0,
    progress: Progress | None = None,
) -> Comparison:
    """Run and audit each method, beside Original, Retrain, a second Retrain and a short one.

    The two whole Retrains are the audit's references, and each is audited against the other. So
    this costs two trainings, and every row keeps its model. Warnings go into the table and are not
    issued.

    Args:
        unseen: With ``forget_users``, ``unseen_users`` and ``draws``, as for :func:`audit`.
        methods: Names, or methods with settings of their own.
        metrics: More columns: functions of a model, which is in eval mode.

    Raises:
        SetupError: Before any work, with every problem that any of the methods would meet.
        Diverged: A whole Retrain diverged, so nothing can be audited.
    """
    entrants, problems = _entrants([methods] if isinstance(methods, str | Method) else methods)
    needs = {need for method in entrants.values() for need in method.needs}
    sets = {"forget": forget, "retain": retain, "unseen": unseen}
    try:
        recipe = check(copy.deepcopy(model), sets, adapter, recipe, needs=needs)
    except SetupError as error:
        raise SetupError(*problems, *error.problems) from None
    require(
        *((False, problem) for problem in problems),
        users_fit(forget_users, unseen_users, [(len(forget),), (len(unseen),)]),
        (draws > 0, f"draws must be positive: {draws}"),
    )

    def measured(of: nn.Module) -> dict[str, float]:
        with torch.no_grad(), state.evaluating(of), state.seeded(seed):
            return {name: float(metric(of)) for name, metric in (metrics or {}).items()}

    measured(copy.deepcopy(model))  # A slip in a metric must not cost two trainings.

    # Seeds that nobody picks by hand, since a reference must not share the original's.
    seeds = dict(
        zip(_RETRAINS, np.random.SeedSequence(seed).generate_state(2).tolist(), strict=True)
    )
    results = {}
    for label, method in entrants.items():
        with warnings.catch_warnings(action="ignore", category=UnlearningWarning):
            results[label] = result = method.run(
                model,
                forget=forget,
                retain=retain,
                adapter=adapter,
                recipe=recipe,
                seed=seeds.get(label, seed),
            )
        if result.diverged and label in (*_RETRAINS, "Original"):
            raise Diverged(result.warnings[0])
        if progress is not None:
            progress(len(results) / len(entrants))

    score = partial(
        example_losses, adapter=adapter, draws=draws, seed=seed, batch_size=recipe.batch_size
    )
    scored = {
        label: Losses(score(result.model, forget), score(result.model, unseen))
        for label, result in results.items()
        if not result.diverged
    }
    rng = np.random.default_rng(seed)
    sample = batches.sample(len(retain), RETAIN_EXAMPLES, recipe.batch_size, rng)

    def row(label: str, result: Result) -> Row:
        if result.diverged:
            return Row(entrants[label], result, {}, {}, None)
        own = scored[label]
        kept = Scorer(result.model, adapter).losses(
            retain, sample, seed=seed, loss=adapter.audit_loss
        )
        means = [np.asarray(values).mean().item() for values in (own.forget, kept, own.unseen)]
        audit = None
        if np.isfinite(means).all():
            audit = audit_losses(
                own,
                references=[scored[name] for name in _RETRAINS if name != label],
                original=scored["Original"],
                forget_users=forget_users,
                unseen_users=unseen_users,
                seed=seed,
            )
        losses = dict(zip(sets, means, strict=True))
        return Row(entrants[label], result, losses, measured(result.model), audit)

    return Comparison({label: row(label, result) for label, result in results.items()})


def _entrants(methods: Sequence[str | Method]) -> tuple[dict[str, Method], list[str]]:
    """The controls and each other method once, by label; and what is wrong with the rest."""
    found: dict[str, Method] = {"Original": Original(), **dict.fromkeys(_RETRAINS, Retrain())}
    found["Short Retrain"] = short = Retrain(budget=0.1)
    problems: list[str] = []
    for wanted in methods:
        try:
            method = get(wanted) if isinstance(wanted, str) else wanted
            require(
                (isinstance(method, Method), f"{wanted!r} is not a name or a method such as SSD()")
            )
        except SetupError as error:
            problems += error.problems
            continue
        label = "Short Retrain" if method == short else method.label + labels.suffix(method)
        if problem := labels.clash(label, method, found.setdefault(label, method)):
            problems.append(problem)
    return found, problems
