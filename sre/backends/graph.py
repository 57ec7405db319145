"""The content graph."""

from sre.backends.base import Backend
from sre.core.groups import Groups
from sre.core.linalg import unit_rows
from sre.core.model import Array, Settings
from sre.core.vectors import Vectors


class GraphSettings(Settings):
    neighbours: int = 10


class Graph(Backend):
    mean: Array

    def model_rows(self, cuts: Vectors, models: Groups) -> Array:
        return unit_rows(models.means(self.test_rows(cuts)))

    def test_rows(self, tests: Vectors) -> Array:
        return unit_rows(tests.array - self.mean)


def train_graph(settings: GraphSettings, vectors: Vectors) -> Graph:
    return Graph(vectors.array.mean(axis=0))
