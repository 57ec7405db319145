"""Folders of audio: `SPEAKER/cut.wav`, or `SPEAKER/SESSION/cut.wav`."""

import logging
import os
import re
from collections.abc import Iterator
from pathlib import Path

from sre.core.errors import SreError, examples
from sre.core.segment import Segment
from sre.io.audio.containers import looks_like_audio
from sre.io.audio.ffmpeg import has_sound
from sre.io.distinct_ids import without_twins
from sre.io.ids import as_id, cut_id
from sre.io.tables.rows import Complain, refuse

log = logging.getLogger(__name__)

# A file of such a name is reported if it is damaged. Any other is audio if it can be decoded.
AUDIO_SUFFIXES = frozenset(
    {".wav", ".wave", ".flac", ".sph", ".nist", ".mp3", ".ogg", ".oga", ".opus", ".m4a", ".aac"}
    | {".mp4", ".webm", ".amr", ".aif", ".aiff", ".aifc", ".au", ".caf", ".w64", ".rf64", ".voc"}
    | {".wma", ".wmv", ".avi", ".mov", ".mkv", ".mka", ".flv", ".3gp", ".ac3", ".mp2", ".m2ts"}
    | {".wv", ".ape", ".m4b", ".gsm", ".g722"}
)
_SYSTEM_FOLDERS = ("__MACOSX", "@eaDir", "$RECYCLE.BIN", "lost+found", "System Volume Information")
_HEAD_BYTES = 2**12
# Common companions of audio, which are not worth asking FFmpeg about.
_NO_SOUND = (b"\x89PNG", b"\xff\xd8\xff", b"%PDF", b"PK\3\4", b"\x93NUMPY", b"SQLite", b"\x1f\x8b")
_SESSION = re.compile(
    r"(sess(ion)?|day|take|visit|call|rec(ording)?|chapter)[\W_]*\d+|\d{4}-\d\d(-\d\d)?.*",
    re.IGNORECASE,
)


def read_folder(folder: Path, complain: Complain = refuse) -> list[Segment]:
    """Its audio at any depth, with the first folder as the speaker and the second the session."""
    segments = []
    root = folder.absolute()
    for path in filter(is_audio, walk(root, complain)):
        *folders, name = path.parts[len(root.parts) :]
        labels = {"speaker": as_id(folders[0])} if folders else {}
        if len(folders) > 1:
            labels["session"] = as_id("/".join(folders[:2]))
        segments.append(Segment(cut_id("/".join([*folders, name])), path, labels=labels))
    return without_twins(segments)


def require_speaker_folders(cuts: object) -> None:
    """Refuses to take speakers from a folder that holds one folder of folders.

    Those may be the speakers, or one speaker's sessions. Any other data passes.
    """
    labelled = [it for it in cuts if "speaker" in it.labels] if isinstance(cuts, list) else []
    if len(speakers := {it.labels["speaker"] for it in labelled}) != 1:
        return
    (speaker,), inner, folder = speakers, set(), Path()
    for cut in labelled:
        parts = cut.id.split("/")
        is_nested = isinstance(cut.audio, Path) and 2 < len(parts) < len(cut.audio.parts)
        if is_nested and cut.labels.get("session") == f"{speaker}/{parts[1]}":
            inner.add(parts[1])
            folder = cut.audio.parents[len(parts) - 2]
    if len(inner) > 1 and as_id(folder.name) == speaker and not all(map(_SESSION.fullmatch, inner)):
        raise SreError(
            f"all the audio is in one folder, so {examples(sorted(inner))} would be one speaker: "
            f"name {folder} if they are speakers, or enrol them with --speaker {speaker} if they "
            "are one speaker's sessions"
        )


def is_audio(path: Path) -> bool:
    """By content, or by name: a damaged recording must be reported, not passed over."""
    if path.suffix.lower() in AUDIO_SUFFIXES:
        return True
    if not os.path.isfile(path):
        return False
    if path.suffix.lower() in (".pcm", ".raw"):
        log.warning("%s is passed over, since it has no header to give its rate", path)
        return False
    try:
        with open(path, "rb") as stream:
            head = stream.read(_HEAD_BYTES)
            if looks_like_audio(head):
                return True
            return b"\0" in head and not head.startswith(_NO_SOUND) and has_sound(stream, path.name)
    except OSError as error:
        log.warning("%s is passed over, since it cannot be read (%s)", path, error.strerror)
        return False


def walk(
    folder: Path, complain: Complain = refuse, above: frozenset[str] = frozenset()
) -> Iterator[Path]:
    """The files that are not hidden, in order. Links are followed, but not in circles."""
    if (real := os.path.realpath(folder)) in above:
        return
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        os.stat(os.path.join(folder, "."))  # it may let its names be listed, but not opened
    except OSError as error:
        complain(f"cannot read {folder} ({error.strerror}): correct its permissions, or move it")
        return
    for entry in entries:
        if entry.name.startswith(".") or entry.name in _SYSTEM_FOLDERS:
            continue
        path = folder / entry.name
        if os.path.isdir(entry):
            yield from walk(path, complain, above | {real})
        elif entry.is_symlink() and not path.suffix and not os.path.exists(path):
            complain(f"{path} links to {os.readlink(path)}, which cannot be reached: mend the link")
        else:
            yield path
