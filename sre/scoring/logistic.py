"""Maps from scores to log likelihood ratios, fitted by prior-weighted cross-entropy.

Scores are (trials,) and standardised, and conditions are (columns, trials). Every map rises with
the score, whatever the conditions.
"""

from collections.abc import Callable

import numpy as np

from sre.core.model import Array, Model

LEAST_SLOPE = 0.01
HIDDEN_UNITS = 3

# From parameters to the ratios, and a function that carries a gradient in the ratios back.
Differentiable = Callable[[Array], tuple[Array, Callable[[Array], Array]]]


class Logistic(Model, frozen=True, tag="Logistic"):
    """A line whose slope and offset are linear in the conditions."""

    slope: float
    offset: float
    weights: Array  # (2, columns) of the conditions, in the slope and in the offset
    least_slope: float = LEAST_SLOPE

    def llrs(self, scores: Array, conditions: Array) -> Array:
        slopes, offsets = self.weights @ conditions
        return np.maximum(self.slope + slopes, self.least_slope) * scores + (self.offset + offsets)


class Mlp(Model, frozen=True, tag="Mlp"):
    """One hidden layer of tanh units."""

    gains: Array  # (units,) of the score, not negative
    weights: Array  # (units, columns)
    biases: Array  # (units,)
    outputs: Array  # (units,) not negative
    offset: float
    least_slope: float = LEAST_SLOPE

    def hidden(self, scores: Array, conditions: Array) -> Array:
        inputs = self.gains[:, None] * scores + self.weights @ conditions
        return np.tanh(inputs + self.biases[:, None])

    def llrs(self, scores: Array, conditions: Array) -> Array:
        return self.read_out(scores, self.hidden(scores, conditions))

    def read_out(self, scores: Array, hidden: Array) -> Array:
        # The small direct term keeps scores apart where the units saturate.
        return self.outputs @ hidden + self.offset + self.least_slope * scores


class Fusion(Model, frozen=True, tag="Fusion"):
    weights: Array  # (parts,) not negative
    offset: float

    def llrs(self, part_llrs: Array) -> Array:
        return self.weights @ part_llrs + self.offset


def fit_logistic(
    scores: Array, conditions: Array, targets: Array, *, prior: float, penalty: float
) -> Logistic:
    inputs = np.vstack([scores, np.ones_like(scores), conditions * scores, conditions])
    penalties = np.r_[0, 0, np.full(len(inputs) - 2, penalty)]
    least = np.r_[LEAST_SLOPE, np.full(len(inputs) - 1, -np.inf)]
    slope, offset, *weights = _fit_linear(inputs, targets, prior, penalties, least).tolist()
    return Logistic(slope, offset, np.array(weights, np.float32).reshape(2, -1))


def fit_fusion(part_llrs: Array, targets: Array, *, prior: float) -> Fusion:
    inputs = np.vstack([part_llrs, np.ones(len(targets), part_llrs.dtype)])
    least = np.r_[np.zeros(len(part_llrs)), -np.inf]
    *weights, offset = _fit_linear(inputs, targets, prior, np.zeros(len(inputs)), least).tolist()
    return Fusion(np.array(weights, np.float32), offset)


def fit_mlp(
    scores: Array, conditions: Array, targets: Array, *, prior: float, penalty: float
) -> Mlp:
    sizes = [HIDDEN_UNITS, HIDDEN_UNITS * len(conditions), HIDDEN_UNITS, HIDDEN_UNITS, 1]

    def pack(*fields: Array | float) -> Array:
        return np.concatenate([np.resize(it, size) for it, size in zip(fields, sizes, strict=True)])

    def unpack(parameters: Array) -> Mlp:
        ends = np.cumsum(sizes[:-1])
        gains, weights, biases, outputs, offset = np.split(parameters.astype(np.float32), ends)
        return Mlp(gains, weights.reshape(HIDDEN_UNITS, -1), biases, outputs, offset.item())

    def network(parameters: Array) -> tuple[Array, Callable[[Array], Array]]:
        mlp = unpack(parameters)
        hidden = mlp.hidden(scores, conditions)

        def backward(errors: Array) -> Array:
            inner = mlp.outputs[:, None] * (1 - hidden**2) * errors
            into_hidden = inner @ scores, inner @ conditions.T, inner.sum(axis=1)
            return pack(*into_hidden, hidden @ errors, errors.sum())

        return mlp.read_out(scores, hidden), backward

    # The units start side by side along the score, and together make a nearly straight line.
    start = pack(0.5, 0, np.linspace(-1, 1, HIDDEN_UNITS), 3, 0)
    penalties = pack(0, 9 * penalty, 0, 0, 0)  # a weight here acts through an output of about 3
    least = pack(0, -np.inf, -np.inf, 0, -np.inf)
    return unpack(_minimise(network, start, targets, prior, penalties, least))


def _fit_linear(
    inputs: Array, targets: Array, prior: float, penalties: Array, least: Array
) -> Array:
    def line(weights: Array) -> tuple[Array, Callable[[Array], Array]]:
        return weights.astype(inputs.dtype) @ inputs, inputs.__matmul__

    return _minimise(line, np.maximum(least, 0), targets, prior, penalties, least)


def _minimise(
    model: Differentiable,
    start: Array,
    targets: Array,
    prior: float,
    penalties: Array,
    least: Array,
) -> Array:
    """The loss is 1 for ratios of 0 at any prior, and `penalties` weigh the squared parameters."""
    from scipy.optimize import Bounds, minimize

    # Laplace's rule of succession: of a class with n trials, 1/(n + 2) is taken to score like the
    # other class. The ratios then stay near ln n when the scores separate the two.
    def density(members: Array) -> Array:
        doubt = 1 / (members.sum() + 2)
        return np.where(members, (1 - doubt) / members.sum(), doubt / (~members).sum())

    as_target, as_nontarget = prior * density(targets), (1 - prior) * density(~targets)
    entropy = -prior * np.log(prior) - (1 - prior) * np.log1p(-prior)
    weights = ((as_target + as_nontarget) / entropy).astype(np.float32)
    truth = (as_target / (as_target + as_nontarget)).astype(np.float32)
    prior_odds = float(np.log(prior / (1 - prior)))

    def objective(parameters: Array) -> tuple[float, Array]:
        llrs, backward = model(parameters)
        odds = llrs + prior_odds
        softplus = np.maximum(odds, 0) + np.log1p(np.exp(-np.abs(odds)))
        loss = np.sum(weights * (softplus - truth * odds), dtype=np.float64)
        gradient = backward(weights * (np.exp(odds - softplus) - truth))
        return loss + penalties @ parameters**2, gradient + 2 * penalties * parameters

    options = {"maxiter": 200, "ftol": 1e-8, "gtol": 1e-6, "maxcor": 30}
    bounds = Bounds(least, np.inf)
    return minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
