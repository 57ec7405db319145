"""The detectors that are trained beforehand: a pair of mixtures, and a small network.

Both read a description of a 40 ms block and its neighbours: how far each mel band stands above its
noise floor and how fast it changes, and for the network also the spectrum's shape. None of that
depends on the level.
"""

import math
import warnings
from collections.abc import Iterator

import numpy as np

from sre.core.errors import SreError
from sre.core.linalg import descending_eigh
from sre.core.model import Array, Model
from sre.frontend.sad.decisions import viterbi
from sre.frontend.sad.energy import noise_floors
from sre.frontend.sad.voice import VoiceDetector
from sre.gmm.mixture import Gmm

BLOCK = 4  # frames
NEIGHBOURS = np.array([-12, -8, -5, -3, -2, -1, 0, 1, 2, 3, 5, 8, 12])  # blocks
STRETCH = 750  # blocks, at most, that share their noise floors
GMM_INPUT = np.s_[:, 3:10, :30]  # the nearer blocks, without the shape
GMM_FEATURES, GMM_COMPONENTS = 24, 64
HIDDEN = (96, 32)


class SadModel(Model, frozen=True, tag="SadModel", omit_defaults=True):
    projection: Array  # of the nearer blocks, to the mixtures' features
    speech: Gmm
    other: Gmm
    weights: tuple[Array, ...]  # of the network's layers
    biases: tuple[Array, ...]
    voice: VoiceDetector | None = None  # unwritten if absent, or a system's digest would change

    def voice_detector(self) -> VoiceDetector:
        if self.voice is None:
            raise SreError("this file has only gmm and mlp: add voice with sre train-sad --from")
        return self.voice

    def gmm_sad(self, bands: Array) -> Array:
        """The speech frames of (filters, frames) energies."""
        pieces = [_near(rows) @ self.projection for rows in describe(bands)]
        features = np.vstack([self.projection[:0], *pieces])
        ratios = self.speech.log_likelihood(features) - self.other.log_likelihood(features)
        return _by_frame(viterbi(np.clip(ratios, -5, 5), switch=5), bands)

    def mlp_sad(self, bands: Array) -> Array:
        return _by_frame(viterbi(self._log_odds(bands), switch=3), bands)

    def voice_share(self, bands: Array, speech: Array) -> float:
        """The share of the `speech` frames that lie in runs of what is clearly a voice."""
        voice = _by_frame(viterbi(self._log_odds(bands) - 1, switch=5), bands)
        return float(voice[speech].mean()) if speech.any() else 0.0

    def _log_odds(self, bands: Array) -> Array:
        return np.concatenate([[], *map(self._forward, describe(bands))])

    def _forward(self, rows: Array) -> Array:
        values = rows.reshape(len(rows), -1)
        for weights, biases in zip(self.weights[:-1], self.biases, strict=False):
            values = np.maximum(values @ weights + biases, 0)
        return (values @ self.weights[-1] + self.biases[-1])[:, 0]


def describe(bands: Array) -> Iterator[Array]:
    """(blocks, neighbours, features) for each stretch of the (filters, frames) energies."""
    count = bands.shape[1]
    length = BLOCK * math.ceil(count / BLOCK / (count // (BLOCK * STRETCH) + 1)) or 1
    for start in range(0, count, length):
        stretch = bands[:, start : start + length]
        floors = noise_floors(stretch)[:, None]
        blocks = math.ceil(stretch.shape[1] / BLOCK)
        # One frame more than whole blocks, for the change across the last.
        stretch = stretch.take(np.arange(blocks * BLOCK + 1), axis=1, mode="clip") + 0.3 * floors
        levels = np.log(stretch / floors) / 4
        change = np.abs(np.diff(levels))
        shape = stretch[::2] + stretch[1::2]
        shape = np.log(shape / shape.sum(axis=0) + 1e-5) / 4 + 1
        per_frame = np.vstack([levels[:, :-1], 2 * (change[::2] + change[1::2]), shape[:, :-1]])
        pooled = per_frame.reshape(-1, blocks, BLOCK) @ np.full(BLOCK, 1 / BLOCK, np.float32)
        yield pooled.T.copy().take(np.arange(blocks)[:, None] + NEIGHBOURS, axis=0, mode="clip")


def fit_sad(rows: Array, speech: Array, *, epochs: int = 12) -> SadModel:
    """Train both detectors on blocks from `describe`, and whether each is speech."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier

    from sre.gmm.training import fit_gmm

    values, vectors = descending_eigh(np.cov(_near(rows[:: len(rows) // 50000 + 1]).T))
    projection = (vectors / np.sqrt(values.clip(1e-6)))[:, :GMM_FEATURES].astype(np.float32)
    features = np.vstack([_near(piece) @ projection for piece in np.array_split(rows, 16)])
    components = min(GMM_COMPONENTS, min(speech.sum(), (~speech).sum()) // 200 + 1)
    voice, other = (fit_gmm(features[side], components) for side in (speech, ~speech))

    network = MLPClassifier(HIDDEN, alpha=0.01, batch_size=min(512, len(rows)), random_state=0)
    network.set_params(max_iter=epochs, learning_rate_init=0.002, warm_start=True)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        network.fit(rows.reshape(len(rows), -1), speech)
        network.set_params(max_iter=epochs // 4 + 1, learning_rate_init=0.0002)
        network.fit(rows.reshape(len(rows), -1), speech)
    return SadModel(projection, voice, other, tuple(network.coefs_), tuple(network.intercepts_))


def _near(rows: Array) -> Array:
    return rows[GMM_INPUT].reshape(len(rows), -1)


def _by_frame(decisions: Array, bands: Array) -> Array:
    return np.repeat(decisions, BLOCK)[: bands.shape[1]]
