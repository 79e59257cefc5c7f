"""The report's two kinds of figure, as SVG that goes straight into the page."""

import io
import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple
from xml.etree import ElementTree

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.ticker import MultipleLocator
from matplotlib.transforms import Bbox

from trajdata.arrays import Floats
from trajmu.report.leaks import tone
from trajmu.report.maps import TripMap
from trajmu.results.cells import Cells, labels
from trajmu.results.findings import quality
from trajmu.results.measures import Measure, figure, time_share
from trajmu.results.names import printable

#: The page's style sheet gets these too.
COLOURS = {
    "ink": "#1f2933",
    "muted": "#5f6b76",
    "rule": "#d9dee3",
    "no-trace-found": "#0f766e",
    "inconclusive": "#6b7280",
    "flagged": "#c2410c",
}
_FONT_PT = 9
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "trajmu",
    "text.parse_math": False,
    "font.size": _FONT_PT,
    "text.color": COLOURS["ink"],
    "axes.edgecolor": COLOURS["rule"],
    "axes.labelcolor": COLOURS["muted"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.color": COLOURS["rule"],
    "ytick.color": COLOURS["rule"],
    "xtick.labelcolor": COLOURS["muted"],
    "ytick.labelcolor": COLOURS["muted"],
}
_LONGEST_LABEL = 24
_LEAST_COST = 1e-4
_LABEL_GAPS_PT = range(6, 90, 9)
_DIRECTIONS = [(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1)]


class _Point(NamedTuple):
    label: str
    cost: float
    auc: float
    low: float
    high: float
    colour: str
    filled: bool


def leak_chart(cells: Cells) -> str | None:
    """Each method's audit against its time, or None where no method has both."""
    points = [p for name in labels(cells) if name != "original" and (p := _point(cells, name))]
    if not points:
        return None
    original = Measure(cells, figure("audit", "auc")).mean("original")
    heights = [0.45, 0.55, original or 0.5, *(end for p in points for end in (p.low, p.high))]
    bottom, top = min(heights), max(heights)
    left, right = min(p.cost for p in points) / 2.2, max(p.cost for p in points) * 2

    with _drawing():
        chart = Figure(figsize=(4.4, 3.9), dpi=72)
        axes = chart.add_axes((0.125, 0.115, 0.865, 0.875), xscale="log", xlim=(left, right))
        axes.set_ylim(bottom - 0.05 * (top - bottom), top + 0.1 * (top - bottom))
        steps = (1, 3) if right / left < 1000 else (1,)
        ticks = [s * 10.0**power for power in range(-4, 3) for s in steps]
        ticks = [tick for tick in ticks if left <= tick <= right]
        axes.set_xticks(ticks, [f"{100 * tick:g}%" for tick in ticks])
        axes.minorticks_off()
        axes.yaxis.set_major_locator(MultipleLocator(0.1 if top - bottom > 0.25 else 0.05))
        axes.set(xlabel="Time, as a share of Retrain's", ylabel="Leak (audit AUC)")

        taken = [_level(axes, 0.5, "solid")]
        if original is not None:
            taken.append(_level(axes, original, "dashed"))
            taken.append(_label(axes, "Original", (right, original), (-20, 7), COLOURS["muted"]))
        _draw_points(axes, points, taken)
        return _svg(chart)


def _level(axes: Axes, auc: float, style: str) -> Bbox:
    """Draw a line across, and return a box so thin that labels avoid it only if that is easy."""
    axes.axhline(auc, color=COLOURS["muted"], lw=0.7, ls=style)
    return Bbox.from_bounds(0, axes.transData.transform((1, auc))[1], axes.bbox.x1, 0.05)


def _point(cells: Cells, name: str) -> _Point | None:
    readings = (time_share, *(figure("audit", key) for key in ("auc", "low", "high")))
    cost, auc, low, high = (Measure(cells, read).mean(name) for read in readings)
    if cost is None or auc is None or low is None or high is None:
        return None
    label = printable(labels(cells)[name])
    if len(label) > _LONGEST_LABEL:
        label = f"{label[:9]}…{label[10 - _LONGEST_LABEL :]}"
    colour = COLOURS[tone(cells, name)]
    kept = quality(cells, name) == "kept"
    return _Point(label, max(cost, _LEAST_COST), auc, low, high, colour, kept)


def _draw_points(axes: Axes, points: Sequence[_Point], taken: list[Bbox]) -> None:
    _, cost, auc, low, high, colours, filled = zip(*points, strict=True)
    axes.vlines(cost, low, high, colors=colours, lw=1, alpha=0.3)
    faces = [colour if full else "white" for colour, full in zip(colours, filled, strict=True)]
    axes.scatter(cost, auc, s=30, c=faces, edgecolors=colours, linewidths=1.2, zorder=3)

    places = axes.transData.transform(np.column_stack([cost, auc]))
    taken += [Bbox.from_bounds(x - 4, y - 4, 8, 8) for x, y in places]
    crowding = np.exp(-np.linalg.norm(places[:, None] - places, axis=2) / 30).sum(axis=1)
    for index in np.argsort(-crowding):
        point = points[index]
        others = np.delete(places, index, axis=0)
        offset, line = _free_place(places[index], _size(point.label), taken, others, axes.bbox)
        taken.append(_label(axes, point.label, (point.cost, point.auc), offset, line=line))


def _size(label: str) -> tuple[float, float]:
    """An estimate in points, since the reader's browser chooses the font."""
    return _FONT_PT * (0.5 * len(label) + 0.2 * sum(map(str.isupper, label))), _FONT_PT + 1


def _free_place(
    at: Floats, size: tuple[float, float], taken: list[Bbox], others: Floats, frame: Bbox
) -> tuple[tuple[float, float], bool]:
    """The offset of the best place for a point's label, and whether it needs a line to the point.

    It is near, covers nothing that is ``taken``, and isn't mistaken for one of the ``others``.
    """
    gap = np.repeat(_LABEL_GAPS_PT, len(_DIRECTIONS))
    direction = np.tile(_DIRECTIONS, (len(_LABEL_GAPS_PT), 1))
    half = np.divide(size, 2)
    offsets = direction * (half + (gap / np.hypot(*direction.T))[:, None])
    low, high = (at + offsets - half)[:, None], (at + offsets + half)[:, None]

    boxes = np.array([box.get_points() for box in taken])
    overlap = np.minimum(high, boxes[:, 1]) - np.maximum(low, boxes[:, 0])
    covered = overlap.clip(0).prod(axis=2).sum(axis=1)
    outside = np.sum((low < frame.min) | (high > frame.max), axis=(1, 2))
    mistakable = np.sum(np.linalg.norm(others - others.clip(low, high), axis=2) < 9, axis=1)
    far = gap > gap[0]
    # A line straight up or down would hide in the interval's bar.
    hidden = far & (direction[:, 0] == 0)
    best = np.argmin(1e6 * outside + covered + 4 * mistakable + 4 * hidden + 0.25 * gap)
    return tuple(offsets[best]), bool(far[best] or mistakable[best])


def _label(
    axes: Axes,
    text: str,
    point: tuple[float, float],
    offset: tuple[float, float],
    colour: str = COLOURS["ink"],
    *,
    line: bool = False,
) -> Bbox:
    """Write ``text`` centred at an offset in points, and return the box that it takes."""
    at, half = axes.transData.transform(point), np.divide(_size(text), 2)
    box = Bbox([at + offset - half, at + offset + half])
    centre, edge = axes.transData.inverted().transform([at + offset, at.clip(box.min, box.max)])
    axes.text(centre[0], centre[1], text, color=colour, ha="center", va="center_baseline")
    if line:
        axes.plot(*zip(point, edge, strict=True), color=COLOURS["muted"], lw=0.4)
    return box


def trip_map(found: TripMap) -> str:
    """The forget set over the retain set, each the darker the more users crossed a square."""
    picture = np.ones((*found.forget.shape, 3))
    for levels, colour, strength in ((found.retain, "muted", 0.6), (found.forget, "flagged", 1)):
        share = levels / max(levels.max(), 1)
        cover = np.where(levels > 0, strength * (0.25 + 0.75 * share), 0)[..., None]
        picture += cover * (to_rgb(COLOURS[colour]) - picture)

    rows, columns = found.forget.shape
    side = 1.06 * max(rows, columns)
    with _drawing():
        chart = Figure(figsize=(4.4, 4.4), dpi=72)
        axes = chart.add_axes((0, 0, 1, 1))
        axes.set_axis_off()
        axes.imshow(picture, origin="lower", extent=(0, columns, 0, rows), interpolation="none")
        west, south = (columns - side) / 2, (rows - side) / 2
        axes.set(xlim=(west, west + side), ylim=(south, south + side))
        if len(found.centre):
            axes.plot(*found.centre, "+", color=COLOURS["ink"], ms=11, mew=1.5)

        bar_m = _round_length(side * found.square_m / 4)
        x, y = west + 0.04 * side, south + 0.04 * side
        axes.plot([x, x + bar_m / found.square_m], [y, y], color=COLOURS["ink"], lw=1)
        axes.text(x, y + 0.015 * side, f"{bar_m / 1000:g} km")
        return _svg(chart)


def _round_length(most_m: float) -> float:
    power = 10.0 ** math.floor(math.log10(most_m))
    return max(step * power for step in (1, 2, 5) if step * power <= most_m)


@contextmanager
def _drawing() -> Iterator[None]:
    """Free of the user's matplotlibrc, which might send names through TeX."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # The browser draws the text, with fonts of its own.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def _svg(chart: Figure) -> str:
    """As an element of HTML: no prologue, no namespaces, and no ids that would repeat."""
    file = io.StringIO()
    chart.savefig(file, format="svg", transparent=True, metadata={"Date": None})
    root = ElementTree.fromstring(file.getvalue())
    root[:] = [child for child in root if not child.tag.endswith("metadata")]
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
        element.attrib = {
            key.rpartition("}")[2]: " ".join(value.split())
            for key, value in element.attrib.items()
            if (element.tag, key) != ("g", "id")
        }
        element.tail = None
        if len(element):
            element.text = None
    return ElementTree.tostring(root, encoding="unicode")
