"""Ids for the cuts of several sources, where files in different folders have one name."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from unicodedata import normalize

from sre.core.segment import Segment
from sre.io.ids import as_id, numbered


def with_distinct_ids(sources: Sequence[object], pieces: Sequence[list[Segment]]) -> list[Segment]:
    """The cuts of all the sources. `ann/1.wav` and `bob/1.wav` become `ann/1` and `bob/1`.

    Cuts that folders do not tell apart, such as `a.wav` and `a.mp3`, are numbered.
    """
    prefixes = _prefixes(sources, pieces) if len(pieces) > 1 else {}
    cuts: list[Segment] = []
    taken = {
        cut.id
        for at, piece in enumerate(pieces)
        if prefixes and at not in prefixes
        for cut in piece
    }
    names: dict[tuple[str, object], str] = {}
    for at, piece in enumerate(pieces):
        if at not in prefixes:
            cuts += piece
            continue
        for cut in (within(prefixes[at], it) for it in piece):
            if (key := (cut.id, content(cut))) not in names:
                names[key] = numbered(cut.id, taken)
            cuts.append(replace(cut, id=names[key]))
    return cuts


def without_twins(cuts: list[Segment]) -> list[Segment]:
    """Numbers the ids of files whose paths differ only in how their accents are stored."""
    spellings: dict[str, list[str]] = defaultdict(list)
    for at, cut in enumerate(cuts):
        if not (path := str(cut.audio)).isascii():
            if path not in (alike := spellings[normalize("NFC", path)]):
                alike.append(path)
            if number := alike.index(path):
                cuts[at] = replace(cut, id=f"{cut.id}~{number + 1}")
    return cuts


def within(folder: str, cut: Segment) -> Segment:
    """The cut with a folder's name before its id."""
    if not folder:
        return cut
    recording = cut.recording and f"{folder}/{cut.recording}"
    return replace(cut, id=f"{folder}/{cut.id}", recording=recording)


def content(cut: Segment) -> object:
    """Equal for two cuts of the same audio, whatever their ids and labels."""
    audio = os.path.realpath(cut.audio) if isinstance(cut.audio, Path) else cut.audio
    return audio, cut.channel, cut.start, cut.end


def _prefixes(sources: Sequence[object], pieces: Sequence[list[Segment]]) -> dict[int, str]:
    """For each source that has another's id, the fewest folders that set it apart."""
    holders: dict[str, list[tuple[int, Segment]]] = defaultdict(list)
    for at, piece in enumerate(pieces):
        for cut in () if isinstance(sources[at], Segment) else piece:
            holders[cut.id].append((at, cut))
    clashes = {
        frozenset(at for at, _ in held)
        for held in holders.values()
        if held[0][0] != held[-1][0] and len({content(cut) for _, cut in held}) > 1
    }
    folders = {at: _folders(sources[at]) for clash in clashes for at in clash}
    depths = dict.fromkeys(folders, 0)
    for clash in clashes:
        distinct, depth = {folders[at] for at in clash}, 0
        while len({it[:depth] for it in distinct}) < len(distinct):
            depth += 1
        depths |= {at: max(depths[at], depth) for at in clash}
    return {at: as_id("/".join(reversed(folders[at][:depth]))) for at, depth in depths.items()}


def _folders(source: object) -> tuple[str, ...]:
    """Those that lead to a source, the nearest first."""
    if not isinstance(source, str | os.PathLike):
        return ()
    path = Path(os.path.abspath(source))
    return (path if path.is_dir() else path.parent).parts[:0:-1]
