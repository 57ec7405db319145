"""Who speaks when."""

from collections.abc import Iterable
from typing import NamedTuple


class Turn(NamedTuple):
    """One speaker's stretch of a recording, in seconds from its start."""

    recording: str
    start: float
    end: float
    speaker: str
    channel: int = 0  # from 0


def by_recording(turns: Iterable[Turn]) -> dict[str, list[Turn]]:
    """Recordings and their turns keep their order."""
    grouped: dict[str, list[Turn]] = {}
    for turn in turns:
        grouped.setdefault(turn.recording, []).append(turn)
    return grouped
