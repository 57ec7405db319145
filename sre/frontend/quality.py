"""Noise and reverberation, estimated from a recording's frame energies alone."""

import numpy as np

from sre.core.model import Array

_FRAME_SECONDS = 0.01
_FALL_FRAMES = 8
_SNR_RANGE = (-10.0, 60.0)
_LONGEST_DECAY = 3.0


def signal_quality(log_energy_db: Array, speech: Array) -> dict[str, float]:
    """`snr` in dB and `reverberation` in seconds, from 10 ms frames and their speech mask."""
    if not speech.any():
        return {"snr": _SNR_RANGE[0], "reverberation": 0.0}
    levels = log_energy_db.astype(np.float64)
    # The quietest frames give the noise even where the detector found no pause.
    noise = _lowest(levels, 0.05)
    excess = np.mean(10 ** (np.minimum(levels[speech] - noise, 200) / 10)) - 1
    snr = np.clip(10 * np.log10(max(excess, 1e-9)), *_SNR_RANGE)
    return {"snr": float(snr), "reverberation": _decay_time(levels)}


def _decay_time(levels: Array) -> float:
    """The time to fall by 60 dB at the pace of the steepest falls, which a room's echo limits."""
    if len(levels) <= _FALL_FRAMES:
        return 0.0
    fall = -_lowest(levels[_FALL_FRAMES:] - levels[:-_FALL_FRAMES], 0.02)
    return min(60 * _FALL_FRAMES * _FRAME_SECONDS / max(fall, 1e-9), _LONGEST_DECAY)


def _lowest(values: Array, share: float) -> float:
    rank = int(share * len(values))
    return float(np.partition(values, rank)[rank])
