"""What a study runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from trajmu.errors import SettingsError, require_known
from trajmu.tasks import TASKS

if TYPE_CHECKING:
    from unlearn import Method

SCENARIOS = ("user", "area")
PRESETS = ("quick", "standard", "paper")
VARIANTS = ("study", "authors")


@dataclass(frozen=True, kw_only=True)
class Study:
    """Every method is run for each task, scenario, ratio and seed.

    Attributes:
        tasks: By default, all that the data allows.
        methods: Names, or instances with settings of their own. By default the study's ten and
            Regrow. Retrain and the three controls are always run.
        ratios: The share of the users, or of the training trips, to forget.
        preset: Model sizes. By default ``quick`` for the generated city, else ``standard``.
        variant: Whose settings a named method gets: the study's, or its own authors'.
        centre: The Area scenario's longitude and latitude. By default at the data's western edge.
        audit: Whether to audit each model.
        references: How many models each table trains for the audit alone. More give it more power.
        audit_margin: ``no trace found`` needs the AUC's whole interval within this of 0.5.
        canaries: How many training trips become mirrored canaries.
    """

    tasks: Sequence[str] = ()
    methods: "Sequence[str | Method]" = ()
    scenarios: Sequence[str] = ("user",)
    ratios: Sequence[float] = (0.2,)
    seeds: Sequence[int] = (0,)
    preset: str | None = None
    variant: str = "study"
    centre: tuple[float, float] | None = None
    audit: bool = True
    references: int = 1
    audit_margin: float = 0.1
    canaries: int = 0

    def __post_init__(self) -> None:
        for name in ("tasks", "methods", "scenarios", "ratios", "seeds"):
            values = getattr(self, name)
            if isinstance(values, str | int | float):
                raise SettingsError(f"{name} must be a list, such as [{values!r}]")
            object.__setattr__(self, name, tuple(dict.fromkeys(values)))
        for task in self.tasks:
            require_known("task", task, TASKS)
        for scenario in self.scenarios:
            require_known("scenario", scenario, SCENARIOS)
        if self.preset is not None:
            require_known("preset", self.preset, PRESETS)
        require_known("variant", self.variant, VARIANTS)
        if not (self.scenarios and self.ratios and self.seeds):
            raise SettingsError("a study needs at least one scenario, one ratio and one seed")
        for ratio in self.ratios:
            if not 0 < ratio < 1:
                raise SettingsError(f"a ratio must lie between 0 and 1, not {ratio:g}")
        if min(self.seeds) < 0:
            raise SettingsError(f"a seed can't be negative: {min(self.seeds)}")
        if self.references < 1:
            raise SettingsError(f"the audit needs at least 1 reference, not {self.references}")
        if self.canaries < 0:
            raise SettingsError(f"the number of canaries can't be negative: {self.canaries}")
        if not 0 < self.audit_margin < 0.5:
            raise SettingsError(f"audit_margin must lie between 0 and 0.5: {self.audit_margin:g}")
        if self.centre is not None and "area" not in self.scenarios:
            raise SettingsError("a centre only applies to the Area scenario: add --scenario area")
