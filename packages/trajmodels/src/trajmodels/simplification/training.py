"""The training of each stage, and the rounds in which two of them teach each other."""

from dataclasses import replace
from typing import cast

import numpy as np
import torch
from torch import nn

import unlearn
from trajdata import Trajectories
from trajmodels.simplification import diffusion, importance, tbert
from trajmodels.simplification.diffusion import Diffusion, Simplifications
from trajmodels.simplification.examples import SimplificationExamples
from trajmodels.simplification.gnn import GNN
from trajmodels.simplification.grid import Grid
from trajmodels.simplification.settings import (
    DiffusionSettings,
    GnnSettings,
    SimplificationSettings,
    TBertSettings,
)
from trajmodels.simplification.tbert import CellExamples, TBert
from trajmodels.task import Device, Progress, seeded


def recipe_of(
    stage: TBertSettings | GnnSettings | DiffusionSettings, anneal: bool
) -> unlearn.Recipe:
    schedule = unlearn.WarmupCosine(warmup_share=0.05, final_share=0.05) if anneal else None
    return unlearn.Recipe(stage.epochs, stage.batch_size, stage.lr, schedule=schedule)


def train_tbert(
    train: Trajectories,
    validation: Trajectories,
    grid: Grid,
    settings: SimplificationSettings,
    seed: int,
    device: Device,
    progress: Progress | None = None,
) -> TBert:
    """node2vec on the moves between cells, then T-BERT from those vectors."""
    cells = settings.node2vec.embed(*grid.transitions(train), width=settings.tbert.width, seed=seed)
    with seeded(seed):
        model = TBert(torch.from_numpy(cells), settings.tbert)
    held_out = CellExamples.of(validation, grid, settings)
    result = unlearn.train(
        CellExamples.of(train, grid, settings),
        adapter=tbert.ADAPTER,
        recipe=replace(recipe_of(settings.tbert, settings.anneal), validation=held_out),
        model=model,
        seed=seed,
        device=device,
        progress=progress,
    )
    return cast(TBert, result.model)


def learn_mutually(
    examples: SimplificationExamples,
    settings: SimplificationSettings,
    seed: int,
    device: Device,
    progress: Progress | None = None,
) -> Diffusion:
    """In each round a fresh GNN learns from the last picks, and the diffusion model from that GNN.

    Whatever picks the examples come with are ignored.
    """
    seeds = np.random.default_rng(seed).integers(2**31, size=settings.rounds).tolist()
    with seeded(seed):
        teacher = Diffusion(settings.diffusion)
    picked = np.zeros_like(examples.picked)
    for done, round_seed in enumerate(seeds):
        if done:
            picked = teacher.pick(examples)
        with seeded(round_seed):
            gnn: nn.Module = GNN(settings.tbert.width, settings.gnn)
        gnn = unlearn.train(
            replace(examples, picked=picked),
            adapter=importance.ADAPTER,
            recipe=recipe_of(settings.gnn, settings.anneal),
            model=gnn,
            seed=round_seed,
            device=device,
        ).model
        result = unlearn.train(
            Simplifications.of(examples, importance.importance(gnn, examples), settings.diffusion),
            adapter=diffusion.ADAPTER,
            recipe=recipe_of(settings.diffusion, settings.anneal),
            model=teacher,
            seed=round_seed,
            device=device,
        )
        teacher = cast(Diffusion, result.model)
        if progress is not None:
            progress((done + 1) / settings.rounds)
    return teacher
