"""The Viterbi pass of the map matcher. Costs are negative log-likelihoods."""

import math
from typing import NamedTuple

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


class Table(NamedTuple):
    """Working memory. The first three are per point and candidate, the others per candidate.

    Attributes:
        total: The least cost of a sequence that ends here.
        parent: That sequence's previous state, as point × k + candidate; -1 at its start.
        joined: Whether a route leads here from the parent.
    """

    total: Floats
    parent: Ints
    joined: Bools
    slots: Ints
    goals: Ints
    limits_m: Floats


@njit(cache=True, nogil=True, error_model="numpy")
def decode(
    graph: Graph,
    space: Workspace,
    lattice: Lattice,
    costs: Costs,
    table: Table,
    chosen: Ints,
) -> None:
    """Write each point's candidate into ``chosen``, leaving skipped points as they are.

    Because any sequence may restart from the best one, a state that costs ``restart`` more than
    the best is of no use. That bounds every route search without changing the result. Skipping a
    point is tried only where the sequence through it has grown dearer than a skip.
    """
    xy, time, offsets, edge, along_m, emission, weight = lattice
    total, parent, joined, slots, goals, limits_m = table
    k = edge.shape[1]
    for run in range(len(offsets) - 1):
        first = offsets[run]
        best_state, best, best_before = -1, 0.0, 0.0
        for point in range(first, offsets[run + 1]):
            x, y = xy[point, 0], xy[point, 1]
            n = 0
            while n < k and edge[point, n] >= 0:
                total[point, n] = best + costs.restart + emission[point, n]
                parent[point, n], joined[point, n] = best_state, False
                n += 1
            least = total[point, 0]

            for earlier in range(point - 1, max(point - 2, first) - 1, -1):
                # In a stop, a skip must be cheaper than a lap around the stray point.
                skipped = (point - 1 - earlier) * costs.skip * max(weight[point - 1], 0.25)
                if skipped and least <= best_before + skipped:
                    break  # the last two points fit well: neither is an outlier
                straight_m = math.sqrt((xy[earlier, 0] - x) ** 2 + (xy[earlier, 1] - y) ** 2)
                beta_m = costs.beta_m + costs.beta_m_s * abs(time[point] - time[earlier])
                beta_m = min(beta_m, costs.max_beta_m)
                moving = max(weight[earlier], weight[point])
                for i in range(k):
                    origin = edge[earlier, i]
                    if origin < 0:
                        break
                    so_far = total[earlier, i] + skipped
                    rest_m = graph.cost_m[origin] - along_m[earlier, i]

                    # The candidates that this one could improve, and by how long a route.
                    n_open = n_goals = 0
                    for j in range(n):
                        slack = min(total[point, j], least + costs.restart)
                        slack -= so_far + emission[point, j]
                        if slack <= 0:
                            continue
                        limit_m = straight_m + beta_m * slack - rest_m - along_m[point, j]
                        forward_m = along_m[point, j] - along_m[earlier, i]
                        if edge[point, j] != origin or forward_m < -BACKWARD_M:
                            if limit_m < 0:
                                continue
                            goals[n_goals], limits_m[n_goals] = edge[point, j], limit_m
                            n_goals += 1
                        slots[n_open] = j
                        n_open += 1
                    if n_goals:
                        search(graph, space, origin, x, y, goals[:n_goals], limits_m)

                    for slot in range(n_open):
                        j = slots[slot]
                        route_m = along_m[point, j] - along_m[earlier, i]
                        if edge[point, j] == origin and route_m >= -BACKWARD_M:
                            move = moving * abs(route_m - straight_m) / beta_m
                        else:
                            route_m = rest_m + space.cost_m[edge[point, j]] + along_m[point, j]
                            move = abs(route_m - straight_m) / beta_m + (1 - moving) * costs.creep
                        cost = so_far + move + emission[point, j]
                        if cost < total[point, j]:
                            total[point, j] = cost
                            parent[point, j], joined[point, j] = earlier * k + i, True
                            least = min(least, cost)

            best_before, best = best, least
            for j in range(n - 1, -1, -1):
                if total[point, j] == least:
                    best_state = point * k + j

        while best_state >= 0:
            chosen[best_state // k] = best_state % k
            best_state = parent[best_state // k, best_state % k]
