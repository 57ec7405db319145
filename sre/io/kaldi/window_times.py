"""Where the vectors of windows lie in their recordings, as segments that have no real audio."""

from pathlib import Path

import numpy as np

from sre.core.errors import SreError, examples
from sre.core.segment import Segment
from sre.core.vectors import Vectors
from sre.io.ids import as_id
from sre.io.kaldi.data_dir import cut_up
from sre.io.tables.rows import read_rows, refuse


def own_window_times(vectors: Vectors) -> list[Segment] | None:
    """Each vector's window, if they hold their times as those of `sre extract --window` do."""
    starts, ends = (
        vectors.quality.get(it, np.full(len(vectors), np.nan)) for it in ("start", "end")
    )
    recordings = vectors.label("recording")
    if not np.all((starts < ends) & (recordings != "")):
        return None
    rows = zip(vectors.ids, starts.tolist(), ends.tolist(), recordings.tolist(), strict=True)
    return [Segment(name, Path(), start=a, end=b, recording=whole) for name, a, b, whole in rows]


def read_window_times(path: Path, ids: list[str]) -> list[Segment]:
    """Each id's window, from a `segments` file."""
    names = {as_id(name) for _, fields in read_rows(path) for name in " ".join(fields).split()[1:2]}
    windows = {it.id: it for it in cut_up([Segment(name, Path()) for name in names], path, refuse)}
    if missing := [name for name in ids if name not in windows or windows[name].end is None]:
        raise SreError(
            f"{path} gives no start and end for {examples(missing)}: it needs a line of `window "
            "recording start end` for each vector"
        )
    return [windows[name] for name in ids]
