"""What libsndfile decodes, with the checks for truncation that it leaves out."""

import io
import re
from typing import Any, BinaryIO

from sre.core.errors import BadAudio
from sre.io.audio.span import BLOCK, WHOLE, Blocks, NeedsWhole, Span, check_length, truncated
from sre.io.audio.wav import is_placeholder

_NO_LENGTH = 2**62  # or more, in samples


class _Forgiving(io.BytesIO):
    """A damaged header can send libsndfile to before the start, which would print a traceback."""

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return super().seek(max(offset, 0) if whence == io.SEEK_SET else offset, whence)


def open_sndfile(stream: BinaryIO) -> Any:
    """A `soundfile.SoundFile`, or None if the library cannot open it."""
    import soundfile

    if isinstance(stream, io.BytesIO):
        stream = _Forgiving(stream.getvalue())
    stream.seek(0)
    # By descriptor where there is one, so that decoding never calls back into Python.
    source = stream.fileno() if isinstance(stream, io.FileIO) else stream
    try:
        return soundfile.SoundFile(source, closefd=False)
    except soundfile.LibsndfileError:
        return None


def sndfile_blocks(file: Any, span: Span, may_overstate: bool) -> Blocks:
    """Closes the file at the end. If its length `may_overstate`, less is no fault."""
    import soundfile

    try:
        with file:
            yield from _blocks(file, span, may_overstate)
    except soundfile.LibsndfileError as error:
        cause = error.error_string.rstrip(".")
        raise BadAudio(f"it is truncated or damaged ({cause}): copy it again") from error


def _blocks(file: Any, span: Span, may_overstate: bool) -> Blocks:
    rate, channels = file.samplerate, file.channels
    if not may_overstate:
        _check_log(file.extra_info)
    is_counted = file.frames < _NO_LENGTH and not may_overstate
    # An mp3 frame borrows bits from those before it, which a seek would lose.
    if span != WHOLE and (file.format == "MP3" or not file.seekable() or not is_counted):
        raise NeedsWhole
    wanted = span.frames(file.frames if is_counted else 1, rate, channels)
    if wanted.start:
        file.seek(wanted.start)
    file.seekable = lambda: False  # or soundfile would seek after every read
    count, total = 0, len(wanted) if is_counted else file.frames
    while count < total:
        samples = file.read(min(BLOCK // channels, total - count), "float32", always_2d=True)
        if not len(samples):
            break
        check_length(count := count + len(samples), rate, channels)
        yield samples, rate
    if is_counted and count < total:
        raise truncated(f"{count} of {total} samples")


def _check_log(log: str) -> None:
    """libsndfile shortens a length that runs past the end of the file, and only logs it."""
    for claimed, present in re.findall(
        r"(?:SSND|data|Data Size|riff|Riff size) *: (\d+) \(should be (\d+)", log
    ):
        if int(claimed) > int(present) + 8 and not is_placeholder(int(claimed)):
            raise truncated(f"{present} of {claimed} bytes")
