"""Taking one side, or both, of every two-sided recording in some data."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace

from sre.core.errors import BadAudio, SreError
from sre.core.parallel import parallel_map
from sre.core.segment import Segment, StoredFeatures
from sre.io.audio import load_audio
from sre.io.audio.facts import channel_count
from sre.io.ids import side_channel

BOTH = "both"

_default: ContextVar[str | None] = ContextVar("default_side", default=None)


@contextmanager
def default_side(side: str | None) -> Iterator[None]:
    """Data that is read inside takes this side unless it is given another, as `--side` does."""
    token = _default.set(_checked(side))
    try:
        yield
    finally:
        _default.reset(token)


def take_side(cuts: list[Segment], side: str | None) -> list[Segment]:
    """Recordings of one channel, and cuts that name their side, stay as they are."""
    if not (side := _checked(side) or _default.get()):
        return cuts
    undecided: dict[object, Segment] = {
        cut.audio: cut
        for cut in cuts
        if cut.channel is None and not isinstance(cut.audio, StoredFeatures)
    }
    counts = dict(
        zip(undecided, parallel_map(channel_count, list(undecided.values())), strict=True)
    )
    taken = []
    for cut in cuts:
        count = (counts.get(cut.audio) or 1) if cut.channel is None else 1
        if count == 1 or (side == BOTH and "speaker" in cut.labels and _has_one_talker(cut)):
            taken.append(cut)
        elif side == BOTH:
            taken += [_one_of_both(cut, channel) for channel in range(min(count, 26))]
        else:
            taken.append(replace(cut, channel=side_channel(side)))
    return taken


def _checked(side: str | None) -> str | None:
    if side is None:
        return None
    if not isinstance(side, str) or side.lower() not in (BOTH, *"abcdefghijklmnopqrstuvwxyz"):
        raise SreError(f"the side is A, B or {BOTH}, not {side!r}")
    return side.lower()


def _has_one_talker(cut: Segment) -> bool:
    """An enrolment in stereo is no call."""
    try:
        load_audio(cut)
    except BadAudio:
        return False
    return True


def _one_of_both(cut: Segment, channel: int) -> Segment:
    """Without the call's speaker and gender, which are those of one side at most."""
    letter = chr(ord("A") + channel)
    labels = {name: it for name, it in cut.labels.items() if name not in ("speaker", "gender")}
    labels.setdefault("session", cut.recording or cut.id)
    return replace(cut, id=f"{cut.id}_{letter}", channel=channel, labels=labels)
