"""A map of where the points lie, over the roads."""

import math
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from trajdata import Box, RoadNetwork, Trajectories, replacing

_MAX_POINTS = 200_000


def draw_map(trips: Trajectories, roads: RoadNetwork | None, path: str | Path) -> None:
    """Save the map, without the farthest points: a stray fix would shrink the city to a dot."""
    step = math.ceil(trips.n_points / _MAX_POINTS)
    lon, lat = trips.lon[::step], trips.lat[::step]
    box = Box.of(lon, lat, trim=0.002 if len(lon) > 1000 else 0)
    shown = box.contains(lon, lat)

    figure = Figure(figsize=(10, 8), dpi=150, layout="constrained")
    axes = figure.subplots()
    if roads is not None:
        broken = (np.insert(axis, roads.offsets[1:-1], np.nan) for axis in (roads.lon, roads.lat))
        axes.plot(*broken, color="0.55", linewidth=0.4, rasterized=True)
    size = float(np.clip(400 / math.sqrt(len(lon)), 1, 6))
    axes.plot(
        lon[shown], lat[shown], ".", ms=size, mew=0, color="#c2410c", alpha=0.5, rasterized=True
    )
    axes.set_aspect(1 / max(math.cos(math.radians(box.centre[1])), 0.05))
    axes.ticklabel_format(useOffset=False)
    title = f"{len(trips):,} trips; {shown.sum():,} of {trips.n_points:,} points shown"
    axes.set(title=title, xlabel="Longitude", ylabel="Latitude")
    with replacing(path) as partial:
        figure.savefig(partial, bbox_inches="tight")
