"""Planning the copies of a data set, and making each one when its audio is loaded."""

import hashlib
import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
from numpy.random import Generator

from sre.augment import settings as augment
from sre.augment.channels import require_codec
from sre.augment.effects import apply_effect, choose_effects, on_both_sides
from sre.augment.settings import CLEAN, AugmentSettings, Effect
from sre.augment.sounds import Library, SoundsFor, voice_of
from sre.core.errors import SreError, examples
from sre.core.segment import Segment, StoredFeatures
from sre.io import speech_labels
from sre.io.audio import Audio

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True, slots=True)
class PlannedCopy(Segment):
    """A segment that still points at its original's audio, with the effects that it awaits."""

    effects: tuple[Effect, ...]
    voice: str  # the original's speaker, who stays out of the babble
    domain: str = ""  # copies in one domain draw the same room, device and noise


def plan_copies(segments: Sequence[Segment], settings: AugmentSettings) -> list[Segment]:
    """Each original, labelled clean, and then its copies. Copies made earlier pass through."""
    planned: list[Segment] = []
    cuts_of = Counter(voice_of(segment) for segment in segments if is_original(segment))
    for segment in segments:
        if not is_original(segment):
            planned.append(segment)
            continue
        labels = {**segment.labels, "source": segment.id, "condition": CLEAN}
        planned.append(replace(segment, labels=labels))
        if not isinstance(segment.audio, StoredFeatures):
            planned.extend(_copies(planned[-1], settings, cuts_of[voice_of(segment)]))
    if settings.copies and any(isinstance(segment.audio, StoredFeatures) for segment in segments):
        log.warning("stored features have no audio, and so get no augmented copies")

    _refuse_clashing_ids(planned)
    # A copy that `sre augment` wrote earlier stands in for the one that would have its id.
    given = {segment.id for segment in segments}
    return [it for it in planned if not (isinstance(it, PlannedCopy) and it.id in given)]


def build_augmenter(settings: AugmentSettings, segments: Sequence[Segment]) -> Augmenter:
    """Checks the folders and codecs that the settings name. Babble comes from `segments`."""
    return Augmenter(settings.seed, build_library(settings.effects(), segments))


def build_library(effects: Iterable[Effect], segments: Sequence[Segment]) -> Library:
    library = Library()
    for effect in effects:
        match effect:
            case augment.Noise(folder=str(folder)) | augment.Reverb(folder=str(folder)):
                library.add_folder(folder)
            case augment.Babble():
                library.add_talkers([s for s in segments if is_original(s)])
            case augment.Codec():
                for name in np.atleast_1d(effect.kind):
                    require_codec(name)
    return library


@dataclass(frozen=True, eq=False)
class Augmenter:
    """Turns the audio of an original into that of a planned copy. Leaves other segments alone."""

    seed: int
    library: Library

    def __call__(self, segment: Segment, audio: Audio) -> Audio:
        if not isinstance(segment, PlannedCopy) or not len(audio.samples):
            return audio
        rng = _generator(self.seed, "audio", segment.id)
        sounds = SoundsFor(self.library, segment.voice, audio.rate)
        for place, effect in enumerate(segment.effects):
            shared = segment.domain and not isinstance(effect, augment.Cut)
            draws = _generator(self.seed, segment.domain, place) if shared else rng
            audio = apply_effect(effect, audio, draws, sounds)
        peak = float(np.abs(audio.samples).max())
        return on_both_sides(audio, lambda side: side / peak) if peak > 1 else audio


def _generator(*keys: object) -> Generator:
    return np.random.default_rng(int.from_bytes(hashlib.sha256(repr(keys).encode()).digest()[:16]))


def is_original(segment: Segment) -> bool:
    return "source" not in segment.labels or segment.labels.get("condition", CLEAN) == CLEAN


def _refuse_clashing_ids(planned: Sequence[Segment]) -> None:
    distinct = {(it.id, it.labels["source"], it.labels["condition"]) for it in planned}
    uses = Counter(name for name, _, _ in distinct)
    if clashes := sorted(name for name in uses if uses[name] > 1):
        raise SreError(f"copies would take ids that are in use ({examples(clashes)}): rename them")


def _copies(original: Segment, settings: AugmentSettings, own_cuts: int) -> Iterator[PlannedCopy]:
    for copy in settings.copies:
        share = min(copy.share, (copy.per_speaker or own_cuts) / own_cuts)
        for number in range(1, copy.repeat + 1):
            name = f"{original.id}-{copy.name}" + (f"-{number}" if copy.repeat > 1 else "")
            rng = _generator(settings.seed, "plan", name)
            effects = tuple(choose_effects(copy.effects, rng)) if rng.random() < share else ()
            if effects:
                yield planned_copy(original, name, copy.name, effects)


def planned_copy(
    original: Segment, name: str, condition: str, effects: tuple[Effect, ...], domain: str = ""
) -> PlannedCopy:
    labels = {**original.labels, "source": original.id, "condition": condition}
    if any(isinstance(effect, augment.Speed | augment.Cut) for effect in effects):
        labels.pop(speech_labels.LABEL, None)  # its times are for the original
    prefix = _new_speaker_prefix(effects)
    if "speaker" in labels:
        labels["speaker"] = prefix + labels["speaker"]
    own = {it.name: getattr(original, it.name) for it in fields(original)}
    own |= {"id": prefix + name, "labels": labels}
    return PlannedCopy(**own, effects=effects, voice=voice_of(original), domain=domain)


def _new_speaker_prefix(effects: Sequence[Effect]) -> str:
    speeds = [effect for effect in effects if isinstance(effect, augment.Speed)]
    return "".join(f"sp{s.factor}-" for s in speeds if s.new_speaker and s.factor != 1)
