"""A small network of dilated convolutions along time, and its training, in NumPy alone."""

from collections.abc import Sequence

import numpy as np

from sre.core.model import Array, Model
from sre.core.progress import track

WIDTH = 48
DILATIONS = (1, 2, 4, 8, 16, 1)
BATCH = 16
LEARNING_RATE, WEIGHT_DECAY = 0.004, 0.05
DROPPED = 0.08  # the share of inputs hidden from each example, so that none is relied on


class Convolutions(Model, frozen=True, tag="Convolutions"):
    """A linear layer, residual convolutions over three steps each, and one output a step."""

    weights: tuple[Array, ...]  # (inputs, width), then (3, width, width) each, then (width, 1)
    biases: tuple[Array, ...]
    dilations: tuple[int, ...]

    def log_odds(self, inputs: Array) -> Array:
        """(steps,) from (steps, inputs). Each depends on `sum(dilations)` steps on either side."""
        return self.forward(inputs, 1)[0]

    def forward(self, inputs: Array, batch: int) -> tuple[Array, list[Array]]:
        """The outputs, and what each layer was given. The rows of `inputs` are the first step of
        `batch` examples, then their second, and so on, which makes a shift in time a slice."""
        state, given = inputs @ self.weights[0] + self.biases[0], [inputs]
        for layer, dilation in enumerate(self.dilations, 1):
            active, shift = np.maximum(state, 0), dilation * batch
            earlier, now, later = self.weights[layer]
            state += active @ now
            state += self.biases[layer]
            state[shift:] += active[:-shift] @ earlier
            state[:-shift] += active[shift:] @ later
            given.append(active)
        given.append(np.maximum(state, 0))
        return (given[-1] @ self.weights[-1] + self.biases[-1])[:, 0], given

    def gradients(self, inputs: Array, targets: Array, batch: int) -> list[Array]:
        """Of the mean cross-entropy, for the weights and then the biases."""
        log_odds, given = self.forward(inputs, batch)
        error = ((1 + np.tanh(log_odds / 2)) / 2 - targets)[:, None] / len(targets)
        ones = np.ones(len(error), error.dtype)
        weights, biases = [given[-1].T @ error], [ones @ error]
        error = error * self.weights[-1].T * (given[-1] > 0)
        for layer in range(len(self.dilations), 0, -1):
            active, shift = given[layer], self.dilations[layer - 1] * batch
            pairs = (
                (active[:-shift], error[shift:]),
                (active, error),
                (active[shift:], error[:-shift]),
            )
            weights.append(np.stack([before.T @ after for before, after in pairs]))
            biases.append(ones @ error)
            earlier, now, later = self.weights[layer]
            back = error @ now.T
            back[:-shift] += error[shift:] @ earlier.T
            back[shift:] += error[:-shift] @ later.T
            back *= active > 0
            error += back
        return [inputs.T @ error, *weights[::-1], ones @ error, *biases[::-1]]


def fit_convolutions(
    inputs: Sequence[Array], targets: Sequence[Array], *, epochs: int = 16
) -> Convolutions:
    """AdamW on examples of one length: (steps, inputs) values, and (steps,) bools."""
    rng = np.random.default_rng(0)
    sample = np.concatenate(inputs[:500], dtype=np.float32)
    mean, scale = sample.mean(axis=0), 1 / (sample.std(axis=0) + 1e-3)
    network = _untrained(len(mean), rng)
    values = [*network.weights, *network.biases]
    means, squares = ([np.zeros_like(value) for value in values] for _ in range(2))
    length, updates = len(targets[0]), epochs * len(inputs) // BATCH + 100

    for update in track(range(1, updates + 1), "Training", updates):
        # Some batches are short, as some cuts are.
        steps = length if rng.random() < 0.7 else rng.integers(length // 16 + 1, length + 1)
        chosen, first = rng.integers(len(inputs), size=BATCH), rng.integers(length - steps + 1)
        rows = np.stack([inputs[at][first : first + steps] for at in chosen], 1, dtype=np.float32)
        wanted = np.stack([targets[at][first : first + steps] for at in chosen], 1)
        rows -= mean
        rows *= scale * (rng.random(rows.shape[1:]) > DROPPED) / (1 - DROPPED)
        gradients = network.gradients(rows.reshape(-1, len(mean)), wanted.ravel(), BATCH)

        rate = LEARNING_RATE * min(update / 50, 1, 1.5 * (1 - update / updates))
        for value, gradient, first_moment, square in zip(
            values, gradients, means, squares, strict=True
        ):
            first_moment += 0.1 * (gradient - first_moment)
            square += 0.01 * (gradient**2 - square)
            step = first_moment / (np.sqrt(square / (1 - 0.99**update)) + 1e-8)
            value -= rate * (step + WEIGHT_DECAY * value)

    network.weights[0][:] *= scale[:, None]
    network.biases[0][:] -= mean @ network.weights[0]
    return network


def _untrained(inputs: int, rng: np.random.Generator) -> Convolutions:
    shapes = [(inputs, WIDTH), *[(3, WIDTH, WIDTH)] * len(DILATIONS), (WIDTH, 1)]
    weights = (rng.normal(0, 0.5 / np.prod(shape[:-1]) ** 0.5, shape) for shape in shapes)
    biases = (np.zeros(shape[-1], np.float32) for shape in shapes)
    return Convolutions(tuple(it.astype(np.float32) for it in weights), tuple(biases), DILATIONS)
