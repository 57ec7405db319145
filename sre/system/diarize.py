"""The `diarize` job: recordings, or vectors of their windows, to named turns."""

import logging
import math
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sre.backends.plda import Plda
from sre.core.errors import SreError
from sre.core.groups import Groups
from sre.core.model import Array
from sre.core.segment import Segment
from sre.core.turns import Turn
from sre.core.vectors import Vectors
from sre.diarization.space import voice_rows
from sre.diarization.talkers import count_by_vbx, find_talkers
from sre.diarization.windows import Windows, join_steps
from sre.io.audio.span import MAX_HOURS
from sre.io.kaldi.window_times import own_window_times, read_window_times
from sre.io.speech_labels import LABEL, as_label, attach_speech_labels, speech_spans
from sre.scoring.scorer import EVERYONE
from sre.system.decisions import identification
from sre.system.diarizer import Diarizer, Talkers, diarizing_part, is_foreign
from sre.system.enrolment import Enrolment
from sre.system.part import split_parts
from sre.system.several_talkers import ALSO_THEIRS, enrol_data, talker_scores
from sre.system.sources import Reader
from sre.system.streams import FailOrSkip, require_on_bad, stream

if TYPE_CHECKING:
    from sre.system.system import System

log = logging.getLogger(__name__)

MOST_TALKERS = 100


def diarize_each(
    system: System,
    data: Any,
    *,
    speakers: int | None = None,
    enrolled: Any = None,
    labels: str | Path | None = None,
    segments: str | Path | None = None,
    on_bad: FailOrSkip = "fail",
    jobs: int | None = None,
    scheduler: str | None = None,
    allow_pipes: bool = False,
) -> Iterator[tuple[Segment, list[Turn]]]:
    """Each recording with its turns. `speakers` is the number of talkers, if it is known.

    Talkers who match a speaker of `enrolled` get that name. `labels` is a file of speech regions,
    and `segments` one with the times of vectors.
    """
    require_on_bad(on_bad)
    job = _Job(system, data, speakers, enrolled, labels, segments, allow_pipes)
    return stream(job, on_bad, jobs, scheduler)


@dataclass(frozen=True)
class _Job:
    system: System
    data: Any
    speakers: int | None
    enrolled: Any
    labels: str | Path | None
    segments: str | Path | None
    allow_pipes: bool

    def __call__(self, faults: list[str]) -> Iterator[tuple[Segment, list[Turn]]]:
        if self.speakers is not None and not 1 <= self.speakers <= MOST_TALKERS:
            raise SreError(f"--speakers is from 1 to {MOST_TALKERS}, not {self.speakers}")
        if self.enrolled is not None and self.system.calibrator is None:
            raise SreError("an uncalibrated model cannot name talkers: `sre find` gives its scores")
        with Reader(self.system, self.allow_pipes) as reader:
            data = reader.tests(self.data)
            enrolment = None
            if self.enrolled is not None:
                enrolment = enrol_data(reader, self.enrolled, data, faults)
            if isinstance(data, list):
                found = self._from_audio(data, enrolment, faults)
            else:
                found = self._from_vectors(data.take())
            unnamed: Counter[str] = Counter()  # the sides of a call share a recording
            for cut, talkers in found:
                recording, side = cut.recording or cut.id, cut.channel or 0
                names = _names(enrolment, talkers, unnamed[recording])
                unnamed[recording] += talkers.count
                if 0 < talkers.count < (self.speakers or 0):
                    log.warning("%s: too little speech for %d talkers", cut.id, self.speakers)
                turns = zip(talkers.spans.tolist(), talkers.owners, strict=True)
                yield cut, [Turn(recording, a, b, names[it], side) for (a, b), it in turns]

    def _from_audio(
        self, cuts: list[Segment], enrolment: Enrolment | None, faults: list[str]
    ) -> Iterator[tuple[Segment, Talkers]]:
        if self.segments:
            raise SreError("--segments gives the times of vectors: for audio, use --labels")
        diarizer = Diarizer.of(
            self.system, enrolment.parts_in_use if enrolment else (), self.speakers
        )
        cuts = attach_speech_labels(cuts, self.labels)
        return diarizer.each([_whole(it) for it in _by_recording(cuts, cuts)], faults)

    def _from_vectors(self, vectors: Vectors) -> Iterator[tuple[Segment, Talkers]]:
        if self.labels:
            raise SreError("--labels needs audio: the windows of vectors are their speech regions")
        cuts = self._windows(vectors)
        times = np.array([(cut.start, cut.end) for cut in cuts])
        for members in _by_recording(cuts, range(len(cuts))):
            ordered = np.array(members)[np.argsort(times[members].sum(axis=1), kind="stable")]
            windows = Windows.given(times[ordered])
            owners = _window_talkers(self.system, vectors.take(ordered), windows, self.speakers)
            voices = _mean_voices(vectors.take(ordered), owners)
            yield (
                cuts[members[0]],
                Talkers(*join_steps(windows.steps, owners, bridge=False), voices),
            )

    def _windows(self, vectors: Vectors) -> list[Segment]:
        if self.segments:
            return read_window_times(Path(self.segments), vectors.ids)
        if times := own_window_times(vectors):
            return times
        if isinstance(self.data, str | os.PathLike):
            place = Path(self.data)
            if (beside := (place if place.is_dir() else place.parent) / "segments").is_file():
                return read_window_times(beside, vectors.ids)
        raise SreError(
            "vectors need the times of their windows: put a `segments` file beside them, or name "
            "one with --segments"
        )


def _window_talkers(system: System, vectors: Vectors, windows: Windows, count: int | None) -> Array:
    if is_foreign(system, vectors):
        return find_talkers(voice_rows(None, vectors), windows, count)
    held = split_parts(vectors, system.parts)
    part = diarizing_part([it for it in system.parts if it.name in held])
    scorer, own = part.windows or part.scorer, held[part.name]
    rows, plda = voice_rows(scorer, own), scorer and scorer.backends.get(EVERYONE)
    # Only an imported PLDA has no domain. Ours know whole cuts, and would find too many talkers.
    if scorer and isinstance(plda, Plda) and not (count or part.embedder or scorer.domain):
        return count_by_vbx(plda, scorer.aligned(own, "given").array, rows, windows)
    return find_talkers(rows, windows, count)


def _by_recording(cuts: Sequence[Segment], items: Iterable[Any]) -> list[list[Any]]:
    """An item for each cut, grouped by the side of a recording that it is cut from."""
    groups: dict[object, list[Any]] = {}
    for cut, item in zip(cuts, items, strict=True):
        groups.setdefault((cut.recording or cut.id, cut.channel), []).append(item)
    return list(groups.values())


def _whole(cuts: list[Segment]) -> Segment:
    """The cuts of a `segments` or RTTM file are the speech regions of their recording."""
    if cuts[0].recording is None:
        return cuts[0]
    start, end = min(it.start for it in cuts), max(it.end or math.inf for it in cuts)
    spans = []
    for cut in cuts:
        length = (cut.end or cut.start + MAX_HOURS * 3600) - cut.start
        marked = speech_spans(cut)
        own = np.array([[0, length]]) if marked is None else marked.clip(0, length)
        spans.append(own + cut.start - start)
    return replace(
        cuts[0],
        id=cuts[0].recording + (f"_{cuts[0].channel + 1}" if cuts[0].channel else ""),
        start=start,
        end=None if end == math.inf else end,
        labels={**cuts[0].labels, LABEL: as_label(np.concatenate(spans))},
    )


def _mean_voices(windows: Vectors, owners: Array) -> Vectors:
    talkers = Groups.of(owners.astype(str))
    return Vectors(talkers.names, talkers.means(windows.array), fingerprint=windows.fingerprint)


def _names(enrolment: Enrolment | None, talkers: Talkers, earlier: int) -> list[str]:
    """Each talker is identified as by `sre identify`, or else is numbered.

    An enrolled name goes to its best talker, and to another only if that one matches about as well.
    """
    names: dict[int, str] = {}
    models = enrolment.models if enrolment else []
    if enrolment and talkers.voices:
        scores = talker_scores(enrolment, talkers.voices, models)
        taken = scores <= ALSO_THEIRS * scores.max(axis=1, keepdims=True)
        scores = np.where(taken, -np.inf, scores)
        for talker, own in zip(talkers.voices.ids, scores.T, strict=True):
            if name := identification("", models, own, True, 0.5, 1).speaker:
                names[int(talker)] = name
    spare = (name for at in count(earlier + 1) if (name := f"talker{at}") not in models)
    return [names.get(talker) or next(spare) for talker in range(talkers.count)]
