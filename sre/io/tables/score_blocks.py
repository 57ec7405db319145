"""Score files that are written a block at a time."""

import shutil
from collections.abc import Iterable
from itertools import chain, islice
from pathlib import Path

from sre.core.trials import Scores
from sre.io.atomic import atomic_path, scratch_folder
from sre.io.tables.compression import packed
from sre.io.tables.scores import write_scores

HEADING = b"modelid\t"  # starts the first line in the formats that name their columns


def write_score_blocks(path: str | Path, blocks: Iterable[Scores], format: str = "kaldi") -> None:
    """`write_scores` for the blocks of `System.score_blocks`. The file appears after the last."""
    rest = iter(blocks)
    first = list(islice(rest, 2))
    if len(first) == 1:
        write_scores(path, first[0], format)
        return
    with (
        scratch_folder() as folder,
        atomic_path(path) as temporary,
        open(temporary, "wb") as raw,
        packed(raw, path) as file,
    ):
        for number, scores in enumerate(chain(first, rest)):
            write_scores(folder / "block", scores, format)
            with open(folder / "block", "rb") as block:
                line = block.readline()
                file.write(b"" if number and line.startswith(HEADING) else line)
                shutil.copyfileobj(block, file)
            (folder / "block").unlink()
