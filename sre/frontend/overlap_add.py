"""Short-time spectra that add back to the signal exactly: half overlap, sine window both ways."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from sre.core.errors import BadAudio
from sre.core.model import Array


def as_signal(samples: Array) -> Array:
    """One channel of finite float32 samples."""
    signal = np.asarray(samples, np.float32)
    if signal.ndim != 1:
        raise BadAudio(f"samples of shape {signal.shape} are not one channel: pass one at a time")
    if not np.isfinite(signal).all():
        raise BadAudio("the samples include NaN or infinity")
    return signal


def analyse(samples: Array, hop: int) -> Array:
    """(frames, hop + 1) spectra, with frame `k` centred on sample `k * hop`."""
    padded = np.pad(samples.astype(np.float32, copy=False), (hop, hop + -len(samples) % hop))
    return fft.rfft(sliding_window_view(padded, 2 * hop)[::hop] * _window(hop))


def resynthesise(spectra: Array, length: int) -> Array:
    """The `length` samples that `analyse` would turn into these spectra."""
    hop = spectra.shape[1] - 1
    frames = fft.irfft(spectra) * _window(hop)
    return (frames[:-1, hop:] + frames[1:, :hop]).ravel()[:length]


def _window(hop: int) -> Array:
    return np.sin(np.arange(0.5, 2 * hop, dtype=np.float32) * np.float32(np.pi / (2 * hop)))
