"""The labels of a Kaldi data directory: `utt2NAME`, `spk2NAME` and `spk2utt`."""

import re
from collections.abc import Callable, Collection
from functools import cache
from pathlib import Path
from sys import intern

from sre.core.errors import SreError, examples
from sre.io.ids import as_id
from sre.io.tables.rows import Complain, mention, read_pairs, read_rows

NO_SPEAKERS = "no_speakers"  # a file which says that utt2spk is there only for Kaldi

_LABEL_OF_FILE = {"spk": "speaker", "lang": "language"}
_GENDERS = {"m": "m", "male": "m", "f": "f", "female": "f"}
_NO_GENDER = ("", "u", "unknown", "x", "other", "na", "n/a", "-", "?")
_MEASURES = ("dur", "num_frames", "num_utts")  # Kaldi's bookkeeping, which labels nothing


def label_file(name: str) -> str:
    return "utt2spk" if name == "speaker" else f"utt2{name}"


def clean_label(name: str, value: str, source: Path | str) -> str:
    if name != "gender":
        return as_id(value)
    if value.lower() not in (*_GENDERS, *_NO_GENDER):
        raise SreError(f"{source} has the gender {value[:40]!r}: write m or f, or u for unknown")
    return _GENDERS.get(value.lower(), "")


def read_labels(
    folder: Path, ids: Collection[str], complain: Complain
) -> dict[str, dict[str, str]]:
    """The labels of each of `ids`. Every cut needs a speaker if any has one."""
    columns = _read_columns(folder, "utt", complain)
    listed_in = folder / "utt2spk"
    if "speaker" not in columns and (folder / "spk2utt").is_file():
        listed_in = folder / "spk2utt"
        columns["speaker"] = {
            as_id(cut): as_id(speaker)
            for _, (speaker, *cuts) in read_rows(listed_in)
            for cut in " ".join(cuts).split()
        }
    speakers = columns.get("speaker", {})
    if "speaker" in columns and (unnamed := [cut for cut in ids if cut not in speakers]):
        complain(f"{listed_in} has no speaker for {examples(unnamed)}: add a line for each")
    if spare := sorted(speakers.keys() - ids):
        mention(f"{listed_in} names cuts that are not in the data: {examples(spare)}", complain)
    for name, values in _read_columns(folder, "spk", complain).items():
        inherited = {cut: values[it] for cut, it in speakers.items() if it in values}
        columns[name] = inherited | columns.get(name, {})
    if (folder / NO_SPEAKERS).is_file() and all(cut == it for cut, it in speakers.items()):
        columns.pop("speaker", None)
    for name, column in columns.items():
        if column and name != "speaker" and column.keys().isdisjoint(ids):
            complain(f"{folder / label_file(name)} names none of the cuts: correct its ids")
    # The cuts of a session share one, which matters in a large set.
    labels: Callable[..., dict[str, str]] = cache(dict)
    return {
        cut: labels(tuple((name, it[cut]) for name, it in columns.items() if it.get(cut)))
        for cut in ids
    }


def _read_columns(folder: Path, key: str, complain: Complain) -> dict[str, dict[str, str]]:
    columns = {}
    for path in sorted(folder.glob(f"{key}2*")):
        name = path.name[4:]
        if re.fullmatch(r"[\w-]+", name) and name not in ("utt", *_MEASURES):  # no backups
            name = _LABEL_OF_FILE.get(name, name)
            pairs = read_pairs(path, complain).items()
            columns[name] = {as_id(cut): intern(clean_label(name, it, path)) for cut, it in pairs}
    return columns
