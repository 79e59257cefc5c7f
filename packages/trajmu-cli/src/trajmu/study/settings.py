"""What a study runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass, replace
from itertools import product
from typing import TYPE_CHECKING, Any, Self, get_type_hints

from trajmu.errors import SettingsError, require_known
from trajmu.tasks import TASKS

if TYPE_CHECKING:
    from trajmu.data.dataset import Dataset
    from unlearn import Method

SCENARIOS = ("user", "area")
PRESETS = ("quick", "standard", "paper")
VARIANTS = ("study", "authors")
#: What each of ``Study.also`` may set.
AXES = ("scenarios", "ratios", "seeds")


@dataclass(frozen=True, kw_only=True)
class Study:
    """Every method is run for each task, scenario, ratio and seed.

    Attributes:
        tasks: By default, all of the paper's four that the data allows.
        methods: Names, or instances with settings of their own. By default the study's ten and
            Regrow; ``"all"`` stands for every known name. Retrain and the controls always run.
        ratios: The share of the users, or of the training trips, to forget.
        also: Further grids, each of which sets some of ``scenarios``, ``ratios`` and ``seeds``.
        preset: Model sizes. By default ``quick`` for the generated city, else ``standard``.
        models: By task, changes to the preset, such as ``{"matching": {"epochs": 20}}``.
        variant: Whose settings a named method gets: the study's, or its own authors'.
        centre: The Area scenario's longitude and latitude. By default at the data's western edge.
        audit: Whether to audit each model.
        references: How many models each table trains for the audit alone. More give it more power.
        audit_margin: ``no trace found`` needs the AUC's whole interval within this of 0.5.
        canaries: How many training trips become mirrored canaries.
        per_dataset: By a dataset's name, its own ``centre`` and further changes to ``models``.
    """

    tasks: Sequence[str] = ()
    methods: "Sequence[str | Method]" = ()
    scenarios: Sequence[str] = ("user",)
    ratios: Sequence[float] = (0.2,)
    seeds: Sequence[int] = (0,)
    also: Sequence[Mapping[str, Sequence[Any]]] = ()
    preset: str | None = None
    models: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    variant: str = "study"
    centre: tuple[float, float] | None = None
    audit: bool = True
    references: int = 1
    audit_margin: float = 0.1
    canaries: int = 0
    per_dataset: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in ("tasks", "methods", "scenarios", "ratios", "seeds"):
            values = getattr(self, name)
            if isinstance(values, str | int | float):
                raise SettingsError(f"{name} must be a list, such as [{values!r}]")
            # A method's settings need not be hashable, and repeats are dropped by name later.
            unique = values if name == "methods" else dict.fromkeys(values)
            object.__setattr__(self, name, tuple(unique))
        object.__setattr__(self, "also", tuple(self.also))
        for task in (*self.tasks, *self.models):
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
        scenarios = {scenario for _, scenario, _ in self.tables}
        if self.centre is not None and "area" not in scenarios:
            raise SettingsError("a centre only applies to the Area scenario: add --scenario area")
        for own in self.per_dataset.values():
            for key in own:
                require_known("setting of a dataset", key, ("centre", "models"))

    @property
    def tables(self) -> list[tuple[int, str, float]]:
        """The seed, scenario and ratio of each of a task's tables, with equal seeds together."""
        grids = [self]
        for changes in self.also:
            for key in changes:
                require_known("key in also", key, AXES)
            grids.append(Study(**{axis: changes.get(axis, getattr(self, axis)) for axis in AXES}))
        by_seed: dict[int, dict[tuple[str, float], None]] = {}
        for grid in grids:
            for seed in grid.seeds:
                by_seed.setdefault(seed, {}).update(
                    dict.fromkeys(product(grid.scenarios, grid.ratios))
                )
        return [(seed, *request) for seed, requests in by_seed.items() for request in requests]

    def on(self, dataset: "Dataset") -> Self:
        """This study with the dataset's own settings, and with a preset."""
        own = self.per_dataset.get(dataset.name, {})
        has_area = any(scenario == "area" for _, scenario, _ in self.tables)
        return replace(
            self,
            preset=self.preset or ("quick" if dataset.generated else "standard"),
            centre=own.get("centre", self.centre) if has_area else None,
            models=_merged(self.models, own.get("models", {})),
            per_dataset={},
        )

    def model_settings(self, task: str) -> Any:
        """The task's preset, with the changes of ``models``."""
        entry, changes = TASKS[task], self.models.get(task, {})
        preset = self.preset or "standard"
        require_known(f"preset of {task}", preset, entry.task.presets)
        if entry.builds_on in changes:
            raise SettingsError(f"{task} builds on {entry.builds_on}: set models.{entry.builds_on}")
        settings = _changed(entry.task.presets[preset], changes, f"models.{task}")
        if (below := entry.builds_on) is not None and hasattr(settings, below):
            return replace(settings, **{below: self.model_settings(below)})
        return settings


def _merged(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    both = [key for key in over if all(isinstance(m.get(key), Mapping) for m in (base, over))]
    return {**base, **over} | {key: _merged(base[key], over[key]) for key in both}


def _changed(settings: Any, changes: object, where: str) -> Any:
    """A dataclass with other values for some fields, at any depth."""
    if not isinstance(changes, Mapping):
        raise SettingsError(f"{where} must be a table of settings, not {changes!r}")
    values = {}
    for key, value in changes.items():
        require_known(f"setting in {where}", key, [each.name for each in fields(settings)])
        if is_dataclass(present := getattr(settings, key)):
            values[key] = _changed(present, value, f"{where}.{key}")
            continue
        from pydantic import TypeAdapter, ValidationError

        try:
            adapter = TypeAdapter(get_type_hints(type(settings))[key])
            values[key] = adapter.validate_python(value, strict=not isinstance(value, list))
        except ValidationError as error:
            raise SettingsError(f"{where}.{key}: {error.errors()[0]['msg']}") from None
    try:
        return replace(settings, **values)
    except ValueError as error:
        raise SettingsError(f"{where}: {error}") from None
