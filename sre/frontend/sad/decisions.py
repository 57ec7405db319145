"""Speech decisions: from scores to a mask of frames, and between masks and spans of time."""

import numpy as np

from sre.core.jit import light_kernel
from sre.core.model import Array
from sre.frontend.contours import moving_average


def viterbi(log_ratios: Array, *, switch: float) -> Array:
    """The best path through speech and non-speech, where each change costs `switch` nats."""
    speech = np.empty(len(log_ratios), bool)
    _viterbi(np.array(log_ratios, float), float(switch), speech)
    return speech


def widen(speech: Array, frames: int) -> Array:
    return moving_average(speech, frames) > 0 if frames else speech


def to_spans(speech: Array, step: float) -> Array:
    """(runs, 2) start and end times, for frames `step` seconds apart."""
    padded = np.zeros(len(speech) + 2, bool)
    padded[1:-1] = speech
    return (padded[1:] != padded[:-1]).nonzero()[0].reshape(-1, 2) * step


def join_spans(spans: Array, gap: float) -> Array:
    """(count, 2) spans in order of their starts, with those joined that are at most `gap` apart."""
    if len(spans) < 2:
        return spans
    ends = np.maximum.accumulate(spans[:, 1])
    apart = spans[1:, 0] - ends[:-1] > max(gap, 0)
    return np.column_stack([spans[np.append(True, apart), 0], ends[np.append(apart, True)]])


def to_mask(spans: Array, frames: int, step: float) -> Array:
    """The frames whose middles lie in any of the spans, which may overlap."""
    middles = (np.arange(frames) + 0.5) * step
    started, ended = (np.sort(times).searchsorted(middles) for times in spans.T)
    return started > ended


@light_kernel
def _viterbi(lead: Array, switch: float, speech: Array) -> None:
    """With two states, all that matters is by how much the best path into speech leads."""
    for t in range(1, len(lead)):
        lead[t] += min(max(lead[t - 1], -switch), switch)
    preference = 0.0
    for t in range(len(lead) - 1, -1, -1):
        speech[t] = lead[t] + preference > 0
        preference = switch if speech[t] else -switch
