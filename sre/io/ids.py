"""How a file, and a side of it, becomes the id of a cut."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from itertools import chain, count
from pathlib import PurePath

AUDIO_EXTENSION = r"\.(?:sph|wav|flac|m4a|mp3|mp4|ogg|opus|aac|gsm)"
AUDIO_FILE = re.compile(f"{AUDIO_EXTENSION}(:[a-z])?$", re.IGNORECASE)
_EXTENSION = re.compile(r"(?<=[^/])\.(?=\d?[A-Za-z])[A-Za-z0-9]{1,5}$")
_SIDE = re.compile(r"(.+):([A-Za-z])")


def cut_id(relative_path: str | PurePath, side: str | None = None) -> str:
    """`ann/call 1.sph` and side `b` give `ann/call_1_B`."""
    name = _EXTENSION.sub("", str(relative_path).replace("\\", "/"))
    return as_id(name) + (f"_{side.upper()}" if side else "")


def path_id(name: str) -> str:
    """`id10270/x6u/00001.wav` is `id10270/x6u/00001`, and `call.sph:b` is `call_B`."""
    path, side = split_side(name)
    if AUDIO_FILE.search(name):
        return cut_id(path, side)
    return as_id(path) + (f"_{side}" if side else "")  # a dot in an id is no extension


def as_id(name: str) -> str:
    """Whitespace, and bytes of a file name that are not UTF-8, become `_`. Accents are composed."""
    return unicodedata.normalize("NFC", re.sub(r"[\s\ud800-\udfff]", "_", name))


def span_id(recording: str, start: float, end: float | None) -> str:
    """`call_B`, 1.5 and 20 give `call_B@1.5-20`."""
    times = ("" if it is None else f"{it:.3f}".rstrip("0").rstrip(".") for it in (start, end))
    return f"{recording}@{'-'.join(times)}"


def numbered(name: str, taken: set[str]) -> str:
    """The name, or else the first of `name~2`, `name~3`... that is free. It is added to `taken`."""
    names = chain([name], (f"{name}~{number}" for number in count(2)))
    taken.add(free := next(it for it in names if it not in taken))
    return free


def split_side(name: str) -> tuple[str, str | None]:
    """`call.sph:B` gives `call.sph` and `B`."""
    match = _SIDE.fullmatch(name)
    return (match[1], match[2].upper()) if match else (name, None)


def side_channel(side: str | None) -> int | None:
    return ord(side.upper()) - ord("A") if side else None


def respelled(ids: list[str], known: Iterable[str]) -> list[str]:
    """Each unknown id replaced by the one unclaimed known id that differs only in its spelling.

    Toolkits differ on whether an id keeps its extension or names side A, and file systems on how
    an accent is stored.
    """
    given, known = set(ids), set(known)
    if not (strangers := given - known):
        return ids
    free = known - given
    stems = {name: _stem(name) for name in strangers | free}
    uses = Counter(stems.values())
    matches = {stems[name]: name for name in free}
    renamed = {it: matches.get(stems[it], it) for it in strangers if uses[stems[it]] == 2}
    return [renamed.get(name, name) for name in ids]


def _stem(name: str) -> str:
    return path_id(name).removesuffix("_A")
