"""The content graph: cuts are nodes, joined where they are likely to share a speaker.

A trial is scored on the background's graph with its own model and test added, and no others.
"""

import logging
import math
from functools import cached_property
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from sre.backends.background import Background, BackgroundSettings, choose_background
from sre.backends.base import Backend
from sre.backends.neighbours import distinct_rows, highest
from sre.core.groups import Groups
from sre.core.model import Array
from sre.core.parallel import blocks, parallel_map
from sre.core.vectors import Vectors

log = logging.getLogger(__name__)

DEFAULT_NEIGHBOURS = 30
WEAKEST_EDGE = 1e-3
UNREACHED = 1e-12  # stands for the chance of a walk that cannot end on the target
MOST_NODES = 10  # of a model, which bounds the width of every model's row
MODELS_AT_ONCE = 256


class GraphSettings(BackgroundSettings, frozen=True):
    """The `[backend.graph]` table."""

    unit_length: bool | None = True  # or the longest vectors would be everyone's neighbours
    neighbours: Annotated[int, msgspec.Meta(ge=1, le=1000)] | None = None
    steps: Annotated[int, msgspec.Meta(ge=2, le=100)] = 6  # the longest walk
    score: Literal["combined", "local", "walk"] = "combined"


class Graph(Backend, frozen=True, tag="Graph"):
    """A test's row: its vector, then the similarities and places of its background neighbours.

    A model's row: its number of nodes, the mean weights of the edges inside it and leaving it, the
    chance that a walk from each background node ends on it, then its nodes, padded with zeros.
    """

    settings: GraphSettings
    neighbours: int
    background: Background
    edges: Array  # (2, edges) each pair of nodes once
    weights: Array  # (edges,)

    @cached_property
    def adjacency(self) -> Any:
        from scipy.sparse import csr_array

        upper = csr_array((self.weights, tuple(self.edges)), shape=(len(self.background),) * 2)
        return upper + upper.T

    @property
    def models_compete(self) -> bool:
        return False

    @property
    def slow_to_enrol(self) -> bool:
        return True

    def model_rows(self, cuts: Vectors, models: Groups) -> Array:
        size, dimension = self.background.rows.shape
        slots = min(models.sizes.max(), self.neighbours, MOST_NODES)
        out = np.zeros((len(models), 3 + size + slots * dimension), np.float32)
        for at in blocks(len(models), MODELS_AT_ONCE):
            self._enrol(out[at], [self._nodes(cuts.array[own]) for own in models.members[at]])
        return out

    def test_rows(self, tests: Vectors) -> Array:
        rows = self.background.normalise(tests.array)
        return np.hstack([rows, *self._neighbours(rows)], dtype=np.float32)

    def compare(self, models: Array, tests: Array) -> Array:
        size, dimension = self.background.rows.shape
        k = self.neighbours
        vectors, near, places = np.split(tests, [dimension, dimension + k], axis=1)
        count, inside, leaving, reach, nodes = np.split(models, [1, 2, 3, 3 + size], axis=1)

        # The target's nodes compete with the background for the test's k edges.
        similar = np.stack(
            [
                np.where(slot < count, nodes[:, at] @ vectors.T, -np.inf)
                for slot, at in enumerate(blocks(nodes.shape[1], dimension))
            ]
        )
        similar = -np.sort(-similar, axis=0)
        joined = similar > near.T[::-1][: len(similar), None]
        to_target = (edge_weight(similar) * joined).sum(axis=0)
        kept = k - joined.sum(axis=0)
        to_others, through_others = np.zeros_like(to_target), np.zeros_like(to_target)
        for rank in range(k):
            weight = edge_weight(near[:, rank]) * (rank < kept)
            to_others += weight
            through_others += weight * reach[:, places[:, rank].astype(int)]

        chance = (to_target + through_others) / (to_target + to_others)
        walk = np.log(chance / count + UNREACHED)
        if self.settings.score == "walk":
            return walk
        outward = (to_others + count * k * leaving) / (k + count * k)
        local = to_target / count / (inside + outward)
        return local if self.settings.score == "local" else np.where(kept < k, local, walk)

    def _nodes(self, cuts: Array) -> Array:
        """A node for each distinct cut, or for each mean of several if they are too many."""
        most = min(self.neighbours, MOST_NODES)
        cuts = distinct_rows(cuts)
        if len(cuts) > most:
            cuts = np.stack([cuts[first::most].mean(axis=0) for first in range(most)])
        return self.background.normalise(cuts)

    def _neighbours(self, rows: Array) -> tuple[Array, Array]:
        found = [
            highest(self.background.similarities(rows[at]), self.neighbours)
            for at in blocks(len(rows), 2048)
        ]
        near, places = zip(*found, strict=True)
        return np.concatenate(near), np.concatenate(places)

    def _enrol(self, out: Array, models: list[Array]) -> None:
        size = len(self.background)
        near, places = self._neighbours(np.concatenate(models))
        ends = np.cumsum([len(nodes) for nodes in models])
        to_target = np.empty((size, len(models)), np.float32)
        for model, nodes in enumerate(models):
            at = slice(ends[model] - len(nodes), ends[model])
            leaving = edge_weight(near[at]).ravel()
            to_target[:, model] = np.bincount(places[at].ravel(), leaving, size)
            pairs = edge_weight(nodes @ nodes.T)[np.triu_indices(len(nodes), 1)]
            inside = pairs.mean() if len(pairs) else leaving.max()
            out[model, :3] = len(nodes), inside, leaving.mean()
            out[model, 3 + size :][: nodes.size] = nodes.ravel()
        degrees = self.adjacency.sum(axis=1)[:, None] + to_target
        reach = np.zeros_like(to_target)
        for _ in range(self.settings.steps - 1):
            reach = (to_target + self.adjacency @ reach) / degrees
        out[:, 3 : 3 + size] = reach.T


def edge_weight(similarity: Array) -> Array:
    """Similarities of any shape, floored so that every edge can be walked."""
    return np.maximum(similarity, WEAKEST_EDGE)


def force_cliques(near: Array, places: Array, speakers: Array) -> Array:
    """Each node's clique, from its neighbours' similarities and places, both (nodes, k).

    Known speakers are cliques from the start, and never merge with each other. Mutual neighbours,
    strongest first, merge their cliques if at least half of the pairs across them are neighbours.
    """
    linked: list[set[int]] = [set(row) for row in places.tolist()]
    order = np.argsort(-near, axis=None, kind="stable")
    pairs = np.column_stack([order // near.shape[1], places.ravel()[order]]).tolist()
    mutual = [(a, b) for a, b in pairs if a < b and a in linked[b]]
    for a, b in pairs:
        linked[b].add(a)

    known = speakers != ""
    clique = np.where(known, len(speakers) + Groups.of(speakers).index, np.arange(len(speakers)))
    members: dict[int, set[int]] = {}
    for node, name in enumerate(clique.tolist()):
        members.setdefault(name, set()).add(node)
    for a, b in mutual:
        absorbed, kept = sorted((clique[a], clique[b]))
        if absorbed == kept or absorbed >= len(speakers):
            continue
        across = sum(len(linked[node] & members[kept]) for node in members[absorbed])
        if 2 * across >= len(members[absorbed]) * len(members[kept]):
            clique[list(members[absorbed])] = kept
            members[kept] |= members.pop(absorbed)
    return clique


def train_graph(settings: GraphSettings, vectors: Vectors) -> Graph:
    """The graph of a background's nearest neighbours, with each speaker's cuts as a clique."""
    background, kept = choose_background(settings, vectors)
    k = settings.neighbours or min(DEFAULT_NEIGHBOURS, math.isqrt(len(background)))
    k = min(k, len(background) - 1)
    kernel = background.kernel()
    np.fill_diagonal(kernel, -np.inf)
    parts = blocks(len(kernel), 512)
    found = parallel_map(lambda at: highest(kernel[at], k), parts)
    near, places = map(np.concatenate, zip(*found, strict=True))
    clique = force_cliques(near, places, vectors.label("speaker")[kept])

    # Neighbours in different cliques keep their edge, or no walk could leave a clique.
    joined = clique[:, None] == clique
    nodes = np.arange(len(kernel))[:, None]
    joined[nodes, places] = joined[places, nodes] = True
    edges = np.array(np.nonzero(joined), np.int32)
    edges = edges[:, edges[0] < edges[1]]
    log.info("Graph: %d neighbours, %d cliques, %d edges", k, len(set(clique)), edges.shape[1])
    return Graph(settings, k, background, edges, edge_weight(kernel[tuple(edges)]))
