"""Calibration trials made from labelled cuts: which speakers, in which folds, meet which tests."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sre.core.model import Array
from sre.core.vectors import Vectors

log = logging.getLogger(__name__)

FEWEST_SPEAKERS = 10
MOST_SPEAKERS = 400  # more would cost time and add little
ENROLMENT_SIZES = (1, 5, 1, 3, 1, 5, 2, 10)
DOMAIN_ENROLMENT_SIZES = (1, 1, 1, 1, 1, 1, 2, 3)
DEGRADED_ENROLMENTS = 0.25
TESTS_PER_SPEAKER = 16
NONTARGETS_PER_TEST = 12
CROSS_GENDER = 0.05  # the chance of a non-target of the other gender, relative to the same


@dataclass(frozen=True, eq=False)
class Speaker:
    name: str
    gender: str
    family: int  # shared by speakers with a source in common, such as speed-changed copies
    sessions: list[list[list[int]]]  # by session and source, the rows of a cut and of its copies


@dataclass(frozen=True, eq=False)
class Round:
    """One model for each speaker, as back-ends that set models against each other expect."""

    enrolments: list[list[int]]  # the rows of each model
    tests: Array  # rows
    pairs: tuple[Array, Array]
    targets: Array


def sources(vectors: Vectors) -> Array:
    """The id of each cut's original."""
    source = vectors.label("source")
    return np.where(source == "", np.array(vectors.ids, dtype=str), source)


def families(speakers: Array, origins: Array) -> Array:
    """A number for each row, equal where rows are linked by speakers and sources."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    rows = len(origins)
    source = np.unique(origins, return_inverse=True)[1]
    speaker = np.where(speakers == "", source, rows + np.unique(speakers, return_inverse=True)[1])
    links = coo_array((np.ones(rows), (source, speaker)), shape=(2 * rows, 2 * rows))
    return connected_components(links, directed=False)[1][source]


def trial_speakers(vectors: Vectors, family: Array) -> list[Speaker]:
    """Those who can give target trials: across sessions, if enough speakers have several."""
    origins, names = sources(vectors).tolist(), vectors.label("speaker").tolist()
    owners = dict(zip(vectors.ids, names, strict=True))
    sessions = vectors.label("session").tolist()
    cuts: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for row, (name, origin) in enumerate(zip(names, origins, strict=True)):
        if name and owners.get(origin, name) == name:  # a copy under a new name is nobody's voice
            rows = cuts[name][origin]
            rows.insert(0 if origin == vectors.ids[row] else len(rows), row)

    genders = vectors.label("gender")
    across, within = [], []
    for name, by_source in sorted(cuts.items()):
        by_session = defaultdict(list)
        for origin, rows in sorted(by_source.items()):
            by_session[sessions[rows[0]] or origin].append(rows)
        first = next(iter(by_source.values()))[0]
        identity = name, str(genders[first]), int(family[first])
        if len(by_session) > 1:
            across.append(Speaker(*identity, list(by_session.values())))
        elif len(by_source) > 1:
            within.append(Speaker(*identity, [[rows] for rows in by_source.values()]))
    if len(across) >= FEWEST_SPEAKERS or not within:
        return across
    if len(across) + len(within) >= FEWEST_SPEAKERS:
        log.warning(
            "only %d speakers have several sessions, so calibration uses target trials within a "
            "session: expect ratios that are too low for one speaker on two occasions",
            len(across),
        )
    return across + within


def deal_folds(speakers: list[Speaker], folds: int) -> list[list[Speaker]]:
    """Folds alike in gender, with each family in one. Of a large set, only some are returned."""
    members = defaultdict(list)
    for place in np.random.default_rng(0).permutation(len(speakers)):
        members[speakers[place].family].append(speakers[place])
    kin = sorted(members.values(), key=lambda family: family[0].gender)
    folds = max(1, min(folds, len(kin) // 4))
    dealt = [[one for family in kin[fold::folds] for one in family] for fold in range(folds)]
    needed = -(-MOST_SPEAKERS // len(dealt[0]))
    return [fold[:: -(-len(fold) // MOST_SPEAKERS)] for fold in dealt[:needed]]


def within_domain(speakers: list[Speaker], copy_of: Mapping[int, int]) -> list[Speaker]:
    """The speakers as one domain has them. `copy_of` leads from an original's row to its copy's."""
    found = []
    for speaker in speakers:
        sessions = [
            [[copy_of[it[0]]] for it in one if it[0] in copy_of] for one in speaker.sessions
        ]
        if len(sessions := list(filter(None, sessions))) > 1:
            found.append(replace(speaker, sessions=sessions))
    return found


def draw_rounds(
    speakers: list[Speaker], sizes: Sequence[int], rng: np.random.Generator
) -> Iterator[Round]:
    """A round for each size of enrolment."""
    if len(speakers) < 2:
        return
    gender = np.array([speaker.gender for speaker in speakers])
    family = np.array([speaker.family for speaker in speakers])
    chances = np.where(gender[:, None] == gender, 1, CROSS_GENDER) * (family[:, None] != family)
    chances *= np.minimum(1, NONTARGETS_PER_TEST / chances.sum(axis=0).clip(1))
    np.fill_diagonal(chances, 1)
    for size in sizes:
        enrolments, tests = zip(*(_split(one, size, rng) for one in speakers), strict=True)
        owners = np.repeat(np.arange(len(speakers)), [len(rows) for rows in tests])
        models, places = np.nonzero(rng.random((len(speakers), len(owners))) < chances[:, owners])
        pairs = models.astype(np.int32), places.astype(np.int32)
        yield Round(list(enrolments), np.concatenate(tests), pairs, models == owners[places])


def _split(speaker: Speaker, size: int, rng: np.random.Generator) -> tuple[list[int], Array]:
    """Up to `size` rows to enrol, and test rows from the sessions that those leave untouched."""
    sessions = [speaker.sessions[place] for place in rng.permutation(len(speaker.sessions))]
    cuts: list[list[int]] = []
    while len(cuts) < size and len(sessions) > 1:
        session = sessions.pop()
        cuts += [session[place] for place in rng.permutation(len(session))[: size - len(cuts)]]
    degraded = rng.random() < DEGRADED_ENROLMENTS
    enrolment = [rows[rng.integers(len(rows)) if degraded else 0] for rows in cuts]
    others = [row for session in sessions for rows in session for row in rows]
    return enrolment, rng.permutation(others)[:TESTS_PER_SPEAKER]
