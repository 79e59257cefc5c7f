"""The attacks' classifier: one small 3-layer MLP per fold, all trained in step.

It is written in numpy because, at this size, a framework's overhead per step costs several times
the arithmetic, and a run trains one for every method, task and scenario.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from trajmetrics._arrays import Ints

Floats32: TypeAlias = NDArray[np.float32]

_HIDDEN = (64, 32)
_HALF_BATCH = 64
_EPOCHS = 6
_MIN_STEPS, _MAX_STEPS = 100, 1500
_LEARNING_RATE = 0.008
# Weight decay, summed over all steps: like a prior, it weighs less as the data grows.
_TOTAL_DECAY = 1200
_SCORE_BLOCK = 2048


class Networks:
    """``n_folds`` MLPs. The weights of all are one array, with a view for each layer."""

    def __init__(self, n_folds: int, n_features: int, rng: np.random.Generator) -> None:
        self._widths = (n_features, *_HIDDEN, 1)
        size = sum((fan_in + 1) * fan_out for fan_in, fan_out in pairwise(self._widths))
        self.parameters = np.zeros((n_folds, size), dtype=np.float32)
        self._layers = self._split(self.parameters)
        for weight, _ in self._layers:
            weight[:] = rng.standard_normal(weight.shape) * 0.5 / np.sqrt(weight.shape[1])

    def fit(
        self, features: Floats32, folds: Sequence[tuple[Ints, Ints]], rng: np.random.Generator
    ) -> None:
        """Train each network on its (member rows, non-member rows): AdamW, balanced batches."""
        n_rows = sum(len(rows) for rows in folds[0])
        n_steps = int(np.clip(_EPOCHS * n_rows // (2 * _HALF_BATCH), _MIN_STEPS, _MAX_STEPS))
        shape = (n_steps, _HALF_BATCH)
        batches = np.stack(
            [np.hstack([_deal(rows, shape, rng) for rows in fold]) for fold in folds], axis=1
        )
        labels = np.repeat(np.array([1, 0], dtype=np.float32), _HALF_BATCH)[:, None]
        mean, square = np.zeros_like(self.parameters), np.zeros_like(self.parameters)
        for step, rows in enumerate(batches, start=1):
            gradient = self.gradient(features[rows], labels)
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient * gradient - square)
            rate = _LEARNING_RATE * (1 - (step - 1) / n_steps)
            unbias = (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
            self.parameters *= 1 - rate * _TOTAL_DECAY / n_steps
            self.parameters -= rate * unbias * mean / (np.sqrt(square) + 1e-8)

    def scores(self, features: Floats32) -> Floats32:
        """Each network's logit for each row, shape ``(n_folds, n_rows)``."""
        blocks = np.split(features, range(_SCORE_BLOCK, len(features), _SCORE_BLOCK))
        return np.hstack([self._forward(block)[-1][..., 0] for block in blocks])

    def gradient(self, batch: Floats32, labels: Floats32) -> Floats32:
        """The gradient of each network's mean cross-entropy on its own rows of ``batch``."""
        *inputs, logits = self._forward(batch)
        gradient = np.empty_like(self.parameters)
        # The sigmoid, by way of tanh, which cannot overflow.
        error = (0.5 + 0.5 * np.tanh(logits / 2) - labels) / len(labels)
        for depth, (weight, bias) in reversed(list(enumerate(self._split(gradient)))):
            np.matmul(inputs[depth].swapaxes(1, 2), error, out=weight)
            error.sum(axis=1, keepdims=True, out=bias)
            if depth:
                error = error @ self._layers[depth][0].swapaxes(1, 2)
                error *= inputs[depth] > 0
        return gradient

    def _forward(self, features: Floats32) -> list[Floats32]:
        """The input of every layer, and then the logits."""
        values = [features]
        for depth, (weight, bias) in enumerate(self._layers):
            output = values[-1] @ weight
            output += bias
            values.append(np.maximum(output, 0, out=output) if depth < len(_HIDDEN) else output)
        return values

    def _split(self, flat: Floats32) -> list[tuple[Floats32, Floats32]]:
        """Each layer's weights and biases, as views of ``flat``."""
        layers, start = [], 0
        for fan_in, fan_out in pairwise(self._widths):
            end = start + (fan_in + 1) * fan_out
            layer = flat[:, start:end].reshape(len(flat), fan_in + 1, fan_out)
            layers.append((layer[:, :-1], layer[:, -1:]))
            start = end
        return layers


def _deal(rows: Ints, shape: tuple[int, int], rng: np.random.Generator) -> Ints:
    """An array of this shape filled with one shuffled pass over ``rows`` after another."""
    size = shape[0] * shape[1]
    passes = rng.permuted(np.tile(rows, (-(-size // len(rows)), 1)), axis=1)
    return passes.ravel()[:size].reshape(shape)
