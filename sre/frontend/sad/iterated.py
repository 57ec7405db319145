"""The detector that learns speech and noise from the recording itself."""

import numpy as np

from sre.core.model import Array
from sre.frontend.cepstra import mel_cepstra
from sre.frontend.contours import moving_average, quantiles
from sre.frontend.sad.decisions import viterbi
from sre.frontend.sad.energy import LOUD, QUIET, noise_floors
from sre.gmm.mixture import Gmm
from sre.gmm.training import fit_gmm

CEPSTRA = 6
SEED_SHARE = 0.1
FRAMES_A_COMPONENT = 40
MOST_FRAMES = 4000  # that a model is fitted to
LEAST_CONTRAST_DB = 4.0  # two models would split even steady noise in two


def iterated_gmm_sad(
    bands: Array, decibels: Array, *, components: int = 16, iterations: int = 3
) -> Array:
    """Two mixtures start from the loudest and the quietest tenth of the frames. Each iteration
    fits them to the last Viterbi segmentation. Short cuts get fewer `components`."""
    level = moving_average(decibels, 2)
    noise, loud = quantiles(level, QUIET, LOUD)
    if loud - noise < LEAST_CONTRAST_DB:
        return np.zeros(len(level), bool)
    cepstra = mel_cepstra(bands / noise_floors(bands)[:, None], CEPSTRA, floor=1e-2)
    features = np.column_stack([level, cepstra[:, 1:]]).astype(np.float32)
    low, high = quantiles(level, SEED_SHARE, 1 - SEED_SHARE)
    speech, other = level >= high, level <= low
    for _ in range(iterations):
        voice, background = (_fit(features[rows], components) for rows in (speech, other))
        ratios = voice.log_likelihood(features) - background.log_likelihood(features)
        speech = viterbi(np.clip(ratios, -5, 5), switch=15)
        other = ~speech & (level < (noise + loud) / 2)  # or it would drift into the speech
        if not (speech.any() and other.any()):
            break
    return speech


def _fit(frames: Array, components: int) -> Gmm:
    frames = frames[:: len(frames) // MOST_FRAMES + 1]
    return fit_gmm(frames, min(components, len(frames) // FRAMES_A_COMPONENT + 1), iterations=2)
