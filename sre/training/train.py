"""The order of the training steps."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from sre.augment.copies import is_original
from sre.augment.settings import AugmentSettings
from sre.core.errors import SreError
from sre.core.vectors import Vectors
from sre.embedders.gmm_embedder import GmmEmbedder
from sre.frontend.speech import Listener, SpeechFinder
from sre.io.data import Data, read_data
from sre.io.folders import require_speaker_folders
from sre.scoring.calibration import Calibrator
from sre.scoring.crossfit import Trainer, train_calibrator
from sre.scoring.scorer import Scorer, discount_shared_domains, train_scorer
from sre.system.cluster import computing
from sre.system.domains import domain_vectors, spared_speakers
from sre.system.part import Part, every_part, require_suitable
from sre.system.settings import (
    Overrides,
    PartSettings,
    SystemSettings,
)
from sre.system.system import System, load
from sre.training.data import TrainingSet
from sre.training.embedders import (
    Materials,
    Source,
    mixed_data,
    release_statistics,
    train_embedder,
    training_vectors,
)
from sre.training.network import require_pytorch
from sre.training.stages import off_memory
from sre.training.start import (
    choose_settings,
    require_speakers,
    starting_part,
    starting_speech_finder,
)
from sre.training.window_plda import with_window_plda
from sre.training.workspace import open_workspace, timed

log = logging.getLogger(__name__)

STAGES = ("ubm", "extractor", "backend", "cohort", "calibration")


def train(
    data: Any,
    *,
    config: str | Path | None = None,
    settings: Overrides | None = None,
    backend: str | None = None,
    work: str | Path | None = None,
    stage_data: Mapping[str, Any] | None = None,
    until: str | None = None,
    start: System | str | Path | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    allow_pipes: bool = False,
) -> System:
    """Train a system on audio, or a back-end on vectors.

    config, settings  a TOML file, and changes such as `{"ubm.components": 512}`
    work              keeps every step's output, so that a second run goes on from there
    stage_data        other data for some of `STAGES`
    until             the last stage to train
    start             a system whose embedders and UBMs are kept, unless their settings change,
                      or a pretrained network
    """
    stage_data = stage_data or {}
    for stage in (*stage_data, until or "ubm"):
        if stage not in STAGES:
            raise SreError(f"there is no stage {stage!r}: the stages are {', '.join(STAGES)}")
    earlier = start if start is None or isinstance(start, System) else load(start)
    main = read_data(data, allow_pipes=allow_pipes)
    own = {stage: read_data(it, allow_pipes=allow_pipes) for stage, it in stage_data.items()}
    first = own.get("ubm", main)
    chosen = choose_settings(config, settings, backend, earlier, first)
    stages = STAGES[: STAGES.index(until or "calibration") + 1]
    parts = [starting_part(name, it, earlier, own, first) for name, it in chosen.parts.items()]
    if "backend" in stages:
        require_speaker_folders(own.get("backend", main))
        require_speakers(own.get("backend", main), chosen)
    new = [chosen.parts[part.name].extractor for part in parts if not part.embedder]
    if "network" in new and not isinstance(first, Vectors):
        require_pytorch()
    for cuts in (main, *own.values()):
        if isinstance(cuts, list):
            require_suitable(parts, cuts)

    speech = starting_speech_finder(chosen, parts, earlier, first)
    listeners = [part.embedder or chosen.parts[part.name] for part in parts]
    source = partial(_source, chosen, speech, listeners)
    sources = {stage: source(it, stage) for stage, it in own.items()}
    if not own.keys() >= {"ubm", "extractor", "backend"}:
        usual = source(main, "backend")
        sources = dict.fromkeys(("ubm", "extractor", "backend"), usual) | sources
    with computing(jobs, scheduler, chosen.cluster), open_workspace(work) as workspace:
        frontends = [it.frontend for it in parts if it.frontend]
        materials = Materials(sources, workspace, frontends, _spared(chosen, sources))
        return _Training(replace(chosen, cluster=None), speech, parts, materials).run(stages)


@dataclass
class _Training:
    settings: SystemSettings
    speech: SpeechFinder | None  # None for a system that takes only vectors
    parts: list[Part]
    materials: Materials

    def run(self, stages: Sequence[str]) -> System:
        """Each distinct embedder and its vectors, then the scorers, then the calibrator."""
        wanted = {"backend", "cohort", *stages[2:]} if "backend" in stages else set()
        vectors: dict[str, list[Vectors]] = {
            it: [] for it in self.materials.sources if it in wanted
        }
        settings = list(self.settings.parts.values())
        for at, (part, own) in enumerate(zip(self.parts, settings, strict=True)):
            if len(self.parts) > 1:
                log.info("part %s", part.name)
            twin = [it.embedder_recipe for it in settings].index(own.embedder_recipe)
            if twin < at:
                part = replace(self.parts[twin], name=part.name)
            elif self.speech and not (part.embedder and part.embedder.trained):
                part = train_embedder(part, own, self.materials, whole="extractor" in stages)
            self.parts[at] = part
            for stage, found in vectors.items():
                found.append(found[twin] if twin < at else self._vectors(part, own, stage))
            if own.ubm_recipe not in [it.ubm_recipe for it in settings[at + 1 :]]:
                release_statistics(part, self.materials.workspace)
            self.materials.release_features(part, self.parts[at + 1 :])
        if not vectors:
            return System(self.parts, None, self.settings, self.speech)
        return self._train_scoring(vectors, stages)

    def _train_scoring(self, vectors: dict[str, list[Vectors]], stages: Sequence[str]) -> System:
        cohorts = vectors.get("cohort", [None] * len(self.parts))
        trainers: list[Trainer] = [
            partial(train_scorer, own.backend, own.normalisation, cohort=cohort)
            for own, cohort in zip(self.settings.parts.values(), cohorts, strict=True)
        ]
        calibrating = "calibration" in stages and self.settings.calibration.method != "none"
        domains = self._domains() if calibrating else None
        if domains:
            trainers = [partial(_discounting, *it) for it in zip(trainers, domains, strict=True)]
        with timed("backend"):
            parts = [
                replace(part, scorer=fit(own), fingerprint=part.fingerprint or own.fingerprint)
                for part, fit, own in zip(self.parts, trainers, vectors["backend"], strict=True)
            ]
        if isinstance(data := self.materials.sources["backend"], TrainingSet):
            with timed("windows"):
                firsts = [it.fingerprint for it in parts].index
                parts = [
                    _for_windows(part, data) if firsts(part.fingerprint) == at else part
                    for at, part in enumerate(parts)
                ]
        calibrator = None
        if calibrating:
            with timed("calibration"):
                calibrator = self._calibrator(vectors, trainers, domains)
        if calibrator is None and self.settings.known_speakers.out_of_set is not None:
            log.warning("this model cannot score until it is calibrated, for known_speakers")
        return System(parts, calibrator, self.settings, self.speech)

    def _domains(self) -> list[Vectors] | None:
        spared, sources = self.materials.spared, self.materials.sources
        data = sources.get("calibration", sources["backend"])
        if not isinstance(data, TrainingSet):
            return None
        with timed("domains"):
            settings = self.settings.augment.domains
            found = domain_vectors(settings, self.parts, data.segments, data.read, spared)
            return found and [off_memory(it, self.materials.workspace) for it in found]

    def _calibrator(
        self,
        vectors: dict[str, list[Vectors]],
        trainers: Sequence[Trainer],
        domains: list[Vectors] | None,
    ) -> Calibrator | None:
        settings, spared = self.settings, self.materials.spared
        if spared == []:
            log.warning(
                "the model is uncalibrated: too few speakers to keep ten from the network, so add "
                "speakers, or give --data calibration=DIR"
            )
            return None
        development = vectors.get("calibration")
        return train_calibrator(
            settings.calibration,
            vectors["backend"],
            trainers,
            development,
            only=spared,
            domains=domains,
        )

    def _vectors(self, part: Part, settings: PartSettings, stage: str) -> Vectors:
        source = self.materials.sources[stage]
        if not isinstance(source, Vectors):
            return training_vectors(part, settings, self.materials, stage)
        if part.embedder is None:
            return source
        trained = [it for it in self.parts if it.embedder and it.embedder.trained]
        return every_part(source, trained)[part.name]


def _discounting(train: Trainer, domains: Vectors, vectors: Vectors) -> Scorer:
    return discount_shared_domains(train(vectors), domains)


def _for_windows(part: Part, data: TrainingSet) -> Part:
    """Diarization works on a network's windows, where the system has one."""
    if part.embedder is None or isinstance(part.embedder, GmmEmbedder):
        return part
    return with_window_plda(part, list(filter(is_original, data.segments)))


def _spared(settings: SystemSettings, sources: Mapping[str, Source]) -> list[str] | None:
    """A network knows its training speakers by heart, and cannot be trained again for each fold."""
    has_network = any(it.extractor == "network" for it in settings.parts.values())
    data = sources["backend"]
    if not has_network or settings.calibration.method == "none" or "calibration" in sources:
        return None
    return spared_speakers(data.segments) if isinstance(data, TrainingSet) else None


def _source(
    settings: SystemSettings,
    speech: SpeechFinder | None,
    listeners: Sequence[Listener],
    data: Data,
    stage: str,
) -> Source:
    if isinstance(data, Vectors):
        return data
    if speech is None:
        raise mixed_data(stage)
    if stage == "cohort":
        settings = replace(settings, augment=AugmentSettings())
    return TrainingSet(data, settings, speech, listeners)
