"""The matching task: from a sparse trip, the road edge of each point."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

import trajdata
import unlearn
from trajdata import LabelledTrips, RoadNetwork, Routes, Trajectories, ragged
from trajdata.arrays import Floats, Ints
from trajmodels.checks import require_trips
from trajmodels.examples import chunks
from trajmodels.matching.examples import MatchingExamples
from trajmodels.matching.model import ADAPTER, MMA
from trajmodels.matching.settings import PRESETS, MatchingSettings
from trajmodels.road_tasks import with_labels
from trajmodels.task import CPU, Device, Progress, Task, Trained, evaluating

_POINTS_PER_CHUNK = 4096


@dataclass(frozen=True, eq=False)
class MatchedPoints:
    """The matches of sparse trips.

    Attributes:
        points: Which points were kept, as indices into the points of the examples' ``source``.
        offsets: The trips that those points form.
        edge, fraction: The match of each kept point.
        probabilities: Of each kept point's candidates, nearest first and then zeros. The classical
            matchers have none.
    """

    points: Ints
    offsets: Ints
    edge: Ints
    fraction: Floats
    probabilities: NDArray[np.float32] | None = None

    def routes(self, roads: RoadNetwork) -> Routes:
        """Each trip's edges, joined by shortest paths."""
        return roads.routes(self.edge, self.fraction, self.offsets)


@dataclass(frozen=True, eq=False, repr=False)
class Matching(Task[MatchingSettings, LabelledTrips, MatchingExamples, MatchedPoints]):
    """MMA. Its one pre-trained stage, node2vec, learns from the roads and sees no trip."""

    model_name = "MMA"
    presets = PRESETS
    audit_draws = 16
    adapter = ADAPTER

    settings: MatchingSettings
    roads: RoadNetwork
    edge_vectors: NDArray[np.float32]

    @classmethod
    def select(
        cls,
        trips: Trajectories,
        roads: RoadNetwork | None,
        settings: MatchingSettings,
        *,
        seed: int = 0,
    ) -> tuple[LabelledTrips, dict[str, int]]:
        return with_labels(trips, roads)

    @classmethod
    def pretrain(
        cls,
        train: LabelledTrips,
        validation: LabelledTrips,
        settings: MatchingSettings,
        *,
        seed: int = 0,
        base: Trained | None = None,
        device: Device = CPU,
        progress: Progress | None = None,
    ) -> Self:
        graph = train.roads.successors()
        vectors = settings.node2vec.embed(*graph, width=settings.width, seed=seed)
        return cls(settings, train.roads, vectors, device=device)

    def examples(self, trips: Trajectories) -> MatchingExamples:
        """Trips without labels can be matched, but not trained on."""
        settings = self.settings
        return MatchingExamples.of(
            trips,
            self.roads,
            candidates=settings.candidates,
            radius_m=settings.radius_m,
            kept_share=settings.kept_share,
        )

    def recipe(self, validation: MatchingExamples) -> unlearn.Recipe:
        settings = self.settings
        return unlearn.Recipe(
            epochs=settings.epochs,
            batch_size=settings.batch_size,
            lr=settings.lr,
            init=self.new_model,
            optimizer=partial(torch.optim.AdamW, fused=True),
            validation=validation,
            patience=settings.patience,
            curriculum=self._curriculum,
        )

    def predict(
        self, model: nn.Module, examples: MatchingExamples, *, seed: int = 0
    ) -> MatchedPoints:
        return self.match(model, examples, *_sparse_input(examples, seed))

    def match_trips(self, model: nn.Module, trips: Trajectories) -> MatchedPoints:
        """Match every point of any trips."""
        return self.match(model, self.examples(trips), np.arange(trips.n_points), trips.offsets)

    def match(
        self, model: nn.Module, examples: MatchingExamples, points: Ints, offsets: Ints
    ) -> MatchedPoints:
        """Match the trips that these points of the examples' ``source`` form."""
        require_trips(len(offsets) - 1)
        logits = []
        with evaluating(model) as device:
            for trips in chunks(offsets, _POINTS_PER_CHUNK):
                within, bounds = ragged.gather(offsets, trips)
                batch = unlearn.move(examples.batch_of(points[within], bounds), device)
                logits.append(model(batch).cpu())

        counts = examples.candidate_offsets[points + 1] - examples.candidate_offsets[points]
        table = torch.full((len(points), self.settings.candidates), -torch.inf)
        table[torch.from_numpy(np.arange(table.shape[1]) < counts[:, None])] = torch.cat(logits)
        best = examples.matches(points, table.argmax(dim=1).numpy())
        return MatchedPoints(points, offsets, *best, table.sigmoid_().numpy())

    def baselines(self, examples: MatchingExamples, *, seed: int = 0) -> dict[str, MatchedPoints]:
        points, offsets = _sparse_input(examples, seed)
        nearest = MatchedPoints(points, offsets, *examples.matches(points, 0))
        source = examples.source
        sparse = Trajectories(
            lon=source.lon[points],
            lat=source.lat[points],
            time=source.time[points],
            offsets=offsets,
            trip_ids=source.trip_ids[examples.rows],
        )
        found = trajdata.match(sparse, self.roads)
        hmm = replace(
            nearest,
            edge=np.where(found.edge >= 0, found.edge, nearest.edge),
            fraction=np.where(found.edge >= 0, found.fraction, nearest.fraction),
        )
        return {"Nearest edge": nearest, "HMM": hmm}

    def rows_used(self, examples: MatchingExamples) -> dict[str, Ints]:
        by_trip = examples.candidate_offsets[examples.source.offsets]
        in_set = np.isin(np.arange(len(examples.source)), examples.rows)
        edges = np.unique(examples.edge[in_set.repeat(np.diff(by_trip))])
        return {"edges.weight": edges.astype(np.int64)}

    def _build(self) -> MMA:
        return MMA(torch.from_numpy(self.edge_vectors), self.settings)

    def _curriculum(self, examples: MatchingExamples, progress: float) -> MatchingExamples:
        if progress == 1:
            return examples  # Even where the schedule is too short to get there.
        settings = self.settings
        decay = settings.kept_share_decay ** (progress * settings.epochs)
        share = max(settings.first_kept_share * decay, settings.kept_share)
        return replace(examples, kept_share=share)


def _sparse_input(examples: MatchingExamples, seed: int) -> tuple[Ints, Ints]:
    return examples.sparse_points(np.arange(len(examples)), np.random.default_rng(seed))
