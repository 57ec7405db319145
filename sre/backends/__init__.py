"""Vectors to scores."""

from sre.backends.cosine import Cosine, train_cosine
from sre.backends.graph import Graph, train_graph
from sre.backends.lcmv import Lcmv, train_lcmv, train_mvdr
from sre.backends.plda import Plda, train_plda
from sre.backends.settings import BackendSettings
from sre.backends.svm import Svm, train_svm
from sre.core.errors import SreError
from sre.core.vectors import Vectors

AnyBackend = Cosine | Lcmv | Plda | Svm | Graph


def train_backend(
    settings: BackendSettings, vectors: Vectors, cohort: Vectors | None = None
) -> AnyBackend:
    """Only cosine's own S-norm looks at `cohort`."""
    vectors = vectors.where(settings.where)
    vectors.require_finite()
    if len(vectors) < 2:
        raise SreError(f"a back-end needs two or more training vectors, not {len(vectors)}")
    match settings.name:
        case "cosine":
            return train_cosine(settings.cosine, vectors, cohort)
        case "plda":
            return train_plda(settings.plda, vectors)
        case "mvdr":
            return train_mvdr(settings.lcmv, vectors)
        case "lcmv":
            return train_lcmv(settings.lcmv, vectors)
        case "svm":
            return train_svm(settings.svm, vectors)
        case "graph":
            return train_graph(settings.graph, vectors)
