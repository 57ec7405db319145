"""The steps that take a vector to the space in which it is scored."""

from collections.abc import Iterable

import numpy as np

from sre.core.groups import Groups
from sre.core.linalg import product, unit_rows
from sre.core.model import Array, Model


class Affine(Model, frozen=True, tag="Affine"):
    """x to (x - mean) @ matrix. With no matrix it only centres."""

    mean: Array
    matrix: Array | None = None  # (inputs, outputs)

    def __call__(self, rows: Array, cuts: Array | int = 1) -> Array:
        centred = rows - self.mean.astype(rows.dtype, copy=False)
        if self.matrix is None:
            return centred
        return product(centred, self.matrix.astype(rows.dtype, copy=False))


class LengthNorm(Model, frozen=True, tag="LengthNorm"):
    """Scales each row to one length."""

    length: float = 1.0

    def __call__(self, rows: Array, cuts: Array | int = 1) -> Array:
        unit = unit_rows(rows)
        return unit if self.length == 1 else self.length * unit


class PldaLengthNorm(Model, frozen=True, tag="PldaLengthNorm"):
    """Kaldi's: scales a mean of `cuts` cuts to the length that a diagonal PLDA expects of it."""

    between: Array

    def __call__(self, rows: Array, cuts: Array | int = 1) -> Array:
        deviations = np.sqrt(self.between + 1 / np.reshape(cuts, (-1, 1)))
        scaled = np.sqrt(len(self.between)) * deviations * unit_rows(rows / deviations)
        return scaled.astype(rows.dtype)


Step = Affine | LengthNorm | PldaLengthNorm


def apply_steps(steps: Iterable[Step], rows: Array, cuts: Array | int = 1) -> Array:
    """(count, dimension) rows through each step. `cuts` says how many each is the mean of."""
    for step in steps:
        rows = step(rows, cuts)
    return rows


class Chain(Model, frozen=True, tag="Chain"):
    """The steps before and after a model's cuts are averaged. A test is a model of one cut."""

    before: tuple[Step, ...] = ()
    after: tuple[Step, ...] = ()

    def tests(self, rows: Array) -> Array:
        """(tests, dimension) vectors through all the steps."""
        return apply_steps(self.before + self.after, rows)

    def models(self, rows: Array, models: Groups) -> Array:
        """(cuts, dimension) vectors to a row for each model."""
        rows = apply_steps(self.before, rows)
        one_cut_each = len(models) == len(rows)
        means = rows[np.argsort(models.index)] if one_cut_each else models.means(rows)
        return apply_steps(self.after, means, models.sizes)

    def then(self, *steps: Step) -> Chain:
        """This chain with more steps at its end."""
        return Chain(self.before, self.after + steps)


def affine(mean: Array, matrix: Array | None = None) -> Affine:
    """In float32, as vectors are."""
    return Affine(
        mean.astype(np.float32),
        None if matrix is None else np.ascontiguousarray(matrix, np.float32),
    )
