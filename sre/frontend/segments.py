"""From a segment to its features: where the front end meets files."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import TypeVar

import numpy as np

from sre.core.errors import BadAudio, SreError, examples
from sre.core.model import Array
from sre.core.parallel import blocks, parallel_map
from sre.core.segment import Segment, StoredFeatures
from sre.frontend.frontend import Features, Frontend
from sre.frontend.recording import Recording
from sre.frontend.sad.cascade import TRAINED, TWO_SIDED
from sre.frontend.sad.decisions import to_mask, to_spans
from sre.frontend.sad.trained import SadModel
from sre.frontend.settings import FrontendSettings
from sre.io.audio import Audio, describe, load_audio
from sre.io.bundled import bundled_path
from sre.io.kaldi.archive import load_features
from sre.io.model_file import load_model
from sre.io.speech_labels import speech_spans

T = TypeVar("T")
Degrade = Callable[[Segment, Audio], Audio]

BUNDLED_SAD = "sad.sre"


def build_frontend(settings: FrontendSettings) -> Frontend:
    """The front end, holding its own copy of any trained speech detector that it needs."""
    sad = settings.sad
    if not (sad.detectors & TRAINED or sad.min_voice or sad.measure_voice or sad.model):
        return Frontend(settings)
    return Frontend(settings, load_model(sad.model or bundled_path(BUNDLED_SAD), SadModel))


def segment_features(
    frontends: Sequence[Frontend], segment: Segment, degrade: Degrade | None = None
) -> list[Features]:
    """What each front end makes of the segment. They share its audio and their common steps."""
    if isinstance(segment.audio, StoredFeatures):
        return [_stored(frontend, segment, segment.audio) for frontend in frontends]
    loaded = {
        rate: _load(frontends, segment, rate, degrade)
        for rate in sorted({frontend.settings.rate for frontend in frontends})
    }
    features = []
    with _naming(segment):
        for frontend in frontends:
            recording, spans = loaded[frontend.settings.rate]
            features.append(frontend.features(recording, segment.labels, spans))
    return features


def segment_speech(frontend: Frontend, segment: Segment) -> tuple[Recording, Array]:
    """The segment's audio, and the (count, 2) spans of speech in it, in seconds from its start."""
    recording, spans = _load([frontend], segment, frontend.settings.rate)
    with _naming(segment):
        return recording, to_spans(frontend.speech(recording, segment.labels, spans), frontend.step)


def each_usable(
    function: Callable[[Segment], T], segments: Sequence[Segment], title: str, faults: list[str]
) -> Iterator[tuple[Segment, T]]:
    """`function` of each segment, on all cores. Bad cuts are passed over and noted in `faults`."""

    def attempt(batch: slice) -> list[T | BadAudio]:
        outcomes: list[T | BadAudio] = []
        for segment in segments[batch]:
            try:
                outcomes.append(function(segment))
            except BadAudio as error:
                outcomes.append(BadAudio(str(error)))  # without the traceback, which holds audio
        return outcomes

    batches = blocks(len(segments), min(len(segments) // 64 + 1, 16))
    outcomes = chain.from_iterable(parallel_map(attempt, batches, title))
    for segment, outcome in zip(segments, outcomes, strict=True):
        if isinstance(outcome, BadAudio):
            faults.append(str(outcome))
        else:
            yield segment, outcome
    if len(faults) == len(segments):
        raise SreError(f"no cut is usable: {examples(faults)}")


def _load(
    frontends: Sequence[Frontend], segment: Segment, rate: int, degrade: Degrade | None = None
) -> tuple[Recording, Array | None]:
    """The audio, and the user's speech regions if they hold for it."""
    with_other = any(TWO_SIDED & frontend.settings.sad.detectors for frontend in frontends)
    original = load_audio(segment, rate, with_other=with_other)
    audio = degrade(segment, original) if degrade else original
    other = None if audio.other is None else Recording(audio.other, rate)
    same_timing = len(audio.samples) == len(original.samples)
    return Recording(audio.samples, rate, other), speech_spans(segment) if same_timing else None


def _stored(frontend: Frontend, segment: Segment, place: StoredFeatures) -> Features:
    frames = load_features(place)
    if (spans := speech_spans(segment)) is not None:
        frames = frames[to_mask(spans, len(frames), frontend.step)]
    if frames.ndim != 2 or not frames.size or not np.isfinite(frames).all():
        raise BadAudio(f"{segment.id} ({place.path}): not a matrix of finite speech frames")
    return Features(frames, {"duration": len(frames) * frontend.step})


@contextmanager
def _naming(segment: Segment) -> Iterator[None]:
    try:
        yield
    except BadAudio as error:
        raise BadAudio(f"{describe(segment)}: {error}") from error
