"""A `segments` file that goes with vectors, and so names recordings whose audio is not there."""

from pathlib import Path

from sre.core.errors import SreError, examples
from sre.core.segment import Segment
from sre.io.ids import as_id
from sre.io.kaldi.data_dir import cut_up
from sre.io.tables.rows import read_rows, refuse


def read_window_times(path: Path, ids: list[str]) -> list[Segment]:
    """For each id, a segment that has a recording, a start and an end, but no real audio."""
    names = {as_id(name) for _, fields in read_rows(path) for name in " ".join(fields).split()[1:2]}
    windows = {it.id: it for it in cut_up([Segment(name, Path()) for name in names], path, refuse)}
    if missing := [name for name in ids if name not in windows or windows[name].end is None]:
        raise SreError(
            f"{path} gives no start and end for {examples(missing)}: it needs a line of `window "
            "recording start end` for each vector"
        )
    return [windows[name] for name in ids]
