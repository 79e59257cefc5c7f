"""Tasks at the paper's sizes. Their earlier stages are hardly trained: a step costs the same."""

from dataclasses import replace

import numpy as np

import trajdata
from trajmodels import Matching, Recovery, Similarity, Simplification

POINTS_TO_SIMPLIFY = 500


def first(trips, count):
    return trips.take(np.arange(min(count, len(trips))))


def similarity(trips):
    settings = replace(Similarity.presets["paper"], epochs=1)
    trips, _ = Similarity.select(trips, None, settings)
    return Similarity.pretrain(trips, trips, settings), trips


def _brief(settings):
    walks = replace(settings.node2vec, walks_per_node=1, walk_length=10)
    return replace(settings, node2vec=walks, epochs=1)


def matching(labelled, **changes):
    settings = replace(_brief(Matching.presets["paper"]), **changes)
    return Matching.pretrain(labelled, labelled, settings), labelled


def recovery(labelled):
    paper = Recovery.presets["paper"]
    settings = replace(paper, matching=_brief(paper.matching), epochs=1)
    return Recovery.pretrain(first(labelled, 2000), first(labelled, 1), settings), labelled


def simplification(trips, n_trips, epochs):
    """On trips of 500 points. Few real ones are as long, so short ones are laid end to end."""
    points = np.arange(n_trips * POINTS_TO_SIMPLIFY) % trips.n_points
    long = trajdata.Trajectories(
        lon=trips.lon[points],
        lat=trips.lat[points],
        time=15.0 * np.arange(len(points)),
        offsets=POINTS_TO_SIMPLIFY * np.arange(n_trips + 1),
        trip_ids=np.arange(n_trips).astype(str).astype(object),
    )
    paper = Simplification.presets["paper"]
    settings = replace(
        paper,
        node2vec=replace(paper.node2vec, walks_per_node=1),
        tbert=replace(paper.tbert, epochs=1),
        gnn=replace(paper.gnn, epochs=epochs),
        diffusion=replace(paper.diffusion, epochs=1, sampling_steps=1),
        rounds=1,
    )
    return Simplification.pretrain(first(long, 4), first(long, 2), settings), long
