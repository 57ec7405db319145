"""Audio to vectors, as a scikit-learn transformer."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from sre.core.errors import BadCuts, SreError, examples
from sre.core.model import Array
from sre.core.segment import Segment
from sre.io.data import read_segments
from sre.system.system import System, load


class AudioVectorizer(TransformerMixin, BaseEstimator):
    """Recordings to (recordings, dimension) float32 vectors, as `System.extract` gives them.

    A recording is a path, `(samples, rate)`, a file's bytes or, with `rate`, bare samples. `system`
    is a model or its file, and by default the bundled one. Fitting only loads it, so nothing leaks
    between folds, and a fitted vectorizer keeps it when pickled. `part` is as for `extract`.
    `n_jobs` counts threads as scikit-learn does: one by default, and -1 for every core.

        pipeline = make_pipeline(sre.AudioVectorizer(), StandardScaler(), LogisticRegression())
        cross_val_score(pipeline, files, emotions)
    """

    def __init__(
        self,
        system: System | str | Path | None = None,
        *,
        part: str | None = None,
        rate: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.system, self.part, self.rate, self.n_jobs = system, part, rate, n_jobs

    def fit(self, X: Any = None, y: Any = None) -> AudioVectorizer:
        """Loads the model. It learns nothing from the data."""
        given = self.system
        self.system_ = given if isinstance(given, System) else load(given)
        self.system_.chosen_parts(self.part)
        return self

    def transform(self, X: Any) -> Array:
        """A row for each recording, in order. One without speech is an error."""
        from joblib import effective_n_jobs

        check_is_fitted(self)
        cuts, jobs = list(self._cuts(X)), effective_n_jobs(self.n_jobs)
        try:
            return self.system_.extract(cuts, part=self.part, jobs=jobs).array
        except BadCuts as error:
            raise SreError(f"remove or mend these recordings: {examples(error.faults)}") from None

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """A name for each column."""
        check_is_fitted(self)
        widths = {it.fingerprint: it.dimension for it in self.system_.chosen_parts(self.part)}
        return np.array([f"v{at}" for at in range(sum(widths.values()))], object)

    def _cuts(self, X: Any) -> Iterator[Segment]:
        if isinstance(X, str | bytes | os.PathLike | Mapping):
            raise SreError("X must be a list of recordings, with one for each row")
        rows = X.to_numpy() if hasattr(X, "to_numpy") else X  # a table iterates over its columns
        for at, row in enumerate(rows):
            if isinstance(row, np.ndarray) and row.dtype.kind in "OU":
                row = row[0] if len(row) == 1 else tuple(row)
            if isinstance(row, np.ndarray) and self.rate:
                row = row, self.rate
            elif isinstance(row, np.ndarray) and row.ndim == 1:
                raise SreError(f"X[{at}] is samples without their rate: give rate= in hertz")
            if len(found := read_segments(row)) != 1:
                raise SreError(f"X[{at}] holds {len(found)} recordings: give one for each row")
            yield replace(found[0], id=f"X[{at}]")
