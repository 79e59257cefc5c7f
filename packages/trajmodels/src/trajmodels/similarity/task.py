"""The similarity task: a vector for each trip, such that like trips have a large dot product."""

import math
from dataclasses import dataclass
from typing import Self, cast

import numpy as np
from torch import nn

import trajdata
import unlearn
from trajdata import Box, Projection, RoadNetwork, Trajectories, ragged
from trajmodels.checks import require_points, require_trips
from trajmodels.examples import chunks
from trajmodels.similarity.examples import SimilarityExamples
from trajmodels.similarity.features import thin
from trajmodels.similarity.model import ADAPTER, BLUE
from trajmodels.similarity.settings import PRESETS, SimilaritySettings
from trajmodels.similarity.vectors import TripVectors, resample
from trajmodels.task import CPU, Device, Progress, Task, Trained, evaluating

# Tokens × width: enough to spread the cost of each call, and few enough for the cache.
_VALUES_PER_CHUNK = 1 << 19


@dataclass(frozen=True, eq=False, repr=False)
class Similarity(Task[SimilaritySettings, Trajectories, SimilarityExamples, TripVectors]):
    """BLUE. Its one pre-trained stage is the box that coordinates are scaled to."""

    model_name = "BLUE"
    presets = PRESETS
    learned_stages = ("the bounding box",)
    outlives_stages = True
    adapter = ADAPTER

    settings: SimilaritySettings
    box: Box

    @classmethod
    def select(
        cls,
        trips: Trajectories,
        roads: RoadNetwork | None,
        settings: SimilaritySettings,
        *,
        seed: int = 0,
    ) -> tuple[Trajectories, dict[str, int]]:
        usable, dropped = trajdata.clean(
            trips, min_points=2, max_speed_m_s=math.inf, min_length_m=settings.min_length_m
        )
        thinned = thin(usable, settings.max_points)
        if count := usable.n_points - thinned.n_points:
            dropped[f"points thinned out of trips with more than {settings.max_points}"] = count
        return thinned, dropped

    @classmethod
    def pretrain(
        cls,
        train: Trajectories,
        validation: Trajectories,
        settings: SimilaritySettings,
        *,
        seed: int = 0,
        base: Trained | None = None,
        device: Device = CPU,
        progress: Progress | None = None,
    ) -> Self:
        require_points(train)
        return cls(settings, Box.of(train.lon, train.lat, trim=settings.box_trim), device=device)

    def examples(self, trips: Trajectories) -> SimilarityExamples:
        return SimilarityExamples.of(trips, box=self.box, max_points=self.settings.max_points)

    def recipe(self, validation: SimilarityExamples) -> unlearn.Recipe:
        settings = self.settings
        return unlearn.Recipe(
            epochs=settings.epochs,
            batch_size=settings.batch_size,
            lr=settings.lr,
            init=self.new_model,
            schedule=unlearn.WarmupCosine(settings.warmup_share, settings.final_lr_share),
            validation=validation,
        )

    def predict(
        self, model: nn.Module, examples: SimilarityExamples, *, seed: int = 0
    ) -> TripVectors:
        require_trips(len(examples))
        # Trips of like length go together, so that a GPU's attention has little to pad.
        counts, width = examples.token_counts, self.settings.width
        order = np.argsort(counts, kind="stable")
        vectors = np.empty((len(examples), width), dtype=np.float32)
        with evaluating(model) as device:
            for part in chunks(ragged.offsets_of(counts[order] * width), _VALUES_PER_CHUNK):
                batch = unlearn.move(examples.encoder_batch(order[part]), device)
                vectors[order[part]] = cast(BLUE, model).embed(batch).cpu().numpy()
        return TripVectors(vectors)

    def baselines(self, examples: SimilarityExamples, *, seed: int = 0) -> dict[str, TripVectors]:
        return {"16-point resampling": resample(examples.trips, Projection(*self.box.centre))}

    def _build(self) -> BLUE:
        return BLUE(self.settings)
