"""Noise and reverberation, estimated from a recording's frame energies alone."""

import math

import numpy as np

from sre.core.jit import lanes, light_kernel
from sre.core.model import Array
from sre.frontend.contours import quantile

_FRAME_SECONDS = 0.01
_FALL_FRAMES = 8
_SNR_RANGE = (-10.0, 60.0)
_LONGEST_DECAY = 3.0


def signal_quality(log_energy_db: Array, speech: Array) -> dict[str, float]:
    """`snr` in dB and `reverberation` in seconds, from 10 ms frames and their speech mask."""
    snr, reverberation = _measures(np.array(log_energy_db, float), np.ascontiguousarray(speech))
    return {"snr": snr, "reverberation": reverberation}


@light_kernel
def _measures(levels: Array, speech: Array) -> tuple[float, float]:
    # The quietest frames give the noise even where the detector found no pause.
    noise, total, count = quantile(levels, 0.05), 0.0, 0
    for t in range(len(levels)):
        if speech[t]:
            total += math.exp(min(levels[t] - noise, 200) * (math.log(10) / 10))
            count += 1
    if not count:
        return _SNR_RANGE[0], 0.0
    snr = 10 * math.log10(max(total / count - 1, 1e-9))
    return min(max(snr, _SNR_RANGE[0]), _SNR_RANGE[1]), _decay_time(levels)


@light_kernel
def _decay_time(levels: Array) -> float:
    """The time to fall by 60 dB at the pace of the steepest falls, which a room's echo limits."""
    if len(levels) <= _FALL_FRAMES:
        return 0.0
    changes = np.empty(len(levels) - _FALL_FRAMES)
    later = levels[_FALL_FRAMES:]
    for t in lanes(len(changes)):
        changes[t] = later[t] - levels[t]
    fall = -quantile(changes, 0.02)
    return min(60 * _FALL_FRAMES * _FRAME_SECONDS / max(fall, 1e-9), _LONGEST_DECAY)
