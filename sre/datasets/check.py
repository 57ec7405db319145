"""Everything that is wrong with some data, found in one pass."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sre.core.errors import SreError, examples
from sre.core.model import Array
from sre.core.parallel import parallel_map
from sre.core.segment import Segment, StoredFeatures
from sre.core.trials import Trials
from sre.core.vectors import Vectors
from sre.io.audio import Audio, describe, load_audio
from sre.io.data import Data, read_data
from sre.io.kaldi.archive import load_features
from sre.io.tables.trials import read_trials

SILENT = 1e-4  # from the lowest sample to the highest: three steps of 16 bits
SHORTEST = 0.25  # seconds
CLIPPED = 0.005  # the share of samples that repeat the highest or lowest value
NARROW_BAND = 10 ** (-45 / 10)  # mean power above the telephone band, over that within it
WIDE_RATE = 11_025


class Problem(NamedTuple):
    kind: str
    message: str


@dataclass
class Report:
    cuts: int = 0
    seconds: float = 0.0
    problems: list[Problem] = field(default_factory=list)

    def add(self, kind: str, message: str) -> None:
        self.problems.append(Problem(kind, message))


class _Examined(NamedTuple):
    problems: list[Problem]
    content: bytes | None = None  # a hash, where a copy would be worth reporting
    seconds: float = 0.0


class _Names(NamedTuple):
    ids: set[str]
    speakers: set[str]


def check_data(
    sources: Sequence[str | Path],
    *,
    trials: Path | None = None,
    rate: int | None = None,
    allow_pipes: bool = False,
) -> Report:
    """`rate` is that of the model which the audio is meant for."""
    report = Report()
    sets: dict[str, Data] = {}
    for name in dict.fromkeys(map(str, sources)):
        try:
            complain = partial(report.add, "lists")
            sets[name] = read_data(name, allow_pipes=allow_pipes, complain=complain)
        except SreError as error:
            report.add("lists", str(error))
    _check_cuts(sets, rate, report)
    names = {name: _names(data) for name, data in sets.items()}
    key = None
    try:
        key = read_trials(trials) if trials else None
    except (SreError, OSError) as error:
        report.add("lists", str(error))
    if key is not None:
        report.problems += _unknown_ids(key, str(trials), names)
    report.problems += _shared_speakers(names, key)
    return report


def _check_cuts(sets: dict[str, Data], rate: int | None, report: Report) -> None:
    copies = defaultdict(list)
    for name, data in sets.items():
        if isinstance(data, Vectors):
            rows = dict(zip(data.ids, data.array, strict=True))
            found = {cut: _Examined([], _hash(row)) for cut, row in rows.items()}
        else:
            cuts = {
                it.id: it for it in data if not isinstance(it.audio, Path) or it.audio.is_file()
            }
            examined = parallel_map(partial(_examine, rate), list(cuts.values()), "Checking")
            found = dict(zip(cuts, examined, strict=True))
        for cut, (problems, content, seconds) in found.items():
            report.cuts += 1
            report.seconds += seconds
            report.problems += problems
            if content:
                copies[content].append(cut if len(sets) == 1 else f"{cut} in {name}")
    for same in copies.values():
        if len(same) > 1:
            report.add("duplicate", f"{examples(same, 10)} are the same: keep one")


def _examine(rate: int | None, segment: Segment) -> _Examined:
    name = describe(segment)
    try:
        if isinstance(segment.audio, StoredFeatures):
            frames = load_features(segment.audio)
            if not (frames.size and np.isfinite(frames).all()):
                raise SreError(f"{name}: its features are empty, NaN or infinite")
            return _Examined([], _hash(frames))
        audio = load_audio(segment)
    except SreError as error:
        return _Examined([Problem("unreadable", str(error))])
    seconds = len(audio.samples) / audio.rate
    if np.ptp(audio.samples) < SILENT:
        return _Examined([Problem("silent", f"{name} has no signal")], None, seconds)
    problems = []
    if seconds < SHORTEST:
        problems.append(Problem("short", f"{name} lasts only {seconds:.2f} s"))
    if (share := _clipped_share(audio.samples)) > CLIPPED:
        problems.append(Problem("clipped", f"{name} has {share:.1%} of its samples at the limit"))
    if rate and rate >= WIDE_RATE and _is_narrow_band(audio):
        message = f"{name} has nothing above 4 kHz, and the model is for {rate} Hz audio"
        problems.append(Problem("narrow-band", message))
    return _Examined(problems, _hash(audio.samples), seconds)


def _clipped_share(samples: Array) -> float:
    """Clipping leaves flat tops at the extremes, whatever gain came after it."""
    extreme = (samples == samples.max()) | (samples == samples.min())
    return float(np.mean(extreme[1:] & (samples[1:] == samples[:-1]))) if len(samples) > 1 else 0


def _is_narrow_band(audio: Audio) -> bool:
    """By its spectrum, since telephone audio is often stored at a higher rate."""
    if audio.rate < WIDE_RATE:
        return True
    width = audio.rate // 30
    frames = audio.samples[: len(audio.samples) // width * width].reshape(-1, width)
    frames = frames[:: len(frames) // 500 + 1] * np.hanning(width)
    power = np.square(np.abs(np.fft.rfft(frames))).sum(axis=0)
    hertz = np.fft.rfftfreq(width, 1 / audio.rate)
    within, above = (
        power[(a < hertz) & (hertz < b)].mean() for a, b in [(300, 3400), (4600, 7000)]
    )
    return bool(above < NARROW_BAND * within)


def _hash(array: Array) -> bytes:
    return hashlib.sha256(np.ascontiguousarray(array).data).digest()


def _names(data: Data) -> _Names:
    if isinstance(data, Vectors):
        return _Names(set(data.ids), set(data.label("speaker").tolist()) - {""})
    return _Names({it.id for it in data}, {it.labels.get("speaker", "") for it in data} - {""})


def _unknown_ids(key: Trials, path: str, names: dict[str, _Names]) -> Iterator[Problem]:
    ids = {cut for it in names.values() for cut in it.ids}
    models = ids.union(*(it.speakers for it in names.values()))
    for kind, named, known in [("models", key.models, models), ("test cuts", key.tests, ids)]:
        if unknown := [name for name in named if name not in known]:
            message = f"{path} names {len(unknown)} {kind} not in the data: {examples(unknown)}"
            yield Problem("ids", message)


def _shared_speakers(names: dict[str, _Names], key: Trials | None) -> Iterator[Problem]:
    training = _training_sets(names, key)
    for train, test in product(training, [name for name in names if name not in training]):
        if shared := sorted(names[train].speakers & names[test].speakers):
            message = f"{train} and {test} share {len(shared)} speaker(s): {examples(shared, 10)}"
            yield Problem("shared speakers", message)


def _training_sets(names: dict[str, _Names], key: Trials | None) -> list[str]:
    """Those named so; or else those that the trials do not use; or else the first."""
    called = [name for name in names if "train" in Path(name).name.lower()]
    if key is None:
        first = [it for it in list(names)[:1] if not re.search("enrol", Path(it).name, re.I)]
        return called or first
    tried = {*key.models, *key.tests}
    unused = [name for name, it in names.items() if tried.isdisjoint(it.ids | it.speakers)]
    return called or unused or list(names)[: len(names) > 2]
