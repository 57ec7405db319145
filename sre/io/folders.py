"""Folders of audio: `SPEAKER/cut.wav`, or `SPEAKER/SESSION/cut.wav`."""

import os
from collections.abc import Iterator
from pathlib import Path

from sre.core.segment import Segment
from sre.io.audio.containers import MAGIC_BYTES, looks_like_audio
from sre.io.ids import as_id, cut_id

AUDIO_SUFFIXES = frozenset(
    {".wav", ".wave", ".flac", ".sph", ".nist", ".mp3", ".ogg", ".oga", ".opus", ".m4a", ".aac"}
    | {".mp4", ".webm", ".amr", ".aif", ".aiff", ".aifc", ".au", ".caf", ".w64", ".rf64", ".voc"}
)
_SYSTEM_FOLDERS = ("__MACOSX", "@eaDir", "$RECYCLE.BIN")


def read_folder(folder: Path) -> list[Segment]:
    segments = []
    root = folder.absolute()
    for path in filter(is_audio, walk(root)):
        *folders, name = path.parts[len(root.parts) :]
        labels = {"speaker": as_id(folders[0])} if folders else {}
        if len(folders) > 1:
            labels["session"] = as_id("/".join(folders[:2]))
        segments.append(Segment(cut_id("/".join([*folders, name])), path, labels=labels))
    return segments


def is_audio(path: Path) -> bool:
    """By content, or by name: a damaged recording must be reported, not passed over."""
    if path.suffix.lower() in AUDIO_SUFFIXES:
        return True
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return False
    with open(path, "rb") as stream:
        return looks_like_audio(stream.read(MAGIC_BYTES))


def walk(folder: Path, above: frozenset[str] = frozenset()) -> Iterator[Path]:
    """The files that are not hidden, in order. Links are followed, but not in circles."""
    real = os.path.realpath(folder)
    if real in above or not os.access(folder, os.R_OK | os.X_OK):
        return
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name.startswith(".") or entry.name in _SYSTEM_FOLDERS:
            continue
        if os.path.isdir(entry):
            yield from walk(folder / entry.name, above | {real})
        else:
            yield folder / entry.name
