"""Experiments from labelled audio: held-out speakers, an enrolment, a test and a key."""

import logging
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np

from sre.core.errors import SreError, examples
from sre.core.model import Array
from sre.core.segment import Segment
from sre.core.trials import Trials
from sre.core.vectors import Vectors
from sre.io.data import Data
from sre.io.folders import require_speaker_folders
from sre.io.kaldi.data_dir import write_data_dir
from sre.io.tables.trials import write_trials
from sre.io.vectors import write_vectors

log = logging.getLogger(__name__)


MAX_HELD_OUT = 200  # speakers
ENROLMENT_CUTS = 5
MAX_TRIALS = 1_000_000
MAX_TESTS = 100  # of one speaker
ENOUGH_SPEAKERS = 5  # with several sessions, to rest all the target trials on


def hold_out(
    segments: Sequence[Segment], *, share: float = 0.2
) -> tuple[list[Segment], list[Segment]]:
    """Training cuts, and all the cuts of a `share` of the speakers, chosen by their names' hashes.

    Speakers with several sessions make the truest test, but training needs them too, so up to half
    of them are held out.
    """
    speakers = _by_speaker(segments)
    testable = _shuffled(name for name, cuts in speakers.items() if len(cuts) > 1)
    if len(testable) < 4:
        raise SreError(
            f"holding out speakers needs at least 4 speakers with two or more cuts each, and the "
            f"data has {len(testable)}: add audio"
        )
    count = min(max(round(share * len(speakers)), 2), len(testable) // 2, MAX_HELD_OUT)
    several = [name for name in testable if len(_by_session(speakers[name])) > 1]
    chosen = several[: min(count, len(several) // 2)]
    if len(chosen) < min(count, ENOUGH_SPEAKERS):
        chosen = list(dict.fromkeys(chosen + testable))[:count]
    held = set(chosen)
    log.info("Holding out %d of %d speakers", len(held), len(speakers))
    return (
        [it for it in segments if it.labels["speaker"] not in held],
        [it for it in segments if it.labels["speaker"] in held],
    )


def make_trials(
    segments: Sequence[Segment], *, cuts: int = ENROLMENT_CUTS, max_trials: int = MAX_TRIALS
) -> tuple[list[Segment], list[Segment], Trials]:
    """A model for each speaker from up to `cuts` cuts of one session, tested on the other sessions.

    A speaker with one session is only an impostor, unless no speaker has more.
    """
    speakers = _by_speaker(segments)
    sessions = {name: _by_session(own) for name, own in speakers.items()}
    across = any(len(own) > 1 for own in sessions.values())
    if not across:
        log.warning(
            "no speaker has two sessions, so target trials compare cuts of one recording: "
            "expect more errors in real use"
        )
        sessions = {name: [[cut] for cut in own] for name, own in speakers.items()}
    enroll, test = [], []
    for own in sessions.values():
        enrolled, tested = _divide(own, cuts)
        enroll += enrolled
        test += sorted(_shuffled(tested, lambda cut: cut.id)[:MAX_TESTS], key=lambda cut: cut.id)
    if not enroll or len(speakers) < 2:
        raise SreError("trials need two speakers, and one of them with two or more cuts: add audio")
    trials = _pair(enroll, test, max_trials, across)
    assert trials.targets is not None
    log.info(
        "%d models, %d test cuts, %d trials of which %d are targets",
        *(len(trials.models), len(test), len(trials), trials.targets.sum()),
    )
    return enroll, test, trials


def write_protocol(
    folder: Path, data: Data, *, cuts: int = ENROLMENT_CUTS, max_trials: int = MAX_TRIALS
) -> list[Path]:
    """Writes and returns `enroll`, `test` and `trials`. Vectors go in npz files."""
    segments = stand_ins(data) if isinstance(data, Vectors) else data
    enroll, test, trials = make_trials(segments, cuts=cuts, max_trials=max_trials)
    paths = []
    for name, chosen in [("enroll", enroll), ("test", test)]:
        if isinstance(data, Vectors):
            paths.append(folder / f"{name}.npz")
            write_vectors(paths[-1], data.take(np.isin(data.ids, [cut.id for cut in chosen])))
        else:
            paths.append(folder / name)
            write_data_dir(paths[-1], chosen)
    write_trials(folder / "trials", trials)
    return [*paths, folder / "trials"]


def stand_ins(vectors: Vectors) -> list[Segment]:
    """Choosing trials takes only ids and labels."""
    return [
        Segment(cut, Path(), labels={name: str(it[row]) for name, it in vectors.labels.items()})
        for row, cut in enumerate(vectors.ids)
    ]


def _divide(sessions: list[list[Segment]], cuts: int) -> tuple[list[Segment], list[Segment]]:
    """One speaker's enrolment and test cuts, which share no session."""
    if len(sessions) == 1:
        return [], sessions[0]
    # Where each cut is a session, several may enrol: up to half of them.
    count = min(cuts, len(sessions) // 2) if all(len(it) == 1 for it in sessions) else 1
    sessions = sorted(sessions, key=lambda own: (len(own) < cuts, abs(len(own) - cuts)))
    enrolled = [cut for own in sessions[:count] for cut in own][:cuts]
    return enrolled, [cut for own in sessions[count:] for cut in own]


def _pair(enroll: list[Segment], test: list[Segment], max_trials: int, across: bool) -> Trials:
    """Every target trial, and for each model an equal sample of its impostors."""
    models = _by_speaker(enroll)
    speakers = np.array([cut.labels["speaker"] for cut in test])
    genders = np.array([cut.labels.get("gender", "") for cut in test])
    codes: dict[str, int] = {}
    sessions = np.array([codes.setdefault(_session(cut), len(codes)) for cut in test])
    # Names such as `1` or `day2`, which many speakers use, are not one recording.
    shared = _recordings_shared([*enroll, *test]) if across else set()
    quota = max((max_trials - len(test)) // len(models), 1)
    random = np.random.default_rng(0)
    chosen: list[Array] = []
    for name, own in models.items():
        is_target = speakers == name
        calls = [codes[it] for it in map(_session, own) if it in codes and it in shared]
        allowed = ~is_target & ~np.isin(sessions, calls)
        gender = own[0].labels.get("gender", "")
        alike = allowed & np.isin(genders, [gender, ""]) if gender else allowed
        impostors = np.flatnonzero(next((it for it in (alike, allowed) if it.any()), ~is_target))
        if len(impostors) > quota:
            impostors = random.choice(impostors, quota, replace=False)
        chosen.append(np.union1d(np.flatnonzero(is_target), impostors))
    rows = np.repeat(np.arange(len(models), dtype=np.int32), [len(it) for it in chosen])
    columns = np.concatenate(chosen).astype(np.int32)
    targets = np.array(list(models))[rows] == speakers[columns]
    return Trials(list(models), [cut.id for cut in test], (rows, columns), targets)


def _recordings_shared(segments: list[Segment]) -> set[str]:
    """The sessions that have two speakers, as a call has."""
    speakers = defaultdict(set)
    for cut in segments:
        speakers[_session(cut)].add(cut.labels["speaker"])
    return {name for name, present in speakers.items() if len(present) == 2}


def _by_speaker(segments: Sequence[Segment]) -> dict[str, list[Segment]]:
    require_speaker_folders(segments)
    if unnamed := [cut.id for cut in segments if not cut.labels.get("speaker")]:
        raise SreError(
            f"no speaker is known for {examples(unnamed)}: put each speaker's audio in a folder "
            "of its own, or write utt2spk"
        )
    speakers = defaultdict(list)
    for cut in sorted(segments, key=lambda cut: (cut.labels["speaker"], cut.id)):
        speakers[cut.labels["speaker"]].append(cut)
    return speakers


def _session(cut: Segment) -> str:
    """Unless a label or a `segments` file says otherwise, each file is a session."""
    return cut.labels.get("session") or cut.recording or cut.labels.get("source") or cut.id


def _by_session(cuts: list[Segment]) -> list[list[Segment]]:
    sessions = defaultdict(list)
    for cut in cuts:
        sessions[_session(cut)].append(cut)
    return list(sessions.values())


def _shuffled[T](items: Iterable[T], name: Callable[[T], str] = str) -> list[T]:
    """In an order that depends on nothing but their names."""
    return sorted(items, key=lambda item: (zlib.crc32(name(item).encode()), name(item)))
