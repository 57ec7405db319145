"""An RTTM file as data: each turn is a cut, with its speaker."""

import logging
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from sre.core.errors import SreError, examples
from sre.core.segment import Segment
from sre.core.turns import Turn, by_recording
from sre.io.audio.facts import channel_count
from sre.io.finder import AudioFinder
from sre.io.ids import respelled, span_id
from sre.io.kaldi.data_dir import read_wav_scp
from sre.io.tables.rows import Complain
from sre.io.tables.rttm import UNKNOWN, read_rttm

log = logging.getLogger(__name__)

_ANONYMOUS = re.compile(r"(sp(ea)?ke?r|talker|s)?[-_]?(\d\d?|[a-d])", re.IGNORECASE)


def read_turn_cuts(path: Path, *, allow_pipes: bool, complain: Complain) -> list[Segment]:
    """The audio is that of a `wav.scp` beside the file, or else is looked for near it by name."""
    turns = by_recording(it for it in read_rttm(path) if it.end > it.start)
    recordings = _recordings(path, list(turns), allow_pipes, complain)
    cuts: dict[str, Segment] = {}
    for name, whole in recordings.items():
        # Channel 1 is also what is written where nobody thought of channels.
        sided = whole.channel is None and any(turn.channel for turn in turns[name])
        sided = sided and channel_count(whole) != 1
        for turn in turns[name]:
            cut = _cut(whole, turn, sided)
            if cuts.setdefault(cut.id, cut) != cut:  # two who talk at once
                cuts[f"{cut.id}_{turn.speaker}"] = replace(cut, id=f"{cut.id}_{turn.speaker}")
    _warn_of_anonymous_speakers(path, turns)
    return list(cuts.values())


def _recordings(
    path: Path, names: list[str], allow_pipes: bool, complain: Complain
) -> dict[str, Segment]:
    found = {}
    if (table := path.with_name("wav.scp")).is_file():
        listed = {
            it.id: it for it in read_wav_scp(table, allow_pipes=allow_pipes, complain=complain)
        }
        keys = zip(names, respelled(names, listed), strict=True)
        found = {name: listed[key] for name, key in keys if key in listed}
    finder = AudioFinder(path, None)
    for name in names:
        if name not in found and (file := finder.find(name)).is_file():
            found[name] = Segment(name, file)
    if missing := [name for name in names if name not in found]:
        message = (
            f"{path}: no audio was found for {examples(missing)}: put it beside the file under "
            "that name, or list it in a wav.scp there"
        )
        if not found:
            raise SreError(message)
        complain(message)
    return {name: found[name] for name in names if name in found}


def _cut(whole: Segment, turn: Turn, sided: bool) -> Segment:
    name = f"{whole.id}_{chr(ord('A') + min(turn.channel, 25))}" if sided else whole.id
    return Segment(
        span_id(name, turn.start, turn.end),
        whole.audio,
        turn.channel if sided else whole.channel,
        whole.start + turn.start,
        whole.start + turn.end,
        {"session": whole.id} | ({} if turn.speaker == UNKNOWN else {"speaker": turn.speaker}),
        whole.id,
        whole.or_mono,
    )


def _warn_of_anonymous_speakers(path: Path, turns: dict[str, list[Turn]]) -> None:
    heard_in = defaultdict(set)
    for name, own in turns.items():
        for turn in own:
            heard_in[turn.speaker].add(name)
    if shared := [it for it in heard_in if len(heard_in[it]) > 1 and _ANONYMOUS.fullmatch(it)]:
        log.warning(
            "%s: %s each count as one speaker in all the recordings: rename them if they are not",
            path,
            examples(shared),
        )
