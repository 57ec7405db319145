"""Models that are enrolled once, and then meet tests a block at a time."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sre.backends.base import Backend
from sre.core.groups import Groups
from sre.core.model import Array
from sre.core.parallel import blocks, workers
from sre.core.trials import Trials
from sre.core.vectors import Vectors
from sre.scoring.driver import Comparison, Places, score_trials
from sre.scoring.normalisation import Moments, Normaliser
from sre.scoring.shared_domain import SharedDomain

KeptRows = Mapping[str, Array]  # of models that were enrolled before, by name

NUMBERS_AT_ONCE = 1 << 23  # of enrolment vectors, which a back-end copies several times


@dataclass(frozen=True, eq=False)
class Panel:
    """Models that one back-end enrolled together, such as those of one gender."""

    names: list[str]
    normaliser: Normaliser
    rows: Array
    moments: Moments | None
    shared: SharedDomain | None
    domains: Array | None  # the models' rows in `shared`

    @classmethod
    def of(
        cls,
        normaliser: Normaliser,
        cuts: Vectors,
        models: Groups,
        kept: KeptRows,
        shared: SharedDomain | None,
    ) -> Panel:
        """Enrols `models`, whose cuts are as the back-end expects them."""
        rows = _model_rows(normaliser.backend, cuts, models, kept)
        domains = models.means(shared.rows(cuts.array)) if shared else None
        return cls(models.names, normaliser, rows, normaliser.model_moments(rows), shared, domains)

    def against(self, tests: Vectors) -> Comparison:
        """The normalised scores of any of these models and tests."""
        test_rows = self.normaliser.backend.test_rows(tests)
        compare = self.normaliser.comparison(self.rows, self.moments, test_rows)
        if self.shared is None or self.domains is None:
            return compare
        own, theirs = self.domains, self.shared.rows(tests.array)
        return lambda models, tests: compare(models, tests) - own[models] @ theirs[tests].T


@dataclass(frozen=True, eq=False)
class ModelRows:
    """What `Scorer.enrol` returns."""

    panels: list[Panel]
    align: Callable[[Vectors], Vectors]  # checks tests, and takes them to the back-end's domain

    def score(self, tests: Vectors, trials: Trials) -> Array:
        """(trials,) float32, for any of the models. `tests` are in the order of `trials.tests`."""
        with workers():
            return score_trials(self._comparison(trials.models, self.align(tests)), trials)

    def row(self, name: str) -> Array:
        """One model's, to keep for a later `Scorer.enrol`."""
        panel, row = self._homes[name]
        return self.panels[panel].rows[row]

    @cached_property
    def _homes(self) -> dict[str, tuple[int, int]]:
        """Each model's panel, and its row there."""
        return {
            name: (at, row)
            for at, panel in enumerate(self.panels)
            for row, name in enumerate(panel.names)
        }

    def _comparison(self, names: list[str], tests: Vectors) -> Comparison:
        if self.panels[0].names == names:
            return self.panels[0].against(tests)
        panel_of, row_of = np.array([self._homes[name] for name in names]).T
        comparisons = {at: self.panels[at].against(tests) for at in np.unique(panel_of)}

        def compare(models: Places, tests: Places) -> Array:
            panel, rows = panel_of[models], row_of[models]
            pieces = [comparisons[at](rows[panel == at], tests) for at in np.unique(panel)]
            return np.concatenate(pieces)[np.argsort(np.argsort(panel, kind="stable"))]

        return compare


def _model_rows(backend: Backend, cuts: Vectors, models: Groups, kept: KeptRows) -> Array:
    if backend.models_compete or (cuts.array.size <= NUMBERS_AT_ONCE and not kept):
        return backend.model_rows(cuts, models)
    rows = np.empty((len(models), 0), np.float32)

    def put(places: Array | int, piece: Array) -> None:
        nonlocal rows
        if piece.shape[-1] > rows.shape[1]:
            rows, narrower = np.zeros((len(models), piece.shape[-1]), np.float32), rows
            rows[:, : narrower.shape[1]] = narrower
        rows[places, : piece.shape[-1]] = piece

    is_kept = np.array([name in kept for name in models.names])
    for place in np.flatnonzero(is_kept).tolist():
        put(place, kept[models.names[place]])
    missing = np.flatnonzero(~is_kept)
    for at in blocks(len(missing), max(1, NUMBERS_AT_ONCE * len(models) // cuts.array.size)):
        places = missing[at]
        own = np.isin(models.index, places)
        some = Groups([models.names[it] for it in places], places.searchsorted(models.index[own]))
        put(places, backend.model_rows(cuts.take(own), some))
    return rows
