"""The recovery task: from a sparse trip, the points that are missing."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

import unlearn
from trajdata import Dropped, LabelledTrips, RoadNetwork, Trajectories, check_fit, ragged
from trajdata.arrays import Floats, Ints
from trajmodels.checks import require_points
from trajmodels.examples import chunks
from trajmodels.matching import Matching, MatchingSettings
from trajmodels.matching.model import MMA
from trajmodels.recovery.batch import GapBatch, by_step, hour_slot, longest_first
from trajmodels.recovery.examples import RecoveryExamples
from trajmodels.recovery.gaps import RoutedPoints
from trajmodels.recovery.model import ADAPTER, TRMMA
from trajmodels.recovery.settings import PRESETS, RecoverySettings
from trajmodels.recovery.traffic import Traffic
from trajmodels.recovery.trips import RecoveredTrips, RoutedTrips, spaced_times
from trajmodels.road_tasks import sparse_copy, with_labels
from trajmodels.task import CPU, Device, Progress, Task, Trained, evaluating

# Route edges and missing points together.
_TOKENS_PER_CHUNK = 16_384


@dataclass(frozen=True, eq=False, repr=False)
class Recovery(Task[RecoverySettings, LabelledTrips, RecoveryExamples, RecoveredTrips]):
    """TRMMA. It trains along labelled routes, and predicts along those that its MMA finds."""

    model_name = "TRMMA"
    presets = PRESETS
    learned_stages = ("MMA", "traffic statistics")
    outlives_stages = True
    audit_draws = 4
    adapter = ADAPTER

    settings: RecoverySettings
    matching: Matching
    mma: MMA
    traffic: Traffic

    @property
    def roads(self) -> RoadNetwork:
        return self.matching.roads

    @property
    def base(self) -> Trained:
        return Trained(self.matching, self.mma)

    @classmethod
    def builds_on(cls, settings: RecoverySettings) -> tuple[type[Matching], MatchingSettings]:
        return Matching, settings.matching

    @classmethod
    def select(
        cls,
        trips: Trajectories,
        roads: RoadNetwork | None,
        settings: RecoverySettings,
        *,
        seed: int = 0,
    ) -> tuple[LabelledTrips, dict[str, int]]:
        return with_labels(trips, roads)

    @classmethod
    def pretrain(
        cls,
        train: LabelledTrips,
        validation: LabelledTrips,
        settings: RecoverySettings,
        *,
        seed: int = 0,
        base: Trained | None = None,
        device: Device = CPU,
        progress: Progress | None = None,
    ) -> Self:
        if base is None:
            task = Matching.pretrain(train, validation, settings.matching, seed=seed, device=device)
            sets = task.examples(train), task.examples(validation)
            base = Trained(task, task.train(*sets, seed=seed, progress=progress).model)
        if not isinstance(base.task, Matching) or not isinstance(base.model, MMA):
            raise ValueError(f"recovery builds on a trained MMA, not on {base.task.model_name}")
        if len(base.task.roads) != len(train.roads):
            raise ValueError("the MMA was trained on another road network than these trips follow")
        stages = base.task, base.model, Traffic.of(train)
        return cls(settings, *stages, device=base.task.device).to(device)

    @classmethod
    def blank_network(cls, name: str, earlier: Mapping[str, Any]) -> nn.Module:
        matching: Matching = earlier["matching"]
        return matching.new_model(0)

    def examples(self, trips: LabelledTrips) -> RecoveryExamples:
        return RecoveryExamples(
            source=trips,
            rows=np.arange(len(trips)),
            points=RoutedPoints.labelled(trips),
            edge_features=self._edge_features,
            travel_s=self.traffic.travel_s,
            settings=self.settings,
        )

    def recipe(self, validation: RecoveryExamples) -> unlearn.Recipe:
        settings = self.settings
        return unlearn.Recipe(
            epochs=settings.epochs,
            batch_size=settings.batch_size,
            lr=settings.lr,
            init=self.new_model,
            optimizer=partial(torch.optim.AdamW, fused=True),
            schedule=settings.schedule,
            validation=validation,
            patience=settings.patience,
            curriculum=self._curriculum,
        )

    def predict(
        self, model: nn.Module, examples: RecoveryExamples, *, seed: int = 0
    ) -> RecoveredTrips:
        return self.fill(model, self.route(examples, seed=seed))

    def baselines(self, examples: RecoveryExamples, *, seed: int = 0) -> dict[str, RecoveredTrips]:
        return self.interpolations(self.route(examples, seed=seed))

    def recover(
        self,
        model: nn.Module,
        trips: Trajectories,
        *,
        interval_s: float,
        max_gap_s: float = 3600.0,
    ) -> tuple[RecoveredTrips, Dropped]:
        """Fill sparse trips, which need no labels, with points about ``interval_s`` apart.

        Also returns counts of the gaps that could not be filled along the roads, by reason.
        """
        if not (interval_s > 0 and max_gap_s > 0):
            raise ValueError(
                f"interval_s and max_gap_s must be positive: {interval_s}, {max_gap_s}"
            )
        require_points(trips)
        check_fit(trips, self.roads)
        time, observed, n_open = spaced_times(trips, interval_s, max_gap_s)
        routed = self._routed(trips, observed, time)
        unfilled = {
            f"gaps longer than {max_gap_s:g} s, left open": n_open,
            "gaps with no route, filled along a straight line": len(routed.unrouted),
        }
        return self.fill(model, routed), {reason: n for reason, n in unfilled.items() if n}

    def route(self, examples: RecoveryExamples, *, seed: int = 0) -> RoutedTrips:
        """The first half of :meth:`predict`: draw sparse copies, match them and route them."""
        trips = examples.trips
        kept = sparse_copy(trips.offsets, self.settings.kept_share, np.random.default_rng(seed))
        return self._routed(trips.keep_points(kept), np.flatnonzero(kept), trips.time)

    def fill(self, model: nn.Module, trips: RoutedTrips) -> RecoveredTrips:
        """The second half of :meth:`predict`: place the missing points along the routes."""
        # Sorted as a whole, a chunk's gaps are of like length and few steps are part empty.
        gaps = trips.gaps.take(longest_first(trips.gaps))
        parts = chunks(ragged.offsets_of(gaps.n_missing + gaps.n_edges), _TOKENS_PER_CHUNK)
        time = gaps.points.time
        edge, fraction = np.zeros(len(time), dtype=np.int64), np.zeros(len(time))
        with evaluating(model) as device:
            for chunk in map(gaps.take, filter(len, parts)):
                batch = GapBatch.of(
                    chunk, self._edge_features, self.traffic.travel_s, self.settings.window
                )
                _, path = model(unlearn.move(batch, device))
                points = by_step(chunk)[0]
                edge[points] = batch.edge[path.leg.cpu()].numpy()
                fraction[points] = path.fraction.cpu().numpy()
        missing = gaps.missing()[0]
        return trips.filled(missing, edge[missing], fraction[missing])

    def interpolations(self, trips: RoutedTrips) -> dict[str, RecoveredTrips]:
        """The classical ways to fill the same routes, by name."""
        return {
            "Constant speed": trips.at_pace(self.roads.length_m),
            "Mean travel times": trips.at_pace(self.traffic.travel_s),
        }

    def rows_used(self, examples: RecoveryExamples) -> dict[str, Ints]:
        trips = examples.trips
        return {"edges.weight": trips.routes.edges, "hours.weight": hour_slot(trips.time)}

    def _routed(self, sparse: Trajectories, observed: Ints, time: Floats) -> RoutedTrips:
        found = self.matching.match_trips(self.mma, sparse)
        return RoutedTrips.of(
            sparse,
            self.roads,
            edge=found.edge,
            fraction=found.fraction,
            observed=observed,
            time=time,
        )

    @cached_property
    def _edge_features(self) -> NDArray[np.float32]:
        return self.traffic.edge_features(self.roads)

    def _build(self) -> TRMMA:
        return TRMMA(self.mma.edges.weight.detach(), self.settings)

    def _curriculum(self, examples: RecoveryExamples, progress: float) -> RecoveryExamples:
        if progress == 1:
            return examples  # Unforced, even where the schedule is too short to get there.
        settings = self.settings
        return replace(examples, forcing=settings.forcing_decay ** (progress * settings.epochs))
