from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sre.backends.graph import UNREACHED, GraphSettings, edge_weight, force_cliques, train_graph
from sre.core.groups import Groups
from sre.core.vectors import Vectors

K, STEPS = 4, 4
RNG = np.random.default_rng(0)
VOICES = RNG.normal(size=(40, 16))


def cuts_of(speakers, labelled=True):
    speakers = np.array(speakers)
    array = np.float32(VOICES[speakers] + RNG.normal(0, 0.5, (len(speakers), 16)))
    labels = {"speaker": speakers.astype(str)} if labelled else {}
    return Vectors([f"cut{row}" for row in range(len(array))], array, labels)


LABELLED = cuts_of(np.arange(60) % 10)
UNLABELLED = cuts_of(np.arange(80) % 20, labelled=False)
ENROLL, TESTS = cuts_of([30, 31, 31, 32, 32, 32]), cuts_of(range(25, 36))
MANY, MORE = cuts_of([33] * 40), cuts_of([33] * 5)


def score(graph, enroll=ENROLL, tests=TESTS):
    models = graph.model_rows(enroll, Groups.of(enroll.label("speaker")))
    return graph.compare(models, graph.test_rows(tests))


def literal_trial(graph, cuts, test):
    """Builds the trial's whole graph as a matrix: the background, the target, then the test."""
    added = graph.background.normalise(np.vstack([cuts, test]))
    nodes = np.vstack([graph.background.rows, added]).astype(float)
    similar, size, n = nodes @ nodes.T, len(graph.background), len(cuts)
    target, A = np.arange(size, size + n), np.zeros((len(nodes), len(nodes)))
    pairs = [*graph.edges.T, *combinations(target, 2)]
    pairs += [(node, near) for node in target for near in np.argsort(-similar[node, :size])[:K]]
    for a, b in pairs:
        A[a, b] = A[b, a] = edge_weight(similar[a, b])
    for near in np.argsort(-similar[-1, :-1])[:K]:
        A[-1, near] = edge_weight(similar[-1, near])

    step = A / A.sum(axis=1, keepdims=True)
    step[target] = np.eye(len(A))[target]
    walk = np.log(np.linalg.matrix_power(step, STEPS)[-1, target].sum() / n + UNREACHED)
    inside = A[np.ix_(target, target)].sum() / (n * (n - 1)) if n > 1 else A[target].max()
    outward = A[size:, :size].sum() / (K * (n + 1))
    local = A[-1, target].sum() / n / (inside + outward)
    return {"walk": walk, "local": local, "combined": local or walk}


@pytest.mark.parametrize("method", ["combined", "local", "walk"])
@pytest.mark.parametrize("training", [LABELLED, UNLABELLED], ids=["labelled", "unlabelled"])
def test_scores_are_those_of_each_trials_own_graph(training, method):
    graph = train_graph(GraphSettings(neighbours=K, steps=STEPS, score=method), training)
    expected = [
        [literal_trial(graph, cuts, test)[method] for test in TESTS.array]
        for cuts in np.split(ENROLL.array, [1, 3])
    ]
    scores = score(graph)
    assert_allclose(scores, expected, atol=1e-4)
    assert len(np.unique(scores)) > 3
    assert scores.argmax(axis=1).tolist() == [5, 6, 7]


def test_edges_are_the_neighbours_and_the_known_speakers_cliques():
    graph = train_graph(GraphSettings(neighbours=2), LABELLED)
    rows = graph.background.rows.astype(float)
    ranked = np.argsort(9 * np.eye(60) - rows @ rows.T, axis=1)
    expected = {(min(a, b), max(a, b)) for a in range(60) for b in ranked[a, :2]}
    expected |= {(a, b) for a, b in combinations(range(60), 2) if a % 10 == b % 10}
    assert set(map(tuple, graph.edges.T)) == expected


@pytest.mark.parametrize(
    ("speakers", "expected"),
    [("------", [[0, 1, 2], [3, 4, 5]]), ("a-b---", [[0, 1], [2], [3, 4, 5]])],
)
def test_mutual_neighbours_merge_if_half_their_pairs_are_neighbours(speakers, expected):
    # 2 and 3 are mutual neighbours too, but by then just two of nine pairs join their groups.
    places = np.array([[1, 2], [0, 2], [1, 3], [4, 2], [5, 3], [4, 3]])
    near = np.array([[0.9, 0.3], [0.9, 0.8], [0.8, 0.4], [0.8, 0.4], [0.9, 0.8], [0.9, 0.3]])
    clique = force_cliques(near, places, np.array([name.strip("-") for name in speakers]))
    assert sorted(members.tolist() for members in Groups.of(clique).members) == expected


def test_duplicate_cuts_count_once():
    graph = train_graph(GraphSettings(), UNLABELLED)
    repeated, once = ENROLL.take(np.array([1, 2, 1, 1])), ENROLL.take(slice(1, 3))
    assert_allclose(score(graph, repeated), score(graph, once), atol=1e-5)


def test_more_cuts_than_dimensions_or_neighbours():
    graph = train_graph(GraphSettings(neighbours=K), UNLABELLED)
    assert score(graph, MANY, MORE).min() > np.delete(score(graph, MANY), 33 - 25).max()


@pytest.mark.parametrize("count", [2, 3])
def test_a_background_smaller_than_the_neighbourhood(count):
    graph = train_graph(GraphSettings(neighbours=9), UNLABELLED.take(slice(count)))
    assert graph.neighbours == count - 1
    assert np.isfinite(score(graph)).all()
