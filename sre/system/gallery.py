"""Enrolled speakers, in memory or in a file."""

from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from sre.core.errors import SreError
from sre.core.parallel import blocks
from sre.core.vectors import Vectors
from sre.io.atomic import require_writable
from sre.io.folders import AUDIO_SUFFIXES, require_speaker_folders
from sre.io.speaker_file import SpeakerFile, SpeakerMemory
from sre.system.cluster import computing
from sre.system.decisions import Identification, Verdict, bayes_threshold
from sre.system.enrolled_cuts import (
    add_cuts,
    keep_model_rows,
    known_speakers,
    model_note,
    require_suits,
    spelled_as,
)
from sre.system.part import (
    models_compete,
    require_scorers,
)
from sre.system.recognition import Ready, identify_job, verify_enrolled
from sre.system.several_talkers import enrol, main_talkers
from sre.system.sources import Reader, StoredVectors, listed_sources
from sre.system.streams import FailOrSkip, collected, report_bad_cuts, require_on_bad, stream
from sre.system.system import System, load

Names = str | Sequence[str]

NUMBERS_AT_ONCE = 1 << 23


class Gallery:
    """Speakers to verify by name or to search among. With no `path` they stay in memory.

    `system` is a model or its file, and by default the bundled one. A file is made at the first
    enrolment, and each call sees what other processes have changed in it.

        gallery = sre.Gallery("staff.spk")
        gallery.enroll(["ann1.wav", "ann2.wav"], speaker="Ann")
        gallery.verify("Ann", "call.wav").decision
    """

    def __init__(
        self, path: str | Path | None = None, system: System | str | Path | None = None
    ) -> None:
        if path is not None and Path(path).suffix.lower() in {*AUDIO_SUFFIXES, ".scp"}:
            raise SreError(f"{path} would not be read as speakers: end its name otherwise")
        self._store = SpeakerMemory() if path is None else SpeakerFile(path)
        self._model = system
        self._ready: tuple[Hashable, Ready] | None = None

    @cached_property
    def system(self) -> System:
        """Loaded when it is first needed. Listing and removing do without it."""
        return self._model if isinstance(self._model, System) else load(self._model)

    @property
    def speakers(self) -> dict[str, int]:
        """Each name, with its number of cuts."""
        with self._store.reading() as database:
            return database.cuts_by_speaker()

    def __len__(self) -> int:
        return len(self.speakers)

    def __contains__(self, speaker: str) -> bool:
        present = self.speakers
        return spelled_as([speaker], list(present))[0] in present

    def __repr__(self) -> str:
        return (
            f"Gallery({str(self._store)!r})"
            if isinstance(self._store, SpeakerFile)
            else "Gallery()"
        )

    def cuts(self) -> Vectors:
        """The ids, labels and quality measures of the enrolled cuts, without their vectors."""
        with self._store.reading() as database:
            return database.cuts()

    def enroll(
        self,
        data: Any,
        speaker: str | None = None,
        *,
        remove: Names = (),
        on_bad: FailOrSkip = "fail",
        jobs: int | None = None,
        scheduler: str | None = None,
        allow_pipes: bool = False,
    ) -> None:
        """Adds audio or vectors to `speaker`. With no name, a cut's label or its id gives one.

        The speakers in `remove` go first, in the same change, so that one can be replaced.
        """
        require_on_bad(on_bad)
        if speaker is not None and not speaker.strip():
            raise SreError("--speaker takes a name, and recordings to add under it")
        self._require_writable()
        with self._store.reading() as database:  # so that mistakes fail before the work
            present = list(database.cuts_by_speaker())
            leaving = known_speakers(_names(remove), present, self._store)
            if set(present) - set(leaving):
                require_suits(self.system, database, self._store)
        faults: list[str] = []
        with computing(jobs, scheduler), Reader(self.system, allow_pipes) as reader:
            sources = _stored(reader, data, speaker, faults)
            if not any(sources):
                report_bad_cuts([], faults, on_bad)
            with self._store.changing() as database:
                present = list(database.cuts_by_speaker())  # another process may have changed it
                database.remove(known_speakers(leaving, present, self._store))
                require_suits(self.system, database, self._store)
                database.model = model_note(self.system)
                parts = self.system.parts
                for source in sources:
                    for at in blocks(len(source), max(1, NUMBERS_AT_ONCE // source.dimension)):
                        add_cuts(database, source.take(at), parts, speaker, source.heard[at])
                keep_model_rows(self.system, database, self._store)
        if faults:
            report_bad_cuts(self.cuts(), faults, on_bad)

    def remove(self, speakers: Names) -> None:
        """Erases one speaker or several. If any is unknown, none is removed."""
        known_speakers(_names(speakers), list(self.speakers), self._store)
        self._require_writable()
        with self._store.changing() as database:
            present = list(database.cuts_by_speaker())
            database.remove(known_speakers(_names(speakers), present, self._store))
        self._ready = None

    def verify(
        self,
        speaker: str,
        test: Any,
        *,
        prior: float = 0.5,
        miss_cost: float = 1.0,
        false_alarm_cost: float = 1.0,
        allow_pipes: bool = False,
    ) -> Verdict:
        """Is the enrolled `speaker` the one in `test`?"""
        threshold = bayes_threshold(prior, miss_cost, false_alarm_cost)
        with computing(), Reader(self.system, allow_pipes) as reader:
            ready = self._enrolment(None if models_compete(self.system.parts) else speaker)
            (name,) = known_speakers([speaker], ready.enrolment.models, self._store)
            return verify_enrolled(reader, ready, name, test, threshold)

    def identify(self, test: Any, **options: Any) -> list[Identification]:
        """The best matches of each test. The options are those of `identify_each`."""
        return collected(self.identify_each(test, **options), list)

    def identify_each(
        self,
        test: Any,
        *,
        top: int = 3,
        out_of_set: float = 0.5,
        on_bad: FailOrSkip = "fail",
        jobs: int | None = None,
        scheduler: str | None = None,
        allow_pipes: bool = False,
    ) -> Iterator[Identification]:
        """As `System.identify_each`. The speakers stay prepared until the gallery changes."""
        require_on_bad(on_bad)
        with computing(jobs):
            job = identify_job(self.system, self._enrolment(), test, top, out_of_set, allow_pipes)
        return stream(job, on_bad, jobs, scheduler)

    def _require_writable(self) -> None:
        if isinstance(self._store, SpeakerFile):
            require_writable(self._store.path)

    def _enrolment(self, speaker: str | None = None) -> Ready:
        """Everyone's rows, or at least one speaker's."""
        stamp, ready, system = self._store.stamp(), self._ready, self.system
        if ready and ready[0] == stamp:
            return ready[1]
        self._ready = ready = None  # which frees the old rows first
        require_scorers(system.parts)
        with self._store.reading() as database:
            cuts = Reader(system, False).speakers(database, self._store, speaker)
        enrolment = Ready(enrol(system, cuts), cuts.printed_in)
        if speaker is None:
            self._ready = stamp, enrolment
        return enrolment


def enroll(
    path: str | Path,
    data: Any = None,
    *,
    system: System | str | Path | None = None,
    speaker: str | None = None,
    remove: Names = (),
    **options: Any,
) -> Vectors:
    """Removes speakers from the file, then adds `data`, and returns `Gallery.cuts()`.

    The options are those of `Gallery.enroll`.
    """
    gallery = Gallery(path, system)
    if data is not None and not (isinstance(data, list) and not data):
        gallery.enroll(data, speaker, remove=remove, **options)
    elif speaker is not None:
        raise SreError("--speaker takes a name, and recordings to add under it")
    elif not Path(path).exists():
        raise SreError(f"{path}: no such file; give recordings to enrol in it")
    elif remove:
        gallery.remove(remove)
    return gallery.cuts()


def _stored(
    reader: Reader, data: Any, speaker: str | None, faults: list[str]
) -> list[StoredVectors]:
    """Each source is read alone, since files in different folders may share an id."""
    sources = [reader.tests(item) for item in listed_sources(data)]
    for source in sources if speaker is None else ():
        require_speaker_folders(source)
    audio = [cut for source in sources if isinstance(source, list) for cut in source]
    given = [source for source in sources if not isinstance(source, list) and len(source)]
    if not (kept := main_talkers(reader.system, audio, faults)):
        return given
    return given + reader.vectors(reader.system.parts, [kept], faults, reader.omits_shared_audio)


def _names(speakers: Names) -> list[str]:
    return [speakers] if isinstance(speakers, str) else list(speakers)
