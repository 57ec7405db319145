"""The settings of augmentation: named copies, each made by a chain of effects.

A value is a number, a list to choose from, or `{low, high}` to draw from evenly.
"""

from collections import Counter
from collections.abc import Iterator
from typing import Annotated, Literal

from msgspec import Meta

from sre.core.model import Settings

CLEAN = "clean"  # the condition of an original

NoiseKind = Literal["white", "coloured", "hvac", "fluctuating", "clatter", "buzz"]
CodecName = Literal["gsm", "ulaw", "alaw", "adpcm", "g721", "opus", "mp3"]
type Choices[V] = Annotated[tuple[V, ...], Meta(min_length=1)]
Folder = Annotated[str, Meta(min_length=1)]
Share = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=1, le=100)]
Decibels = Annotated[float, Meta(ge=-30, le=100)]
Deviation = Annotated[float, Meta(ge=0, le=20)]
Hertz = Annotated[float, Meta(ge=1, le=96000)]
DecayTime = Annotated[float, Meta(ge=0.01, le=5)]
Factor = Annotated[float, Meta(ge=0.5, le=2)]
Duration = Annotated[float, Meta(ge=0.1, le=86400)]


class Range[T: float](Settings, frozen=True):
    low: T
    high: T

    def __post_init__(self) -> None:
        if self.low > self.high:
            raise ValueError(f"low ({self.low}) is above high ({self.high})")


type Drawn[T: float] = T | Choices[T] | Range[T]


class BaseEffect(Settings, frozen=True, kw_only=True, tag_field="effect", tag=str.lower):
    probability: Share = 1.0


class Noise(BaseEffect, frozen=True):
    kind: NoiseKind | Choices[NoiseKind] = ("coloured", "hvac", "fluctuating", "clatter")
    snr: Drawn[Decibels] = Range(0.0, 20.0)
    folder: Folder | None = None  # recordings, which take the place of `kind`


class Babble(BaseEffect, frozen=True):
    talkers: Drawn[Count] = (3, 4, 6, 8, 12, 20)
    snr: Drawn[Decibels] = Range(3.0, 20.0)


class Tones(BaseEffect, frozen=True):
    count: Drawn[Count] = Range(1, 3)
    frequency: Drawn[Hertz] = Range(50.0, 3500.0)
    snr: Drawn[Decibels] = Range(0.0, 20.0)


class Music(BaseEffect, frozen=True):
    snr: Drawn[Decibels] = Range(3.0, 20.0)


class Reverb(BaseEffect, frozen=True):
    rt60: Drawn[DecayTime] = Range(0.15, 0.8)
    direct: Drawn[Decibels] = Range(-3.0, 12.0)  # the direct path over the echoes
    folder: Folder | None = None  # impulse responses, which take the place of the simulated room


class Handset(BaseEffect, frozen=True):
    low_cut: Drawn[Hertz] = Range(60.0, 400.0)
    high_cut: Drawn[Hertz] = Range(3000.0, 4000.0)
    ripple: Drawn[Deviation] = Range(1.0, 6.0)


class Codec(BaseEffect, frozen=True):
    kind: CodecName | Choices[CodecName] = ("gsm", "ulaw", "alaw", "adpcm")


class Distortion(BaseEffect, frozen=True):
    snr: Drawn[Decibels] = Range(8.0, 22.0)


class Clip(BaseEffect, frozen=True):
    gain: Drawn[Decibels] = Range(3.0, 22.0)  # the peak over the level at which it is cut off


class Speed(BaseEffect, frozen=True):
    factor: Drawn[Factor] = (0.9, 1.1)
    new_speaker: bool = False

    def __post_init__(self) -> None:
        if self.new_speaker and isinstance(self.factor, Range):
            raise ValueError("new speakers need a list of factors, such as [0.9, 1.1]")


class Cut(BaseEffect, frozen=True):
    seconds: Drawn[Duration] = (5.0, 10.0, 15.0, 20.0, 25.0, 30.0, 35.0, 40.0, 50.0, 60.0)


Degradation = Noise | Babble | Tones | Music | Reverb | Handset | Codec | Distortion | Clip
Effect = Degradation | Speed | Cut


class OneOf(BaseEffect, frozen=True, tag="one-of"):
    effects: Choices[Effect]


Chain = tuple[Effect | OneOf, ...]


class Copy(Settings, frozen=True):
    name: Annotated[str, Meta(pattern=r"^[\w.+-]+\Z")]
    effects: Choices[Effect | OneOf]
    share: Share = 1.0
    repeat: Count = 1
    per_speaker: Annotated[int, Meta(ge=1)] | None = None  # about so many cuts at most get one


QUIET = Range(6.0, 25.0)
PLACES: Chain = (
    Reverb(rt60=Range(0.2, 1.0), direct=Range(-8.0, 10.0), probability=0.3),
    OneOf(
        (Noise(snr=QUIET), Noise(kind="buzz", snr=QUIET), Babble(snr=QUIET), Music(snr=QUIET)),
        probability=0.4,
    ),
    OneOf(
        (
            Handset(low_cut=Range(200.0, 400.0), high_cut=Range(3200.0, 3700.0)),
            Handset(high_cut=Range(4000.0, 9000.0), ripple=Range(4.0, 12.0)),
        ),
        probability=0.55,
    ),
    Clip(probability=0.1),
    OneOf((Codec(kind="gsm"), Codec()), probability=0.3),
)


class Domains(Settings, frozen=True):
    """For calibration alone. Each is one draw of the effects, which many speakers' cuts share."""

    count: Annotated[int, Meta(ge=0, le=10000)] = 0
    effects: Chain = PLACES
    seed: Annotated[int, Meta(ge=0)] = 0


class AugmentSettings(Settings, frozen=True):
    copies: tuple[Copy, ...] = ()
    seed: int = 0
    domains: Domains = Domains()

    def __post_init__(self) -> None:
        name, uses = Counter([CLEAN, *(copy.name for copy in self.copies)]).most_common(1)[0]
        if uses > 1:
            raise ValueError(f"the name {name!r} is taken: give each copy one of its own")

    def effects(self) -> Iterator[Effect]:
        """Every effect that some copy may use."""
        for copy in self.copies:
            yield from possible_effects(copy.effects)


def possible_effects(chain: Chain) -> Iterator[Effect]:
    for effect in chain:
        yield from effect.effects if isinstance(effect, OneOf) else [effect]


# The development set of the MITLL SRE12 paper, section 2.1.
PAPER_COPIES = (
    Copy("babble6", (Babble(snr=6.0),)),
    Copy("babble15", (Babble(snr=15.0),)),
    Copy("hvac6", (Noise(kind="hvac", snr=6.0),)),
    Copy("hvac15", (Noise(kind="hvac", snr=15.0),)),
    Copy("short", (Cut(),)),
)
