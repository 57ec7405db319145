"""Shorten, the compression of most NIST discs. desphere decodes it.

A few damaged bytes can stand for gigabytes of silence, which that library would unpack. So the
stream is skimmed first, to count its samples.
"""

import numpy as np

from sre.core.errors import BadAudio
from sre.core.jit import kernel
from sre.core.model import Array
from sre.io.audio.span import MAX_KEPT

_QUIT, _BLOCK_SIZE, _BIT_SHIFT, _LPC, _ZERO, _VERBATIM = range(4, 10)
_PADDING = 2**16  # samples that the last block may add


def decode_shorten(data: bytes, total: int, channels: int) -> Array:
    """(total, channels) int16, from a stream of PCM or µ-law."""
    try:
        from desphere_native import shorten_to_pcm
    except ImportError as error:
        raise BadAudio(
            "it is compressed with shorten, which needs desphere-native: install that, or convert "
            "the file with sph2pipe"
        ) from error
    if (wanted := total * channels) > MAX_KEPT:
        raise BadAudio(f"it is over the limit for shorten, {MAX_KEPT:,} samples")
    try:
        found = _count_samples(np.frombuffer(data, np.uint8), wanted + _PADDING)
        if not wanted <= found <= wanted + _PADDING:
            raise ValueError(f"its shorten stream does not hold {wanted} samples")
        found_channels, _, pcm = shorten_to_pcm(data)
        if found_channels != channels:
            raise ValueError(f"its shorten stream does not hold {channels} channels")
        return np.frombuffer(pcm, "<i2", wanted).reshape(total, channels)
    except ValueError as error:
        raise BadAudio(f"it is truncated or damaged ({error}): copy it again") from error


@kernel
def _count_samples(data: Array, most: int) -> int:
    """Stops once past `most`, and gives -1 for a stream without its end."""
    end = 8 * len(data)
    at = 40  # in bits, past the magic word and the version
    block = size = count = 0
    for field in range(6):  # type, channels, block size, predictor order, means, bytes to skip
        width, at = _rice(data, at, 2)
        size, at = _rice(data, at, width)
        block = size if field == 2 else block
    at = _skip(data, at, size, 1)
    while at < end and count <= most:
        command, at = _rice(data, at, 2)
        if command == _QUIT:
            return count
        if command == _BLOCK_SIZE:
            width, at = _rice(data, at, 2)
            block, at = _rice(data, at, width)
        elif command == _BIT_SHIFT:
            _, at = _rice(data, at, 2)
        elif command == _VERBATIM:
            size, at = _rice(data, at, 5)
            at = _skip(data, at, size, 8)
        else:
            count += block
            if command != _ZERO:
                width, at = _rice(data, at, 3)
                if command == _LPC:
                    order, at = _rice(data, at, 2)
                    at = _skip(data, at, order, 6)
                at = _skip(data, at, block, width + 1)
    return -1


@kernel
def _rice(data: Array, at: int, width: int) -> tuple[int, int]:
    """A number as zeros up to a one, then `width` low bits; and where it ends."""
    after = _skip(data, at, 1, width)
    if width > 32 or after > 8 * len(data):
        return 0, 8 * len(data) + 1
    value = min(after - width - 1 - at, 2**20)
    for bit in range(after - width, after):
        value = 2 * value + (int(data[bit >> 3]) >> (7 - (bit & 7)) & 1)
    return value, after


@kernel
def _skip(data: Array, at: int, numbers: int, width: int) -> int:
    end = 8 * len(data)
    while numbers > 0 and at <= end:
        while at < end and not data[at >> 3] >> (7 - (at & 7)) & 1:
            at += 1
        at += 1 + width
        numbers -= 1
    return at
