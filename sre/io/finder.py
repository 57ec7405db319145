"""Finding the audio that a list names without its folder, and often without an extension."""

import logging
import os
from collections import defaultdict
from itertools import islice, takewhile
from pathlib import Path

from sre.core.errors import SreError, examples
from sre.io.folders import AUDIO_SUFFIXES, walk
from sre.io.ids import cut_id
from sre.io.tables.rows import locate

log = logging.getLogger(__name__)

MAX_SEARCHED = 2_000_000  # files in a folder that is searched for a list's audio


class AudioFinder:
    """Looks under `audio`, or else near the list."""

    def __init__(self, listed_in: Path, audio: Path | None) -> None:
        self.listed_in = listed_in
        here = listed_in.absolute().parent
        nearby = [here, *here.parents[:1], *(above / "data" for above in here.parents[1:3])]
        self.folders = [audio.absolute()] if audio else [it for it in nearby if it != it.parent]
        self.audio = audio
        self.indexes: dict[Path, dict[str, list[Path]]] = {}

    def find(self, name: str) -> Path:
        """The file as listed, or else the one of that name in the nearest folder that has any."""
        listed = self.audio.absolute() / name if self.audio else locate(name, self.listed_in)
        if os.path.isfile(listed) or os.path.isabs(name):
            return listed
        *folders, file = name.replace("\\", "/").lower().split("/")
        for folder in self.folders:
            index = self._index(folder)  # a name without an extension may still have a dot
            if found := index.get(cut_id(f"{file}.wav")) or index.get(cut_id(file)):
                return self._best(name, found, folders, file)
        return listed

    def _index(self, folder: Path) -> dict[str, list[Path]]:
        if folder not in self.indexes:
            self.indexes[folder] = defaultdict(list)
            for path in islice(walk(folder, log.debug), MAX_SEARCHED):
                if path.suffix.lower() in AUDIO_SUFFIXES:
                    self.indexes[folder][cut_id(path.name.lower())].append(path)
        return self.indexes[folder]

    def _best(self, name: str, found: list[Path], folders: list[str], file: str) -> Path:
        def fit(path: Path) -> tuple[int, bool]:
            pairs = zip(reversed(path.parent.parts), reversed(folders), strict=False)
            alike = takewhile(lambda pair: pair[0].lower() == pair[1], pairs)
            return len(list(alike)), path.name.lower() == file

        best = [path for path in found if fit(path) == max(map(fit, found))]
        if len({os.path.realpath(path) for path in best}) > 1:
            raise SreError(
                f"{self.listed_in}: {name} could be {examples(best)}: list it with its folder, or "
                "use sre prepare nist with --audio"
            )
        return best[0]
