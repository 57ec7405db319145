"""The safetensors format: a JSON header, then raw arrays.

It is read here since the library's NumPy reader has no bfloat16, in which networks often run.
"""

import os
from typing import IO

import msgspec
import numpy as np

from sre.core.model import Array

MAX_HEADER_BYTES = 10**8  # the format's own limit
_TYPES = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2", "BOOL": "?"}
_TYPES |= {f"{kind}{8 * size}": f"<{kind.lower()}{size}" for kind in "IU" for size in (1, 2, 4, 8)}


class _Tensor(msgspec.Struct):
    dtype: str
    shape: list[int]
    data_offsets: tuple[int, int]


def is_safetensors(head: bytes) -> bool:
    return head[8:10] == b'{"' and int.from_bytes(head[:8], "little") <= MAX_HEADER_BYTES


def read_safetensors(stream: IO[bytes]) -> dict[str, Array]:
    """The arrays by name. Damage is a ValueError."""
    try:
        header = msgspec.json.decode(stream.read(int.from_bytes(stream.read(8), "little")))
        header.pop("__metadata__", None)
        tensors = msgspec.convert(header, dict[str, _Tensor])
    except msgspec.DecodeError as error:
        raise ValueError(error) from error
    claimed = sum(abs(it.data_offsets[1] - it.data_offsets[0]) for it in tensors.values())
    if claimed > os.fstat(stream.fileno()).st_size - stream.tell():
        raise ValueError("truncated")
    data = np.fromfile(stream, np.uint8)
    arrays = {}
    for name, tensor in tensors.items():
        if tensor.dtype not in _TYPES:
            raise ValueError(f"{name} holds {tensor.dtype}, not floats of 16 bits or more")
        array = data[slice(*tensor.data_offsets)].view(_TYPES[tensor.dtype]).reshape(tensor.shape)
        is_brain_float = tensor.dtype == "BF16"  # the upper half of a float32
        arrays[name] = (array.astype("<u4") << 16).view("<f4") if is_brain_float else array
    return arrays
