"""The order of the training steps."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace as with_fields
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from sre.core.errors import SreError
from sre.core.segment import Segment
from sre.core.vectors import Vectors
from sre.frontend.augment import AugmentSettings
from sre.io.data import read_data
from sre.io.model_file import digest
from sre.pipeline.cluster import computing
from sre.pipeline.feature_store import FeatureSet, TrainingSet
from sre.pipeline.features import build_frontend
from sre.pipeline.part import Part, split_parts
from sre.pipeline.settings import (
    DEFAULT_CONFIG,
    Overrides,
    PartSettings,
    SystemSettings,
    read_settings,
)
from sre.pipeline.stages import extractor_stage, statistics_folder, ubm_stage, vectors_stage
from sre.pipeline.system import System, load
from sre.pipeline.workspace import Workspace, open_workspace, timed
from sre.scoring.crossfit import train_calibrator
from sre.scoring.scorer import train_scorer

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
    from_audio = not isinstance(own.get("ubm", main), Vectors)

    base = earlier.settings if earlier else None
    config = config or (DEFAULT_CONFIG if from_audio and not earlier else None)
    chosen = read_settings(config, settings, base=base)
    if backend:
        chosen = read_settings(None, {"backend.name": backend}, base=chosen)
    stages = STAGES[: STAGES.index(until or "calibration") + 1]
    parts = [_kept(name, it, earlier, own, from_audio) for name, it in chosen.parts.items()]
    if "backend" in stages:
        _require_speakers(own.get("backend", main), chosen)

    sources = {stage: _source(it, chosen, stage) for stage, it in own.items()}
    if not own.keys() >= {"ubm", "extractor", "backend"}:
        sources = dict.fromkeys(("ubm", "extractor", "backend"), _source(main, chosen)) | sources
    with computing(jobs, scheduler, chosen.cluster), open_workspace(work) as workspace:
        return _Training(replace(chosen, cluster=None), parts, sources, workspace).run(stages)


class _Training:
    def __init__(
        self,
        settings: SystemSettings,
        parts: list[Part],
        sources: dict[str, Source],
        workspace: Workspace,
    ) -> None:
        self.settings, self.parts, self.sources, self.workspace = (
            settings,
            parts,
            sources,
            workspace,
        )
        self._features: dict[TrainingSet, list[FeatureSet]] = {}

    def run(self, stages: Sequence[str]) -> System:
        wanted = [it for it in ("backend", "cohort", "calibration") if it in self.sources]
        vectors: dict[str, list[Vectors]] = {stage: [] for stage in wanted if "backend" in stages}
        trained: dict[str, Part] = {}
        for at, part in enumerate(self.parts):
            if len(self.parts) > 1:
                log.info("part %s", part.name)
            own = self.settings.parts[part.name]
            recipe = digest(own.frontend, own.ubm, own.extractor, own.extractor_settings)
            if recipe not in trained:
                trained[recipe] = self._train_extractor(at, own, stages)
            self.parts[at] = part = replace(trained[recipe], name=part.name)
            for stage, found in vectors.items():
                twins = [it for it in found if it.fingerprint == part.fingerprint]
                found.append(twins[0] if twins else self._vectors(at, stage))
            if part.ubm:
                self.workspace.release(statistics_folder(part.ubm, self.workspace))
        if not vectors:
            return System(self.parts, None, self.settings)
        return self._train_scoring({k: _common_rows(it) for k, it in vectors.items()}, stages)

    def _train_extractor(self, at: int, settings: PartSettings, stages: Sequence[str]) -> Part:
        part = self.parts[at]
        if part.frontend is None or part.extractor:
            return part
        ubm = part.ubm or ubm_stage(settings.ubm, self._features_for(at, "ubm"), self.workspace)
        if "extractor" not in stages:
            return replace(part, ubm=ubm)
        features = self._features_for(at, "extractor")
        extractor = extractor_stage(settings.extractor_settings, ubm, features, self.workspace)
        return Part(
            part.name, part.frontend, ubm, extractor, None, digest(part.frontend, ubm, extractor)
        )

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
            return vectors_stage(part, self._features_for(at, stage), self.workspace)
        if part.extractor is None:
            return source
        found = split_parts(source, [it for it in self.parts if it.extractor])
        if part.name not in found:
            raise SreError(f"these vectors lack the part {part.name}: extract with --part all")
        return found[part.name]


def _kept(
    name: str,
    settings: PartSettings,
    earlier: System | None,
    own_data: Mapping[str, object],
    from_audio: bool,
) -> Part:
    """A part with the stages of `earlier` that neither the settings nor --data change."""
    best = Part(name)
    for part in earlier.parts if earlier and "ubm" not in own_data else []:
        before = earlier.settings.parts[part.name]  # type: ignore[union-attr]
        if part.ubm and (before.frontend, before.ubm) == (settings.frontend, settings.ubm):
            best = Part(name, part.frontend, part.ubm)
            if (
                before.extractor_settings == settings.extractor_settings
                and "extractor" not in own_data
            ):
                return replace(part, name=name, scorer=None)
    if earlier and any(part.extractor for part in earlier.parts):
        stages = "extractor" if best.ubm else "UBM and extractor"
        if not from_audio:
            raise SreError(f"the settings change the {stages}, and vectors cannot train that")
        log.info("training the %s of part %s anew", stages, name)
    return Part(name, build_frontend(settings.frontend)) if from_audio and not best.ubm else best


def _source(data: list[Segment] | Vectors, settings: SystemSettings, stage: str = "") -> Source:
    if isinstance(data, Vectors):
        return data
    return TrainingSet(data, AugmentSettings() if stage == "cohort" else settings.augment)


def _require_speakers(data: list[Segment] | Vectors, settings: SystemSettings) -> None:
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


def _common_rows(parts: list[Vectors]) -> list[Vectors]:
    """Only the cuts that every part's front end could use, with the first part's measures."""
    common = set.intersection(*(set(vectors.ids) for vectors in parts))
    kept = [
        vectors.take(np.array([name in common for name in vectors.ids]))
        if len(set(vectors.ids)) > len(common)
        else vectors
        for vectors in parts
    ]
    return [with_fields(vectors, quality=kept[0].quality) for vectors in kept]
