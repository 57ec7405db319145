"""A pretrained network alone as a system, and the settings from which it is first fitted."""

from collections.abc import Sequence
from pathlib import Path

from sre.backends.cosine import PLAIN_COSINE, CosineSettings
from sre.backends.settings import BackendSettings
from sre.embedders.network.pretrained import Pretrained, load_pretrained
from sre.embedders.network.pretrained_conventions import PretrainedSettings
from sre.scoring.scorer import Scorer
from sre.system.part import Part
from sre.system.settings import ONLY_PART, PartSettings, SystemSettings, read_settings

FIRST_FIT = Path(__file__).with_name("pretrained.toml")

# A network is trained for the cosine, and a few speakers cannot teach it a better one.
CENTRED_COSINE = BackendSettings(name="cosine", cosine=CosineSettings(whiten=False, wccn=False))


def pretrained_part(name: str, settings: PretrainedSettings) -> Part:
    """With its embedder, and no scorer."""
    embedder = load_pretrained(settings)
    return Part(name, embedder, None, embedder.fingerprint())


def bare_network(model: str) -> tuple[Part, SystemSettings]:
    """It hears all the audio and scores by the plain cosine, just as in its own toolkit."""
    own = PretrainedSettings(model=model)
    part = pretrained_part(ONLY_PART, own)
    scorer = Scorer.of(PLAIN_COSINE, part.dimension)
    settings = PartSettings(extractor="pretrained", pretrained=own, backend=CENTRED_COSINE)
    part = Part(part.name, part.embedder, scorer, part.fingerprint)
    return part, SystemSettings(parts={ONLY_PART: settings})


def is_bare(parts: Sequence[Part]) -> bool:
    """Whether this is a pretrained network with nothing fitted to it."""
    return all(
        isinstance(it.embedder, Pretrained) and it.scorer and it.scorer.domain is None
        for it in parts
    )


def first_fit_settings(bare: SystemSettings, *, on_audio: bool) -> SystemSettings:
    """A bare network's vectors are of all the audio, so a model fitted on them hears all too."""
    return read_settings(FIRST_FIT, base=bare) if on_audio else bare
