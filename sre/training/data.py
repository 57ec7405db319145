"""The audio that a stage trains on."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec.structs import replace

from sre.augment.copies import build_augmenter, plan_copies
from sre.augment.settings import Domains, Effect
from sre.core.segment import Pipe, Segment
from sre.frontend.speech import CutReader, Listener, SpeechFinder
from sre.io.model_file import digest
from sre.system.extraction import shard_rows
from sre.system.settings import SystemSettings

_WORD = re.compile(r"""'([^']*)'|"([^"]*)"|([^\s'"|<>;&()]+)""")  # of a shell command


class TrainingSet:
    """Segments with their augmented copies.

    segments  as the user gave them
    planned   those and their copies, and `shards` the same in pieces
    read      gives the `Cut` of any of them, at the rates of all the parts, or of the `listeners`
    key       changes with anything that changes those cuts
    """

    def __init__(
        self,
        segments: Sequence[Segment],
        settings: SystemSettings,
        speech: SpeechFinder,
        listeners: Sequence[Listener] = (),
    ) -> None:
        augment, self.segments = settings.augment, segments
        # By condition, so that selecting some conditions leaves whole shards.
        self.planned = sorted(
            plan_copies(segments, augment), key=lambda s: s.labels.get("condition", "")
        )
        self.shards = [self.planned[at] for at in shard_rows(len(self.planned))]
        parts = listeners or list(settings.parts.values())
        self.read = CutReader.of(speech, parts, build_augmenter(augment, segments))
        self.key = digest(
            replace(augment, domains=Domains()),  # which make no copies for training
            speech.channel,
            speech.detector and (speech.detector, speech.pauses),
            max(self.read.rates) if augment.copies else None,  # at which copies are made
            audio_key(self.planned, augment.effects()),
        )


def audio_key(segments: Sequence[Segment], effects: Iterable[Effect] = ()) -> str:
    """Changes with the segments, their files, or the recordings that the effects draw on."""
    folders = [getattr(effect, "folder", None) for effect in effects]
    sounds = [path for folder in folders if folder for path in sorted(Path(folder).rglob("*"))]
    files = [*dict.fromkeys(getattr(it.audio, "path", it.audio) for it in segments), *sounds]
    return digest(  # in pieces, to keep the memory small
        [digest(segments[at]) for at in shard_rows(len(segments))],
        [digest([_version(it) for it in files[at]]) for at in shard_rows(len(files))],
    )


def _version(source: object) -> object:
    """Changes when the file does, or any file that a pipe's command names."""
    if isinstance(source, Pipe):
        words = map("".join, _WORD.findall(source.command))
        return [_version(Path(word)) for word in words if os.path.isfile(word)]
    if not isinstance(source, Path):
        return None
    status = os.stat(source)
    return Path(os.path.abspath(source)), status.st_size, status.st_mtime_ns
