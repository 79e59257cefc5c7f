"""The simplification task: which points of a set of trips to keep."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import nn

import unlearn
from trajdata import DataError, RoadNetwork, Trajectories, ragged
from trajdata.arrays import Bools, Floats
from trajmodels.checks import require_finite
from trajmodels.examples import chunks
from trajmodels.nn import rounding
from trajmodels.simplification import sampling
from trajmodels.simplification.diffusion import Diffusion
from trajmodels.simplification.examples import SimplificationExamples
from trajmodels.simplification.gnn import GNN
from trajmodels.simplification.grid import Grid
from trajmodels.simplification.importance import ADAPTER, importance
from trajmodels.simplification.queries import in_space_and_time, query_score, query_size
from trajmodels.simplification.settings import PRESETS, SimplificationSettings
from trajmodels.simplification.tbert import CellExamples, TBert
from trajmodels.simplification.training import learn_mutually, recipe_of, train_tbert
from trajmodels.task import CPU, Device, Progress, Task, Trained

_MIN_POINTS = 3
# ``simplify`` holds T-BERT's vectors of only this many points at a time.
_POINTS_PER_PART = 1 << 18


@dataclass(frozen=True, eq=False, repr=False)
class Simplification(Task[SimplificationSettings, Trajectories, SimplificationExamples, Bools]):
    """MLSimp. Unlearning acts on its last GNN. A prediction marks the points that are kept."""

    model_name = "MLSimp"
    presets = PRESETS
    learned_stages = ("grid", "node2vec", "T-BERT", "diffusion model")
    audit_draws = 4  # of the window that stands for a long trip
    adapter = ADAPTER

    settings: SimplificationSettings
    grid: Grid
    tbert: TBert
    diffusion: Diffusion

    @classmethod
    def select(
        cls,
        trips: Trajectories,
        roads: RoadNetwork | None,
        settings: SimplificationSettings,
        *,
        seed: int = 0,
    ) -> tuple[Trajectories, dict[str, int]]:
        usable = np.flatnonzero(trips.lengths >= _MIN_POINTS)
        chosen = np.sort(np.random.default_rng(seed).permutation(usable)[: settings.max_trips])
        dropped = {
            "trips with no point between their ends": len(trips) - len(usable),
            f"trips beyond a random {settings.max_trips:,} (max_trips)": len(usable) - len(chosen),
        }
        return trips.take(chosen), {reason: count for reason, count in dropped.items() if count}

    @classmethod
    def pretrain(
        cls,
        train: Trajectories,
        validation: Trajectories,
        settings: SimplificationSettings,
        *,
        seed: int = 0,
        base: Trained | None = None,
        device: Device = CPU,
        progress: Progress | None = None,
    ) -> Self:
        for name, trips in {"training": train, "validation": validation}.items():
            if not len(trips) or not trips.lengths.all():
                raise DataError(f"the {name} set is empty or has a trip with no points")
            require_finite(trips)

        def half(start: float) -> Progress | None:
            return None if progress is None else lambda done: progress(start + done / 2)

        grid = Grid.of(train, settings.grid)
        tbert = train_tbert(train, validation, grid, settings, seed, device, half(0))
        examples = _unpicked(train, grid, tbert, settings)
        diffusion = learn_mutually(examples, settings, seed, device, half(0.5))
        return cls(settings, grid, tbert, diffusion, device=device)

    @classmethod
    def blank_network(cls, name: str, earlier: Mapping[str, Any]) -> nn.Module:
        settings = earlier["settings"]
        if name == "tbert":
            return TBert(torch.zeros(len(earlier["grid"]), settings.tbert.width), settings.tbert)
        return Diffusion(settings.diffusion)

    def examples(self, trips: Trajectories) -> SimplificationExamples:
        examples = _unpicked(trips, self.grid, self.tbert, self.settings)
        return replace(examples, picked=self.diffusion.pick(examples))

    def recipe(self, validation: SimplificationExamples) -> unlearn.Recipe:
        """The last GNN's recipe. Its ``fit``, which Retrain uses, repeats the mutual learning."""
        return replace(self._original_recipe(validation), fit=self._retrain)

    def importance(self, model: nn.Module, examples: SimplificationExamples) -> Floats:
        """The GNN's score of each point, before the queries adjust it."""
        return importance(model, examples)

    def predict(
        self, model: nn.Module, examples: SimplificationExamples, *, seed: int = 0
    ) -> Bools:
        return _kept(examples.trips, importance(model, examples), self.settings, seed)

    def simplify(
        self, model: nn.Module, trips: Trajectories, *, rate: float | None = None, seed: int = 0
    ) -> Trajectories:
        """Any trips with only their kept points. ``rate`` replaces that of the settings."""
        settings = self.settings if rate is None else replace(self.settings, rate=rate)
        # Only here may T-BERT round: the vectors that examples hold reach the audit too.
        with rounding():
            scores = [
                importance(model, _unpicked(trips.take(part), self.grid, self.tbert, settings))
                for part in chunks(trips.offsets, _POINTS_PER_PART)
            ]
        return trips.keep_points(_kept(trips, np.concatenate(scores), settings, seed))

    def baselines(self, examples: SimplificationExamples, *, seed: int = 0) -> dict[str, Bools]:
        trips = examples.trips
        offsets, budget = trips.offsets, sampling.budget_of(trips.offsets, self.settings.rate)
        return {
            "Random": sampling.drawn(np.ones(trips.n_points), offsets, budget, seed),
            "Uniform": sampling.uniform(offsets, budget),
            "Top-down time-ratio": sampling.top_down(in_space_and_time(trips), offsets, budget),
        }

    def _build(self) -> GNN:
        return GNN(self.settings.tbert.width, self.settings.gnn)

    def _original_recipe(self, validation: SimplificationExamples) -> unlearn.Recipe:
        """The last GNN alone, on the picks that its examples come with. It validates on nothing."""
        recipe = recipe_of(self.settings.gnn, self.settings.anneal)
        return replace(recipe, batch_size=self.settings.batch_size, init=self.new_model)

    def _retrain(self, examples: SimplificationExamples, seed: int) -> nn.Module:
        picked = learn_mutually(examples, self.settings, seed, self.device).pick(examples)
        examples = replace(examples, picked=picked)
        return self.train(examples, examples, seed=seed).model


def _unpicked(
    trips: Trajectories, grid: Grid, tbert: TBert, settings: SimplificationSettings
) -> SimplificationExamples:
    require_finite(trips)
    cells = CellExamples.of(trips, grid, settings)
    vectors = tbert.embed(cells)
    return SimplificationExamples.of(trips, grid, cells.windows, vectors, settings.gnn.neighbours)


def _kept(
    trips: Trajectories, by_model: Floats, settings: SimplificationSettings, seed: int
) -> Bools:
    """Mix the model's importance with the queries' score, and spend the budget by the result."""
    offsets = trips.offsets
    budget = sampling.budget_of(offsets, settings.rate)
    if not budget:
        return ragged.ends(offsets)
    points = in_space_and_time(trips)
    # A stream of its own, apart from the draw's and from any other use of the seed.
    (rng,) = np.random.default_rng(seed).spawn(1)
    by_queries = query_score(points, offsets, query_size(points, offsets, settings), rng)
    weight = settings.query_weight
    score = (1 - weight) * by_model / by_model.sum() + weight * by_queries
    if settings.top:
        return sampling.highest(score, offsets, budget)
    return sampling.drawn(score, offsets, budget, seed)
