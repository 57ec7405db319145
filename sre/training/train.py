"""The order of the training steps."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from sre.augment.settings import AugmentSettings
from sre.core.errors import SreError
from sre.core.segment import StoredFeatures
from sre.core.vectors import Vectors
from sre.frontend.segments import build_frontend
from sre.io.data import Data, read_data
from sre.io.model_file import digest
from sre.scoring.crossfit import train_calibrator
from sre.scoring.sample import calibration_sample
from sre.scoring.scorer import train_scorer
from sre.system.cluster import computing
from sre.system.part import AnyUbm, Part, every_part, require_suitable
from sre.system.settings import (
    DEFAULT_CONFIG,
    Overrides,
    PartSettings,
    SystemSettings,
    read_settings,
)
from sre.system.system import System, load
from sre.training.feature_store import FeatureSet, TrainingSet
from sre.training.stages import extractor_stage, statistics_folder, ubm_stage, vectors_stage
from sre.training.workspace import Workspace, open_workspace, timed

log = logging.getLogger(__name__)

STAGES = ("ubm", "extractor", "backend", "cohort", "calibration")
Source = TrainingSet | Vectors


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
    start             a system whose UBM and extractor are kept, unless their settings change
    """
    stage_data = stage_data or {}
    for stage in (*stage_data, until or "ubm"):
        if stage not in STAGES:
            raise SreError(f"there is no stage {stage!r}: the stages are {', '.join(STAGES)}")
    earlier = start if start is None or isinstance(start, System) else load(start)
    main = read_data(data, allow_pipes=allow_pipes)
    own = {stage: read_data(it, allow_pipes=allow_pipes) for stage, it in stage_data.items()}
    first = own.get("ubm", main)
    chosen = _choose_settings(config, settings, backend, earlier, first)
    stages = STAGES[: STAGES.index(until or "calibration") + 1]
    parts = [_kept(name, it, earlier, own, first) for name, it in chosen.parts.items()]
    if "backend" in stages:
        _require_speakers(own.get("backend", main), chosen)
    for cuts in (main, *own.values()):
        if isinstance(cuts, list):
            require_suitable(parts, cuts)

    sources = {stage: _source(it, chosen, stage) for stage, it in own.items()}
    if not own.keys() >= {"ubm", "extractor", "backend"}:
        sources = dict.fromkeys(("ubm", "extractor", "backend"), _source(main, chosen)) | sources
    with computing(jobs, scheduler, chosen.cluster), open_workspace(work) as workspace:
        return _Training(replace(chosen, cluster=None), parts, sources, workspace).run(stages)


@dataclass
class _Training:
    settings: SystemSettings
    parts: list[Part]
    sources: dict[str, Source]
    workspace: Workspace
    _features: dict[TrainingSet, list[FeatureSet]] = field(default_factory=dict)
    _ubms: dict[str, AnyUbm] = field(default_factory=dict)

    def run(self, stages: Sequence[str]) -> System:
        """Parts with the same settings up to some stage share the work up to there."""
        wanted = {"backend", "cohort", *stages[2:]} if "backend" in stages else set()
        vectors: dict[str, list[Vectors]] = {it: [] for it in self.sources if it in wanted}
        settings = list(self.settings.parts.values())
        trained: dict[str, Part] = {}
        for at, (part, own) in enumerate(zip(self.parts, settings, strict=True)):
            if len(self.parts) > 1:
                log.info("part %s", part.name)
            recipe = digest(_ubm_recipe(own), own.extractor, own.extractor_settings)
            if recipe not in trained:
                trained[recipe] = self._train_extractor(at, own, stages)
            self.parts[at] = part = replace(trained[recipe], name=part.name)
            for stage, found in vectors.items():
                twins = [it for it in found if it.fingerprint == part.fingerprint]
                found.append(twins[0] if twins else self._vectors(at, stage))
            if part.ubm and _ubm_recipe(own) not in map(_ubm_recipe, settings[at + 1 :]):
                self.workspace.release(statistics_folder(part.ubm, self.workspace))
        if not vectors:
            return System(self.parts, None, self.settings)
        return self._train_scoring(vectors, stages)

    def _train_extractor(self, at: int, settings: PartSettings, stages: Sequence[str]) -> Part:
        part, recipe = self.parts[at], _ubm_recipe(settings)
        if part.frontend is None or part.extractor:
            return part
        self._ubms[recipe] = ubm = (
            part.ubm
            or self._ubms.get(recipe)
            or ubm_stage(settings.ubm, self._features_for(at, "ubm"), self.workspace)
        )
        if "extractor" not in stages:
            return replace(part, ubm=ubm)
        features = self._features_for(at, "extractor")
        extractor = extractor_stage(settings.extractor_settings, ubm, features, self.workspace)
        fingerprint = digest(part.frontend, ubm, extractor)
        return replace(part, ubm=ubm, extractor=extractor, fingerprint=fingerprint)

    def _train_scoring(self, vectors: dict[str, list[Vectors]], stages: Sequence[str]) -> System:
        cohorts = vectors.get("cohort", [None] * len(self.parts))
        trainers = [
            partial(train_scorer, own.backend, own.normalisation, cohort=cohort)
            for own, cohort in zip(self.settings.parts.values(), cohorts, strict=True)
        ]
        with timed("backend"):
            parts = [
                replace(part, scorer=fit(own), fingerprint=part.fingerprint or own.fingerprint)
                for part, fit, own in zip(self.parts, trainers, vectors["backend"], strict=True)
            ]
        calibrator, settings = None, self.settings.calibration
        if "calibration" in stages and settings.method != "none":
            with timed("calibration"):
                development = vectors.get("calibration")
                calibrator = train_calibrator(settings, vectors["backend"], trainers, development)
        if calibrator is None and self.settings.known_speakers.out_of_set is not None:
            log.warning("this model cannot score until it is calibrated, for known_speakers")
        return System(parts, calibrator, self.settings)

    def _features_for(self, at: int, stage: str) -> FeatureSet:
        source = self.sources[stage]
        frontends = [part.frontend for part in self.parts if part.frontend]
        if isinstance(source, Vectors) or len(frontends) < len(self.parts):
            raise SreError(
                f"the {stage} stage cannot mix audio and vectors: vectors only train the back-end "
                "of an unchanged extractor, which --from gives"
            )
        if source not in self._features:
            with timed("features"):
                self._features[source] = source.features(frontends, self.workspace)
        return self._features[source][at]

    def _vectors(self, at: int, stage: str) -> Vectors:
        source, part = self.sources[stage], self.parts[at]
        if not isinstance(source, Vectors):
            features, own = self._features_for(at, stage), self.settings.parts[part.name]
            if own.extractor == "residual":
                features = features.take(calibration_sample(features.cuts, own.residual.cuts))
            return vectors_stage(part, features, self.workspace)
        if part.extractor is None:
            return source
        return every_part(source, [it for it in self.parts if it.extractor])[part.name]


def _choose_settings(
    config: str | Path | None,
    overrides: Overrides | None,
    backend: str | None,
    earlier: System | None,
    data: Data,
) -> SystemSettings:
    """The default recipe degrades audio and fuses front ends, so other data gets one plain part."""
    chosen = read_settings(config, base=earlier.settings if earlier else None)
    only_cluster = chosen.cluster and replace(chosen, cluster=None) == SystemSettings()
    has_audio = not (isinstance(data, Vectors) or _is_stored(data))
    if has_audio and not earlier and (config is None or only_cluster):
        chosen = replace(read_settings(DEFAULT_CONFIG), cluster=chosen.cluster)
    if backend:
        chosen = read_settings(None, {"backend.name": backend}, base=chosen)
    chosen = _without_impossible_parts(read_settings(None, overrides, base=chosen))
    chosen.calibration.methods(len(chosen.parts))
    if chosen.known_speakers.out_of_set is not None and chosen.calibration.method == "none":
        raise SreError("known_speakers.out_of_set needs a calibration.method other than none")
    return chosen


def _without_impossible_parts(settings: SystemSettings) -> SystemSettings:
    """One --backend reaches every part, and some need a covariance that no residual can have."""
    parts = {
        name: part
        for name, part in settings.parts.items()
        if part.extractor != "residual" or part.backend.name in ("cosine", "svm", "graph")
    }
    if not parts:
        raise SreError("residuals are too long for this back-end: use cosine, svm or graph")
    for name in settings.parts.keys() - parts.keys():
        log.warning("leaving out the part %s: its vectors are too long for this back-end", name)
    return replace(settings, parts=parts)


def _is_stored(data: Data) -> bool:
    return isinstance(data, list) and any(isinstance(it.audio, StoredFeatures) for it in data)


def _ubm_recipe(settings: PartSettings) -> str:
    return digest(settings.frontend, settings.ubm)


def _kept(
    name: str,
    settings: PartSettings,
    earlier: System | None,
    own_data: Mapping[str, object],
    data: Data,
) -> Part:
    """A part with the stages of `earlier` that neither the settings nor --data change."""
    best = Part(name)
    if earlier and "ubm" not in own_data:
        for part, before in zip(earlier.parts, earlier.settings.parts.values(), strict=True):
            if part.ubm and _ubm_recipe(before) == _ubm_recipe(settings):
                best = Part(name, part.frontend, part.ubm, stored_features=part.stored_features)
                same = before.extractor_settings == settings.extractor_settings
                if same and "extractor" not in own_data:
                    return replace(part, name=name, scorer=None)
    if earlier and any(part.ubm for part in earlier.parts):
        stages = "extractor" if best.ubm else "UBM and extractor"
        if isinstance(data, Vectors) and not (best.ubm and "extractor" in own_data):
            raise SreError(f"the settings change the {stages}, and vectors cannot train that")
        log.info("training the %s of part %s anew", stages, name)
    if best.ubm or isinstance(data, Vectors):
        return best
    return Part(name, build_frontend(settings.frontend), stored_features=_is_stored(data))


def _source(data: Data, settings: SystemSettings, stage: str = "") -> Source:
    if isinstance(data, Vectors):
        return data
    return TrainingSet(data, AugmentSettings() if stage == "cohort" else settings.augment)


def _require_speakers(data: Data, settings: SystemSettings) -> None:
    """PLDA would say this too, but only after all the long stages."""
    backends = [part.backend for part in settings.parts.values()]
    if isinstance(data, Vectors) or not any(
        it.name == "plda" and it.plda.speakers == "labels" for it in backends
    ):
        return
    speakers = [segment.labels["speaker"] for segment in data if segment.labels.get("speaker")]
    if not 1 < len(set(speakers)) < len(speakers):
        raise SreError(
            "this back-end needs several speakers, some with two or more cuts: give an utt2spk or "
            "a folder for each speaker, or use --backend lcmv, which needs no labels"
        )
