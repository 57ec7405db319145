"""Running detectors by name. In a cascade a frame is speech if every detector says so."""

from collections.abc import Callable

import numpy as np

from sre.core.errors import SreError
from sre.core.model import Array
from sre.frontend.recording import Analysis, Recording
from sre.frontend.sad.decisions import to_mask
from sre.frontend.sad.energy import energy_sad
from sre.frontend.sad.iterated import iterated_gmm_sad
from sre.frontend.sad.trained import SadModel
from sre.frontend.sad.two_channel import interview_rule, multi_band_sad, standard_analysis
from sre.frontend.settings import SadSettings

TRAINED = {"gmm", "mlp", "voice"}
TWO_SIDED = {"two-channel", "multi-band", "voice"}


def detect(
    name: str,
    recording: Recording,
    analysis: Analysis,
    settings: SadSettings,
    model: SadModel | None,
) -> Array:
    """One detector's decisions on the frames of a mel analysis of the recording."""

    def by_energy(side: Analysis) -> Array:
        options = {"range_db": settings.range_db, "margin_db": settings.margin_db}
        return _on_live_frames(side, lambda bands, level: energy_sad(bands, level, **options))

    def by_iteration(side: Analysis) -> Array:
        return _on_live_frames(side, iterated_gmm_sad)

    if name == "none":
        return analysis.live
    if name == "voice":
        spans = require(model).voice_detector().spans(recording)
        return to_mask(spans, len(analysis.energy), analysis.framing.hop / recording.rate)
    if name in TRAINED:
        trained = require(model).gmm_sad if name == "gmm" else require(model).mlp_sad
        return _on_live_frames(analysis, lambda bands, _: trained(bands))
    one_side = by_energy if name in ("energy", "multi-band") else by_iteration
    speech = one_side(analysis)
    if name not in TWO_SIDED or recording.other is None:
        return speech
    other = standard_analysis(recording.other)
    if name == "two-channel":
        return interview_rule(speech, analysis.energy, one_side(other), other.energy)
    return multi_band_sad(speech, analysis.bands, one_side(other), other.bands)


def require(model: SadModel | None) -> SadModel:
    if model is None:
        raise SreError("these settings need a trained speech detector: use build_frontend")
    return model


def _on_live_frames(analysis: Analysis, detector: Callable[[Array, Array], Array]) -> Array:
    """Digital silence is neither speech nor a sample of the noise."""
    live = analysis.live
    if analysis.unbroken:
        return detector(analysis.bands, analysis.decibels)
    speech = np.zeros(len(live), bool)
    speech[live] = detector(analysis.bands[:, live], analysis.decibels[live])
    return speech
