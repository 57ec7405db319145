"""Refitting a system's back-ends and calibration to other audio, with the extractors it has."""

import logging
from dataclasses import replace as with_fields
from functools import partial
from typing import Any

import numpy as np
from msgspec.structs import replace

from sre.backends.scatter import has_repeated_speakers
from sre.core.errors import SreError, examples
from sre.core.groups import Groups
from sre.core.model import Array
from sre.core.trials import Trials
from sre.core.vectors import Vectors
from sre.diarization.piles import group_rows
from sre.frontend.speech import CutReader, SpeechFinder, build_speech_finder
from sre.io.data import Data, read_data
from sre.scoring.calibration import Calibrator
from sre.scoring.crossfit import Trainer, score_held_out, train_calibrator
from sre.scoring.logistic import LEAST_SLOPE, fit_fusion
from sre.scoring.scorer import Scorer, adapt_scorer, train_scorer
from sre.system.cluster import computing
from sre.system.domains import domain_vectors
from sre.system.enrolment import Enrolment
from sre.system.extraction import extract_vectors
from sre.system.grouping import grouping_parts, pile_rows
from sre.system.part import Part, every_part, join_parts, require_scorers
from sre.system.pretrained import first_fit_settings, is_bare
from sre.system.settings import Overrides, PartSettings, SystemSettings, read_settings
from sre.system.streams import report_bad_cuts

log = logging.getLogger(__name__)

FEWEST_CLUSTERS = 8  # of three or more cuts; one speaker's sessions may make a few
FEWEST_IMPOSTORS = 5  # labelled speakers, to tell where their non-target ratios lie
FEWEST_TO_CENTRE = 20  # cuts; the mean of fewer is much of their own voices
IMPOSTOR_CUTS = 600
MOST_ACCEPTED = 0.07  # of non-target pairs, at a ratio of 1
WIDEST_TAIL = 4.0  # from the median of their log ratios up to that point

Pieces = tuple[list[Part], Calibrator | None, SystemSettings, SpeechFinder | None]


def adapt_parts(
    speech: SpeechFinder | None,
    parts: list[Part],
    calibrator: Calibrator | None,
    trained_with: SystemSettings,
    data: Any,
    *,
    settings: Overrides | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    allow_pipes: bool = False,
) -> Pieces:
    """A system's pieces for the domain of `data`: audio or vectors, with or without speakers."""
    require_scorers(parts)
    source, bare = read_data(data, allow_pipes=allow_pipes), is_bare(parts)
    if bare:
        trained_with = first_fit_settings(trained_with, on_audio=not isinstance(source, Vectors))
    chosen = read_settings(None, settings, base=trained_with)
    if _fixed(chosen, bare) != _fixed(trained_with, bare):
        raise SreError(
            "adaptation keeps the front end, the extractor and the kind of back-end: change those "
            "with `sre train DATA --from MODEL`"
        )
    with computing(jobs, scheduler, chosen.cluster):
        if bare:
            return _first_fit(parts, replace(chosen, cluster=None), source)
        vectors = _vectors(speech, parts, source)
        labelled = has_repeated_speakers(vectors[0])
        clusters = None if labelled else _clusters(parts, vectors)
        log.info("adapting to %d cuts, %s", len(vectors[0]), _basis(vectors[0], labelled, clusters))
        trainers: list[Trainer] = [
            partial(_adapted, part, chosen.parts[part.name], clusters) for part in parts
        ]
        parts = [
            replace(part, scorer=fit(own))
            for part, fit, own in zip(parts, trainers, vectors, strict=True)
        ]
        old = calibrator if _scale(chosen) == _scale(trained_with) else None
        if old is None:
            calibrator = train_calibrator(chosen.calibration, vectors, trainers)
        else:
            speakers = vectors[0].label("speaker") if labelled else clusters
            calibrator = (labelled and _refitted(old, chosen, vectors, trainers)) or _restrained(
                old, parts, vectors, speakers
            )
    return parts, calibrator, replace(chosen, cluster=None), speech


def _first_fit(parts: list[Part], settings: SystemSettings, source: Data) -> Pieces:
    """A bare network has no back-end or calibration to move, so they are trained."""
    speech = build_speech_finder(settings.speech, [])
    vectors = _vectors(speech, parts, source)
    speakers = set(vectors[0].label("speaker").tolist())
    if len(vectors[0]) < FEWEST_TO_CENTRE or (
        "" not in speakers and len(speakers) < FEWEST_IMPOSTORS
    ):
        raise SreError(
            f"a network's first back-end needs {FEWEST_TO_CENTRE} or more cuts, of "
            f"{FEWEST_IMPOSTORS} or more speakers: add audio, or use the network as it is"
        )
    log.info("fitting the network's back-end to %d cuts", len(vectors[0]))
    trainers: list[Trainer] = [
        partial(train_scorer, it.backend, it.normalisation) for it in settings.parts.values()
    ]
    parts = [
        replace(part, scorer=fit(own))
        for part, fit, own in zip(parts, trainers, vectors, strict=True)
    ]
    domains = None
    if not isinstance(source, Vectors) and settings.calibration.method != "none":
        read = CutReader.of(speech, [it.embedder for it in parts if it.embedder])
        domains = domain_vectors(settings.augment.domains, parts, source, read)
    calibrator = train_calibrator(settings.calibration, vectors, trainers, domains=domains)
    return parts, calibrator, settings, speech


def _fixed(settings: SystemSettings, bare: bool) -> list[object]:
    if bare:
        return [it.embedder_recipe for it in settings.parts.values()]
    return [
        (settings.speech, it.embedder_recipe, it.backend.name, it.backend.gender_dependent)
        for it in settings.parts.values()
    ]


def _scale(settings: SystemSettings) -> list[object]:
    """What an old calibration holds for."""
    return [settings.calibration, *(part.normalisation for part in settings.parts.values())]


def _vectors(speech: SpeechFinder | None, parts: list[Part], source: Data) -> list[Vectors]:
    if isinstance(source, Vectors):
        return list(every_part(source, parts).values())
    extracted = extract_vectors(speech, parts, source)
    report_bad_cuts(extracted.vectors[0], extracted.faults, "skip")
    return extracted.vectors


def _clusters(parts: list[Part], vectors: list[Vectors]) -> Array | None:
    """Rough speakers, as `sre cluster` finds them, where there are clearly several."""
    if len(set(vectors[0].label("speaker").tolist()) - {""}) == 1:
        return None
    by_name = {part.name: own for part, own in zip(parts, vectors, strict=True)}
    chosen = grouping_parts(parts)
    found = group_rows(pile_rows(chosen, [by_name[part.name] for part in chosen])).astype(str)
    return found if np.sum(Groups.of(found).sizes > 2) >= FEWEST_CLUSTERS else None


def _basis(vectors: Vectors, labelled: bool, clusters: Array | None) -> str:
    if labelled:
        speakers = sorted(set(vectors.label("speaker").tolist()) - {""})
        return f"of {len(speakers)} speakers ({examples(speakers)})"
    if clusters is None:
        return "which show few speakers, so little will change: add speakers, or label them"
    return f"without speaker labels; they fall into {len(set(clusters.tolist()))} clusters"


def _adapted(
    part: Part, settings: PartSettings, clusters: Array | None, vectors: Vectors
) -> Scorer:
    """Clusters say how much the data is worth. They are too rough to learn covariances from."""
    assert part.scorer
    backend = settings.backend
    if clusters is not None and backend.adaptation.method != "supervised":
        vectors = with_fields(vectors, labels=vectors.labels | {"speaker": clusters})
        if backend.name == "plda" and backend.adaptation.method == "auto":
            unsupervised = replace(backend.adaptation, method="unsupervised")
            backend = replace(backend, adaptation=unsupervised)
    return adapt_scorer(part.scorer, backend, settings.normalisation, vectors)


def _refitted(
    old: Calibrator, settings: SystemSettings, vectors: list[Vectors], trainers: list[Trainer]
) -> Calibrator | None:
    """Two numbers only: a few speakers could not teach again what short or noisy cuts are worth."""
    try:
        held = score_held_out(vectors, trainers, folds=settings.calibration.folds)
    except SreError as error:
        log.info("%s", str(error).partition(":")[0])
        return None
    assert held.key.targets is not None
    llrs = old.apply(held.part_scores, held.enroll, held.test, held.key)
    line = fit_fusion(llrs[None], held.key.targets, prior=settings.calibration.prior)
    scale = max(float(line.weights[0]), LEAST_SLOPE)
    log.info("calibration: refitted on these speakers, scale %.2f, shift %+.2f", scale, line.offset)
    return old.followed_by(scale, line.offset, llrs[~held.key.targets])


def _restrained(
    old: Calibrator, parts: list[Part], vectors: list[Vectors], speakers: Array | None
) -> Calibrator:
    """A new domain makes all its speakers sound alike, which non-target pairs alone can show."""
    if speakers is None or len(set(speakers.tolist()) - {""}) < FEWEST_IMPOSTORS:
        log.warning("too few speakers to check the calibration here: it is kept, and may not hold")
        return old
    impostors = _impostors(old, parts, vectors, speakers)
    edge, median = np.quantile(impostors, [1 - MOST_ACCEPTED, 0.5])
    remedy = "only ten or more labelled speakers can refit it"
    if edge <= 0:
        log.warning("the calibration is kept, as it rejects most non-targets here: %s", remedy)
        return old
    scale = float(WIDEST_TAIL / max(edge - median, WIDEST_TAIL))
    log.warning(
        "the calibration accepted too many non-targets here, and is roughly corrected (scale %.2f, "
        "shift %+.2f): %s",
        *(scale, -scale * edge, remedy),
    )
    return old.followed_by(scale, float(-scale * edge), impostors)


def _impostors(
    calibrator: Calibrator, parts: list[Part], vectors: list[Vectors], speakers: Array
) -> Array:
    """The ratios of pairs of cuts from different speakers."""
    known = np.random.default_rng(0).permutation(np.flatnonzero(speakers != ""))
    rows = known[:IMPOSTOR_CUTS]
    names = np.arange(len(rows)).astype(str)
    some = join_parts([own.take(rows) for own in vectors])
    cuts = with_fields(some, ids=names.tolist(), labels=some.labels | {"speaker": names})
    llrs = Enrolment(parts, calibrator, cuts, cuts.ids).score(cuts, Trials(cuts.ids, cuts.ids))
    return llrs[(speakers[rows, None] != speakers[rows]).ravel()]
