"""A trained system: a speech finder, a list of parts and a calibrator."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sre.core.errors import SreError
from sre.core.model import Array, Model
from sre.core.trials import Scores, Trials
from sre.core.turns import Turn
from sre.core.vectors import Vectors
from sre.frontend.speech import SpeechFinder, build_speech_finder
from sre.io.bundled import bundled_path
from sre.io.model_file import load_model, save_model
from sre.io.network_file import HUB, hub_hint, names_network
from sre.scoring.calibration import Calibrator
from sre.system.cluster import computing
from sre.system.decisions import Identification, Verdict, bayes_threshold
from sre.system.listeners import Listeners
from sre.system.online import Online
from sre.system.part import Part
from sre.system.pooled import speaker_blocks
from sre.system.pretrained import bare_network
from sre.system.recognition import identify_job, verify_data
from sre.system.settings import ALL_PARTS, SystemSettings
from sre.system.sliding import Sliding
from sre.system.sources import NO_VECTORS, Reader
from sre.system.streams import FailOrSkip, OnBad, collected, require_on_bad, stream
from sre.system.trial_scores import ScoreJob
from sre.system.untrained_scoring import Untrained

if TYPE_CHECKING:
    from sre.system.find import Finding

BUNDLED = "default.sre"


class System(Model, frozen=True, tag="System"):
    """A trained model, from `load` or `train`. Its methods do what the commands do.

    Their data is a path, `(samples, rate)`, vectors, or anything else that `read_data` takes.
    `jobs` is the number of threads, `scheduler` the address of a Dask cluster or a TOML file with
    a `[cluster]` table, and `allow_pipes` lets the commands in a `wav.scp` run.

    Unusable cuts do not stop a job. At its end they raise `BadCuts`, whose `result` holds the rest,
    unless `on_bad` says otherwise. A method that yields its results raises it after the last.
    """

    parts: list[Part]
    calibrator: Calibrator | None
    settings: SystemSettings
    speech: SpeechFinder | None  # None if it was trained on vectors

    @property
    def origin(self) -> str | None:
        """The file that it was loaded from, for messages. None for `load()` with no path."""
        return vars(self).get("_origin", "a model that was made in Python")

    def save(self, path: str | Path) -> None:
        """Writes the model file that `load` reads."""
        save_model(path, self)

    def extract(self, data: Any, **options: Any) -> Vectors:
        """A vector for each cut. The options are those of `extract_blocks`."""
        blocks = self.extract_blocks(data, **options)
        return collected(blocks, lambda pieces: Vectors.concatenate(pieces or [NO_VECTORS]))

    def extract_blocks(
        self,
        data: Any,
        *,
        part: str | None = None,
        window: float | None = None,
        hop: float | None = None,
        per_speaker: bool = False,
        on_bad: FailOrSkip = "fail",
        jobs: int | None = None,
        scheduler: str | None = None,
        allow_pipes: bool = False,
    ) -> Iterator[Vectors]:
        """The vectors of the first part, of a named one, or of `"all"` side by side, in order.

        With `window` there is one for each stretch of so many seconds, `hop` seconds apart: by
        default half a window. With `per_speaker` there is one for all the cuts of each speaker.
        """
        if (window is None and hop is not None) or (window is not None and per_speaker):
            raise SreError("give a window, and perhaps its hop, or else ask for one per speaker")
        parts = self.chosen_parts(part)
        require_on_bad(on_bad)
        sliding = None if window is None else Sliding(window, window / 2 if hop is None else hop)
        other_way = sliding.blocks if sliding else speaker_blocks if per_speaker else None

        def job(faults: list[str]) -> Iterator[Vectors]:
            with Reader(self, allow_pipes) as reader:
                cuts = reader.audio(data)
                if other_way:
                    yield from other_way(Listeners.of(self.speech, parts, cuts), cuts, faults)
                else:
                    yield from reader.extracted(parts, cuts, faults)

        return stream(job, on_bad, jobs, scheduler)

    def extract_online(
        self,
        data: Any,
        period: int = 10,
        *,
        part: str | None = None,
        on_bad: FailOrSkip = "fail",
        jobs: int | None = None,
        scheduler: str | None = None,
        allow_pipes: bool = False,
    ) -> Iterator[tuple[str, Array]]:
        """Each cut's id, and a matrix with a row every `period` frames: its vector so far."""
        parts, online = self.chosen_parts(part), Online(period)
        require_on_bad(on_bad)

        def job(faults: list[str]) -> Iterator[tuple[str, Array]]:
            with Reader(self, allow_pipes) as reader:
                cuts = reader.audio(data)
                yield from online.matrices(Listeners.of(self.speech, parts, cuts), cuts, faults)

        return stream(job, on_bad, jobs, scheduler)

    def chosen_parts(self, part: str | None) -> list[Part]:
        """The parts that `part` names: the first one for None, and every one for `"all"`."""
        parts = (
            [it for it in self.parts if part in (it.name, ALL_PARTS)] if part else self.parts[:1]
        )
        if not parts:
            names = ", ".join(it.name for it in self.parts)
            raise SreError(f"the model has no part {part!r}: choose from {names}, or all")
        return parts

    def score(
        self, enroll: Any, test: Any, trials: Trials | str | Path | None = None, **options: Any
    ) -> Scores:
        """Scores the speakers of `enroll` against the cuts of `test`: all pairs, or the `trials`.

        The options are those of `score_blocks`.
        """
        nothing = Scores(Trials([], []), np.empty(0, np.float32))
        blocks = self.score_blocks(enroll, test, trials, most=None, **options)
        return collected(blocks, lambda pieces: pieces[0] if pieces else nothing)

    def score_blocks(
        self,
        enroll: Any,
        test: Any,
        trials: Trials | str | Path | None = None,
        *,
        most: int | None = 1 << 24,
        backend: str | None = None,
        cohort: Any = None,
        cohort_top: int = 200,
        several_talkers: bool = False,
        on_bad: OnBad = "fail",
        jobs: int | None = None,
        scheduler: str | None = None,
        allow_pipes: bool = False,
    ) -> Iterator[Scores]:
        """Yields the scores of whole models, up to `most` at a time. Listed `trials` come at once.

        `backend="cosine"` compares vectors as they are. A `cohort` of other speakers' data adds
        adaptive S-norm over its `cohort_top` closest cuts. Either gives uncalibrated scores.
        With `several_talkers`, a score is for the model being any of the talkers of its test.
        """
        if isinstance(trials, str | Path):
            from sre.io.tables.trials import read_trials

            trials = read_trials(trials)
        untrained = Untrained(backend, cohort, cohort_top)
        require_on_bad(on_bad, self.calibrator is not None and not untrained)
        job = ScoreJob(
            self, enroll, test, trials, untrained, on_bad, allow_pipes, most, several_talkers
        )
        return stream(job, on_bad, jobs, scheduler)

    def verify(
        self,
        enroll: Any,
        test: Any,
        *,
        speaker: str | None = None,
        prior: float = 0.5,
        miss_cost: float = 1.0,
        false_alarm_cost: float = 1.0,
        allow_pipes: bool = False,
    ) -> Verdict:
        """Is the speaker of `enroll`, which may be several recordings, the one in `test`?

        `speaker` picks one from a speaker file, or from labelled data.
        """
        threshold = bayes_threshold(prior, miss_cost, false_alarm_cost)
        with computing(), Reader(self, allow_pipes) as reader:
            return verify_data(reader, enroll, speaker, test, threshold)

    def identify(self, enroll: Any, test: Any, **options: Any) -> list[Identification]:
        """An answer for each test. The options are those of `identify_each`."""
        return collected(self.identify_each(enroll, test, **options), list)

    def identify_each(
        self,
        enroll: Any,
        test: Any,
        *,
        top: int = 3,
        out_of_set: float = 0.5,
        on_bad: FailOrSkip = "fail",
        jobs: int | None = None,
        scheduler: str | None = None,
        allow_pipes: bool = False,
    ) -> Iterator[Identification]:
        """The best matches of each test. `out_of_set` is the prior that it is nobody enrolled."""
        require_on_bad(on_bad)
        job = identify_job(self, enroll, test, top, out_of_set, allow_pipes)
        return stream(job, on_bad, jobs, scheduler)

    def diarize(self, data: Any, **options: Any) -> list[Turn]:
        """Who speaks when in each recording. `speakers` is the number of talkers, if it is known.

        Talkers who match a speaker of `enrolled` get that name. `labels` is a file of speech
        regions, and `segments` one with the times of vectors.
        """
        from sre.system.diarize import diarize_each

        recordings = diarize_each(self, data, **options)
        return collected(recordings, lambda found: [it for _, turns in found for it in turns])

    def find(self, enroll: Any, test: Any, **options: Any) -> list[Finding]:
        """Whether and when each enrolled voice talks in each test.

        `prior` is the chance that a given voice is in a given test.
        """
        from sre.system.find import find_each

        return collected(find_each(self, enroll, test, **options), list)

    def cluster(self, data: Any, **options: Any) -> dict[str, str]:
        """Maps each cut's id to a name for its speaker. `speakers` is their number, if known."""
        from sre.system.grouping import cluster_each

        return collected(cluster_each(self, data, **options), dict)

    def adapt(self, data: Any, **options: Any) -> System:
        """A new system, whose back-ends and calibration are refitted to other audio or vectors.

        `settings` are changes such as `{"backend.adaptation.method": "coral"}`.
        """
        from sre.system.adaptation import adapt_parts

        return System(
            *adapt_parts(self.speech, self.parts, self.calibrator, self.settings, data, **options)
        )


def load(path: str | Path | None = None) -> System:
    """A saved system, or with no path the bundled one.

    An ONNX file, or `"hf:OWNER/REPOSITORY"`, gives that network with uncalibrated cosine scores.
    """
    origin = None if path is None else str(Path(path).absolute())
    if path is not None and names_network(path):
        part, settings = bare_network(str(path))
        system = System([part], None, settings, build_speech_finder(settings.speech, []))
        origin = str(path) if str(path).startswith(HUB) else origin
    elif path is not None and (hint := hub_hint(path)):
        raise SreError(f"{path}: no such model file{hint}")
    else:
        system = load_model(bundled_path(BUNDLED) if path is None else path, System)
    vars(system)["_origin"] = origin
    return system
