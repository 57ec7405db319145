"""Tiny random Kaldi systems, written as Kaldi writes them, and its arithmetic taken literally."""

import struct

import numpy as np
from scipy.special import softmax
from scipy.stats import multivariate_normal

OFFSET = 20.0


class Packed:
    def __init__(self, square):
        self.rows = [row[: at + 1] for at, row in enumerate(square)]


def serialise(*items, binary=True):
    return (b"\0B" if binary else b"") + b"".join(map(_binary if binary else _text, items))


def _binary(item):
    if isinstance(item, str):
        return f"{item} ".encode()
    if isinstance(item, int):
        return struct.pack("<bi", 4, item)
    if isinstance(item, float):
        return struct.pack("<bd", 8, item)
    if isinstance(item, Packed):
        kind, values, shape = "P", np.concatenate(item.rows), [len(item.rows)]
    else:
        kind, values, shape = "VM"[item.ndim - 1], item, item.shape
    token = ("F" if values.dtype == np.float32 else "D") + kind
    return b"".join(map(_binary, (token, *shape))) + values.tobytes()


def _text(item):
    if isinstance(item, str | int | float):
        return f"{item} ".encode()
    rows = item.rows if isinstance(item, Packed) else item if item.ndim == 2 else [item]
    start = "\n  " if isinstance(item, Packed) or item.ndim == 2 else " "
    body = "".join(start + " ".join(map(str, row)) for row in rows)
    return f" [{body} ]\n".encode()


class KaldiSystem:
    def __init__(self, seed=0, components=8, features=6, rank=5, reduced=3, spread=3.0):
        random = np.random.default_rng(seed)

        def covariances():
            factors = random.standard_normal((components, features, 2 * features))
            return spread**2 * factors @ factors.mT / features

        self.weights = random.dirichlet(np.full(components, 5))
        self.means = spread * random.standard_normal((components, features))
        self.covariances, self.residuals = covariances(), covariances()
        self.variances = self.covariances.diagonal(axis1=1, axis2=2)
        self.projections = 0.3 * random.standard_normal((components, features, rank))
        self.projections[:, :, 0] = self.means / OFFSET
        self.centre = 0.2 * random.standard_normal(rank)
        self.lda = random.standard_normal((reduced, rank + 1))
        self.plda = {
            size: (
                0.1 * random.standard_normal(size),
                random.standard_normal((size, size)),
                random.uniform(0, 5, size),
            )
            for size in (rank, reduced)
        }

    def files(self):
        """What each file holds."""
        precisions = np.linalg.inv(self.covariances)
        linear = (precisions @ self.means[..., None])[..., 0]
        weights = self.weights.astype("f4")
        start = "<GCONSTS>", 0 * weights, "<WEIGHTS>", weights
        (rank, whole), (_, reduced) = self.plda.items()
        return {
            "final.dubm": [
                *("<DiagGMM>", *start),
                *("<MEANS_INVVARS>", (self.means / self.variances).astype("f4")),
                *("<INV_VARS>", (1 / self.variances).astype("f4"), "</DiagGMM>"),
            ],
            "final.ubm": [
                *("<FullGMM>", *start, "<MEANS_INVCOVARS>", linear.astype("f4")),
                *("<INV_COVARS>", *map(Packed, precisions.astype("f4")), "</FullGMM>"),
            ],
            "final.ie": [
                *("<IvectorExtractor>", "<w>", np.zeros((0, 0)), "<w_vec>", self.weights),
                *("<M>", len(weights), *self.projections),
                *("<SigmaInv>", *map(Packed, np.linalg.inv(self.residuals))),
                *("<IvectorOffset>", OFFSET, "</IvectorExtractor>"),
            ],
            "mean.vec": [self.centre],
            "linear.mat": [self.lda[:, :rank].astype("f4")],
            "affine.mat": [self.lda.astype("f4")],
            "whole.plda": ["<Plda>", *whole, "</Plda>"],
            "reduced.plda": ["<Plda>", *reduced, "</Plda>"],
        }

    def write(self, folder, *, binary=True):
        folder.mkdir(exist_ok=True)
        for name, items in self.files().items():
            (folder / name).write_bytes(serialise(*items, binary=binary))
        return folder

    def posteriors(self, frames, *, full, selected=20, min_post=0.025):
        def scores(covariances):
            pairs = zip(self.means, covariances, strict=True)
            densities = [multivariate_normal(*pair).logpdf(frames) for pair in pairs]
            return np.column_stack(densities) + np.log(self.weights)

        diagonal = scores(map(np.diag, self.variances))
        final = scores(self.covariances) if full else diagonal
        posteriors = np.zeros_like(final)
        for row, rough, exact in zip(posteriors, diagonal, final, strict=True):
            chosen = np.argsort(-rough)[:selected]
            if not full:
                chosen = chosen[np.exp(rough[chosen] - rough.max()) > min_post]
            row[chosen] = softmax(exact[chosen])
            row[(row < min_post) & (row < row.max())] = 0
            row /= row.sum()
        return posteriors

    def ivector(self, frames, posteriors):
        prior = OFFSET * np.eye(self.projections.shape[2])[0]
        linear, quadratic = prior.copy(), np.eye(len(prior))
        for m, residual, gamma in zip(self.projections, self.residuals, posteriors.T, strict=True):
            linear += m.T @ np.linalg.solve(residual, gamma @ frames)
            quadratic += gamma.sum() * m.T @ np.linalg.solve(residual, m)
        return np.linalg.solve(quadratic, linear) - prior

    def plda_score(self, model, cuts, test, length="expected"):
        mean, transform, psi = self.plda[len(test)]

        def transformed(vector, count):
            vector = transform @ (vector - mean)
            variances = psi + 1 / count if length == "expected" else 1
            return vector * np.sqrt(len(psi) / np.sum(vector**2 / variances)) if length else vector

        model, test = transformed(model, cuts), transformed(test, 1)
        same = multivariate_normal(
            cuts * psi / (cuts * psi + 1) * model, 1 + psi / (cuts * psi + 1)
        )
        return same.logpdf(test) - multivariate_normal(0 * psi, 1 + psi).logpdf(test)
