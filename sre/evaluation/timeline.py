"""Pictures of who speaks when."""

from collections.abc import Mapping, Sequence
from colorsys import hsv_to_rgb

from matplotlib.axes import Axes
from matplotlib.colors import to_hex

from sre.core.turns import Turn
from sre.evaluation.style import COLOURS, shortened

MOST_NAMED = 24  # lanes; the names of more would run into each other


def speaker_colours(speakers: Sequence[str]) -> dict[str, str]:
    """A colour for each distinct name, in order."""
    return {
        name: COLOURS[at] if at < len(COLOURS) else to_hex(hsv_to_rgb(at * 0.618 % 1, 0.5, 0.7))
        for at, name in enumerate(dict.fromkeys(speakers))
    }


def draw_turns(
    axes: Axes, turns: Sequence[Turn], colours: Mapping[str, str] | None = None
) -> dict[str, str]:
    """Draws one recording's turns against seconds, in a named lane for each speaker.

    Lanes follow the order of `colours`, or else of first appearance. Returns the colours.
    """
    spans: dict[str, list[tuple[float, float]]] = {}
    for turn in sorted(turns, key=lambda turn: turn.start):
        spans.setdefault(turn.speaker, []).append((turn.start, turn.end - turn.start))
    colours = dict(colours or speaker_colours(list(spans)))
    lanes = [name for name in colours if name in spans]
    for lane, name in enumerate(lanes):
        axes.broken_barh(spans[name], (lane - 0.38, 0.76), facecolor=colours[name], linewidth=0)
    named = lanes if len(lanes) <= MOST_NAMED else []
    labels = [shortened(name) for name in named]
    axes.set_yticks(range(len(named)), labels, parse_math=False, usetex=False)
    axes.set_ylim(max(len(lanes), 1) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.grid(False, axis="y")
    return colours
