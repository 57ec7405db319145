"""One-against-the-rest SVMs."""

from sre.backends.base import Backend
from sre.core.groups import Groups
from sre.core.linalg import unit_rows
from sre.core.model import Array, Settings
from sre.core.vectors import Vectors


class SvmSettings(Settings):
    cost: float = 1.0


class Svm(Backend):
    mean: Array

    def model_rows(self, cuts: Vectors, models: Groups) -> Array:
        return unit_rows(models.means(self.test_rows(cuts)))

    def test_rows(self, tests: Vectors) -> Array:
        return unit_rows(tests.array - self.mean)


def train_svm(settings: SvmSettings, vectors: Vectors) -> Svm:
    return Svm(vectors.array.mean(axis=0))
