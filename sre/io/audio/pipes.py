"""The commands of a `wav.scp`. This is the only place where the package runs one."""

import getopt
import re
import shlex
import subprocess
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import PurePath
from typing import BinaryIO, NamedTuple

from sre.core.errors import BadAudio
from sre.io.audio.span import Span
from sre.io.audio.views import SMALL_FILE, spool

_BROKEN_PIPE = 141  # a later stage had read all that it needed


class SideCommand(NamedTuple):
    file: str
    channel: int | None
    span: Span


def parse_sph2pipe(command: str) -> SideCommand | None:
    """What a lone call of sph2pipe asks for, or None for any other command."""
    if re.search(r"[|;&<>$`]", re.sub(r"'[^']*'", "", command)):
        return None
    try:
        program, *words = shlex.split(command)
        pairs, (file,) = getopt.gnu_getopt(words, "f:c:t:pua")
        options = dict(pairs)
        start, end = options.get("-t", ":").split(":")
        span = Span(float(start or 0), float(end) if end else None)
        channel = {None: None, "1": 0, "2": 1}[options.get("-c")]
    except ValueError, KeyError, getopt.GetoptError:
        return None
    return SideCommand(file, channel, span) if PurePath(program).stem == "sph2pipe" else None


def sph2pipe_line(file: str, channel: int | None) -> str:
    side = "" if channel is None else f" -c {channel + 1}"
    return f"sph2pipe -f wav -p{side} {shlex.quote(file)} |"


def ffmpeg_line(file: str, channel: int) -> str:
    """How Kaldi can take one channel of a file that is not SPHERE."""
    return f"ffmpeg -v error -i {shlex.quote(file)} -af 'pan=mono|c0=c{channel}' -f wav - |"


def parse_ffmpeg_line(command: str) -> SideCommand | None:
    """What a command that `ffmpeg_line` wrote asks for, or None for any other."""
    with suppress(ValueError, IndexError):
        words = shlex.split(command)
        file, channel = words[4], int(words[6].removeprefix("pan=mono|c0=c"))
        if ffmpeg_line(file, channel) == f"{command} |":
            return SideCommand(file, channel, Span())
    return None


def run_pipe(command: str) -> bytes | BinaryIO:
    """What the command wrote: if that is long, as a temporary file."""
    with (
        tempfile.TemporaryFile() as messages,
        subprocess.Popen(
            ["bash", "-o", "pipefail", "-c", command],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=messages,
        ) as process,
    ):
        assert process.stdout
        try:
            output = spool(iter(partial(process.stdout.read, SMALL_FILE), b""))
        except BadAudio:
            process.kill()
            raise
        if process.wait() not in (0, _BROKEN_PIPE):
            messages.seek(max(messages.seek(0, 2) - 300, 0))
            said = " ".join(messages.read().decode(errors="replace").split()) or "no message"
            raise BadAudio(f"`{command}` ended with exit status {process.returncode}: {said}")
    return output
