"""Known corpora, as their publishers lay them out, turned into named sets of cuts."""

import re
from collections import defaultdict
from pathlib import Path

from sre.core.errors import SreError
from sre.core.segment import Segment
from sre.io.data import read_segments
from sre.io.folders import AUDIO_SUFFIXES, walk
from sre.io.ids import as_id, cut_id
from sre.io.tables.audio_lists import read_audio_list

Sets = dict[str, list[Segment]]  # by the folder that each is written to

_LIBRISPEECH_CUT = re.compile(r"(\d+)-(\d+)-\d+")
_LIBRISPEECH_READER = re.compile(r"^\s*(\d+)\s*\|\s*([MF])\s*\|", re.MULTILINE)
_VOXCELEB_SPEAKER = r"id\d{5}"
_VOXCELEB_META = re.compile(
    rf"^\W*({_VOXCELEB_SPEAKER})\b.*?[\t,;] *([mf]) *[\t,;](.*)", re.M | re.I
)
_NIST_LIST = re.compile(r".*\.(trn|ndx)|.*(enrol\w*|trials)\.tsv", re.IGNORECASE)
_NIST_MARKS = re.compile(r"diari[sz]ation|bounding_?box", re.IGNORECASE)  # where a speaker is


def librispeech(source: Path) -> Sets:
    """A set for each part, from `PART/READER/CHAPTER/READER-CHAPTER-N.flac`."""
    files = [it for it in _audio_under(source) if _LIBRISPEECH_CUT.fullmatch(it.stem)]
    if not files:
        raise SreError(f"{source} has no files like LibriSpeech's 19/198/19-198-0000.flac")
    sets = defaultdict(list)
    genders: dict[str, str] = {}
    for root in {folder.parent.parent.parent for folder in {it.parent for it in files}}:
        genders |= dict(_LIBRISPEECH_READER.findall(_text(root / "SPEAKERS.TXT")))
    for path in files:
        reader, chapter, _ = path.stem.split("-")
        labels = {"speaker": reader, "session": f"{reader}-{chapter}"}
        if reader in genders:
            labels["gender"] = genders[reader].lower()
        sets[path.parent.parent.parent.name].append(Segment(path.stem, path, labels=labels))
    return sets


def voxceleb(source: Path) -> Sets:
    """`train` and `test`, from `SPEAKER/VIDEO/N.wav` or `.m4a` at any depth.

    A speaker is in `test` if a folder's name, the meta file or `veri_test*.txt` says so.
    """
    source = source.absolute()
    files = [
        it for it in _audio_under(source) if re.fullmatch(_VOXCELEB_SPEAKER, it.parent.parent.name)
    ]
    if not files:
        raise SreError(f"{source} has no files like VoxCeleb's id10001/1zcIwhmdeo4/00001.wav")
    genders, tested = {}, set()
    for folder in (source.parent, source, *source.glob("*/")):
        for meta in folder.glob("vox*_meta.csv"):
            for speaker, gender, rest in _VOXCELEB_META.findall(_text(meta)):
                genders[speaker] = gender.lower()
                tested |= {speaker} if "test" in rest.lower() else set()
        for trials in folder.glob("veri_test*.txt"):
            tested.update(re.findall(_VOXCELEB_SPEAKER, _text(trials)))
    sets = defaultdict(list)
    for path in files:
        *folders, speaker, video, name = path.parts[max(len(source.parts) - 3, 0) :]
        labels = {"speaker": speaker, "session": f"{speaker}/{video}"}
        if speaker in genders:
            labels["gender"] = genders[speaker]
        is_test = speaker in tested or any(re.search(r"(\b|_)test(\b|_)", it) for it in folders[2:])
        segment = Segment(cut_id(f"{speaker}/{video}/{name}"), path, labels=labels)
        sets["test" if is_test else "train"].append(segment)
    return sets


def nist(source: Path, audio: Path | None = None) -> Sets:
    """The cuts of one list, or a set for each enrolment and trial list under a folder."""
    if not source.is_dir():
        return {"": read_audio_list(source, audio)}
    lists = [path for path in walk(source) if _NIST_LIST.fullmatch(path.name)]
    lists = [path for path in lists if not _NIST_MARKS.search(path.name)]
    if not lists:
        raise SreError(f"{source} has no .trn, .ndx, enrollment.tsv or trials.tsv: name the list")
    return {
        as_id("_".join(path.relative_to(source).parts).replace(".", "_")): read_audio_list(
            path, audio
        )
        for path in lists
    }


def read_corpus(corpus: str, source: Path, audio: Path | None = None) -> Sets:
    """Every file is known to exist, and every id to be unique."""
    if not source.exists():
        raise SreError(f"{source}: no such file or folder")
    name = corpus.lower()
    if re.fullmatch(r"nist|sre\d\d", name):
        sets = nist(source, audio)
    elif name == "librispeech":
        sets = librispeech(source)
    elif re.fullmatch(r"voxceleb[12]?", name):
        sets = voxceleb(source)
    else:
        raise SreError(f"unknown corpus {corpus}: choose librispeech, voxceleb or nist")
    return {part: read_segments(cuts) for part, cuts in sets.items()}


def _audio_under(source: Path) -> list[Path]:
    if not source.is_dir():
        raise SreError(f"{source} is not a folder: unpack the corpus, and name its folder")
    return [path for path in walk(source.absolute()) if path.suffix.lower() in AUDIO_SUFFIXES]


def _text(path: Path) -> str:
    """Only ids and letters are taken from these files, whatever the names in them are coded in."""
    return path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else ""
