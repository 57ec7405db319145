"""Training the speech detectors on clean speech that is mixed with other sounds here."""

import logging
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from sre.core.errors import BadAudio, SreError
from sre.core.model import Array
from sre.core.parallel import parallel_map
from sre.core.segment import Samples, Segment
from sre.datasets.synthetic import synthesise
from sre.frontend.frontend import LEAST_SPEECH, Frontend
from sre.frontend.recording import Recording
from sre.frontend.sad.convolutions import fit_convolutions
from sre.frontend.sad.decisions import to_mask, widen
from sre.frontend.sad.trained import BLOCK, SadModel, describe, fit_sad
from sre.frontend.sad.two_channel import standard_analysis
from sre.frontend.sad.voice import STEP, VoiceDetector, voice_inputs
from sre.frontend.segments import each_usable, segment_speech
from sre.frontend.settings import FrontendSettings, SadSettings
from sre.io.audio import load_audio
from sre.training.scenes import HOP, RATE, Sources, Speech, scene

log = logging.getLogger(__name__)

LONGEST = 1000  # frames of a cut that scenes draw on
BRIDGE = 10  # frames on each side of a pause that still counts as speech
LABELLER = Frontend(FrontendSettings(sad=SadSettings(range_db=30)))
SMALL_MODELS_SCENES = 4000  # for `gmm` and `mlp`, whose inputs take far more memory


def train_sad(
    segments: Sequence[Segment],
    noise: Sequence[Segment] = (),
    *,
    music: Sequence[Segment] = (),
    responses: Sequence[Segment] = (),
    mixtures: int | None = None,
    base: SadModel | None = None,
) -> SadModel:
    """All the trained detectors. The energy detector labels each cut before other sounds are added,
    unless the cut has a `speech` label. Made-up sounds and rooms join the recordings in `noise`,
    `music` and the impulse `responses`. With a `base`, only `voice` is trained."""
    mixtures = mixtures or min(8 * len(segments), 10000)
    chosen = np.random.default_rng(0).permutation(len(segments))[: mixtures // 2 + 1]
    faults: list[str] = []
    usable = each_usable(_labelled, [segments[at] for at in chosen], "Labelling", faults)
    speech = [cut for _, cut in usable]
    for fault in faults:
        log.warning("skipped %s", fault)
    speech += [_made_up(number) for number in range(len(speech) // 30)]
    sources = Sources(speech, _loaded(noise), _loaded(music), _loaded(responses))

    def example(seed: int) -> tuple[tuple[Array, Array], tuple[Array, Array] | None]:
        mixture = scene(sources, np.random.default_rng(seed))
        for_small_models = base is None and seed < SMALL_MODELS_SCENES
        return _steps(mixture), _blocks(mixture) if for_small_models else None

    steps, blocks = zip(*parallel_map(example, range(mixtures), "Mixing"), strict=True)
    inputs, targets = zip(*steps, strict=True)
    share = np.mean(targets)
    if min(share, 1 - share) * np.size(targets) < 200:
        raise SreError("too little audio to train a speech detector: give a minute or more")
    log.info("training on %d mixtures, %.0f%% of them speech", mixtures, 100 * share)
    base = base or fit_sad(*map(np.concatenate, zip(*filter(None, blocks), strict=True)))
    return replace(base, voice=VoiceDetector(fit_convolutions(inputs, targets)))


def _loaded(segments: Sequence[Segment]) -> list[Array]:
    return [load_audio(segment, RATE).samples for segment in segments]


def _labelled(segment: Segment) -> Speech:
    recording, spans = segment_speech(LABELLER, segment)
    if not len(spans) or len(recording.samples) < LEAST_SPEECH * RATE:
        raise BadAudio(f"{segment.id}: no speech")
    first = max(round(spans[0, 0] * RATE / HOP) - LONGEST // 10, 0)
    mask = to_mask(spans, len(recording.samples) // HOP, HOP / RATE)
    mask = (mask | ~widen(~widen(mask, BRIDGE), BRIDGE))[first : first + LONGEST]
    return Speech(recording.samples[first * HOP :][: len(mask) * HOP].copy(), mask)


def _made_up(number: int) -> Speech:
    """The demo's kind of voice must count as one."""
    samples = Samples(synthesise(10**6 + number, 0, 0, 6, RATE), RATE)
    return _labelled(Segment("voice", samples))


def _steps(mixture: Speech) -> tuple[Array, Array]:
    """The voice detector's inputs, in half the memory, and its targets."""
    frames = STEP // HOP
    inputs = voice_inputs(mixture.samples, RATE).astype(np.float16)
    return inputs, mixture.mask[frames // 2 :: frames]


def _blocks(mixture: Speech) -> tuple[Array, Array]:
    """Every other block, since neighbours are much alike."""
    heard = standard_analysis(Recording(mixture.samples, RATE))
    live = heard.live if heard.live.any() else ~heard.live
    rows = np.concatenate(list(describe(heard.bands[:, live])))
    targets = mixture.mask[live].take(np.arange(len(rows)) * BLOCK + BLOCK // 2, mode="clip")
    return rows[::2].copy(), targets[::2]
