"""Score files: Kaldi's form, and the submissions of NIST and VoxSRC."""

from pathlib import Path

import numpy as np

from sre.core.errors import SreError
from sre.core.model import Array
from sre.core.trials import Column, Scores, Trials
from sre.io.tables.columns import write_columns
from sre.io.tables.nist_trials import listed_names
from sre.io.tables.trials import id_columns, read_listed

FORMATS = (
    *("kaldi", "sre12", "sre16", "sre18", "sre19", "sre21", "sre24"),
    *("ivector-challenge", "voxceleb", "voxsrc"),
)


def read_scores(path: str | Path) -> Scores:
    """Scores in any of `FORMATS`. Those of the i-vector challenge come with empty trials."""
    scores = Scores(*read_listed(path, scores=True))
    require_finite(scores, str(path))
    return scores


def write_scores(path: str | Path, scores: Scores, format: str = "kaldi") -> None:
    """A submission keeps the order of the trials, and the names and sides of their list.

    `ivector-challenge` alone is sorted by id, and `voxsrc` alone changes the scores.
    """
    trials, values = scores.trials, scores.values
    fields: list[Column | Array]
    if format not in FORMATS:
        raise SreError(f"unknown score format {format!r}: choose one of {', '.join(FORMATS)}")
    if not trials.models:
        write_columns(path, [values], " ")
    elif format == "kaldi":
        write_columns(path, [*id_columns(trials), values], " ")
    elif format == "ivector-challenge":
        if (places := sorted_places(trials)) is None:
            raise SreError(
                f"cannot write {path}: the ivector-challenge format has no ids, so the trials "
                "must be every pair of a model and a test; leave out the trial list"
            )
        ordered = np.empty_like(values)
        ordered[places] = values
        write_columns(path, [ordered], " ")
    elif format in ("voxceleb", "voxsrc"):
        shown = _between_0_and_1(values) if format == "voxsrc" else values
        write_columns(path, [shown, *listed_names(trials, sided=False)], " ")
    elif format == "sre12":
        write_columns(path, [*listed_names(trials, sided=True), values], ",")
    else:
        sided = format not in ("sre21", "sre24")
        fields = [*listed_names(trials, sided=sided), values]
        test = trials.test_heading or ("segment" if format == "sre16" else "segmentid")
        write_columns(path, fields, "\t", ["modelid", test, *["side"] * sided, "LLR"])


def sorted_places(trials: Trials) -> Array | None:
    """Each trial's line in a list sorted by model id and then by test id, as the challenge's is.

    None unless the trials are every pair, once.
    """
    if len(trials) != len(trials.models) * len(trials.tests):
        return None
    models, tests = (
        np.argsort(np.argsort(ids, kind="stable")).astype(np.min_scalar_type(len(trials)))
        for ids in (trials.models, trials.tests)
    )
    starts = models * len(tests)
    if trials.pairs is None:
        return (starts[:, None] + tests).ravel()
    places = starts[trials.pairs[0]] + tests[trials.pairs[1]]
    listed = np.zeros(len(trials), bool)
    listed[places] = True
    return places if listed.all() else None


def _between_0_and_1(values: Array) -> Array:
    """In the same order, with 0 at a half. A logistic would round all large scores to 1."""
    values = values.astype(np.float64)
    return 0.5 + 0.5 * values / (1 + np.abs(values))


def require_finite(scores: Scores, source: str) -> None:
    wrong = np.flatnonzero(~np.isfinite(scores.values))
    if len(wrong):
        raise SreError(
            f"{source}: NaN or infinite scores for {some_trials(scores.trials, wrong)}; "
            "score them again"
        )


def some_trials(trials: Trials, rows: Array) -> str:
    """A count with examples, for a message: `7 trials (a x, a y, b x, ...)`."""
    if trials.models:
        models, tests = trials.take(rows[:3]).indices()
        names = [
            f"{trials.models[m]} {trials.tests[t]}" for m, t in zip(models, tests, strict=True)
        ]
    else:
        names = [f"number {row + 1}" for row in rows[:3]]
    listed = ", ".join(names + ["..."] * (len(rows) > 3))
    return f"{len(rows)} trial{'s' * (len(rows) != 1)} ({listed})"
