"""Scoring trials again without the audio that both sides hold, such as one announcement."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress, islice

import numpy as np

from sre.core.model import Array
from sre.core.scratch import scratch_rows
from sre.core.segment import Segment
from sre.core.trials import Trials
from sre.core.vectors import Vectors, label_columns
from sre.frontend.frontend import require_speech
from sre.frontend.speech import CutReader
from sre.frontend.timeline import Timeline
from sre.io.audio import Audio
from sre.io.speaker_file import SpeakerStore
from sre.io.speech_labels import LABEL, as_label, speech_spans
from sre.scoring.driver import rows_by_model
from sre.system.enrolment import Enrolment
from sre.system.extraction import extract_blocks
from sre.system.overlaps import Excerpt, Heard, Overlap, Spans, overlaps
from sre.system.part import Part, join_parts, models_compete
from sre.system.sources import Reader, StoredVectors

NUMBERS_AT_ONCE = 1 << 21  # of the tests that are scored again together
MOST_EXCERPTS = 1 << 17  # that are remembered
NO_VOICE = -1


@dataclass(frozen=True)
class Retrials:
    """Trials between excerpts, and the places of the trials that they stand for."""

    enrolment: Enrolment
    tests: Vectors
    trials: Trials
    places: list[int]


class SharedAudio:
    """Serves one job, in which it embeds an excerpt once however many trials it is in."""

    def __init__(self, reader: Reader, cuts: StoredVectors | SpeakerStore) -> None:
        self._speech, self._prints = reader.system.speech, reader.prints
        self._store = cuts.printed_in if isinstance(cuts, StoredVectors) else cuts
        self._cuts_of: dict[str, list[Heard]] = {}
        if isinstance(cuts, StoredVectors) and cuts.heard:
            for name, rows in rows_by_model(cuts.cuts).items():
                self._cuts_of[name] = [cuts.heard[row] for row in rows]
        self._table = reader.enter_context(scratch_rows())  # vectors, then quality measures
        self._rows: dict[Excerpt, int] = {}
        self._example: Vectors | None = None

    def overlaps(self, scores: Array, tests: Sequence[Heard], trials: Trials) -> Iterator[Overlap]:
        """`tests` are in the order of `trials.tests`.

        A speaker file may hold very many people, so only those whom `scores` favour are read.
        """
        if self._store is None:
            yield from overlaps(self._cuts_of, tests, trials)
        elif len(places := np.flatnonzero(scores > 0)):
            pairs = trials.take(places).pairs if trials.pairs else np.divmod(places, len(tests))
            assert pairs
            used, models = np.unique(pairs[0], return_inverse=True)
            favoured = Trials([trials.models[it] for it in used], trials.tests, (models, pairs[1]))
            self._read_prints(self._store, set(favoured.models) - self._cuts_of.keys())
            for overlap in overlaps(self._cuts_of, tests, favoured):
                yield replace(overlap, place=int(places[overlap.place]))

    def correct(
        self, scores: Array, enrolment: Enrolment, tests: Sequence[Heard], trials: Trials
    ) -> None:
        """Replaces those of the (trials,) scores whose sides share a part of their audio.

        Where that leaves one side with no voice, there is no evidence and the score is 0.
        """
        found = (it for it in self.overlaps(scores, tests, trials) if not it.same_recording)
        most = max(1, NUMBERS_AT_ONCE // sum(part.dimension for part in enrolment.parts_in_use))
        while some := list(islice(found, most)):
            scores[[it.place for it in some]] = 0
            if again := self.retrials(enrolment, some):
                scores[again.places] = again.enrolment.score(again.tests, again.trials)

    def retrials(self, enrolment: Enrolment, found: Sequence[Overlap]) -> Retrials | None:
        """Of the overlaps that leave a voice on both sides, if any do.

        Models from a speaker file stay as they are. So do those that compete, or one trial would
        move the scores of the others.
        """
        compete = enrolment.out_of_set is not None or models_compete(enrolment.parts)
        fixed = compete or self._store is not None
        excerpts = [own for it in found for own in (it.test, *(() if fixed else it.enrolled))]
        self._embed(enrolment.parts_in_use, excerpts)

        models: dict[str | tuple[Excerpt, ...], int] = {}
        tests: dict[Excerpt, int] = {}
        listed = []
        for it in found:
            model = it.model if fixed else tuple(filter(self._has_voice, it.enrolled))
            if model and self._has_voice(it.test):
                pair = models.setdefault(model, len(models)), tests.setdefault(it.test, len(tests))
                listed.append((it.place, *pair))
        if not listed:
            return None
        names = [it if isinstance(it, str) else f"model{at}" for it, at in models.items()]
        if not fixed:
            cuts = self._vectors([own for it in models for own in it if isinstance(own, Excerpt)])
            speakers = np.repeat(names, [len(it) for it in models])
            cuts = replace(cuts, labels=cuts.labels | {"speaker": speakers})
            enrolment = Enrolment(enrolment.parts, enrolment.calibrator, cuts, names)
        places, model_places, test_places = np.array(listed).T
        vectors, pairs = self._vectors(list(tests)), (model_places, test_places)
        return Retrials(enrolment, vectors, Trials(names, vectors.ids, pairs), places.tolist())

    def _read_prints(self, store: SpeakerStore, models: set[str]) -> None:
        if not models:
            return
        of_cut: dict[str, list[Heard]] = {}
        of_speaker: dict[str, list[Heard]] = defaultdict(list)
        with store.reading() as database:
            for name, speaker, frames in database.audio_prints(models):
                of_cut[name] = [Heard.of(None, frames, self._prints)]
                of_speaker[speaker] += of_cut[name]
        removed = [Heard(None, self._prints, 0, 0)]  # by another process, since the job began
        self._cuts_of |= {it: of_speaker.get(it) or of_cut.get(it, removed) for it in models}

    def _has_voice(self, excerpt: Excerpt) -> bool:
        return self._rows[excerpt] != NO_VOICE

    def _embed(self, parts: Sequence[Part], excerpts: list[Excerpt]) -> None:
        if len(self._rows) > MOST_EXCERPTS:
            self._rows.clear()
        new = [it for it in dict.fromkeys(excerpts) if it not in self._rows]
        if not new:
            return
        assert self._speech  # audio was extracted
        segments = [_segment(str(at), it) for at, it in enumerate(new)]
        omit = partial(_without, {str(at): it.omitted for at, it in enumerate(new)})
        reader = CutReader.of(self._speech, [it.embedder for it in parts if it.embedder], omit)
        self._rows.update(dict.fromkeys(new, NO_VOICE))
        waiting = iter(new)
        for block in extract_blocks(self._speech, parts, segments, reader=reader):
            if good := list(compress(islice(waiting, len(block.good)), block.good)):
                self._rows.update((it, row) for row, it in enumerate(good, self._table.shape[0]))
                self._example = vectors = join_parts(block.vectors)
                self._table.append(np.column_stack([vectors.array, *vectors.quality.values()]))

    def _vectors(self, excerpts: list[Excerpt]) -> Vectors:
        assert self._example is not None
        rows = self._table[np.array([self._rows[it] for it in excerpts])]
        array, measures = np.hsplit(rows, [self._example.dimension])
        return Vectors(
            [str(at) for at in range(len(excerpts))],
            array,
            label_columns([it.segment.labels for it in excerpts]),
            dict(zip(self._example.quality, measures.T, strict=True)),
            self._example.fingerprint,
        )


def _segment(name: str, excerpt: Excerpt) -> Segment:
    """Where the user has marked the speech, the shared audio is taken out of the marks."""
    segment = replace(excerpt.segment, id=name)
    if (marked := speech_spans(segment)) is None:
        return segment
    kept = np.vstack([marked.clip(*it) for it in _outside(excerpt.omitted, np.inf).regions])
    return replace(segment, labels={**segment.labels, LABEL: as_label(kept[kept.T[1] > kept.T[0]])})


def _without(omitted: Mapping[str, Spans], segment: Segment, audio: Audio) -> Audio:
    """Takes the spans out before the detector hears the cut, as if they had never been there."""
    if segment.labels.get(LABEL) or not omitted[segment.id]:
        return audio
    kept = _outside(omitted[segment.id], len(audio.samples) / audio.rate)
    require_speech(kept.seconds)
    other = None if audio.other is None else kept.splice(audio.other, audio.rate)
    return Audio(kept.splice(audio.samples, audio.rate), audio.rate, other)


def _outside(spans: Spans, seconds: float) -> Timeline:
    return Timeline(np.r_[0, np.ravel(spans), seconds].clip(0, seconds).reshape(-1, 2))
