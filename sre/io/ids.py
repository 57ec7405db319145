"""How a file, and a side of it, becomes the id of a cut."""

import re
from pathlib import PurePath

_EXTENSION = re.compile(r"(?<=[^/])\.(?=\d?[A-Za-z])[A-Za-z0-9]{1,5}$")
_SIDE = re.compile(r"(.+):([A-Za-z])")


def cut_id(relative_path: str | PurePath, side: str | None = None) -> str:
    """`ann/call 1.sph` and side `b` give `ann/call_1_B`."""
    name = _EXTENSION.sub("", str(relative_path).replace("\\", "/"))
    return as_id(name) + (f"_{side.upper()}" if side else "")


def as_id(name: str) -> str:
    """Whitespace, and bytes of a file name that are not UTF-8, become `_`."""
    return re.sub(r"[\s\ud800-\udfff]", "_", name)


def split_side(name: str) -> tuple[str, str | None]:
    """`call.sph:B` gives `call.sph` and `B`."""
    match = _SIDE.fullmatch(name)
    return (match[1], match[2].upper()) if match else (name, None)


def side_channel(side: str | None) -> int | None:
    return ord(side.upper()) - ord("A") if side else None
