"""TRMMA's decoder: a GRU that places one missing point a step along the encoded route."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from trajmodels.nn import feed_forward
from trajmodels.recovery.additive import additive_scores
from trajmodels.recovery.batch import POINT_FEATURES, Choices, GapBatch, Labels
from trajmodels.recovery.settings import RecoverySettings

_LEAST_PROBABILITY = 1e-4


class Output(NamedTuple):
    """A logit per choice, and per missing point the leg picked and the fraction of its edge.

    The fraction is not yet held to the leg, nor the place to going forward: see :class:`Path`.
    """

    logits: Tensor
    leg: Tensor
    fraction: Tensor


class Path(NamedTuple):
    """Places that lie on the route and never go back along it."""

    leg: Tensor
    fraction: Tensor


@dataclass(frozen=True, eq=False)
class _Route:
    """All that the steps read and don't change."""

    # Per leg.
    states: Tensor
    keys: Tensor
    covered: Tensor
    # Per missing point: the part of the GRU's input that doesn't depend on the step before.
    known: Tensor
    # Per choice: when its leg starts and ends, counted from the point's time in units of drift.
    bounds: Tensor
    # Per choice: added to the bounds, it stretches the outermost legs to cover all time.
    beyond: Tensor


class Decoder(nn.Module):
    """The logit of a leg is its additive attention, plus the log-odds that a timetable gives it.

    The timetable gives each leg a share of the gap's time. A logistic curve around the point's
    own time says how likely each leg is. The network corrects the shares, and moves and widens the
    curve. The point is put at the median of the result, which has the least expected distance.
    """

    def __init__(self, settings: RecoverySettings) -> None:
        super().__init__()
        width, attention_width = settings.width, settings.attention_width
        self.destination = nn.Linear(width, width, bias=False)
        self.point = nn.Linear(POINT_FEATURES, width)
        self.previous_fraction = nn.Linear(1, width, bias=False)
        self.cell = nn.GRUCell(width, width)

        self.query = nn.Linear(width, attention_width)
        self.key = nn.Linear(width, attention_width, bias=False)
        self.score = nn.Linear(attention_width, 1, bias=False)
        self.delay = nn.Linear(width, 1, bias=False)
        self.curve = nn.Linear(width, 2)
        self.fraction = feed_forward(2 * width + 2, width, 1)

    def forward(
        self, states: Tensor, hidden: Tensor, batch: GapBatch, labels: Labels | None
    ) -> tuple[Output, Path]:
        """Decode from the legs' ``states`` and each gap's first ``hidden`` state.

        No gradient passes through what a step is told of the one before. So the steps are first
        taken without gradients, and then, if any are wanted, all are scored again at once.
        """
        route = self._route(states, batch)
        output, path, told = self._walk(route, hidden, batch, labels)
        if torch.is_grad_enabled():
            inputs = self._inputs(route, route.known, told)
            hiddens = []
            for step in inputs.split_with_sizes([p.stop - p.start for p, _ in batch.steps()]):
                hidden = self.cell(step, hidden[: len(step)])
                hiddens.append(hidden)
            output = self._emit(route, torch.cat(hiddens), batch.choices, slice(None))
        return output, path

    def _route(self, states: Tensor, batch: GapBatch) -> _Route:
        by_gap, choices = batch.by_gap, batch.choices
        share = by_gap.softmax(batch.travel_s.log() + self.delay(states).squeeze(1))
        running, starts = _running_sum(share, by_gap.spread(batch.leg_offsets[:-1]))
        end = (running[1:] - running.index_select(0, starts)).to(share)
        shares = torch.stack([end - share, end], dim=1).index_select(0, choices.leg)
        now, drift = batch.elapsed_share[choices.point, None], batch.drift[choices.point, None]
        beyond = torch.zeros_like(shares)
        beyond[choices.offsets[:-1], 0] = -torch.inf
        beyond[choices.offsets[1:] - 1, 1] = torch.inf

        destination = self.destination(states.index_select(0, batch.leg_offsets[1:] - 1))
        known = self.point(batch.point_features) + destination.index_select(0, batch.gap)
        return _Route(
            states, self.key(states), batch.covered, known, (shares - now) / drift, beyond
        )

    def _walk(
        self, route: _Route, hidden: Tensor, batch: GapBatch, labels: Labels | None
    ) -> tuple[Output, Path, Path]:
        """The output, the path, and the previous place that each point's step was told."""
        start = batch.leg_offsets[:-1]
        previous = Path(start, route.covered[start, 0])
        outputs, paths, told = [], [], []
        with torch.inference_mode():
            for points, pairs in batch.steps():
                running = points.stop - points.start
                previous = Path(previous.leg[:running], previous.fraction[:running])
                told.append(previous)
                hidden = self.cell(
                    self._inputs(route, route.known[points], previous), hidden[:running]
                )
                outputs.append(self._emit(route, hidden, batch.choices.part(points, pairs), pairs))
                previous = _advance(previous, outputs[-1], route.covered)
                paths.append(previous)
                if labels is not None:
                    forced = labels.forced[points]
                    previous = Path(
                        torch.where(forced, labels.leg[points], previous.leg),
                        torch.where(forced, labels.fraction[points], previous.fraction),
                    )
        return (
            Output(*map(torch.cat, zip(*outputs, strict=True))),
            Path(*map(torch.cat, zip(*paths, strict=True))),
            Path(*map(torch.cat, zip(*told, strict=True))),
        )

    def _inputs(self, route: _Route, known: Tensor, previous: Path) -> Tensor:
        inputs: Tensor = self.previous_fraction(previous.fraction[:, None])
        return inputs.add_(known).add_(route.states.index_select(0, previous.leg))

    def _emit(self, route: _Route, hidden: Tensor, choices: Choices, pairs: slice) -> Output:
        shift, sharpness = (
            self.curve(hidden).index_select(0, choices.point).split_with_sizes([1, 1], 1)
        )
        bounds = (route.bounds[pairs] - shift) * F.softplus(sharpness + 0.5)
        passed = (bounds + route.beyond[pairs]).sigmoid()
        logits = (passed[:, 1] - passed[:, 0]).logit(_LEAST_PROBABILITY) + additive_scores(
            self.query(hidden), route.keys, self.score.weight[0], choices.point, choices.leg
        )
        weights = logits.sigmoid() + 1e-6
        total = weights.new_zeros(len(hidden)).index_add_(0, choices.point, weights)
        context = F.embedding_bag(
            choices.leg, route.states, choices.offsets[:-1], mode="sum", per_sample_weights=weights
        )

        with torch.no_grad():
            pick, rest = _median(weights, choices.offsets)
            # Within the leg, its probability is spread as the curve is.
            before, after = passed.index_select(0, pick).unbind(1)
            median = torch.lerp(before, after, rest).logit(1e-6)
            start, end = bounds.index_select(0, pick).unbind(1)
            part = ((median - start) / (end - start + 1e-6)).clamp(0, 1)
            leg = choices.leg.take(pick)
            low, high = route.covered.index_select(0, leg).unbind(1)
            hints = torch.stack([part, weights.take(pick) / total], dim=1)
        correction = self.fraction(torch.cat([hidden, context / total[:, None], hints], dim=1))
        return Output(logits, leg, torch.lerp(low, high, part + correction.squeeze(1)))


def _median(weights: Tensor, offsets: Tensor) -> tuple[Tensor, Tensor]:
    """The element of each row in which half its weight is reached, and how far into it."""
    running, offsets = _running_sum(weights, offsets)
    at_bounds = running.take(offsets)
    half = (at_bounds[:-1] + at_bounds[1:]) / 2
    # The clamp matters only for a wrecked model's NaNs.
    pick = torch.searchsorted(running, half).clamp(offsets[:-1] + 1, offsets[1:]) - 1
    rest, pick = (half - running.take(pick)).to(weights), pick.to(weights.device)
    return pick, rest / weights.take(pick)


def _running_sum(values: Tensor, indices: Tensor) -> tuple[Tensor, Tensor]:
    """The sums from 0 on, and the indices on their device: MPS has no float64.

    That precision is needed for the rows before to leave no trace in a row's sums.
    """
    if values.is_mps:
        values, indices = values.cpu(), indices.cpu()
    return F.pad(values.cumsum(0, dtype=torch.float64), (1, 0)), indices


def _advance(previous: Path, output: Output, covered: Tensor) -> Path:
    """The output's place, held to its leg; or the previous place, if that is further along."""
    fraction = output.fraction.nan_to_num().clamp(*covered.index_select(0, output.leg).unbind(1))
    stays = (output.leg < previous.leg) | (output.leg == previous.leg) & (
        fraction < previous.fraction
    )
    return Path(
        torch.where(stays, previous.leg, output.leg),
        torch.where(stays, previous.fraction, fraction),
    )
