"""Kaldi data directories."""

import logging
import math
import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from sre.core.errors import SreError, examples
from sre.core.segment import Encoded, Pipe, Samples, Segment, StoredFeatures
from sre.core.vectors import Vectors, label_columns
from sre.io.atomic import atomic_path
from sre.io.audio.facts import recording_seconds
from sre.io.audio.pipes import ffmpeg_line, parse_ffmpeg_line, parse_sph2pipe, sph2pipe_line
from sre.io.ids import as_id, side_channel, split_side
from sre.io.kaldi.archive import read_places
from sre.io.kaldi.labels import NO_SPEAKERS, label_file, read_labels
from sre.io.tables.rows import Complain, gap_after, locate, read_pairs, read_rows, refuse
from sre.io.vectors import read_vectors

log = logging.getLogger(__name__)

TABLES = ("wav.scp", "ivector.scp", "xvector.scp", "feats.scp")  # the first that exists is read


def find_table(folder: Path) -> Path | None:
    return next((folder / name for name in TABLES if (folder / name).is_file()), None)


def read_data_dir(
    table: Path, *, allow_pipes: bool = False, complain: Complain = refuse
) -> list[Segment] | Vectors:
    """The cuts of one of `TABLES`, with the labels that lie beside it."""
    folder = table.parent
    if table.name == "wav.scp":
        segments = read_wav_scp(table, allow_pipes=allow_pipes, complain=complain)
        if (folder / "segments").is_file():
            segments = list(cut_up(segments, folder / "segments", complain))
    elif table.name == "feats.scp":
        segments = [Segment(key, place) for key, place in read_places(table)]
        if (folder / "vad.scp").exists():
            log.warning("%s is not applied: stored features are used whole", folder / "vad.scp")
    else:
        vectors = read_vectors(table)
        labels = read_labels(folder, dict.fromkeys(vectors.ids), complain)
        columns = label_columns([labels[name] for name in vectors.ids])
        return replace(vectors, labels=vectors.labels | columns)
    labels = read_labels(folder, dict.fromkeys(it.id for it in segments), complain)
    for at, segment in enumerate(segments):  # in place, so that a large set is held only once
        segments[at] = replace(segment, labels=labels[segment.id])
    return segments


def read_wav_scp(path: Path, *, allow_pipes: bool, complain: Complain) -> list[Segment]:
    recordings = [
        _recording(as_id(key), value, path) for key, value in read_pairs(path, complain).items()
    ]
    commands = [it.id for it in recordings if isinstance(it.audio, Pipe)]
    if commands and not allow_pipes:
        raise SreError(
            f"{path} has shell commands for {examples(commands)}: if you trust them, pass "
            "--allow-pipes"
        )
    return recordings


def _recording(key: str, value: str, table: Path) -> Segment:
    if not value.endswith("|"):
        file, side = split_side(value)
        return Segment(key, locate(file, table), side_channel(side))
    command = value[:-1].strip()
    if call := parse_sph2pipe(command):
        return Segment(key, locate(call.file, table), call.channel, *call.span, or_mono=True)
    if call := parse_ffmpeg_line(command):
        return Segment(key, locate(call.file, table), call.channel)
    return Segment(key, Pipe(command))


def cut_up(recordings: list[Segment], path: Path, complain: Complain) -> Iterator[Segment]:
    """The cuts that a `segments` file makes of these recordings."""
    by_id = {recording.id: recording for recording in recordings}
    for line, fields in read_rows(path):
        try:
            name, key, *rest = fields if len(fields) > 3 else " ".join(fields).split()
            start, end = (float(time.replace(",", ".")) for time in rest[:2])
            (side,) = rest[2:] or [""]
            channel = int(side) if side and side.upper() not in ("A", "B") else side_channel(side)
            if not (0 <= start < math.inf and (start < end < math.inf or end == -1)):
                raise ValueError
        except ValueError:
            complain(
                f"{path}, line {line}: expected `cut recording start end [channel]`, in seconds, "
                "with the end after the start"
            )
            continue
        if (whole := by_id.get(as_id(key))) is None:
            complain(f"{path}, line {line}: the recording {key} is not in wav.scp: add it")
            continue
        yield Segment(
            as_id(name),
            whole.audio,
            channel if whole.channel is None else whole.channel,
            whole.start + start,
            whole.end if end == -1 else whole.start + end,
            recording=whole.id,
            or_mono=whole.or_mono,
        )


def write_data_dir(
    path: str | Path, segments: Sequence[Segment], *, for_kaldi: bool = False
) -> None:
    """Tables that point to the audio where it is. Other tables in `path` are never replaced.

    `for_kaldi` meets `validate_data_dir.sh` in full, which may put speakers before the ids.
    """
    folder = Path(path)
    cuts = _with_unique_ids(segments)
    tables = _tables(_in_speaker_order(segments, cuts) if for_kaldi else cuts, for_kaldi)
    texts = {
        name: "".join(f"{key}{gap_after(key)}{table[key]}\n" for key in sorted(table)).encode()
        for name, table in tables.items()
    }
    for pattern in (*TABLES, "segments", "utt2*", "spk2*"):
        for old in folder.glob(pattern):
            if old.read_bytes() != texts.get(old.name):
                raise SreError(
                    f"{folder} already holds other data: remove it, or name a new folder"
                )
    for name in sorted(texts, key=lambda name: name in TABLES):  # unreadable until it is whole
        with atomic_path(folder / name) as temporary:
            temporary.write_bytes(texts[name])


def _with_unique_ids(segments: Sequence[Segment]) -> list[Segment]:
    """A cut that enrols several models needs an id for each, since `utt2spk` has one speaker."""
    counts = Counter(segment.id for segment in segments)
    return [
        replace(it, id=f"{it.labels.get('speaker')}-{it.id}") if counts[it.id] > 1 else it
        for it in segments
    ]


def _in_speaker_order(given: Sequence[Segment], unique: list[Segment]) -> list[Segment]:
    """Kaldi wants sorting by id to sort by speaker too. Nothing printable sorts before `!`."""
    cuts = unique
    for mark in "-!":
        speakers = [it.labels.get("speaker", it.id) for it in sorted(cuts, key=lambda it: it.id)]
        if speakers == sorted(speakers):
            break
        cuts = [
            replace(it, id=f"{it.labels['speaker']}{mark}{it.id}") if "speaker" in it.labels else it
            for it in given
        ]
    return cuts


def _tables(segments: list[Segment], for_kaldi: bool) -> dict[str, dict[str, str]]:
    tables: dict[str, dict[str, str]] = defaultdict(dict)
    lines = [_scp_line(segment, for_kaldi) for segment in segments]
    needs_segments = any(
        it.start or it.end is not None or it.recording or channel is not None
        for it, (_, channel) in zip(segments, lines, strict=True)
    )
    for segment, (line, channel) in zip(segments, lines, strict=True):
        table = tables["feats.scp" if isinstance(segment.audio, StoredFeatures) else "wav.scp"]
        key = segment.recording or segment.id
        if table.setdefault(key, line) != line:  # another side, or another directory's recording
            key = f"{key}-{segment.id}"
            table[key] = line
        if needs_segments:
            end = (recording_seconds(segment) or -1) if segment.end is None else segment.end
            side = "" if channel is None else f" {channel}"
            tables["segments"][segment.id] = f"{key} {segment.start} {end}{side}"
        for name, value in segment.labels.items():
            if value:
                tables[label_file(name)][segment.id] = value
    if for_kaldi and "utt2spk" not in tables:
        tables[NO_SPEAKERS]["#"] = "The speakers are unknown. Kaldi needs utt2spk all the same."
    if for_kaldi or "utt2spk" in tables:
        _add_speaker_tables(tables, [segment.id for segment in segments])
    return tables


def _add_speaker_tables(tables: dict[str, dict[str, str]], ids: list[str]) -> None:
    cuts = defaultdict(list)
    for cut in sorted(ids):
        cuts[tables["utt2spk"].setdefault(cut, cut)].append(cut)
    tables["spk2utt"] = {speaker: " ".join(names) for speaker, names in cuts.items()}
    genders = tables.get("utt2gender", {})
    if len(genders) == len(ids) and all(
        len({genders[cut] for cut in names}) == 1 for names in cuts.values()
    ):
        tables["spk2gender"] = {tables["utt2spk"][cut]: it for cut, it in genders.items()}
        del tables["utt2gender"]


def _scp_line(segment: Segment, for_kaldi: bool) -> tuple[str, int | None]:
    """What follows the id, and the channel that is left for `segments` to pick."""
    source, channel = segment.audio, segment.channel
    if isinstance(source, Samples | Encoded) or (
        isinstance(source, StoredFeatures) and source.path is None
    ):
        raise SreError(f"{segment.id} is in memory: write it to a file first")
    if isinstance(source, Pipe):
        return f"{source.command} |", channel
    if isinstance(source, StoredFeatures):
        ranges = [f"{it[0]}:{it[1] - 1}" if it else ":" for it in (source.rows, source.columns)]
        part = f"[{','.join(ranges)}]" if source.rows or source.columns else ""
        return f"{os.path.abspath(source.path or '')}:{source.offset}{part}", None
    file = os.path.abspath(source)
    if not file.isprintable() or file.endswith("|"):
        raise SreError(f"the name {file!r} cannot go in wav.scp: rename the file")
    if source.suffix.lower() == ".sph" and (channel in (0, 1) or (for_kaldi and channel is None)):
        return sph2pipe_line(file, channel), None
    return file if channel is None else ffmpeg_line(file, channel), None
