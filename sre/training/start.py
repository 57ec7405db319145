"""What a training run starts from: its settings, and what it keeps of an earlier system."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from sre.core.errors import SreError
from sre.core.segment import StoredFeatures
from sre.core.vectors import Vectors
from sre.embedders.gmm_embedder import GmmEmbedder
from sre.frontend.segments import build_frontend
from sre.frontend.speech import SpeechFinder, build_speech_finder
from sre.io.data import Data
from sre.system.part import Part
from sre.system.pretrained import first_fit_settings, is_bare, pretrained_part
from sre.system.settings import (
    DEFAULT_CONFIG,
    Overrides,
    PartSettings,
    SystemSettings,
    read_settings,
)
from sre.system.system import System

log = logging.getLogger(__name__)


def choose_settings(
    config: str | Path | None,
    overrides: Overrides | None,
    backend: str | None,
    earlier: System | None,
    data: Data,
) -> SystemSettings:
    """The default recipe degrades audio and fuses front ends, so other data gets one plain part."""
    has_audio = not (isinstance(data, Vectors) or _is_stored(data))
    base = earlier.settings if earlier else None
    if earlier and is_bare(earlier.parts):
        base = first_fit_settings(earlier.settings, on_audio=has_audio)
    chosen = read_settings(config, base=base)
    only_cluster = chosen.cluster and replace(chosen, cluster=None) == SystemSettings()
    if has_audio and not earlier and (config is None or only_cluster):
        chosen = replace(read_settings(DEFAULT_CONFIG), cluster=chosen.cluster)
    if backend:
        chosen = read_settings(None, {"backend.name": backend}, base=chosen)
    chosen = _without_impossible_parts(read_settings(None, overrides, base=chosen))
    chosen.calibration.methods(len(chosen.parts))
    if chosen.known_speakers.out_of_set is not None and chosen.calibration.method == "none":
        raise SreError("known_speakers.out_of_set needs a calibration.method other than none")
    return chosen


def _without_impossible_parts(settings: SystemSettings) -> SystemSettings:
    """One --backend reaches every part, and some need a covariance that no residual can have."""
    parts = {
        name: part
        for name, part in settings.parts.items()
        if part.extractor != "residual" or part.backend.name in ("cosine", "svm", "graph")
    }
    if not parts:
        raise SreError("residuals are too long for this back-end: use cosine, svm or graph")
    for name in settings.parts.keys() - parts.keys():
        log.warning("leaving out the part %s: its vectors are too long for this back-end", name)
    return replace(settings, parts=parts)


def _is_stored(data: Data) -> bool:
    return isinstance(data, list) and any(isinstance(it.audio, StoredFeatures) for it in data)


def starting_part(
    name: str,
    settings: PartSettings,
    earlier: System | None,
    own_data: Mapping[str, object],
    data: Data,
) -> Part:
    """A part with the stages of `earlier` that neither the settings nor --data change."""
    olds = zip(earlier.parts, earlier.settings.parts.values(), strict=True) if earlier else ()
    with_ubm = None
    for part, before in () if settings.has_ubm and "ubm" in own_data else olds:
        if part.embedder is None or before.ubm_recipe != settings.ubm_recipe:
            continue
        anew = "extractor" in own_data and settings.extractor != "pretrained"
        if before.embedder_recipe == settings.embedder_recipe and not anew:
            return replace(part, name=name, scorer=None)
        if isinstance(part.embedder, GmmEmbedder):
            with_ubm = replace(part.embedder, extractor=None)
    if settings.extractor == "pretrained":
        return pretrained_part(name, settings.pretrained)
    if earlier and any(part.embedder for part in earlier.parts):
        stages = "UBM and extractor" if settings.has_ubm and not with_ubm else "extractor"
        if isinstance(data, Vectors) and not (stages == "extractor" and stages in own_data):
            raise SreError(f"the settings change the {stages}, and vectors cannot train that")
        log.info("training the %s of part %s anew", stages, name)
    if with_ubm or isinstance(data, Vectors) or not settings.has_ubm:
        return Part(name, with_ubm)
    frontend = build_frontend(settings.frontend)
    return Part(name, GmmEmbedder(frontend, stored_features=_is_stored(data)))


def starting_speech_finder(
    settings: SystemSettings, parts: Sequence[Part], earlier: System | None, data: Data
) -> SpeechFinder | None:
    kept = earlier.speech if earlier and earlier.settings.speech == settings.speech else None
    is_new_network = not (earlier and earlier.speech) and any(it.embedder for it in parts)
    if not isinstance(data, Vectors) or is_new_network:
        frontends = [it.frontend for it in parts if it.frontend]
        return build_speech_finder(settings.speech, frontends, kept.detector if kept else None)
    if earlier and earlier.speech and not kept:
        raise SreError("the settings change [speech], and vectors cannot train that: give audio")
    return kept  # the vectors come with its quality measures


def require_speakers(data: Data, settings: SystemSettings) -> None:
    """PLDA would say this too, but only after all the long stages."""
    backends = [part.backend for part in settings.parts.values()]
    if isinstance(data, Vectors) or not any(
        it.name == "plda" and it.plda.speakers == "labels" for it in backends
    ):
        return
    speakers = [segment.labels["speaker"] for segment in data if segment.labels.get("speaker")]
    if not 1 < len(set(speakers)) < len(speakers):
        raise SreError(
            "this back-end needs several speakers, some with two or more cuts: give an utt2spk or "
            "a folder for each speaker, or use --backend lcmv, which needs no labels"
        )
