"""The evidence of one request: what was asked, what was done, and what the audit found."""

import json
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from trajmodels import Attempt, Stage
from trajmodels.forgetting import MIN_FORGET, MIN_UNSEEN
from trajmu.deletion.quality import Values
from trajmu.deletion.request import Request

CAVEATS = (
    "Only Retrain is exact. Any other method is approximate, and its audit is evidence about one "
    "attack, never a certificate.",
    "The old model and the source file still hold the data, as do their copies and whatever was "
    "made from them. Deleting those is up to you.",
)
_MEANINGS = {
    "exact": "Every stage that learned from the trips was trained anew without them.",
    "held out only": "The model was never trained on these trips, so its weights are unchanged. At "
    "most they helped to choose the epoch at which training stopped.",
    "no trace found": "The audit can't tell the forgotten trips from unseen ones.",
    "inconclusive": "The audit flags nothing, but can't rule a trace out.",
    "not verified": f"An audit needs {MIN_FORGET} trips to forget and {MIN_UNSEEN} test trips that "
    "the same request selects, and this one has fewer.",
}
_ACTIONS = {
    "rebuilt": "rebuilt from the retained trips",
    "retrained": "trained anew on the retained trips",
    "unlearned": "unlearned",
}


@dataclass(frozen=True)
class ModelId:
    path: str
    sha256: str


@dataclass(frozen=True, kw_only=True)
class Receipt:
    """What ``trajmu forget`` writes beside the new model.

    Attributes:
        removed, remaining: The numbers of trips, by their role in training.
        unlisted: Trips under the request that the model never saw, or had forgotten already.
        missing: Trips of the old model that the file lacked.
        stages: In the order in which they were dealt with.
        seconds, cpu_seconds: From the trips in memory to the audited model, as training's are.
    """

    format: int = 1
    time: str
    task: str
    request: Request
    verdict: str
    removed: dict[str, int]
    remaining: dict[str, int]
    unlisted: int
    missing: int
    stages: tuple[Stage, ...]
    notes: tuple[str, ...]
    caveats: tuple[str, ...] = CAVEATS
    old_model: ModelId
    new_model: ModelId
    seconds: float
    cpu_seconds: float
    training_seconds: float
    training_cpu_seconds: float
    seed: int
    device: str
    versions: dict[str, str]

    def write(self, model: Path) -> None:
        as_json, as_text = receipt_paths(model)
        as_json.write_text(json.dumps(asdict(self), indent=1, default=str) + "\n", encoding="utf-8")
        as_text.write_text(f"{self}\n", encoding="utf-8")

    def __str__(self) -> str:
        share = self.seconds / max(self.training_seconds, 1e-3)
        not_held = f"{self.unlisted:,} more requested trips, never used or forgotten already"
        rows = [
            ("Request", f"Forget {self.request}"),
            ("Done", f"{self.time}, on a {self.task} model"),
            ("Removed", describe_counts(self.removed)),
            ("Remaining", describe_counts(self.remaining)),
            *([("Not held", not_held)] if self.unlisted else []),
            ("Verdict", f"{self.verdict}. {_MEANINGS[self.verdict]}"),
            *(row for stage in self.stages for row in _stage_rows(stage)),
            ("Time", f"{self.seconds:.1f} s, audit included: {share:.0%} of the first training"),
            ("Old model", self.old_model.path),
            ("", f"sha256 {self.old_model.sha256}"),
            ("New model", self.new_model.path),
            ("", f"sha256 {self.new_model.sha256}"),
            *(("Note", text) for text in (*self.notes, *self.caveats)),
        ]
        margin = max(len(title) for title, _ in rows) + 2
        return "\n".join(
            textwrap.fill(
                text,
                100,
                initial_indent=title.ljust(margin),
                subsequent_indent=" " * (margin + 3 * text.startswith(" ")),
                break_long_words=False,
                break_on_hyphens=False,
            )
            for title, text in rows
        )


def receipt_paths(model: Path) -> list[Path]:
    """Beside the folder and not in it, since a receipt names whom it is about."""
    return [model.with_name(f"{model.name}.receipt.{kind}") for kind in ("json", "txt")]


def verdict_of(stages: Sequence[Stage]) -> str:
    """That of the stage with the weakest evidence."""
    audits = [stage.attempts[-1].audit for stage in stages if stage.action == "unlearned"]
    verdicts = {"not verified" if audit is None else audit.verdict for audit in audits}
    best = "exact" if stages else "held out only"
    return next(
        (v for v in ("not verified", "inconclusive", "no trace found") if v in verdicts), best
    )


def describe_counts(counts: dict[str, int]) -> str:
    parts = ", ".join(f"{count:,} {role}" for role, count in counts.items())
    return f"{sum(counts.values()):,} trips ({parts})"


def describe_values(values: Values) -> str:
    return ", ".join(f"{metric} {_number(value)}" for metric, value in values.items())


def _stage_rows(stage: Stage) -> Iterator[tuple[str, str]]:
    yield "Stage", f"{stage.name}: {_ACTIONS[stage.action]}"
    for number, attempt in enumerate(stage.attempts, start=1):
        yield from (("", line) for line in _attempt_lines(number, attempt))


def _attempt_lines(number: int, attempt: Attempt) -> Iterator[str]:
    work = [
        f"{key} {attempt.settings[key]:g}"
        for key in ("budget", "epochs")
        if key in attempt.settings
    ]
    outcome = "kept" if attempt.rejected is None else f"rejected, since {attempt.rejected}"
    yield f"{number}. {', '.join([attempt.method, *work])}, {attempt.seconds:.1f} s: {outcome}"
    if (audit := attempt.audit) is not None:
        yield f"   Audit: {audit}. The old model's AUC is {audit.original_auc:.3f}."
    if (quality := attempt.quality) is not None:
        yield f"   Quality before: {describe_values(quality.before)}"
        yield f"   Quality after:  {describe_values(quality.after)}"


def _number(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.4g}"
