"""Scores and labels that come as bare arrays, in one order."""

import numpy as np
from numpy.typing import ArrayLike

from sre.core.errors import SreError, examples
from sre.core.model import Array
from sre.core.trials import Trials
from sre.io.tables.trials_layout import label_of


def key_from_labels(labels: ArrayLike) -> Trials:
    """A key without ids. Labels are booleans, 1 and 0, 1 and -1, or words such as `target`."""
    array = np.asarray(labels).reshape(-1)
    values, codes = np.unique(
        array.astype(str) if array.dtype == object else array, return_inverse=True
    )
    words = [str(it).removesuffix(".0") for it in values]
    meanings = [label_of(word) for word in words]
    if None in meanings or {"0", "-1"} <= set(words):
        raise SreError(
            "the labels must be true for targets and false for non-targets, not "
            f"{examples(words)}: give the scores first, then the labels"
        )
    return Trials([""], [""] * len(array), targets=np.array(meanings, bool)[codes])


def has_ids(key: Trials) -> bool:
    return key.models != [""]


def scores_in_order(scores: ArrayLike, key: Trials, name: str) -> Array:
    """(trials,) floats."""
    try:
        values = np.asarray(scores, float).reshape(-1)
    except (TypeError, ValueError) as error:
        raise SreError(f"{name} must be numbers, a file or `Scores`: {error}") from error
    if len(values) != len(key):
        raise SreError(f"{name}: {len(values)} scores for {len(key)} labels: give one for each")
    return values
