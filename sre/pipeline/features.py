"""From a segment to its features: where the front end meets files."""

from collections.abc import Callable, Sequence

import numpy as np

from sre.core.errors import BadAudio
from sre.core.segment import Segment, StoredFeatures
from sre.frontend.frontend import Features, Frontend
from sre.frontend.recording import Recording
from sre.frontend.settings import FrontendSettings
from sre.io.audio import Audio, load_audio

Degrade = Callable[[Segment, Audio], Audio]


def build_frontend(settings: FrontendSettings) -> Frontend:
    return Frontend(settings)


def segment_features(
    frontends: Sequence[Frontend], segment: Segment, degrade: Degrade | None = None
) -> list[Features]:
    """What each front end makes of the segment. They share its audio and their common steps."""
    if isinstance(segment.audio, StoredFeatures):
        from sre.io.kaldi_archive import load_features

        frames = np.asarray(load_features(segment.audio), np.float32)
        return [Features(frames, {"duration": len(frames) / 100}) for _ in frontends]
    recordings = {}
    for rate in {frontend.settings.rate for frontend in frontends}:
        audio = load_audio(segment, rate)
        audio = degrade(segment, audio) if degrade else audio
        recordings[rate] = Recording(audio.samples, rate)
    try:
        return [f.features(recordings[f.settings.rate], segment.labels) for f in frontends]
    except BadAudio as error:
        raise BadAudio(f"{segment.id}: {error}") from error
