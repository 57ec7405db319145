"""A PLDA of short windows, which tells diarization how far one talker varies."""

from collections.abc import Sequence
from functools import partial
from itertools import chain

import msgspec
import numpy as np

from sre.backends.plda import PldaSettings, train_plda
from sre.backends.scatter import has_repeated_speakers
from sre.core.errors import BadAudio
from sre.core.groups import Groups
from sre.core.model import Array
from sre.core.parallel import blocks, parallel_map
from sre.core.segment import Samples, Segment
from sre.core.vectors import Vectors, label_columns
from sre.diarization.windows import WINDOW
from sre.embedders.base import Embedder
from sre.frontend.cut import Cut
from sre.frontend.recording import Recording
from sre.frontend.sad.voice import VoiceDetector
from sre.frontend.segments import load_voice_detector
from sre.frontend.timeline import Timeline
from sre.io.audio import load_audio
from sre.scoring.scorer import Scorer
from sre.system.part import Part

MOST_SPEAKERS = 180
TALKERS = 3  # in each made-up recording
CUTS, SECONDS = 5, 7  # of each talker, and of each cut
SETTINGS = PldaSettings(
    whiten=False, within_shrinkage=0.05, between_shrinkage=0.3, session_share=0.0
)
SESSION_WEIGHT = 2.0  # what lasts, such as a mood, does not average out, and so counts again


def with_window_plda(part: Part, segments: Sequence[Segment]) -> Part:
    """The part with `windows`, from labelled cuts. With too few speakers it stays as it is.

    Speakers are joined into recordings, since features are normalised over all of a recording's
    talkers. Those with the most sessions come first: they show how far one voice can move.
    """
    assert part.embedder
    speakers = _best_cuts([it for it in segments if it.labels.get("speaker")])
    shuffled = [speakers[at] for at in np.random.default_rng(0).permutation(len(speakers))]
    groups = [list(chain(*shuffled[at])) for at in blocks(len(shuffled), TALKERS)]
    embed = partial(_windows, part.embedder, load_voice_detector())
    pieces = [it for it in parallel_map(embed, groups, "Windows") if it]
    if not pieces or not has_repeated_speakers(windows := Vectors.concatenate(pieces)):
        return part
    owners = windows.label("speaker")
    sessions = set(zip(owners, windows.label("session"), strict=True))
    weight = SESSION_WEIGHT if len(sessions) > len(set(owners)) else 0.0
    plda = train_plda(msgspec.structs.replace(SETTINGS, session_weight=weight), windows)
    scorer = Scorer.of(plda, windows.dimension)
    return msgspec.structs.replace(part, windows=scorer)


def _best_cuts(segments: Sequence[Segment]) -> list[list[Segment]]:
    """Each chosen speaker's cuts, from as many sessions as there are."""
    ranked = []
    for rows in Groups.of([it.labels["speaker"] for it in segments]).members if segments else []:
        sessions = Groups.of([segments[row].labels.get("session", "") for row in rows])
        chosen = rows[sessions.in_turns(np.arange(len(rows)))[:CUTS]]
        ranked.append((-len(sessions), [segments[row] for row in chosen]))
    return [cuts for _, cuts in sorted(ranked, key=lambda it: it[0])[:MOST_SPEAKERS]]


def _windows(embedder: Embedder, detector: VoiceDetector, cuts: list[Segment]) -> Vectors | None:
    rate = embedder.rate
    voices = [_voice(detector, cut, rate) for cut in cuts]
    edges = np.cumsum([0, *map(len, voices)]) / rate
    starts = [np.arange(edges[at], edges[at + 1] - WINDOW, WINDOW / 2) for at in range(len(cuts))]
    owners = [cut for cut, own in zip(cuts, starts, strict=True) for _ in own]
    if not owners:
        return None
    joined = Cut(Segment(cuts[0].id, Samples(np.concatenate(voices), rate)), [rate])
    array = embedder.embed(joined, np.concatenate(starts)[:, None] + [0, WINDOW])
    windows = Vectors([it.id for it in owners], array, label_columns([it.labels for it in owners]))
    return windows.take(np.isfinite(array[:, 0]))


def _voice(detector: VoiceDetector, cut: Segment, rate: int) -> Array:
    """Its first seconds of speech, at a common level."""
    try:
        samples = load_audio(cut, rate).samples[: 2 * SECONDS * rate]
    except BadAudio:  # training has named it already
        return np.empty(0, np.float32)
    speech = Timeline(detector.spans(Recording(samples, rate))).splice(samples, rate)
    speech = speech[: SECONDS * rate]
    return speech * (0.02 / speech.std()) if speech.any() else speech
