"""A pile of recordings, each of one speaker, sorted into groups."""

from functools import cache

import numpy as np

from sre.backends.clustering import Tree, average_linkage, merge_tree
from sre.core.groups import Groups
from sre.core.linalg import unit_rows
from sre.core.model import Array

DRIFT = 0.15  # of one cut's variance: what stays in a speaker's mean however many cuts there are
COPIES = -0.02  # cuts with a higher likeness are one recording twice
LEVELS = 24  # numbers of groups that are tried at once
SAMPLE = 1000  # cuts by which each is judged
FINER = 0.15  # without this preference, men and women would often be the best two groups
ONE_SPEAKER = 0.78  # the mean cosine between the groups, over that within them
WEAK = 0.25  # a silhouette above this shows several speakers, however alike they are


def group_rows(
    rows: Array, count: int | None = None, *, least_cosine: float = -1.0, centred: bool = True
) -> Array:
    """(cuts,) groups from 0, for (cuts, dimension) rows of length 1.

    Without a `count`, the level of the tree whose groups stand most clearly apart is taken. That
    cannot show that everyone differs, so a group is then split where its cuts' mean cosine is below
    `least_cosine`. Nor can it show one speaker, which takes rows `centred` on other speakers.
    """
    adapted = unit_rows(rows - rows.mean(axis=0))
    tree = merge_tree(adapted, _ward)
    if count:
        return tree.clusters(count)
    distinct = np.flatnonzero(tree.likeness < COPIES)
    groups = tree.clusters(1)
    if len(distinct) > 2:
        found, clarity = _clearest(tree, adapted[distinct], distinct)
        doubtful = centred and clarity < WEAK
        if not (doubtful and _one_speaker(rows[distinct], found[distinct])):
            groups = found
    return groups if least_cosine <= -1 else _split(rows, groups, least_cosine)


def _clearest(tree: Tree, rows: Array, places: Array) -> tuple[Array, float]:
    """The best level and its silhouette, judged by the `rows` at these `places` in the tree."""
    clarity = cache(lambda count: _silhouette(rows, tree.clusters(count)[places]))
    counts = np.array([2, len(rows) - 1])
    for _ in range(2):  # coarsely, and then between the best one's neighbours
        counts = np.unique(np.geomspace(counts[0], counts[-1], LEVELS).round().astype(int))
        at = int(np.argmax([clarity(it) * it**FINER for it in counts]))
        best, counts = counts[at], counts[max(at - 1, 0) : at + 2]
    return tree.clusters(best), clarity(best)


def _ward(some: Array, sizes: Array, others: Array, other_sizes: Array) -> Array:
    """Less the scatter that a merge adds, with a bound so that a large group may still grow."""
    likeness = 2 * some @ others.T
    likeness -= np.vecdot(some, some)[:, None]
    likeness -= np.vecdot(others, others)
    likeness /= (1 / sizes + DRIFT).astype("f4")[:, None] + (1 / other_sizes).astype("f4")
    return likeness


def _sums(rows: Array, groups: Array) -> tuple[Array, Array]:
    """(groups, dimension) sums and (groups,) sizes, where no group is empty."""
    sizes = np.bincount(groups)
    return np.add.reduceat(rows[np.argsort(groups)], sizes.cumsum() - sizes), sizes


def _silhouette(rows: Array, groups: Array) -> float:
    """How much nearer a cut is to its own group than to the next, on average, from -1 to 1."""
    sums, sizes = _sums(rows, groups)
    sample = slice(None, None, 1 + len(rows) // SAMPLE)
    own, products = groups[sample], rows[sample] @ sums.T
    at = np.arange(len(own)), own
    inside = (products[at] - 1) / np.maximum(sizes[own] - 1, 1)
    products[at] = -np.inf
    outside = (products / sizes.astype("f4")).max(axis=1)
    gains = (inside - outside) / np.maximum(1 - np.minimum(inside, outside), 1e-6)
    return float(np.mean(gains * (sizes[own] > 1)))


def _one_speaker(rows: Array, groups: Array) -> bool:
    sums, sizes = _sums(rows, groups)
    inside, everything = np.vecdot(sums, sums).sum(), np.sum(sums.sum(axis=0) ** 2)
    within = (inside - len(rows)) / (sizes @ sizes - len(rows))
    between = (everything - inside) / (len(rows) ** 2 - sizes @ sizes)
    return bool(between > ONE_SPEAKER * within > 0)


def _split(rows: Array, groups: Array, least_cosine: float) -> Array:
    finer, count = np.empty_like(groups), 0
    for members in Groups.of(groups).members:
        finer[members] = count + average_linkage(rows[members], least_cosine)
        count = finer[members].max() + 1
    return finer
