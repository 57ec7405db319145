"""How each kind of embedder is trained, and how the training vectors are made with it."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress

import numpy as np
from msgspec.structs import replace

from sre.augment.settings import CLEAN
from sre.core.errors import SreError, examples
from sre.core.model import Array, Model
from sre.core.vectors import Vectors, label_columns
from sre.embedders.gmm_embedder import GmmEmbedder
from sre.frontend.frontend import Frontend
from sre.gmm.batch import AnyUbm
from sre.io.model_file import digest
from sre.scoring.sample import calibration_sample
from sre.system.extraction import extract_vectors
from sre.system.part import AnyEmbedder, Part
from sre.system.settings import PartSettings
from sre.training.data import TrainingSet
from sre.training.feature_store import FeatureSet, FeatureStore
from sre.training.network import train_network
from sre.training.stages import extractor_stage, statistics_folder, ubm_stage, vectors_stage
from sre.training.workspace import Workspace, timed

log = logging.getLogger(__name__)

Source = TrainingSet | Vectors


@dataclass
class Materials:
    """What the embedders of one system are trained from."""

    sources: Mapping[str, Source]  # for each stage
    workspace: Workspace
    frontends: list[Frontend]  # of all the parts, whose features are computed in one pass
    spared: list[str] | None = None  # if a network needs any: the speakers who calibrate it
    ubms: dict[str, AnyUbm] = field(default_factory=dict)  # parts may share one
    _stores: dict[TrainingSet, FeatureStore] = field(default_factory=dict)

    def audio(self, stage: str = "extractor") -> TrainingSet:
        source = self.sources[stage]
        if isinstance(source, Vectors):
            raise mixed_data(stage)
        return source

    def store(self, stage: str) -> FeatureStore:
        if (data := self.audio(stage)) not in self._stores:
            with timed("features"):
                self._stores[data] = FeatureStore(data, self.frontends, self.workspace)
        return self._stores[data]

    def release_features(self, part: Part, later: Sequence[Part]) -> None:
        """Those of the part's front end, unless a `later` part has it too."""
        wanted = {it.frontend.key for it in later if it.frontend}
        if part.frontend and part.frontend.key not in wanted:
            for store in self._stores.values():
                self.workspace.release(store.folder(part.frontend))


def train_embedder(
    part: Part, settings: PartSettings, materials: Materials, *, whole: bool
) -> Part:
    """The part with its embedder. Unless `whole`, training stops after any UBM."""
    embedder = part.embedder
    if isinstance(embedder, GmmEmbedder):
        embedder = _train_gmm_embedder(embedder, settings, materials, whole)
    elif whole:
        with timed("extractor"):
            embedder = TRAINERS[settings.extractor](settings, materials)
    fingerprint = embedder.fingerprint() if embedder and embedder.trained else None
    return Part(part.name, embedder, None, fingerprint)


def training_vectors(
    part: Part, settings: PartSettings, materials: Materials, stage: str
) -> Vectors:
    """The vectors of a stage's audio and its copies, with their labels and quality measures."""
    if not isinstance(part.embedder, GmmEmbedder):
        return _extracted(part, materials.audio(stage), materials.workspace)
    store = materials.store(stage)
    features: FeatureSet = store.features(part.embedder.frontend)
    if settings.extractor == "residual":
        features = features.take(calibration_sample(features.cuts, settings.residual.cuts))
    spare = settings.extractor == "ivector" and settings.ivector.spare_speakers
    vectors = vectors_stage(
        part.embedder, part.fingerprint, features, materials.workspace, spare_speakers=spare
    )
    return store.with_quality(vectors)


def release_statistics(part: Part, workspace: Workspace) -> None:
    if isinstance(part.embedder, GmmEmbedder) and part.embedder.ubm:
        workspace.release(statistics_folder(part.embedder.ubm, workspace))


def mixed_data(stage: str) -> SreError:
    return SreError(
        f"the {stage} stage cannot mix audio and vectors: vectors only train the back-end "
        "of an unchanged extractor, which --from gives"
    )


def _train_gmm_embedder(
    start: GmmEmbedder, settings: PartSettings, materials: Materials, whole: bool
) -> GmmEmbedder:
    def features(stage: str) -> FeatureSet:
        return materials.store(stage).features(start.frontend)

    recipe, workspace = digest(settings.ubm_recipe), materials.workspace
    materials.ubms[recipe] = ubm = (
        start.ubm
        or materials.ubms.get(recipe)
        or ubm_stage(settings.ubm, features("ubm"), workspace)
    )
    if not whole:
        return replace(start, ubm=ubm)
    extractor = extractor_stage(settings.extractor_settings, ubm, features("extractor"), workspace)
    return replace(start, ubm=ubm, extractor=extractor)


def _train_network(settings: PartSettings, materials: Materials) -> AnyEmbedder:
    spared = materials.spared or ()
    return train_network(settings.network, materials.audio(), spared, materials.workspace)


# For each `extractor` that has no UBM. It reads `materials.audio()`, and files its steps in
# `materials.workspace`.
TRAINERS: dict[str, Callable[[PartSettings, Materials], AnyEmbedder]] = {"network": _train_network}


class _FiledVectors(Model, frozen=True, tag="FiledVectors"):
    array: Array
    quality: dict[str, Array]
    good: Array  # a mask of the planned cuts


def _extracted(part: Part, data: TrainingSet, workspace: Workspace) -> Vectors:
    """Straight from the audio, for an embedder that has no stored features."""

    def extract() -> _FiledVectors:
        with timed("vectors"):
            found = extract_vectors(data.read.speech, [part], data.planned, reader=data.read)
        if not found.good.any():
            raise SreError(f"no training cut can be used: {examples(found.faults)}")
        bad = compress(data.planned, ~found.good)
        if originals := [it.id for it in bad if it.labels.get("condition", CLEAN) == CLEAN]:
            log.warning("part %s skipped %s", part.name, examples(originals))
        return _FiledVectors(found.vectors[0].array, found.vectors[0].quality, found.good)

    path = workspace.path("vectors", data.key, data.read.speech, part.fingerprint)
    reused, filed = path.exists(), workspace.model(path, _FiledVectors, extract)
    if reused and (failed := list(compress(data.planned, ~filed.good))):
        # A fault can pass though no file changes, as when a pipe's program gets installed.
        again = extract_vectors(data.read.speech, [part], failed, reader=data.read)
        filed = extract() if np.any(again.good) else filed
    cuts = list(compress(data.planned, filed.good))
    labels = label_columns([cut.labels for cut in cuts])
    return Vectors([cut.id for cut in cuts], filed.array, labels, filed.quality, part.fingerprint)
