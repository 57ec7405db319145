"""From samples to speech regions and features."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sre.blocks.arguments import matrix, settings_of
from sre.core.errors import SreError
from sre.core.model import Array
from sre.core.segment import Samples, Segment
from sre.frontend.frontend import Frontend
from sre.frontend.recording import Recording
from sre.frontend.segments import build_frontend, load_voice_detector
from sre.frontend.settings import FrontendSettings
from sre.io.audio import load_audio


def frontend(**settings: Any) -> Frontend:
    """A front end, from the keys of the `[frontend]` table.

    >>> frontend(rate=16000, cepstra=13, deltas=1, sad={"method": "none"}).settings.dimension
    26
    """
    return build_frontend(settings_of(FrontendSettings, settings))


def find_speech(samples: ArrayLike, rate: int) -> Array:
    """(samples,) to (regions, 2) starts and ends of voice in seconds, by the bundled detector.

    >>> find_speech(np.zeros(8000), 8000).shape
    (0, 2)
    """
    audio = load_audio(_segment(samples, rate))
    return load_voice_detector().spans(Recording(audio.samples, audio.rate))


def features(
    samples: ArrayLike, rate: int, frontend: Frontend | None = None, speech: ArrayLike | None = None
) -> Array:
    """(samples,) at any rate to normalised (speech frames, features) float32.

    The default front end gives 20 MFCCs and two orders of deltas. (regions, 2) seconds of `speech`
    take the place of its detector. Audio without speech raises SreError.

    >>> noise = np.random.default_rng(0).normal(0, 0.1, 16000)
    >>> features(noise, 16000, speech=[[0.25, 0.75]]).shape
    (50, 60)
    """
    spans = None if speech is None else matrix(speech, "speech")
    if spans is not None and (spans.shape[1] != 2 or (np.diff(spans) < 0).any()):
        raise SreError("speech must be (regions, 2) seconds: each a start, and a later end")
    chosen = frontend or Frontend(FrontendSettings())
    audio = load_audio(_segment(samples, rate), chosen.settings.rate)
    return chosen.features(Recording(audio.samples, audio.rate), spans=spans).frames


def _segment(samples: ArrayLike, rate: int) -> Segment:
    return Segment("samples", Samples(np.asarray(samples), int(rate)))
