"""Which training cuts calibrate, where vectors are too long to keep them all."""

from itertools import chain, zip_longest

import numpy as np

from sre.core.model import Array
from sre.core.vectors import Vectors
from sre.scoring.crossfit import quietly
from sre.scoring.held_out import FEWEST_SPEAKERS, Speaker, families, sources, trial_speakers

MOST_SPEAKERS = 200


def calibration_sample(cuts: Vectors, most: int) -> Array:
    """A mask of about `most` rows, even over the speakers who give trials and their sessions."""
    if len(cuts) <= most:
        return np.ones(len(cuts), bool)
    mask, speakers = np.zeros(len(cuts), bool), sampled_speakers(cuts)
    if len(speakers) < FEWEST_SPEAKERS:
        mask[np.linspace(0, len(cuts) - 1, most).astype(int)] = True
        return mask
    for speaker in speakers:
        in_turn = filter(None, chain.from_iterable(zip_longest(*speaker.sessions)))
        mask[list(chain.from_iterable(in_turn))[: -(-most // len(speakers))]] = True
    return mask


def trial_speaker_names(cuts: Vectors) -> list[str]:
    return [speaker.name for speaker in sampled_speakers(cuts)]


def sampled_speakers(cuts: Vectors) -> list[Speaker]:
    with quietly():  # calibration itself warns of what the speakers lack
        speakers = trial_speakers(cuts, families(cuts.label("speaker"), sources(cuts)))
    return speakers[:: max(-(-len(speakers) // MOST_SPEAKERS), 1)]
