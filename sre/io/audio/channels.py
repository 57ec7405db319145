"""Which channel holds the talker, when the user names none."""

import numpy as np

from sre.core.errors import BadAudio
from sre.core.model import Array

SAME_SIGNAL = 0.8  # correlation; the two sides of a call stay below it even with a loud echo
MAX_DELAY = 0.01  # seconds between two microphones
EMPTY = 10 ** (-50 / 10)  # of the loudest channel's power
STEADY = 10 ** (6 / 10)  # hiss and hum never rise this far above their own floor


def only_talker(channels: Array, rate: int) -> int:
    """The loudest of (channels, samples), if the others repeat it or carry nothing."""
    centred = channels - channels.mean(axis=1, keepdims=True)
    power = np.square(centred).mean(axis=1)
    loudest = int(power.argmax())
    for number, channel in enumerate(centred):
        if number == loudest or power[number] <= EMPTY * power[loudest]:
            continue
        is_background = power[number] < power[loudest] / 10 and _is_steady(channel, rate)
        if not is_background and not same_signal(channel, centred[loudest], rate):
            raise BadAudio(
                "its channels carry different signals: pick a side with FILE:A or FILE:B "
                "(in wav.scp too), or pass one channel"
            )
    return loudest


def same_signal(first: Array, second: Array, rate: int) -> bool:
    """Whether they are alike but for gain, polarity and a short delay."""
    first, second = first - first.mean(), second - second.mean()
    needed = SAME_SIGNAL * np.linalg.norm(first) * np.linalg.norm(second)
    if abs(first @ second) > needed:
        return True
    cross = sum(
        np.fft.rfft(first[at : at + rate], rate) * np.fft.rfft(second[at : at + rate], rate).conj()
        for at in range(0, len(first), rate)
    )
    reach = round(MAX_DELAY * rate)
    return bool(np.abs(np.fft.irfft(cross, rate)[np.arange(-reach, reach + 1)]).max() > needed)


def _is_steady(samples: Array, rate: int) -> bool:
    width = rate // 10
    power = samples[: len(samples) // width * width].reshape(-1, width).var(axis=1)
    return len(power) > 0 and bool(power.max() <= STEADY * np.quantile(power, 0.1))
