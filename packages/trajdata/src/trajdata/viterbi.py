"""The Viterbi pass of the map matcher. Costs are negative log-likelihoods."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from trajdata.arrays import Bools, Floats, Ints
from trajdata.graph import Graph, Workspace, search
from trajdata.routes import BACKWARD_M


class Lattice(NamedTuple):
    """The points that have candidates, and what the model needs to know of them.

    Attributes:
        xy, time: Per point.
        offsets: The runs of points that may be joined by a route.
        edge: Per point and candidate, padded with -1.
        along_m: How far along its edge a candidate lies.
        emission: The cost of a candidate's distance from its point.
        weight: Per point, how much it counts, up to 1. It scales the cost of staying on an edge
            and of a skip, and is already part of the emission.
    """

    xy: Floats
    time: Floats
    offsets: Ints
    edge: Ints
    along_m: Floats
    emission: Floats
    weight: Floats


class Costs(NamedTuple):
    """The price of everything but emissions.

    A move costs |route − straight line| / β, where β = ``beta_m`` + ``beta_m_s`` × seconds, up to
    ``max_beta_m``. Leaving a point out costs ``skip``, and starting afresh costs ``restart``.
    Changing edges in the middle of a stop costs up to ``creep`` more.
    """

    beta_m: float
    beta_m_s: float
    max_beta_m: float
    skip: float
    restart: float
    creep: float


class _Table(NamedTuple):
    """Working memory. The first three are per point and candidate, the others per candidate.

    Attributes:
        total: The least cost of a sequence that ends here.
        parent: That sequence's previous state, as point × k + candidate; -1 at its start.
        joined: Whether a route leads here from the parent.
        stays_from: The earlier candidate that gets here along one edge, and so by no lap; or -1.
        settled: Whether no move from the earlier point can improve this candidate any more.
        starts_m, goals, limits_m: The arguments of a search.
        slots: The candidate that each of those goals stands for.
    """

    total: Floats
    parent: Ints
    joined: Bools
    stays_from: Ints
    settled: Bools
    starts_m: Floats
    goals: Ints
    limits_m: Floats
    slots: Ints


def decode(graph: Graph, space: Workspace, lattice: Lattice, costs: Costs) -> tuple[Ints, Bools]:
    """Each point's candidate (-1 for an outlier), and for every candidate whether it is joined."""
    n_points, k = shape = lattice.edge.shape
    table = _Table(
        total=np.empty(shape),
        parent=np.empty(shape, dtype=np.int64),
        joined=np.empty(shape, dtype=np.bool_),
        stays_from=np.empty(k, dtype=np.int64),
        settled=np.empty(k, dtype=np.bool_),
        starts_m=np.empty(k),
        goals=np.empty(k, dtype=np.int64),
        limits_m=np.empty(k),
        slots=np.empty(k, dtype=np.int64),
    )
    chosen = np.full(n_points, -1)
    _choose(graph, space, lattice, costs, table, chosen)
    return chosen, table.joined


@njit(cache=True, nogil=True, error_model="numpy")
def _choose(
    graph: Graph, space: Workspace, lattice: Lattice, costs: Costs, table: _Table, chosen: Ints
) -> None:
    """Write each point's candidate into ``chosen``, leaving skipped points as they are."""
    offsets, edge, total, parent = lattice.offsets, lattice.edge, table.total, table.parent
    k = edge.shape[1]
    for run in range(len(offsets) - 1):
        best_state, best, best_before = -1, 0.0, 0.0
        for point in range(offsets[run], offsets[run + 1]):
            n = _n_candidates(edge, point)
            for j in range(n):
                total[point, j] = best + costs.restart + lattice.emission[point, j]
                parent[point, j], table.joined[point, j] = best_state, False
            least = total[point, 0]

            for earlier in range(point - 1, max(point - 2, offsets[run]) - 1, -1):
                # In a stop, a skip must be cheaper than a lap around the stray point.
                skipped = (point - 1 - earlier) * costs.skip * max(lattice.weight[point - 1], 0.25)
                if skipped and least <= best_before + skipped:
                    break  # the last two points fit well: neither is an outlier
                least = _move(graph, space, lattice, costs, table, earlier, point, skipped, least)

            best_before, best = best, least
            for j in range(n - 1, -1, -1):
                if total[point, j] == least:
                    best_state = point * k + j

        while best_state >= 0:
            chosen[best_state // k] = best_state % k
            best_state = parent[best_state // k, best_state % k]


@njit(cache=True, nogil=True, error_model="numpy")
def _move(
    graph: Graph,
    space: Workspace,
    lattice: Lattice,
    costs: Costs,
    table: _Table,
    earlier: int,
    point: int,
    skipped: float,
    least: float,
) -> float:
    """Lower the point's totals by moves from an earlier point, and return the least of them.

    Because any sequence may restart from the best one, a state that costs ``restart`` more than
    the least is of no use. That bounds every route search without changing the result.

    One search starts from all the earlier candidates, each set back by β × its total. It finds
    the least total + (route − straight line) / β, which is the true cost unless the route is
    shorter than the line. Only for such goals does each candidate then get a search of its own.
    """
    xy, time, _, edge, along_m, emission, weight = lattice
    total, parent, joined, stays_from, settled, starts_m, goals, limits_m, slots = table
    x, y = xy[point, 0], xy[point, 1]
    straight_m = math.sqrt((xy[earlier, 0] - x) ** 2 + (xy[earlier, 1] - y) ** 2)
    beta_m = min(costs.beta_m + costs.beta_m_s * abs(time[point] - time[earlier]), costs.max_beta_m)
    moving = max(weight[earlier], weight[point])
    k, n_origins, n = edge.shape[1], _n_candidates(edge, earlier), _n_candidates(edge, point)

    for j in range(n):
        stays_from[j], settled[j] = -1, False
    for i in range(n_origins):
        rest_m = graph.cost_m[edge[earlier, i]] - along_m[earlier, i]
        starts_m[i] = beta_m * (total[earlier, i] + skipped) + rest_m
        for j in range(n):
            forward_m = along_m[point, j] - along_m[earlier, i]
            if edge[point, j] == edge[earlier, i] and forward_m >= -BACKWARD_M:
                stays_from[j] = i
                move = moving * abs(forward_m - straight_m) / beta_m
                cost = total[earlier, i] + skipped + move + emission[point, j]
                if cost < total[point, j]:
                    total[point, j], least = cost, min(least, cost)
                    parent[point, j], joined[point, j] = earlier * k + i, True

    for alone in range(-1, n_origins):
        together = alone < 0
        first, stop = (0, n_origins) if together else (alone, alone + 1)
        n_goals = 0
        for j in range(n):
            to_beat = min(total[point, j], least + costs.restart) - emission[point, j]
            if together or (not settled[j] and total[earlier, alone] + skipped < to_beat):
                slots[n_goals], goals[n_goals] = j, edge[point, j]
                limits_m[n_goals] = beta_m * to_beat + straight_m - along_m[point, j]
                n_goals += 1
        if n_goals == 0:
            continue
        origins = edge[earlier, first:stop]
        search(graph, space, origins, starts_m[first:stop], x, y, goals[:n_goals], limits_m)

        for slot in range(n_goals):
            j, goal = slots[slot], goals[slot]
            if space.cost_m[goal] > limits_m[slot]:
                settled[j] = together
                continue
            i = first + space.root[goal]
            if i != stays_from[j]:
                path_m = space.cost_m[goal] - beta_m * (total[earlier, i] + skipped)
                detour_m = path_m + along_m[point, j] - straight_m
                settled[j] = together and detour_m >= 0
                move = abs(detour_m) / beta_m + (1 - moving) * costs.creep
                cost = total[earlier, i] + skipped + move + emission[point, j]
                if cost < total[point, j]:
                    total[point, j], least = cost, min(least, cost)
                    parent[point, j], joined[point, j] = earlier * k + i, True
    return least


@njit(cache=True, nogil=True)
def _n_candidates(edge: Ints, point: int) -> int:
    n = 0
    while n < edge.shape[1] and edge[point, n] >= 0:
        n += 1
    return n
