"""The `[network]` table."""

import math
from typing import Annotated

from msgspec import Meta

from sre.augment.settings import (
    Babble,
    Chain,
    Choices,
    Clip,
    Codec,
    Distortion,
    Factor,
    Handset,
    Noise,
    OneOf,
    Range,
    Reverb,
)
from sre.core.model import Settings

Size = Annotated[int, Meta(ge=2, le=4096)]
Seconds = Annotated[float, Meta(ge=0.3, le=30)]

ROUND_STEPS = 16  # whose crops are made together

EFFECTS: Chain = (
    Reverb(probability=0.35),
    OneOf((Noise(snr=Range(3.0, 22.0)), Babble(snr=Range(5.0, 22.0))), probability=0.55),
    OneOf((Handset(), Handset(high_cut=Range(4000.0, 9000.0))), probability=0.55),
    Clip(probability=0.12),
    OneOf((Distortion(), Codec(kind="gsm")), probability=0.15),
)


class NetworkSettings(Settings, frozen=True, kw_only=True):
    rate: Annotated[int, Meta(ge=8000, le=48000)] = 16000
    bands: Annotated[int, Meta(ge=8, le=128)] = 80
    channels: Size = 32  # of the layers that slide over time and frequency
    width: Size = 256  # of those that slide over time alone
    units: Size = 768  # whose mean and deviation are pooled
    dimension: Size = 192

    speeds: Choices[Factor] = (0.8, 0.9, 1.0, 1.1, 1.2)  # a speaker at each is a class
    effects: Chain = EFFECTS  # drawn anew for each crop
    seconds: Seconds = 2.0  # of a crop
    last_seconds: Seconds = 4.0  # in the last twentieth of the steps

    steps: Annotated[int, Meta(ge=1)] = 12000
    batch: Size = 96
    learning_rate: Annotated[float, Meta(gt=0, le=1)] = 3e-3
    weight_decay: Annotated[float, Meta(ge=0, le=1)] = 0.1
    margin: Annotated[float, Meta(ge=0, le=1)] = 0.2
    scale: Annotated[float, Meta(ge=1, le=100)] = 30.0
    threads: Annotated[int, Meta(ge=1)] = 2  # of PyTorch, on the processor
    domain_penalty: Annotated[float, Meta(ge=0, le=1000)] = 10.0  # see `sharing`
    seed: Annotated[int, Meta(ge=0)] = 0

    def sharing(self, step: int) -> int:
        """How many neighbouring crops of a batch share one draw of the effects.

        In the last fifth of the steps several do, and the mean cosine between them is penalised.
        That teaches the network not to take a shared channel for a shared voice.
        """
        late = step // ROUND_STEPS * ROUND_STEPS >= 0.8 * self.steps
        return math.gcd(self.batch, 12) if late and self.domain_penalty else 1
