"""A spectrogram with the speech decisions over it."""

from functools import cache

import numpy as np
from matplotlib.figure import Figure

from sre.core.model import Array
from sre.frontend.recording import Recording
from sre.frontend.spectrum import Framing, fft_size, filtered_power

MOST_COLUMNS = 4000
RANGE_DB = 70


def plot_speech(recording: Recording, spans: Array, *, title: str, start: float = 0.0) -> Figure:
    """`spans` count from the recording's first sample, which lies at `start` seconds."""
    rate, length = recording.rate, len(recording.samples)
    framing = Framing(
        min(rate // 40, length), max(rate // 200, length // MOST_COLUMNS), "hann", 0.9
    )
    bins = _single_bins(fft_size(framing.width))
    decibels = 10 * np.log10(filtered_power(recording.samples, framing, bins)[0] + 1e-20)
    top = max(decibels.max(), -100)

    figure = Figure(figsize=(12, 4), layout="constrained")
    axes = figure.subplots()
    extent = (start, start + length / rate, 0, rate / 2)
    axes.imshow(decibels, origin="lower", aspect="auto", extent=extent).set(
        cmap="gray_r", clim=(top - RANGE_DB, top)
    )
    bars = [(start + first, last - first) for first, last in spans]
    axes.broken_barh(bars, (0, rate / 2), color="tab:green", alpha=0.18, linewidth=0)
    axes.broken_barh(bars, (0.48 * rate, 0.02 * rate), color="tab:green", linewidth=0)
    axes.set_title(f"{title}: {np.diff(spans).sum():.1f} s of speech, in green", parse_math=False)
    axes.set(xlabel="seconds", ylabel="Hz", xlim=extent[:2])
    return figure


@cache
def _single_bins(size: int) -> Array:
    return np.eye(size // 2 + 1, dtype=np.float32)
