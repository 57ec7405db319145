"""Which channel holds the talker, when the user names none."""

import numpy as np

from sre.core.errors import BadAudio
from sre.core.model import Array

SAME_SIGNAL = 0.8  # correlation; the two sides of a call stay below it even with a loud echo
MAX_DELAY = 0.01  # seconds between two microphones
EMPTY = 10 ** (-50 / 10)  # of the loudest channel's power
STEADY = 10 ** (6 / 10)  # hiss and hum never rise this far above their own floor
LEVEL_SWING = (6.5, 14.0)  # dB between two microphones, nearly always and at most
SAME_PATTERN = 0.35  # correlation of their spectrograms; that of two talkers is near 0
EXCERPT = 2**22  # samples of all channels together, on which they are compared


class Survey:
    """What is known of a recording's channels, from the blocks that it has been shown."""

    def __init__(self, rate: int) -> None:
        self.rate = rate
        self._energy: Array | float = 0.0
        self._tenths: list[Array] = []  # (channels, count) power in each tenth of a second
        self._seconds: list[Array] = []  # (channels, rate), spread evenly over the recording
        self._stride = 1
        self._latest: Array | None = None  # the last block, which is kept whole

    def add(self, channels: Array) -> None:
        """A block of (channels, samples)."""
        centred = channels - channels.mean(axis=1, keepdims=True)
        self._energy = self._energy + np.vecdot(centred, centred).astype(float)
        if self._latest is not None:
            self._summarise(self._latest)
        self._latest = centred

    @property
    def loudest(self) -> int:
        return int(np.argmax(self._energy))

    def only_talker(self) -> int:
        """The loudest channel, if the others repeat it or carry nothing."""
        energy, loudest = np.asarray(self._energy), self.loudest
        for number, own in enumerate(energy):
            if number == loudest or own <= EMPTY * energy[loudest]:
                continue
            is_background = own < energy[loudest] / 10 and self._is_steady(number)
            if not is_background and not self.alike(number, loudest):
                raise BadAudio(
                    "its channels carry different signals: pick a side with FILE:A or FILE:B "
                    "(in wav.scp too) or with --side, or pass one channel"
                )
        return loudest

    def alike(self, one: int, other: int) -> bool:
        """Whether two channels carry one sound, as a copy or through two microphones."""
        assert self._latest is not None
        excerpt = self._latest
        if self._seconds:
            excerpt = np.concatenate([*self._seconds, *self._spread(excerpt)], axis=1)
        first, second = excerpt[one], excerpt[other]
        return _same_signal(first, second, self.rate) or _same_room(first, second, self.rate)

    def _is_steady(self, channel: int) -> bool:
        assert self._latest is not None
        latest = self._by_tenth(self._latest[channel : channel + 1])[0]
        power = np.concatenate([*(it[channel] for it in self._tenths), latest])
        return len(power) > 0 and bool(power.max() <= STEADY * np.quantile(power, 0.1))

    def _summarise(self, block: Array) -> None:
        self._tenths.append(self._by_tenth(block))
        self._seconds += self._spread(block)
        while len(self._seconds) > 1 and sum(it.size for it in self._seconds) > EXCERPT:
            self._seconds, self._stride = self._seconds[::2], 2 * self._stride

    def _spread(self, block: Array) -> list[Array]:
        starts = range(0, block.shape[1], self._stride * self.rate)
        return [block[:, at : at + self.rate].copy() for at in starts]

    def _by_tenth(self, block: Array) -> Array:
        width = self.rate // 10
        count = block.shape[1] // width
        return block[:, : count * width].reshape(len(block), count, width).var(axis=2)


def _same_signal(first: Array, second: Array, rate: int) -> bool:
    """Whether they are alike but for gain, polarity and a short delay."""
    needed = SAME_SIGNAL * np.linalg.norm(first) * np.linalg.norm(second)
    if abs(first @ second) > needed:
        return True
    cross = sum(
        np.fft.rfft(first[at : at + rate], rate) * np.fft.rfft(second[at : at + rate], rate).conj()
        for at in range(0, len(first), rate)
    )
    reach = round(MAX_DELAY * rate)
    return bool(np.abs(np.fft.irfft(cross, rate)[np.arange(-reach, reach + 1)]).max() > needed)


def _same_room(first: Array, second: Array, rate: int) -> bool:
    """Whether two microphones hear one sound, whose waveforms a room's echoes make unlike.

    Their spectrograms then agree, and neither gains on the other for long. The sides of a call can
    agree too, through its echo, but each is the louder in its turn.
    """
    width, smoothed = round(0.064 * rate), 4
    if (count := len(first) // width) < 2 * smoothed:
        return False
    levels, patterns = [], []
    for samples in (first, second):
        frames = samples[: count * width].reshape(count, width) * np.hanning(width)
        power = np.square(np.abs(np.fft.rfft(frames)[:, 10:220]))  # 150 to 3,400 Hz
        if not power.any():
            return False
        power /= power.mean()
        levels.append(np.convolve(power.mean(axis=1), np.full(smoothed, 1 / smoothed), "valid"))
        # Without each frame's level and the long-term spectrum, which any two talkers may share.
        pattern = power**0.25
        pattern -= np.outer(pattern.mean(axis=1), pattern.mean(axis=0)) / pattern.mean()
        patterns.append(pattern.ravel())
    if not (sounding := levels[0] + levels[1] > 0.2).any():
        return False
    gaps = 10 * np.log10((levels[0] + 0.02) / (levels[1] + 0.02))[sounding]
    swing = np.quantile(np.abs(gaps - np.median(gaps)), [0.95, 1])
    needed = SAME_PATTERN * np.linalg.norm(patterns[0]) * np.linalg.norm(patterns[1])
    return bool((swing < LEVEL_SWING).all() and patterns[0] @ patterns[1] > needed)
