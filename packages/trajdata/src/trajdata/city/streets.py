"""An irregular street network, made by bending and thinning a lattice."""

import numpy as np
from scipy.sparse import coo_array, csgraph

from trajdata.arrays import Floats, Ints
from trajdata.geometry import Projection
from trajdata.network import ROAD_CLASSES, RoadNetwork

# In the open Atlantic, so that nobody takes it for a real place.
_SITE = Projection(lon=-14.0, lat=44.0)
_BLOCK_M = 125.0
_VERTICES = 5
_PRIMARY, _SECONDARY, _TERTIARY, _RESIDENTIAL, _LIVING_STREET = (
    ROAD_CLASSES.index(name)
    for name in ("primary", "secondary", "tertiary", "residential", "living_street")
)
_CLASS_OF_LINE = np.array([_RESIDENTIAL] * 12)
_CLASS_OF_LINE[[2, 5, 8, 11]] = _PRIMARY, _TERTIARY, _SECONDARY, _TERTIARY


def generate_streets(size_m: float, rng: np.random.Generator) -> RoadNetwork:
    """A strongly connected network about ``size_m`` across."""
    n = round(size_m / _BLOCK_M) + 1
    node_xy = _junctions(n, size_m, rng)
    source, target, road_class, direction = _streets(n, rng)

    # The outskirts are ragged, and a few parks have main roads only.
    middle = (node_xy[source] + node_xy[target]) / 2
    angle = np.arctan2(middle[:, 1], middle[:, 0])
    outline_m = size_m * (0.55 + 0.05 * np.sin(3 * angle + rng.uniform(0, 2 * np.pi)))
    in_park = _waves(middle, 1_300, rng) > 1.35
    missing = (road_class >= _RESIDENTIAL) & (in_park | (rng.random(len(source)) < 0.14))
    built = ~missing & (np.hypot(*middle.T) < outline_m)

    lines = _curves(node_xy[source], node_xy[target], road_class, rng)
    forward, backward = built & (direction >= 0), built & (direction <= 0)
    lines = np.concatenate([lines[forward], lines[backward, ::-1]])
    road_class = np.concatenate([road_class[forward], road_class[backward]])
    source, target = (
        np.concatenate([source[forward], target[backward]]),
        np.concatenate([target[forward], source[backward]]),
    )

    links = coo_array((np.ones(len(source)), (source, target)), shape=(n * n, n * n))
    part = csgraph.connected_components(links, connection="strong")[1]
    in_core = part == np.bincount(part).argmax()
    # Shuffled, or the lower edge of a two-way street would always point east or north.
    edges = rng.permutation(np.flatnonzero(in_core[source] & in_core[target]))
    lon, lat = _SITE.to_degrees(lines[edges].reshape(-1, 2))
    return RoadNetwork(
        edge_ids=np.arange(len(edges)).astype(str).astype(object),
        source=source[edges],
        target=target[edges],
        lon=lon.round(7),
        lat=lat.round(7),
        offsets=np.arange(len(edges) + 1) * _VERTICES,
        road_class=road_class[edges],
    )


def _junctions(n: int, size_m: float, rng: np.random.Generator) -> Floats:
    """An n × n lattice with uneven blocks, bent at a large scale and shaken at a small one."""
    lines = np.cumsum(rng.uniform(0.5, 1.5, (2, n)), axis=1)
    lines = size_m * ((lines - lines[:, :1]) / np.ptp(lines, axis=1, keepdims=True) - 0.5)
    xy = np.stack(np.meshgrid(*lines, indexing="ij"), axis=-1).reshape(-1, 2)
    bend = np.column_stack([_waves(xy, 2_500, rng), _waves(xy, 2_500, rng)])
    return np.asarray(xy + 90 * bend + rng.uniform(-22, 22, xy.shape))


def _streets(n: int, rng: np.random.Generator) -> tuple[Ints, Ints, Ints, Ints]:
    """Each street's two nodes, its class, and its direction: 1 or -1 if one-way, else 0."""
    node = np.arange(n * n).reshape(n, n)
    lines = np.concatenate([node, node.T])
    line_class = _CLASS_OF_LINE[np.arange(2 * n) % n % len(_CLASS_OF_LINE)]
    road_class = np.repeat(line_class, n - 1)
    # A side street keeps its direction for several blocks.
    runs = rng.choice([-1, 0, 1], (2 * n, n // 4 + 1), p=[0.3, 0.4, 0.3])
    direction = runs[:, np.arange(n - 1) // 4].ravel() * (road_class >= _TERTIARY)

    avenue = node.diagonal()
    cuts_across = rng.random((n - 1, n - 1)) < 0.06
    np.fill_diagonal(cuts_across, False)
    n_alleys = int(cuts_across.sum())
    return (
        np.concatenate([lines[:, :-1].ravel(), avenue[:-1], node[1:, :-1][cuts_across]]),
        np.concatenate([lines[:, 1:].ravel(), avenue[1:], node[:-1, 1:][cuts_across]]),
        np.concatenate([road_class, np.full(n - 1, _PRIMARY), np.full(n_alleys, _LIVING_STREET)]),
        np.concatenate([direction, np.zeros(n - 1 + n_alleys, dtype=np.int64)]),
    )


def _curves(start: Floats, end: Floats, road_class: Ints, rng: np.random.Generator) -> Floats:
    """Vertices of shape (streets, vertices, 2). Side streets bow more than main roads."""
    t = np.linspace(0, 1, _VERTICES)[:, None]
    bow = rng.normal(0, np.where(road_class >= _RESIDENTIAL, 0.07, 0.02))
    sideways = (end - start)[:, ::-1] * [-1, 1] * bow[:, None]
    return (1 - t) * start[:, None] + t * end[:, None] + 4 * t * (1 - t) * sideways[:, None]


def _waves(xy: Floats, wavelength_m: float, rng: np.random.Generator) -> Floats:
    """A smooth random field with a variance of 1."""
    waves = rng.normal(0, np.sqrt(2) * np.pi / wavelength_m, (2, 8))
    return np.asarray(np.sin(xy @ waves + rng.uniform(0, 2 * np.pi, 8)).sum(axis=1) / 2)
