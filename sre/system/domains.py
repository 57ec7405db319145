"""Who calibrates a system, and the simulated domains that both sides of their trials share."""

from collections.abc import Collection, Sequence
from itertools import chain, zip_longest

import numpy as np

from sre.augment.copies import Augmenter, build_library, is_original, planned_copy
from sre.augment.effects import choose_effects
from sre.augment.settings import Cut, Domains, Range, possible_effects
from sre.core.segment import Segment, StoredFeatures
from sre.core.vectors import Vectors, label_columns
from sre.frontend.speech import CutReader
from sre.scoring.held_out import FEWEST_SPEAKERS, Speaker
from sre.scoring.sample import sampled_speakers
from sre.system.extraction import extract_vectors
from sre.system.part import Part

SPARE_ONE_IN = 3
SPEAKERS, CUTS = 14, 3  # in a domain, and of each speaker there
FEWEST_DOMAINS = 20  # beyond which their copies may not outnumber the cuts
SHORTEN = Cut(seconds=Range(2.0, 10.0))


def spared_speakers(segments: Sequence[Segment]) -> list[str]:
    """Those whom a network must not hear, so that they can calibrate it. Half or more remain."""
    names = [speaker.name for speaker in _speakers(_originals(segments))]
    spared = names[:: int(np.clip(len(names) // FEWEST_SPEAKERS, 1, SPARE_ONE_IN))]
    everyone = {segment.labels.get("speaker") for segment in segments}
    return spared if FEWEST_SPEAKERS <= len(spared) <= len(everyone) / 2 else []


def domain_vectors(
    settings: Domains,
    parts: Sequence[Part],
    segments: Sequence[Segment],
    read: CutReader,
    only: Collection[str] | None = None,
) -> list[Vectors] | None:
    """Each part's vectors of calibration speakers in each domain, which is their `condition`."""
    cuts = _originals(segments)
    speakers = [it for it in _speakers(cuts) if only is None or it.name in only]
    if not settings.count or len(speakers) < FEWEST_SPEAKERS:
        return None
    count = min(settings.count, max(len(cuts) // (SPEAKERS * CUTS), FEWEST_DOMAINS))
    planned = [copy for number in range(count) for copy in _plan(settings, number, speakers, cuts)]
    degrade = Augmenter(settings.seed, build_library(possible_effects(settings.effects), cuts))
    reader = CutReader(read.speech, read.rates, read.with_other, degrade)
    return extract_vectors(read.speech, parts, planned, reader=reader).vectors


def _originals(segments: Sequence[Segment]) -> list[Segment]:
    return [it for it in segments if is_original(it) and not isinstance(it.audio, StoredFeatures)]


def _speakers(cuts: Sequence[Segment]) -> list[Speaker]:
    if not cuts:
        return []
    labels = label_columns([cut.labels for cut in cuts])
    return sampled_speakers(Vectors([cut.id for cut in cuts], np.empty((len(cuts), 0)), labels))


def _plan(
    settings: Domains, number: int, speakers: Sequence[Speaker], cuts: Sequence[Segment]
) -> list[Segment]:
    rng, domain = np.random.default_rng([settings.seed, number]), f"domain{number}"
    effects = (SHORTEN, *choose_effects(settings.effects, rng))
    rows: list[int] = []
    for at in rng.permutation(len(speakers))[:SPEAKERS]:
        sessions = [rng.permutation([own[0] for own in it]) for it in speakers[at].sessions]
        in_turn = chain.from_iterable(
            zip_longest(*(sessions[place] for place in rng.permutation(len(sessions))))
        )
        rows += [row for row in in_turn if row is not None][:CUTS]
    return [
        planned_copy(cuts[row], f"{cuts[row].id}-{domain}", domain, effects, domain) for row in rows
    ]
