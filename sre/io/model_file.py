"""Model files: a zip of `.npy` arrays and a JSON header that refers to them. Nothing is pickled."""

import hashlib
import math
import zipfile
from pathlib import Path
from tokenize import TokenError
from typing import Annotated, Any

import msgspec
import numpy as np

from sre.core.errors import SreError
from sre.core.job import note_inputs
from sre.core.model import Array, Model, stored_name
from sre.io.atomic import atomic_path
from sre.io.upgrade import FORMAT_VERSION, upgraded

HEADER = "header.json"
_FIRST_NAME = 30  # bytes into a zip
_DAMAGE = (
    *(zipfile.BadZipFile, msgspec.DecodeError, TokenError, SyntaxError, OverflowError),
    *(LookupError, ValueError, TypeError, EOFError, OSError, RuntimeError),
)


class Header(msgspec.Struct):
    format_version: Annotated[int, msgspec.Meta(ge=1)]
    kind: str = ""  # a newer format need keep only its number
    model: msgspec.Raw = msgspec.Raw(b"null")


def save_model(path: str | Path, model: Model) -> None:
    fields, arrays = _flatten(model)
    header = Header(FORMAT_VERSION, stored_name(type(model)), msgspec.Raw(fields))
    with atomic_path(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        # A bare ZipInfo has a fixed date, so that equal models give equal files.
        archive.writestr(zipfile.ZipInfo(HEADER), msgspec.json.encode(header))
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def load_model[M: Model](path: str | Path, kind: type[M]) -> M:
    header = read_header(path)
    if header.kind != (wanted := stored_name(kind)):
        raise SreError(f"{path} holds a {header.kind} and not a {wanted}: name another file")
    try:
        model = upgraded(msgspec.json.decode(header.model), header.format_version)
        with zipfile.ZipFile(path) as archive:
            return msgspec.json.decode(
                msgspec.json.encode(model),
                type=kind,
                dec_hook=lambda _, name: _read_array(archive, name),
            )
    except _DAMAGE as error:
        raise _damaged(path, error) from error


def read_header(path: str | Path) -> Header:
    note_inputs([path])
    if not Path(path).is_file():
        raise SreError(f"{path}: no such model file")
    try:
        with zipfile.ZipFile(path) as archive:
            header = msgspec.json.decode(archive.read(_stored(archive, HEADER)), type=Header)
    except _DAMAGE as error:
        raise _damaged(path, error) from error
    if header.format_version > FORMAT_VERSION:
        raise SreError(
            f"{path} has the newer format {header.format_version}, and this version reads up to "
            f"{FORMAT_VERSION}: upgrade sre"
        )
    return header


def is_model_file(path: str | Path) -> bool:
    """By the name of the zip's first member, so that a damaged model is still known as one."""
    with open(path, "rb") as stream:
        head = stream.read(_FIRST_NAME + len(HEADER))
    return head.startswith(b"PK") and head[_FIRST_NAME:] == HEADER.encode()


def digest(*values: object) -> str:
    """A short hash of models, settings, arrays and plain values."""
    fields, arrays = _flatten(values)
    hashed = hashlib.sha256(fields)
    for array in arrays.values():
        hashed.update(f"{array.dtype}{array.shape}".encode())
        hashed.update(array.reshape(-1).view(np.uint8).data)
    return hashed.hexdigest()[:16]


def _flatten(value: object) -> tuple[bytes, dict[str, Array]]:
    arrays: dict[str, Array] = {}

    def set_aside(field: Any) -> Any:
        if isinstance(field, np.generic):
            return field.item()
        if isinstance(field, Path):
            return _printable(field)
        if not isinstance(field, np.ndarray):
            raise TypeError(f"a model cannot hold a {type(field).__name__}")
        name = f"{len(arrays)}.npy"
        arrays[name] = np.asarray(field, order="C")
        return name

    return msgspec.json.encode(value, enc_hook=set_aside), arrays


def _printable(path: Path) -> str:
    """A file's name need not be UTF-8, which JSON must be."""
    return str(path).encode(errors="backslashreplace").decode()


def _stored(archive: zipfile.ZipFile, name: str) -> zipfile.ZipInfo:
    """Members are not compressed, so none can be larger than the file itself."""
    entry = archive.getinfo(name)
    too_large = entry.file_size > Path(str(archive.filename)).stat().st_size
    if entry.compress_type != zipfile.ZIP_STORED or too_large:
        raise ValueError(f"{name} is compressed or claims more bytes than there are")
    return entry


def _read_array(archive: zipfile.ZipFile, name: str) -> Array:
    entry = _stored(archive, name)
    with archive.open(entry) as member:
        np.lib.format.read_magic(member)
        shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        if math.prod(shape) * dtype.itemsize != entry.file_size - member.tell():
            raise ValueError(f"{name} does not have the size that it claims")
    with archive.open(entry) as member:  # afresh, since seeking can switch off the checksum
        return np.lib.format.read_array(member, allow_pickle=False)


def _damaged(path: str | Path, cause: Exception) -> SreError:
    if isinstance(cause, PermissionError):
        return SreError(f"cannot read {path}: {cause.strerror}")
    if "unknown field" in str(cause) or str(cause).endswith(".kind`"):
        return SreError(f"{path} seems to come from a newer version ({cause}): upgrade sre")
    return SreError(f"{path} is damaged or is not an sre model ({cause}): copy or train it again")
