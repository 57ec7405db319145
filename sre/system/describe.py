"""What a file holds, as plain values. Its content decides, not its name."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from sre.core.errors import SreError
from sre.core.segment import Segment, StoredFeatures
from sre.core.trials import Trials
from sre.core.vectors import Vectors
from sre.embedders.gmm_embedder import GmmEmbedder
from sre.embedders.network.pretrained import Pretrained
from sre.io.audio import load_audio
from sre.io.bundled import bundled_path
from sre.io.data import read_data
from sre.io.kaldi.archive import is_archive, load_features
from sre.io.model_file import is_model_file, load_model, read_header
from sre.io.network_file import names_network
from sre.io.speaker_file import SpeakerFile, is_speaker_file
from sre.io.vectors import HEAD_BYTES, holds_vectors
from sre.system.part import Part
from sre.system.settings import PartSettings
from sre.system.system import BUNDLED, System, load

Facts = dict[str, Any]


def describe(source: str | Path | None = None, *, allow_pipes: bool = False) -> Facts:
    """With no source, the bundled model."""
    path = bundled_path(BUNDLED) if source is None else Path(source)
    if source is None or (os.path.isfile(path) and is_model_file(path)):
        return _model(path)
    if names_network(path):
        return {"kind": "network", **_system(load(path))}
    if is_speaker_file(path):
        return _speakers(path)
    if os.path.isfile(path) and (listed := _list(path, labelled=True)):
        return listed
    try:
        data = read_data(source, allow_pipes=allow_pipes)
    except SreError:
        if os.path.isfile(path) and (listed := _list(path, labelled=False)):
            return listed
        raise
    return _vectors(data) if isinstance(data, Vectors) else _cuts(data)


def _model(path: Path) -> Facts:
    header = read_header(path)
    file = {"format": header.format_version, "megabytes": round(path.stat().st_size / 1e6, 2)}
    if header.kind != System.__name__:
        return {"kind": "speech detector" if header.kind == "SadModel" else header.kind, **file}
    return {"kind": "model", **file, **_system(load_model(path, System))}


def _system(system: System) -> Facts:
    calibrator, settings = system.calibrator, system.settings
    return {
        "calibrated": calibrator is not None,
        "scores": "natural log likelihood ratios" if calibrator else "uncalibrated",
        "quality_measures": [it.name for it in calibrator.measures] if calibrator else None,
        "fusion_weights": calibrator and _rounded(calibrator.fusion.weights),
        "speech_detector": system.speech and settings.speech.detector,
        "augmentation": [copy.name for copy in settings.augment.copies],
        "parts": {part.name: _part(part, settings.parts[part.name]) for part in system.parts},
        "settings": msgspec.to_builtins(settings),
    }


def _part(part: Part, settings: PartSettings) -> Facts:
    facts: Facts = {"input": "vectors" if part.scorer else "audio"}
    if embedder := part.embedder:
        facts = {"input": "audio", "rate": embedder.rate}
        if isinstance(embedder, GmmEmbedder):
            front = embedder.frontend.settings
            facts |= {"cepstra": front.features, "sad": front.sad.method}
            facts = {"input": "stored features"} if embedder.stored_features else facts
            if embedder.ubm:
                facts["components"], facts["features"] = embedder.ubm.gmm.means.shape
        elif isinstance(embedder, Pretrained):
            facts["network"] = settings.pretrained.model
            facts["features"] = msgspec.to_builtins(embedder.mels) or "samples"
        facts["extractor"] = settings.extractor if embedder.trained else "untrained"
    if part.scorer or (embedder and embedder.trained):
        facts["dimension"] = part.dimension
    facts["backend"] = settings.backend.name if part.scorer else "untrained"
    facts["normalisation"] = part.scorer and part.scorer.normalisation.method
    return facts | {"fingerprint": part.fingerprint}


def _vectors(vectors: Vectors) -> Facts:
    seconds = float(np.sum(vectors.quality.get("duration", np.nan)))
    return {
        "kind": "vectors",
        "cuts": len(vectors),
        "speakers": _distinct(vectors.label("speaker").tolist()),
        "dimension": vectors.dimension,
        "speech_seconds": round(seconds, 2) if np.isfinite(seconds) else None,
        "labels": sorted(vectors.labels),
        "quality_measures": sorted(vectors.quality),
        "fingerprint": vectors.fingerprint,
    }


def _speakers(path: Path) -> Facts:
    """The dimension and the fingerprint are those of the newest speakers' parts."""
    with SpeakerFile(path).reading() as database:
        facts = _vectors(database.cuts()) | {"kind": "speakers"}
        for sample in database.samples()[-1:]:
            facts |= {"dimension": sample.dimension, "fingerprint": sample.fingerprint}
        return facts | {
            "model": database.model.name or None,
            "enrolled": database.cuts_by_speaker(),
        }


def _cuts(cuts: list[Segment]) -> Facts:
    """Of many cuts none is decoded: that is `sre check`'s job."""
    first = cuts[0]
    facts = {
        "kind": "data",
        "cuts": len(cuts),
        "speakers": _distinct(cut.labels.get("speaker", "") for cut in cuts),
        "labels": sorted({name for cut in cuts for name in cut.labels}),
        "first_id": first.id,
    }
    if isinstance(first.audio, StoredFeatures):
        return facts | {"kind": "features", "dimension": load_features(first.audio).shape[-1]}
    if len(cuts) > 1 or first.labels:
        return facts
    # A call with no side named has no one signal, but is still worth describing.
    sides = [load_audio(replace(first, channel=first.channel or 0))]
    with suppress(SreError):
        while first.channel is None:
            sides.append(load_audio(replace(first, channel=len(sides))))
    return {
        "kind": "audio",
        "id": first.id,
        "rate": sides[0].rate,
        "channels": len(sides),
        "seconds": round(len(sides[0].samples) / sides[0].rate, 3),
        "peak": _rounded([np.abs(side.samples).max(initial=0) for side in sides]),
    }


def _list(path: Path, *, labelled: bool) -> Facts | None:
    """Scores or trials. Only a score or a label tells those from a list of audio."""
    from sre.io.tables.scores import read_scores
    from sre.io.tables.trials import read_trials

    with open(path, "rb") as stream:
        head = stream.read(HEAD_BYTES)
    if b"\0" in head or holds_vectors(head) or is_archive(head) or path.suffix == ".scp":
        return None
    trials = None
    with suppress(SreError):
        trials = read_trials(path)
    if trials is None or trials.targets is None:
        with suppress(SreError):
            scores = read_scores(path)
            spread = np.percentile(scores.values, [0, 50, 100])
            facts = _trials(scores.trials) | {"kind": "scores", "trials": len(scores)}
            return facts | dict(zip(("lowest", "median", "highest"), _rounded(spread), strict=True))
    if trials is None or (labelled and trials.targets is None):
        return None
    return _trials(trials)


def _trials(trials: Trials) -> Facts:
    return {
        "kind": "trials",
        "trials": len(trials),
        "models": len(trials.models),
        "tests": len(trials.tests),
        "targets": None if trials.targets is None else int(trials.targets.sum()),
        "columns": list(trials.columns) or None,
    }


def _distinct(names: Iterable[str]) -> int:
    return len(set(names) - {""})


def _rounded(values: Iterable[float]) -> list[float]:
    return [round(float(value), 3) for value in values]
