"""A recording's turns, over its waveform."""

from collections.abc import Sequence

import numpy as np
from matplotlib import style
from matplotlib.figure import Figure

from sre.core.segment import Segment
from sre.core.turns import Turn
from sre.evaluation.style import STYLE, shortened
from sre.evaluation.timeline import draw_turns
from sre.io.audio import load_audio

RATE = 4000  # enough for an outline
COLUMNS = 3000


def plot_turns(cut: Segment, turns: Sequence[Turn]) -> Figure:
    """A lane for each talker, and under them the waveform in their colours."""
    samples = load_audio(cut, RATE).samples
    firsts = np.arange(0, len(samples), 1 + len(samples) // COLUMNS)
    times = cut.start + firsts / RATE
    low, high = np.minimum.reduceat(samples, firsts), np.maximum.reduceat(samples, firsts)
    lanes = 0.3 * min(len({turn.speaker for turn in turns}), 24) + 0.2
    with style.context(STYLE):
        figure = Figure(figsize=(12, 2.6 + lanes))
        above, below = figure.subplots(2, sharex=True, height_ratios=[lanes, 1.8])
        below.fill_between(times, low, high, color="#d0d7de", linewidth=0)
        for name, colour in draw_turns(above, turns).items():
            edges = np.ravel([(it.start, it.end) for it in turns if it.speaker == name])
            speaking = edges.searchsorted(times) % 2 == 1
            below.fill_between(times, low, high, speaking, color=colour, linewidth=0)
        above.set_title(shortened(cut.id))
        below.set(xlabel="seconds", yticks=[], xlim=(cut.start, cut.start + len(samples) / RATE))
    return figure
