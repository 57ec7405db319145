"""RTTM: who speaks when. Only the `SPEAKER` lines matter here, and not whose they are."""

import math
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from sre.core.errors import SreError
from sre.core.model import Array
from sre.core.segment import Segment
from sre.io.atomic import atomic_path
from sre.io.kinds import Kind
from sre.io.tables.rows import read_rows

Turn = tuple[int, float, float]  # the channel from 0, the start and the end


def read_rttm(path: str | Path) -> dict[str, list[Turn]]:
    """The turns of each recording."""
    turns = defaultdict(list)

    for line, fields in read_rows(path):
        if fields[0].upper() != "SPEAKER":
            continue
        try:
            name, side, *times = fields[1:5]
            start, duration = (float(time.replace(",", ".")) for time in times)
            channel = "AB".index(side.upper()) if side.isalpha() else max(int(side) - 1, 0)
            if not (0 <= start < math.inf and 0 <= duration < math.inf):
                raise ValueError
        except ValueError:
            raise SreError(
                f"{path}, line {line}: expected `SPEAKER recording channel start duration`, "
                "in seconds that are not negative"
            ) from None
        turns[name].append((channel, start, start + duration))
    if not turns:
        raise SreError(f"{path} has no SPEAKER lines: give an RTTM file or a Kaldi vad.scp")
    return dict(turns)


def write_rttm(path: str | Path, speech: Iterable[tuple[Segment, Array]]) -> None:
    """Each segment's (count, 2) spans, which count from its start, as times of its recording."""
    with atomic_path(path, Kind.TURNS) as temporary, open(temporary, "w", encoding="utf-8") as file:
        for segment, spans in speech:
            source = f"{segment.recording or segment.id} {(segment.channel or 0) + 1}"
            for start, end in spans + segment.start:
                times = f"{start:.3f} {end - start:.3f}"
                file.write(f"SPEAKER {source} {times} <NA> <NA> speech <NA> <NA>\n")
