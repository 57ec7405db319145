"""The files of a Kaldi i-vector system, read into plain arrays."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sre.core.errors import SreError
from sre.core.model import Array
from sre.io.kaldi.model_stream import ModelStream


@dataclass(frozen=True)
class KaldiUbm:
    weights: Array  # (components,)
    means: Array  # (components, features)
    variances: Array  # (components, features): of a full covariance, its diagonal
    whiteners: Array | None  # if full, (components, features, features) W with WᵀW the precision


@dataclass(frozen=True)
class KaldiExtractor:
    """A cut's means are `means + loadings @ w`, where w is standard normal."""

    means: Array  # (components, features)
    loadings: list[Array]  # (features, rank) for each component
    whiteners: Array  # (components, features, features)


@dataclass(frozen=True)
class KaldiPlda:
    """After `transform @ (x - mean)`, speakers are N(0, diag(between)) and cuts N(speaker, I)."""

    mean: Array
    transform: Array
    between: Array


def read_ubm(path: str | Path) -> KaldiUbm:
    """`final.ubm` or `final.dubm`."""
    stream = ModelStream(path, "a Kaldi UBM")
    full = stream.accept("<FullGMM>")
    if not full:
        stream.expect("<DiagGMM>")
    if stream.accept("<GCONSTS>"):
        stream.vector()  # follows from the rest
    stream.expect("<WEIGHTS>")
    weights = stream.vector()
    stream.expect("<MEANS_INVCOVARS>" if full else "<MEANS_INVVARS>")
    linear = stream.matrix().astype(float)  # each precision times its mean
    if not linear.size or len(linear) != len(weights) or weights.min() <= 0:
        raise stream.error("not one positive weight for each mean")
    if full:
        stream.expect("<INV_COVARS>")
        whiteners = _read_whiteners(stream, *linear.shape)
        factors = np.linalg.inv(whiteners)
        covariances = factors @ factors.mT
        means = (covariances @ linear[..., None])[..., 0]
        ubm = KaldiUbm(weights, means, covariances.diagonal(axis1=1, axis2=2), whiteners)
    else:
        stream.expect("<INV_VARS>")
        precisions = stream.matrix().astype(float)
        if precisions.shape != linear.shape or precisions.min() < 1e-30:
            raise stream.error("not one positive variance for each mean")
        ubm = KaldiUbm(weights, linear / precisions, 1 / precisions, None)
    stream.expect("</FullGMM>" if full else "</DiagGMM>")
    stream.finish()
    return ubm


def read_extractor(path: str | Path) -> KaldiExtractor:
    """`final.ie`."""
    stream = ModelStream(path, "a Kaldi i-vector extractor")
    stream.expect("<IvectorExtractor>")
    stream.expect("<w>")
    if stream.matrix().size:
        raise SreError(
            f"{path} was trained with --use-weights=true, which is not supported: train an "
            "extractor with --use-weights=false, as Kaldi's recipes do"
        )
    stream.expect("<w_vec>")
    stream.vector()  # mixture weights, which extraction does not use
    stream.expect("<M>")
    loadings = [stream.matrix() for _ in range(stream.size())]
    if len({matrix.shape for matrix in loadings}) != 1 or not loadings[0].size:
        raise stream.error("matrices that are empty or differ in size")
    stream.expect("<SigmaInv>")
    whiteners = _read_whiteners(stream, len(loadings), len(loadings[0]))
    stream.expect("<IvectorOffset>")
    offset = stream.number()
    stream.expect("</IvectorExtractor>")
    stream.finish()
    # Kaldi keeps no means: its prior is centred on (offset, 0, 0, ...), which it subtracts again.
    means = offset * np.array([matrix[:, 0] for matrix in loadings], float)
    return KaldiExtractor(means, loadings, whiteners)


def read_plda(path: str | Path) -> KaldiPlda:
    stream = ModelStream(path, "a Kaldi PLDA model")
    stream.expect("<Plda>")
    mean, transform, between = stream.vector(), stream.matrix(), stream.vector()
    if not len(mean) or transform.shape != (len(between), len(mean)) or between.min() < 0:
        raise stream.error("sizes that disagree, or a negative variance")
    stream.expect("</Plda>")
    stream.finish()
    return KaldiPlda(mean, transform, between)


def read_vector(path: str | Path) -> Array:
    """`mean.vec`."""
    stream = ModelStream(path, "a Kaldi vector")
    vector = stream.vector()
    stream.finish()
    return vector


def read_matrix(path: str | Path) -> Array:
    """`transform.mat`."""
    stream = ModelStream(path, "a Kaldi matrix")
    matrix = stream.matrix()
    stream.finish()
    return matrix


def read_options(path: str | Path) -> dict[str, str]:
    """A file such as `mfcc.conf`: `--name=value` on each line, and comments after `#`."""
    if not Path(path).exists() or Path(path).is_dir():  # /dev/null serves as an empty file
        raise SreError(f"{path}: no such file, which should hold Kaldi options")
    try:
        lines = Path(path).read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise SreError(f"{path} is not UTF-8 text: name a file of --name=value lines") from None
    options = {}
    for number, line in enumerate(lines, 1):
        name, _, value = (part.strip() for part in line.partition("#")[0].partition("="))
        if name.startswith("--") and len(f"{name}={value}".split()) == 1:
            options[name.removeprefix("--")] = value
        elif name or value:
            raise SreError(f"{path}, line {number}: write one --name=value on each line")
    return options


def _read_whiteners(stream: ModelStream, components: int, features: int) -> Array:
    precisions = np.array([stream.symmetric(features) for _ in range(components)])
    try:
        return np.linalg.cholesky(precisions).mT
    except np.linalg.LinAlgError:
        raise stream.error("a covariance that is not positive definite") from None
