"""DATA that a program holds: samples, a file's bytes, features, and collections of any of them."""

import io
import os
import zlib
from collections.abc import Iterable, Iterator, Mapping
from numbers import Real
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np

from sre.core.errors import SreError
from sre.core.segment import Encoded, Samples, Segment, StoredFeatures
from sre.core.vectors import Vectors
from sre.io.audio.containers import looks_like_audio
from sre.io.ids import as_id, cut_id

_RATE_KEYS = ("sampling_rate", "sample_rate")
_FORMS = "a path, (samples, rate), a file's bytes, an open file, or a list or mapping of those"


class Item(NamedTuple):
    """One source, with the id and the labels that its place in a mapping gives it."""

    source: Any
    id: str | None
    labels: Mapping[str, Any]


def flatten(source: Any) -> Iterator[Item]:
    """Each single source, in order. An iterator is used up."""
    if _is_matrix(source):
        yield Item(_features(source), None, {})
    elif _is_samples(source) or not _is_collection(source):
        yield Item(source, None, {})
    elif not isinstance(source, Mapping):
        for part in source:
            yield from flatten(part)
    elif "array" in source and (key := next((it for it in _RATE_KEYS if it in source), None)):
        yield Item((source["array"], source[key]), None, {})
    elif "audio" in source:
        labels = {name: it for name, it in source.items() if name not in ("audio", "id")}
        for item in flatten(source["audio"]):
            name = as_id(str(source["id"])) if "id" in source else item.id
            yield Item(item.source, name, {**labels, **item.labels})
    else:
        for key, value in source.items():
            yield from _named(as_id(str(key)), value)


def _named(name: str, value: Any) -> Iterator[Item]:
    """One recording has the key as its id. A collection of them has it as their speaker."""
    several = _is_collection(value) and not isinstance(value, Mapping)
    several = several and not _is_samples(value)
    items = list(flatten(value))
    if not items:
        raise SreError(f"{name} has no audio: give some, or leave it out")
    for number, item in enumerate(items):
        if several or len(items) > 1:
            yield Item(item.source, f"{name}/{item.id or number}", {"speaker": name, **item.labels})
        else:
            yield Item(item.source, name, item.labels)


def as_segment(source: Any, number: int) -> Segment:
    """The cut of anything that is not a path. `number` is its place in the data."""
    if isinstance(source, Segment):
        return source
    if isinstance(source, StoredFeatures):
        return Segment(f"features-{number}", source)
    if _is_samples(source):
        return Segment(f"samples-{number}", _samples(*source))
    if _is_bytes(source):
        return Segment(f"audio-{number}", Encoded(bytes(source)))
    if hasattr(source, "read"):
        return _open_file(source, number)
    raise SreError(f"expected {_FORMS}, not a {type(source).__name__}")


def _open_file(file: Any, number: int) -> Segment:
    """A file that has been read or written to its end is read from its start."""
    if isinstance(file, io.TextIOBase) or getattr(file, "closed", False):
        raise SreError('an open file must be open for bytes: use open(path, "rb")')
    can_seek = getattr(file, "seekable", bool)()
    if not (contents := file.read()) and can_seek:
        file.seek(0)
        contents = file.read()
    if not _is_bytes(contents):
        raise SreError(f"expected {_FORMS}, not a {type(file).__name__}")
    name = getattr(file, "name", None)
    is_named = isinstance(name, str) and name and not name.startswith("<")
    cut = cut_id(PurePath(str(name)).name) if is_named else f"audio-{number}"
    return Segment(cut, Encoded(bytes(contents)))


def _samples(samples: Any, rate: Real) -> Samples | Encoded:
    """Bare bytes are 16-bit PCM, as sound cards and `wave` give it."""
    if not np.isfinite(float(rate)):
        raise SreError(f"the rate of (samples, rate) is {rate}: give it in hertz")
    if not _is_bytes(samples):
        try:
            return Samples(np.asarray(samples), round(float(rate)))
        except ValueError as error:
            raise SreError("the samples of (samples, rate) must be an array of numbers") from error
    data = bytes(samples)
    if data[:1] != b"\xff" and looks_like_audio(data):  # an mp3's start is a likely sample too
        return Encoded(data)
    if len(data) % 2:
        raise SreError(
            f"{len(data)} bytes cannot be 16-bit samples: give np.frombuffer(data, dtype) instead"
        )
    return Samples(np.frombuffer(data, "<i2"), round(float(rate)))


def _features(source: Any) -> StoredFeatures:
    matrix = np.ascontiguousarray(source, np.float32)
    if not np.isfinite(matrix).all():
        raise SreError("a matrix of features has NaN or infinite values: remove those frames")
    return StoredFeatures(None, zlib.crc32(matrix.data), matrix=matrix)


def _is_bytes(source: object) -> bool:
    return isinstance(source, bytes | bytearray) or (
        isinstance(source, memoryview) and source.format in "Bc"
    )


def _is_samples(source: object) -> bool:
    return (
        isinstance(source, list | tuple)
        and len(source) == 2
        and isinstance(source[1], Real)
        and not isinstance(source[0], str | os.PathLike | Real)
    )


def _is_numbers(source: Any) -> bool:
    return hasattr(source, "__array__") and np.asarray(source).dtype.kind in "iuf"


def _is_matrix(source: Any) -> bool:
    """(frames, features). One or two rows or columns are more likely samples without their rate."""
    return _is_numbers(source) and np.ndim(source) == 2 and min(np.shape(source)) > 2


def _is_collection(source: object) -> bool:
    if isinstance(source, str | os.PathLike | Vectors) or _is_bytes(source):
        return False
    if _is_numbers(source):
        return np.ndim(source) == 3  # type: ignore[arg-type]
    return isinstance(source, Iterable) and not hasattr(source, "read")
