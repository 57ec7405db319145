"""From a segment to its features: where the front end meets files."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from pathlib import Path

from sre.core.errors import BadAudio, SreError, examples
from sre.core.model import Array
from sre.core.parallel import blocks, parallel_map
from sre.core.segment import Segment
from sre.frontend.cut import Cut, Degrade, naming
from sre.frontend.frontend import Features, Frontend
from sre.frontend.recording import Recording
from sre.frontend.sad.cascade import TRAINED
from sre.frontend.sad.decisions import to_spans
from sre.frontend.sad.trained import SadModel
from sre.frontend.sad.voice import VoiceDetector
from sre.frontend.settings import FrontendSettings
from sre.io.bundled import bundled_path
from sre.io.model_file import load_model

BUNDLED_SAD = "sad.sre"


def build_frontend(settings: FrontendSettings) -> Frontend:
    """The front end, holding its own copy of any trained speech detector that it needs."""
    sad = settings.sad
    if not (sad.detectors & TRAINED or sad.min_voice or sad.measure_voice or sad.model):
        return Frontend(settings)
    return Frontend(settings, load_model(sad.model or bundled_path(BUNDLED_SAD), SadModel))


def load_voice_detector(path: str | Path | None = None) -> VoiceDetector:
    """The bundled voice detector, or the one in a file from `sre train-sad`."""
    return load_model(path or bundled_path(BUNDLED_SAD), SadModel).voice_detector()


def segment_features(
    frontends: Sequence[Frontend], segment: Segment, degrade: Degrade | None = None
) -> list[Features]:
    """What each front end makes of the segment. They share its audio and their common steps."""
    cut = _load(frontends, segment, degrade)
    with naming(segment):
        return [cut.features(frontend) for frontend in frontends]


def segment_speech(frontend: Frontend, segment: Segment) -> tuple[Recording, Array]:
    """The segment's audio, and the (count, 2) spans of speech in it, in seconds from its start."""
    cut = _load([frontend], segment)
    recording = cut.recording(frontend.settings.rate)
    with naming(segment):
        speech = frontend.speech(recording, segment.labels, cut.marked)
    return recording, to_spans(speech, frontend.step)


def each_usable[T](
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


def _load(frontends: Sequence[Frontend], segment: Segment, degrade: Degrade | None = None) -> Cut:
    rates = sorted({frontend.settings.rate for frontend in frontends})
    return Cut(segment, rates, with_other=any(it.two_sided for it in frontends), degrade=degrade)
