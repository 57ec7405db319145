"""A linear SVM for each model, trained against the rest on a precomputed kernel."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal

import msgspec
import numpy as np

from sre.backends.background import MOST_CUTS, Background, BackgroundSettings, choose_background
from sre.backends.base import Backend
from sre.core.errors import SreError
from sre.core.groups import Groups
from sre.core.model import Array
from sre.core.parallel import blocks, parallel_map
from sre.core.vectors import Vectors

TOLERANCE = 1e-6
SAME_CUT = 1e-5  # a squared distance that rounding alone explains
FIRST_NEGATIVES = 256
MODELS_AT_ONCE = 512


class SvmSettings(BackgroundSettings, frozen=True):
    """The `[backend.svm]` table."""

    cost: Annotated[float, msgspec.Meta(gt=0, le=1e4)] = 10.0  # C
    # Other enrolled models join the rest only on request: a score then depends on who is enrolled.
    rest: Literal["background", "background+enrolled"] = "background"


class Svm(Backend, frozen=True, tag="Svm"):
    """A linear support vector machine for each model, trained against the background."""

    settings: SvmSettings
    background: Background
    speakers: list[str]  # of the background's cuts, since nobody is their own impostor

    @cached_property
    def kernel(self) -> Array:
        return self.background.kernel()

    @cached_property
    def _wide_background(self) -> Background:
        """For models that compete, whom calibration enrols hundreds of times, a few at once."""
        rows = self.background.rows.astype(np.float32)
        return msgspec.structs.replace(self.background, rows=rows)

    @property
    def models_compete(self) -> bool:
        return self.settings.rest != "background"

    @property
    def slow_to_enrol(self) -> bool:
        return True

    def model_rows(self, cuts: Vectors, models: Groups) -> Array:
        """Each model's weights, then its bias."""
        if self.models_compete:
            rest = self._joined_by(cuts)
        else:
            rest = _Rest([self.background], self.kernel, np.array(self.speakers))
        out = np.empty((len(models), self.background.rows.shape[1] + 1), np.float32)
        for at in blocks(len(models), MODELS_AT_ONCE):
            self._enrol(out[at], rest, [cuts.take(members) for members in models.members[at]])
        return out

    def test_rows(self, tests: Vectors) -> Array:
        rows = self.background.normalise(tests.array)
        return np.column_stack([rows, np.ones(len(rows), np.float32)])

    def _joined_by(self, cuts: Vectors) -> _Rest:
        """The background's own kernel is most of the work, and is not computed again."""
        if len(self.background) + len(cuts) > MOST_CUTS:
            raise SreError(
                f"{len(cuts)} enrolment and {len(self.background)} background cuts are over the "
                f"SVM's limit of {MOST_CUTS}: train with backend.svm.rest=background"
            )
        rows = self.background.normalise(cuts.array).astype(np.float16)
        added = msgspec.structs.replace(self.background, rows=rows)
        across = self._wide_background.similarities(rows.astype(np.float32))
        kernel = np.block([[self.kernel, across.T], [across, added.kernel()]])
        speakers = np.array(self.speakers + cuts.label("speaker").tolist())
        return _Rest([self._wide_background, added], kernel, speakers)

    def _enrol(self, out: Array, rest: _Rest, models: list[Vectors]) -> None:
        rows = self.background.normalise(np.concatenate([cuts.array for cuts in models]))
        cross = rest.similarities(rows)
        ends = np.cumsum([len(cuts) for cuts in models])
        kernel, speakers = rest.kernel, rest.speakers
        square_lengths = kernel.diagonal().copy()

        def solve(model: int) -> Array:
            at = slice(ends[model] - len(models[model]), ends[model])
            own = rows[at] @ rows[at].T
            distances = own.diagonal()[:, None] + square_lengths - 2 * cross[at]
            same_speaker = np.isin(speakers, models[model].label("speaker")) & (speakers != "")
            impostors = ~same_speaker & (distances.min(axis=0) > SAME_CUT)
            if not impostors.any():
                raise SreError(
                    f"the SVM's background has no speaker but that of {models[model].ids[0]}: "
                    "train it on other speakers"
                )
            positive, negative, bias = against_the_rest(
                own, cross[at], kernel, impostors, cost=self.settings.cost
            )
            out[model] = np.append(positive @ rows[at], bias)
            return negative

        negatives = np.stack(list(parallel_map(solve, range(len(models)), "SVMs")))
        rest.add_combinations(out[:, :-1], negatives)


@dataclass(frozen=True, eq=False)
class _Rest:
    """The cuts that models are trained against: the background's, then any enrolled ones."""

    pieces: list[Background]
    kernel: Array
    speakers: Array

    def similarities(self, rows: Array) -> Array:
        return np.hstack([piece.similarities(rows) for piece in self.pieces])

    def add_combinations(self, out: Array, weights: Array) -> None:
        ends = np.cumsum([len(piece) for piece in self.pieces])
        for piece, own in zip(self.pieces, np.hsplit(weights, ends[:-1]), strict=True):
            piece.add_combinations(out, own)


def against_the_rest(
    own: Array, cross: Array, rest: Array, impostors: Array, *, cost: float
) -> tuple[Array, Array, float]:
    """The signed dual coefficients of a model's cuts and of the rest, and the bias.

    The kernel comes in three blocks: (own, own), (own, rest) and (rest, rest). Few of the rest
    become support vectors, so libsvm gets the closest, then any that lie inside the margin, until
    none does. That is the whole problem's solution, without a float64 copy of the whole kernel.
    """
    from sklearn.svm import SVC

    count = len(own)
    waiting, used = impostors.copy(), np.zeros(0, int)
    scores, inside = cross.sum(axis=0), np.flatnonzero(waiting)
    while len(inside):
        worst = inside[np.argsort(-scores[inside])[: max(FIRST_NEGATIVES, len(used))]]
        waiting[worst] = False
        used = np.union1d(used, worst)
        kernel = np.block([[own, cross[:, used]], [cross[:, used].T, rest[np.ix_(used, used)]]])
        solver = SVC(C=cost, kernel="precomputed", tol=TOLERANCE, random_state=0)
        solver.fit(kernel, np.arange(len(kernel)) < count)
        dual = np.zeros(len(kernel), np.float32)
        dual[solver.support_] = solver.dual_coef_[0]
        bias = float(solver.intercept_[0])
        negative = np.zeros(len(rest), np.float32)
        negative[used] = dual[count:]
        support = np.flatnonzero(negative)
        scores = dual[:count] @ cross + negative[support] @ rest[support] + bias
        inside = np.flatnonzero(waiting & (scores > TOLERANCE - 1))
    return dual[:count], negative, bias


def train_svm(settings: SvmSettings, vectors: Vectors) -> Svm:
    """Chooses the background. The machines themselves are trained at enrolment."""
    background, kept = choose_background(settings, vectors)
    return Svm(settings, background, vectors.label("speaker")[kept].tolist())
