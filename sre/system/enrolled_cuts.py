"""A speaker file as a system sees it: whether it suits, its vectors, and adding to it."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, count
from typing import TYPE_CHECKING
from unicodedata import normalize

import numpy as np
from msgspec import structs

from sre.core.errors import SreError, examples
from sre.core.model import Array
from sre.core.vectors import Vectors
from sre.io.ids import as_id
from sre.io.model_file import digest
from sre.io.packed_vectors import probe
from sre.io.speaker_database import ModelNote, SpeakerDatabase
from sre.scoring.model_rows import KeptRows
from sre.system.enrolment import LACKING, SAME_CUT, Enrolment, without_numbers
from sre.system.overlaps import Heard
from sre.system.part import RELEASED_WIDTHS, Part, every_part, join_parts, split_parts

if TYPE_CHECKING:
    from sre.system.system import System

log = logging.getLogger(__name__)


def model_note(system: System) -> ModelNote:
    """What a speaker file keeps of the model that adds to it."""
    if system.origin is None:
        return ModelNote()
    return ModelNote(system.origin.encode(errors="backslashreplace").decode(), _digest(system))


def require_suits(system: System, database: SpeakerDatabase, name: object) -> None:
    """A model that the user names needs only some of the embedders. One unnamed must be its own."""
    samples, note = database.samples(), database.model
    if samples and note.name and system.origin is None and note.digest != _digest(system):
        raise SreError(
            f"{name} was made with {note.name}, and not with the bundled model: name the model "
            "with --model"
        )
    try:
        for sample in samples:
            split_parts(sample, system.parts)
    except SreError as error:
        which = f" ({note.name})" if note.name else ""
        raise SreError(
            f"{name} was made with another model{which}: give that one as --model, or start a new "
            "file"
        ) from error


def read_enrolled(
    system: System, database: SpeakerDatabase, name: object, speaker: str | None = None
) -> Vectors:
    """Everyone's cuts or one speaker's, with the system's parts side by side and no others."""
    require_suits(system, database, name)
    counts = database.cuts_by_speaker()
    if not counts:
        raise SreError(f"{name} holds no vectors: enrol someone in it")
    if speaker is not None:
        (speaker,) = known_speakers([speaker], list(counts), name)
    widths = {part.fingerprint: part.dimension for part in system.parts}
    edges = np.cumsum([0, *widths.values()])
    starts = dict(zip(widths, edges.tolist(), strict=False))
    array = np.zeros((counts[speaker] if speaker else sum(counts.values()), edges[-1]), np.float32)
    pieces, done = [], 0
    for block in database.blocks(speaker):
        rows = slice(done, done := done + len(block))
        held = {it.fingerprint: it.array for it in split_parts(block, system.parts).values()}
        for fingerprint, numbers in held.items():
            array[rows, starts[fingerprint] : starts[fingerprint] + numbers.shape[1]] = numbers
        if lacking := "+".join(str(it) for it in widths if it not in held):
            block = replace(block, labels=block.labels | {LACKING: np.full(len(block), lacking)})
        pieces.append(without_numbers(block))
    joined = "+".join(filter(None, widths)) or None
    return replace(Vectors.concatenate(pieces), array=array, fingerprint=joined)


def read_model_rows(
    system: System, database: SpeakerDatabase, speaker: str | None = None
) -> dict[str, KeptRows]:
    """Those that the file keeps for each part, by the part's name. Another model's do not count."""
    return {name: database.model_rows(key, speaker) for name, key in _row_keys(system).items()}


def keep_model_rows(system: System, database: SpeakerDatabase, name: object) -> None:
    """Stores the rows that are missing, for the back-ends that are slow to make them."""
    keys = _row_keys(system)
    database.erase_rows_but_of(keys.values())
    for at, part in enumerate(system.parts):
        if part.name in keys and (missing := database.speakers_without_rows(keys[part.name])):
            cuts = read_enrolled(system, database, name, missing[0] if len(missing) == 1 else None)
            alone = [it if it is part else structs.replace(it, scorer=None) for it in system.parts]
            for speaker, row in Enrolment(alone, None, cuts, missing).model_rows(at).items():
                database.add_model_row(keys[part.name], speaker, row)


def spelled_as(names: Sequence[str], present: Sequence[str]) -> list[str]:
    """Each name as `present` has it, where they differ only in spaces or the form of an accent."""

    def plain(name: str) -> str:
        return normalize("NFC", as_id(name.strip()))

    known = set(present)
    spellings = {} if known.issuperset(names) else {plain(name): name for name in known}
    return [it if it in known else spellings.get(plain(it), it) for it in names]


def known_speakers(names: Sequence[str], present: Sequence[str], source: object) -> list[str]:
    """The names as `present` spells them. One that it lacks is an error."""
    spelled = spelled_as(names, present)
    if unknown := sorted(set(spelled) - set(present)):
        raise SreError(f"{source} has no {examples(unknown)}, but {examples(present) or 'nobody'}")
    return spelled


def add_cuts(
    database: SpeakerDatabase,
    vectors: Vectors,
    parts: Sequence[Part],
    speaker: str | None,
    heard: Sequence[Heard] = (),
) -> None:
    """Stores the vectors of `parts`, for `speaker` or else by their labels, and any audio prints.

    Those of the first release may lack a part, since they can be scored but not made again.
    """
    vectors.require_finite()
    released = vectors.fingerprint == "+".join(RELEASED_WIDTHS)
    own = list((split_parts if released else every_part)(vectors, parts).values())
    cuts = join_parts(own)
    if speaker:
        named = np.full(len(cuts), as_id(speaker.strip()))
        cuts = replace(cuts, labels=cuts.labels | {"speaker": named})
    widths = {it.fingerprint: it.dimension for it in own}.values()
    # Nothing is known of the scale of another toolkit's numbers, so they stay exact.
    _add_new(database, cuts, list(widths) if vectors.fingerprint else [], heard)


def _add_new(
    database: SpeakerDatabase, cuts: Vectors, widths: Sequence[int], heard: Sequence[Heard]
) -> None:
    """A cut is known by its vector. Its id is only a name, and is numbered if it is taken."""
    held = database.index()
    numbers, owners = held.numbers, held.speakers
    probes = np.pad(held.probes, [(0, len(cuts)), (0, 0)])
    speakers = spelled_as(cuts.label("speaker").tolist(), owners)
    taken, named = set(held.ids), {*owners, *speakers}
    for row, (name, speaker, vector) in enumerate(zip(cuts.ids, speakers, cuts.array, strict=True)):
        tolerance, own = SAME_CUT * np.linalg.norm(vector), probe(vector)
        near = np.flatnonzero(np.abs(probes[: len(numbers), 0] - own[0]) <= tolerance)
        near = near[(np.abs(probes[near] - own) <= tolerance).all(axis=1)]
        twins = [at for at in near if _within(database.vector(numbers[at]), vector, tolerance)]
        if others := sorted({owners[twin] for twin in twins}):
            if not speaker or speaker in others:
                log.info("%s is enrolled already", name)
                continue
            log.warning("%s is also enrolled as %s", name, examples(others))
        names = chain([name], (f"{name}~{number}" for number in count(2)))
        free = next(it for it in names if it not in taken and (speaker or it not in named))
        if not speaker and free != name:
            log.warning("%s is taken, so this is %s: --speaker adds to someone", name, free)
        probes[len(numbers)] = own
        numbers.append(database.add(cuts, row, free, speaker or free, widths))
        if heard:
            database.add_audio_print(numbers[-1], heard[row].abridged())
        owners.append(speaker or free)
        taken.add(free)
    database.erase_rows_of(owners[len(held.ids) :])


def _row_keys(system: System) -> dict[str, str]:
    worthwhile = [it for it in system.parts if it.scorer and it.scorer.rows_worth_keeping]
    return {part.name: digest(part.fingerprint, part.scorer) for part in worthwhile}


def _digest(system: System) -> str:
    return digest([part.scorer for part in system.parts], system.calibrator)


def _within(first: Array, second: Array, distance: float) -> bool:
    return first.shape == second.shape and bool(np.linalg.norm(first - second) <= distance)
