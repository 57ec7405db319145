"""A trained Kaldi i-vector system, or a PLDA alone, as an ordinary `System`."""

import logging
import math
from pathlib import Path

import numpy as np

from sre.backends.cosine import Cosine
from sre.backends.plda import Plda
from sre.backends.settings import BackendSettings
from sre.backends.transforms import Chain, LengthNorm, PldaLengthNorm, Step, affine
from sre.core.errors import SreError
from sre.embedders.gmm_embedder import GmmEmbedder
from sre.embedders.total_variability import TotalVariability, Whitening
from sre.embedders.total_variability_training import IvectorSettings
from sre.frontend.kaldi import kaldi_channel, kaldi_settings
from sre.frontend.segments import build_frontend
from sre.frontend.speech import SpeechSettings, build_speech_finder
from sre.gmm.full import FullUbm
from sre.gmm.mixture import Gmm
from sre.gmm.training import UbmSettings
from sre.io.kaldi import model as kaldi_model
from sre.scoring.scorer import Scorer
from sre.system.part import Part
from sre.system.settings import ONLY_PART, PartSettings, SystemSettings
from sre.system.system import System

log = logging.getLogger(__name__)

File = str | Path

LEAST_AGREEMENT = 0.25  # between a UBM and its own extractor it is near 1; by chance, near 0
UNIT_LENGTHS = (0.7, 1.5)  # a PLDA whose vectors' squared length is in here was fitted to unit ones


def import_kaldi(
    ubm: File | None = None,
    extractor: File | None = None,
    *,
    mfcc_config: File | None = None,
    vad_config: File | None = None,
    mean: File | None = None,
    lda: File | None = None,
    plda: File | None = None,
    dimension: int | None = None,
    normalise_first: bool | None = None,
    normalize_length: bool = True,
    simple_length_normalization: bool = False,
    apply_cmn: bool = True,
    delta_window: int = 3,
    delta_order: int = 2,
    cmn_window: int = 300,
    norm_vars: bool = False,
    num_gselect: int = 20,
    min_post: float = 0.025,
    posterior_scale: float = 1.0,
) -> System:
    """The options have Kaldi's names, and the defaults of its `sre10/v1` recipe.

    `normalise_first` says that i-vectors were length-normalised before `mean` and `lda` were
    applied, as in `sre10/v1` but not `voxceleb/v1`. With no `plda`, scores are cosines.

    With only `plda`, and perhaps `mean` and `lda`, the system takes vectors from any extractor.
    `normalise_first` is then off unless given, as in the x-vector recipes, and an `lda` without a
    `mean` needs the vectors' `dimension`.
    """
    if not (num_gselect >= 1 and 0 <= min_post < 1 and 0 < posterior_scale <= 1000):
        raise SreError(
            "give a num-gselect of 1 or more, a min-post from 0 to below 1, and a posterior-scale "
            "above 0 and up to 1000"
        )
    in_plda = "simple" if simple_length_normalization else "expected"
    if plda is None and (simple_length_normalization or not normalize_length):
        raise SreError("the options of ivector-plda-scoring need a PLDA model: give --plda")
    length = in_plda if normalize_length else None
    if ubm is None or extractor is None or mfcc_config is None or vad_config is None:
        if plda is None or any((ubm, extractor, mfcc_config, vad_config)):
            raise SreError(
                "give all of --ubm, --extractor, --mfcc-config and --vad-config, or none of them "
                "and --plda"
            )
        return _plda_alone(plda, mean, lda, dimension, bool(normalise_first), length)
    mfcc, vad = kaldi_model.read_options(mfcc_config), kaldi_model.read_options(vad_config)
    try:
        settings = kaldi_settings(
            mfcc,
            vad,
            delta_window=delta_window,
            delta_order=delta_order,
            cmn_window=cmn_window,
            norm_vars=norm_vars,
            apply_cmn=apply_cmn,
        )
        speech = SpeechSettings(channel=kaldi_channel(mfcc))
    except SreError as error:
        raise SreError(f"{mfcc_config}, {vad_config}: {error}") from error

    mixture = kaldi_model.read_ubm(ubm)
    components, features = mixture.means.shape
    if features != settings.dimension:
        raise SreError(
            f"{ubm} takes {features} features, but {mfcc_config} with delta order {delta_order} "
            f"gives {settings.dimension}: give the settings that it was trained with"
        )
    gmm = Gmm(mixture.weights.astype(float), mixture.means, mixture.variances)
    whiteners = None if mixture.whiteners is None else mixture.whiteners.astype(np.float32)
    aligner = FullUbm(gmm, whiteners, num_gselect, min_post, posterior_scale)

    model = _total_variability(kaldi_model.read_extractor(extractor))
    _require_same_training(gmm, model, ubm, extractor)
    backend = _backend(
        model.dimension, extractor, mean, lda, plda, normalise_first is not False, length
    )
    covariances = "diagonal" if whiteners is None else "full"
    log.info(
        "%d components with %s covariances, %d features at %d Hz, rank %d",
        *(components, covariances, features, settings.rate, model.dimension),
    )
    frontend, scorer = build_frontend(settings), Scorer.of(backend, model.dimension)
    embedder = GmmEmbedder(frontend, aligner, model)
    part = Part(ONLY_PART, embedder, scorer, embedder.fingerprint())
    part_settings = PartSettings(
        frontend=settings,
        ubm=UbmSettings(components=components),
        ivector=IvectorSettings(rank=model.dimension),
        backend=BackendSettings(name="cosine" if plda is None else "plda"),
    )
    system_settings = SystemSettings(parts={ONLY_PART: part_settings}, speech=speech)
    return System([part], None, system_settings, build_speech_finder(speech, [frontend]))


def _plda_alone(
    plda: File,
    mean: File | None,
    lda: File | None,
    dimension: int | None,
    normalise_first: bool,
    in_plda: str | None,
) -> System:
    source: File = "--dimension"
    if dimension is None and mean is not None:
        dimension, source = len(kaldi_model.read_vector(mean)), mean
    elif dimension is None and lda is None:
        dimension, source = len(kaldi_model.read_plda(plda).mean), plda
    if dimension is None or dimension < 1:
        raise SreError(
            "the vectors' dimension is not known, since a transform's last column may be an "
            "offset: give --mean, or --dimension"
        )
    backend = _backend(dimension, source, mean, lda, plda, normalise_first, in_plda, alone=True)
    part = Part(ONLY_PART, scorer=Scorer.of(backend, dimension))
    return System([part], None, SystemSettings(), None)


def _expects_unit_vectors(model: kaldi_model.KaldiPlda) -> bool:
    """Outside Kaldi, as in VBx, vectors are scaled to a length of 1. The PLDA's spread shows it."""
    spread = np.linalg.pinv(model.transform) ** 2 @ (1 + model.between)
    squared = float(model.mean @ model.mean + spread.sum())
    return UNIT_LENGTHS[0] < squared < UNIT_LENGTHS[1] and len(model.mean) > 4


def _total_variability(extractor: kaldi_model.KaldiExtractor) -> TotalVariability:
    loadings = np.empty((len(extractor.loadings), *extractor.loadings[0].shape), np.float32)
    for whitened, whitener, plain in zip(
        loadings, extractor.whiteners, extractor.loadings, strict=True
    ):
        whitened[:] = whitener @ plain
    whitening = Whitening(extractor.means.astype("f4"), extractor.whiteners.astype("f4"))
    return TotalVariability(whitening, loadings)


def _require_same_training(gmm: Gmm, model: TotalVariability, ubm: File, extractor: File) -> None:
    """An extractor's means stay close to those of the UBM that it started from."""
    means, remedy = model.whitening.means, "give the UBM that the extractor was trained with"
    if means.shape != gmm.means.shape:
        raise SreError(
            f"{extractor} has {len(means)} components of {means.shape[1]} features, but {ubm} has "
            f"{len(gmm)} of {gmm.means.shape[1]}: {remedy}"
        )
    scale = np.sqrt(gmm.variances.mean(axis=0))
    own, others = means / scale, gmm.means / scale
    nearest = (own @ others.T - np.sum(others**2, axis=1) / 2).argmax(axis=1)
    if np.mean(nearest == np.arange(len(gmm))) < LEAST_AGREEMENT:
        raise SreError(f"the components of {extractor} are not those of {ubm}: {remedy}")


def _backend(
    rank: int,
    extractor: File,
    mean: File | None,
    lda: File | None,
    plda: File | None,
    normalise_first: bool,
    in_plda: str | None,  # the length that PLDA scales its transformed vectors to
    *,
    alone: bool = False,
) -> Cosine | Plda:
    dimension, source = rank, extractor

    def require(path: File, width: int, *, offset: bool = False) -> None:
        if width not in (dimension, dimension + offset):
            raise SreError(
                f"{path} takes vectors of dimension {width}, but {source} gives {dimension}: "
                "give the files of one system, with its LDA if it has one"
            )

    # Kaldi normalises to a length of sqrt(dimension).
    first = (LengthNorm(math.sqrt(rank)),) if normalise_first else ()
    steps: list[Step] = [*first]
    if mean is not None:
        centre = kaldi_model.read_vector(mean)
        require(mean, len(centre))
        steps.append(affine(centre))
    if lda is not None:
        matrix = kaldi_model.read_matrix(lda)
        require(lda, matrix.shape[1], offset=True)
        steps.append(affine(np.zeros(rank), matrix[:, :rank].T))
        if matrix.shape[1] > rank:
            steps.append(affine(-matrix[:, rank]))
        dimension, source = len(matrix), lda

    backend: Cosine | Plda
    if plda is None:
        backend = Cosine(Chain(first, (*steps, LengthNorm())))
    else:
        model = kaldi_model.read_plda(plda)
        require(plda, len(model.mean))
        between = model.between.astype(np.float32)
        if unit := alone and _expects_unit_vectors(model):
            log.info("%s was fitted to vectors of length 1, so they are scaled to that", plda)
        steps.append(LengthNorm(1.0 if unit else math.sqrt(dimension)))
        steps.append(affine(model.mean, model.transform.T))
        if in_plda:
            simple = LengthNorm(math.sqrt(len(between)))
            steps.append(simple if in_plda == "simple" else PldaLengthNorm(between))
        backend = Plda(Chain(first, tuple(steps)), between, redundancy=0.0)
    names = {
        "length normalisation (as in sre10; voxceleb and sre16 need --no-normalise-first)": first,
        "mean": mean,
        "LDA": lda,
        "length normalisation, PLDA" if plda else "cosine": True,
    }
    log.info("Scoring: %s", ", ".join(name for name, used in names.items() if used))
    return backend
