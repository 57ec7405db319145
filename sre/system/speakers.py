"""A file of enrolled speakers: an npz of vectors under any name, which is read as ENROLL."""

import logging
import os
import zipfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, count
from pathlib import Path
from typing import Any, Literal

import numpy as np
from filelock import FileLock

from sre.core.errors import SreError, examples
from sre.core.model import Array
from sre.core.vectors import Vectors
from sre.io.atomic import atomic_path, require_writable
from sre.io.data import read_data
from sre.io.folders import AUDIO_SUFFIXES
from sre.io.ids import as_id
from sre.io.vectors import read_vectors, write_vectors
from sre.system.cluster import computing
from sre.system.extraction import extract_vectors
from sre.system.part import every_part, join_parts
from sre.system.system import System, load, settle, sources

log = logging.getLogger(__name__)

MARK = "enrolled"  # a label that tells this file from other vectors
SAME_CUT = 1e-3  # of a vector's length; the size of a batch changes its last digits
NOBODY = Vectors([], np.empty((0, 0), np.float32))


def enroll(
    path: str | Path,
    data: Any = None,
    *,
    system: System | str | Path | None = None,
    speaker: str | None = None,
    remove: str | Sequence[str] = (),
    on_bad: Literal["fail", "skip"] = "fail",
    jobs: int | None = None,
    scheduler: str | None = None,
    allow_pipes: bool = False,
) -> Vectors:
    """Removes speakers from the file, then adds `data`, and returns all that the file holds.

    A cut belongs to `speaker`, or else to the speaker of its label, or else to one of its own.
    """
    path = Path(path)
    names = [as_id(name.strip()) for name in ([remove] if isinstance(remove, str) else remove)]
    adding = data is not None and not (isinstance(data, list) and not data)
    if speaker is not None and not (adding and speaker.strip()):
        raise SreError("--speaker takes a name, and recordings to add under it")
    if not (adding or path.exists()):
        raise SreError(f"{path}: no such file; give recordings to enrol in it")
    if path.suffix.lower() in {*AUDIO_SUFFIXES, ".scp"}:
        raise SreError(f"{path} would not be read as speakers: end its name otherwise")
    held = read_speakers(path)
    if not (adding or names):
        return held

    require_writable(path)
    held = _without(held, names, path)  # a wrong name fails before the work
    new = NOBODY
    faults: list[str] = []
    if adding:
        system = system if isinstance(system, System) else load(system)
        _require_same_model(held, system, path)
        with computing(jobs, scheduler):
            new, faults = _vectors(system, data, allow_pipes)
        if not len(new):
            settle(new, faults, on_bad)
    if speaker:
        new = _labelled(new, speaker=np.full(len(new), as_id(speaker.strip())))

    final = path.resolve()
    final.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(final.with_name(f".{final.name}.lock")):
        held = _without(read_speakers(path), names, path)  # another process may have changed it
        if isinstance(system, System) and adding:
            _require_same_model(held, system, path)
            held = _with(held, new)
        _write(path, held)
    return settle(held, faults, on_bad)


def read_speakers(path: Path) -> Vectors:
    """Nobody, where there is no file yet or it is empty."""
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        return NOBODY
    cuts = enrolled_cuts(path)
    if cuts is None:
        raise SreError(f"{path} is not a file of speakers, and is left alone: choose another name")
    return read_vectors(path) if cuts else NOBODY


def enrolled_cuts(path: Path) -> int | None:
    """None for any other kind of file."""
    try:
        with zipfile.ZipFile(path) as archive, archive.open(f"label.{MARK}.npy") as member:
            np.lib.format.read_magic(member)
            return np.lib.format.read_array_header_1_0(member)[0][0]
    except (zipfile.BadZipFile, IsADirectoryError, LookupError, ValueError, RuntimeError):
        return None


def cuts_by_speaker(speakers: Vectors) -> dict[str, int]:
    return dict(sorted(Counter(speakers.label("speaker").tolist()).items()))


def _vectors(system: System, data: Any, allow_pipes: bool) -> tuple[Vectors, list[str]]:
    """Each source is read alone, since files in different folders may share an id."""
    pieces = [read_data(item, allow_pipes=allow_pipes) for item in sources(data)]
    found = [every_part(it, system.parts).values() for it in pieces if isinstance(it, Vectors)]
    joined, faults = [join_parts(list(parts)) for parts in found], []
    if cuts := [cut for piece in pieces if isinstance(piece, list) for cut in piece]:
        extracted = extract_vectors(system.speech, system.parts, cuts)
        joined, faults = [*joined, join_parts(extracted.vectors)], extracted.faults
    return Vectors.concatenate(joined), faults


def _require_same_model(held: Vectors, system: System, path: Path) -> None:
    try:
        if len(held):
            every_part(held, system.parts)
    except SreError as error:
        raise SreError(
            f"{path} was made with another model: give that one as --model, or start a new file"
        ) from error


def _without(held: Vectors, names: list[str], path: Path) -> Vectors:
    present = cuts_by_speaker(held)
    if unknown := [name for name in names if name not in present]:
        raise SreError(f"{path} has no {examples(unknown)}, but {examples(present) or 'nobody'}")
    return held.take(~np.isin(held.label("speaker"), names))


def _with(held: Vectors, new: Vectors) -> Vectors:
    """A cut is known by its vector. Its id is only a name, and is numbered if it is taken."""
    both = Vectors.concatenate([held, new] if len(held) else [new])
    ids, owners = list(both.ids), both.label("speaker").tolist()
    kept, lengths = np.arange(len(both)) < len(held), np.linalg.norm(both.array, axis=1)
    taken, named = set(held.ids), set(owners)
    for row in range(len(held), len(both)):
        tolerance = SAME_CUT * lengths[row]
        close = np.flatnonzero(kept & (np.abs(lengths - lengths[row]) <= tolerance))
        twins = close[np.linalg.norm(both.array[close] - both.array[row], axis=1) <= tolerance]
        if others := sorted({owners[twin] for twin in twins}):
            if not owners[row] or owners[row] in others:
                log.info("%s is enrolled already", ids[row])
                continue
            log.warning("%s is also enrolled as %s", ids[row], examples(others))
        names = chain([ids[row]], (f"{ids[row]}~{number}" for number in count(2)))
        free = next(it for it in names if it not in taken and (owners[row] or it not in named))
        if not owners[row] and free != ids[row]:
            log.warning("%s is taken, so this is %s: --speaker adds to someone", ids[row], free)
        ids[row], owners[row], kept[row] = free, owners[row] or free, True
        taken.add(free)
    return _labelled(replace(both, ids=ids), speaker=np.array(owners)).take(kept)


def _labelled(vectors: Vectors, **labels: Array) -> Vectors:
    return replace(vectors, labels=vectors.labels | labels)


def _write(path: Path, speakers: Vectors) -> None:
    marked = _labelled(speakers, **{MARK: np.full(len(speakers), "yes")})
    with atomic_path(path) as temporary:
        write_vectors(f"{temporary}.npz", marked)  # which takes the format from the name
        os.replace(f"{temporary}.npz", temporary)
