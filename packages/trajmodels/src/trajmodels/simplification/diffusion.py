"""The diffusion model, which learns the GNN's simplifications and answers with its own picks."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

import unlearn
from trajdata import ragged
from trajdata.arrays import Bools, Floats, Ints
from trajmodels.nn import Encoder, Pairing, as_floats, sinusoids
from trajmodels.simplification.examples import SHAPE_FEATURES, SimplificationExamples
from trajmodels.simplification.settings import DiffusionSettings
from trajmodels.simplification.windows import top_places
from trajmodels.task import evaluating


@dataclass(frozen=True, eq=False)
class Condition:
    """Windows, each followed by a fixed number of slots for its simplification.

    Attributes:
        table, filled: A row of indices of points for each window, and where it isn't padding.
        order: Puts ``[all points ‖ all slots]`` into that order.
        slots: Where the slots then are.
    """

    shape: Tensor
    place: Tensor
    table: Tensor
    filled: Tensor
    pairing: Pairing
    joint_pairing: Pairing
    order: Tensor
    slots: Tensor

    @classmethod
    def of(cls, examples: SimplificationExamples, windows: Ints, picks: int) -> Self:
        points, offsets = examples.windows.points(windows)
        table, filled = examples.windows.table(windows)
        slot_offsets = picks * np.arange(len(offsets))
        owners = np.concatenate([ragged.owners(offsets), ragged.owners(slot_offsets)])
        order = np.argsort(owners, kind="stable")
        return cls(
            shape=torch.from_numpy(examples.shape[points]),
            place=torch.from_numpy(ragged.positions(offsets)),
            table=torch.from_numpy(table - table[:, :1] + offsets[:-1, None]),
            filled=torch.from_numpy(filled),
            pairing=Pairing.of(offsets),
            joint_pairing=Pairing.of(offsets + slot_offsets),
            order=torch.from_numpy(order),
            slots=torch.from_numpy(np.flatnonzero(order >= len(points))),
        )


@dataclass(frozen=True, eq=False)
class DiffusionBatch:
    """``kept`` holds the places of each window's simplification, to be noised up to ``step``."""

    condition: Condition
    kept: Tensor
    step: Tensor
    noise: Tensor


@dataclass(frozen=True, eq=False)
class Simplifications:
    """The diffusion model's training set: ``kept`` has a row of places for every window."""

    examples: SimplificationExamples
    kept: Ints
    settings: DiffusionSettings

    @classmethod
    def of(
        cls, examples: SimplificationExamples, importance: Floats, settings: DiffusionSettings
    ) -> Self:
        """The most important points of each window."""
        windows = examples.windows
        scores = np.empty(examples.source.n_points, dtype=np.float32)
        scores[ragged.gather(examples.source.offsets, examples.rows)[0]] = importance
        kept = np.zeros((len(windows), settings.picks), dtype=np.int64)
        for part in windows.in_chunks(examples.rows):
            table, filled = windows.table(part)
            best = top_places(as_floats(scores[table]), torch.from_numpy(filled), settings.picks)
            kept[part] = best.numpy()
        return cls(examples, kept, settings)

    def __len__(self) -> int:
        return len(self.examples)

    def fetch(self, indices: Ints, rng: np.random.Generator) -> DiffusionBatch:
        settings, examples = self.settings, self.examples
        windows = examples.windows.draw(examples.rows[indices], rng)
        noise = rng.standard_normal((len(windows), settings.picks, settings.width), np.float32)
        return DiffusionBatch(
            condition=Condition.of(examples, windows, settings.picks),
            kept=torch.from_numpy(self.kept[windows]),
            step=torch.from_numpy(rng.integers(settings.steps, size=len(windows))),
            noise=torch.from_numpy(noise),
        )


class Diffusion(nn.Module):
    """Denoises the vectors of a simplification's points, given those of the whole window."""

    signal: Tensor
    first_noise: Tensor

    def __init__(self, settings: DiffusionSettings) -> None:
        super().__init__()
        self.settings = settings
        sizes = (settings.width, settings.heads, settings.hidden, 0.0)
        self.point = nn.Linear(SHAPE_FEATURES, settings.width)
        self.encoder = Encoder(settings.encoder_depth, *sizes)
        self.step = nn.Linear(settings.width, settings.width)
        self.denoiser = Encoder(settings.denoiser_depth, *sizes)
        self.out = nn.Linear(settings.width, settings.width)
        # The linear schedule of Ho et al., stretched from 1,000 steps to ours.
        betas = (torch.linspace(0.1, 20, settings.steps) / settings.steps).clamp(max=0.999)
        self.register_buffer("signal", (1 - betas).cumprod(0))
        # All windows start from the same noise, so a trip's picks don't depend on its company.
        self.register_buffer("first_noise", torch.randn(settings.picks, settings.width))

    def encode(self, condition: Condition) -> Tensor:
        width = self.settings.width
        tokens = self.point(condition.shape) + sinusoids(condition.place, width)
        # With a learned scale, the cheapest way to denoise would be to shrink every vector.
        return F.layer_norm(self.encoder(tokens, condition.pairing), [width])

    def denoise(self, noisy: Tensor, step: Tensor, points: Tensor, condition: Condition) -> Tensor:
        slots = noisy + self.step(sinusoids(step, self.settings.width))[:, None]
        tokens = torch.cat([points, slots.flatten(0, 1)]).index_select(0, condition.order)
        tokens = self.denoiser(tokens, condition.joint_pairing)
        clean: Tensor = self.out(tokens.index_select(0, condition.slots))
        return clean.view_as(noisy)

    def forward(self, batch: DiffusionBatch) -> tuple[Tensor, Tensor, Tensor]:
        """The denoised vectors, the clean ones, and how near the former are to each point."""
        condition = batch.condition
        points = self.encode(condition)
        clean = _rows(points, condition.table.gather(1, batch.kept))
        signal = self.signal[batch.step].view(-1, 1, 1)
        noisy = signal.sqrt() * clean + (1 - signal).sqrt() * batch.noise
        denoised = self.denoise(noisy, batch.step, points, condition)
        return denoised, clean, _nearness(denoised, points, condition)

    def sample(self, condition: Condition) -> Tensor:
        """Each window's picks, as indices of points: strided DDIM, then the nearest free point."""
        settings = self.settings
        points = self.encode(condition)
        strides = torch.linspace(settings.steps - 1, 0, settings.sampling_steps + 1)
        steps = strides.to(points.device, torch.int64)
        clean = noisy = self.first_noise.expand(len(condition.table), -1, -1)
        for step, following in pairwise(steps):
            clean = self.denoise(noisy, step[None], points, condition)
            signal, next_signal = self.signal[step], self.signal[following]
            noise = (noisy - signal.sqrt() * clean) / (1 - signal).sqrt()
            noisy = next_signal.sqrt() * clean + (1 - next_signal).sqrt() * noise

        taken = torch.zeros_like(condition.filled)
        for nearness in _nearness(clean, points, condition).unbind(1):
            taken.scatter_(1, nearness.masked_fill(taken, -torch.inf).argmax(1, keepdim=True), True)
        return condition.table[taken]

    def pick(self, examples: SimplificationExamples) -> Bools:
        """Mark the picks of these trips among the points of the examples' ``source``."""
        picked = np.zeros_like(examples.picked)
        with evaluating(self) as device:
            for part in examples.windows.in_chunks(examples.rows):
                condition = Condition.of(examples, part, self.settings.picks)
                picks = self.sample(unlearn.move(condition, device)).cpu().numpy()
                picked[examples.windows.points(part)[0][picks]] = True
        return picked


def _rows(points: Tensor, table: Tensor) -> Tensor:
    return points.index_select(0, table.flatten()).view(*table.shape, -1)


def _nearness(vectors: Tensor, points: Tensor, condition: Condition) -> Tensor:
    """Scaled dot products with the window's points, which all have the same length."""
    products: Tensor = vectors @ _rows(points, condition.table).mT / points.shape[1] ** 0.5
    return products.masked_fill(~condition.filled[:, None], -torch.inf)


def _loss(output: tuple[Tensor, Tensor, Tensor], batch: DiffusionBatch) -> Tensor:
    denoised, clean, nearness = output
    # The encoder learns too, and were it to move the target it would give all points one vector.
    rounding = -nearness.log_softmax(2).gather(2, batch.kept[:, :, None])
    return (denoised - clean.detach()).square().mean((1, 2)) + rounding.mean((1, 2))


ADAPTER = unlearn.LossAdapter(loss=_loss)
