"""The one trial interface."""

from typing import Annotated

import msgspec

from sre.core.groups import Groups
from sre.core.model import Array, Model
from sre.core.vectors import Vectors

Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
Where = dict[str, str | tuple[str, ...]]  # picks rows by label, as `Vectors.where` does


class Backend(Model, frozen=True):
    """Turns models and tests into rows whose comparison is the score."""

    @property
    def models_compete(self) -> bool:
        """Whether a model's row may depend on the other models.

        If so, the driver enrols them all, however few the trials name.
        """
        return True

    @property
    def slow_to_enrol(self) -> bool:
        """Whether a model's row takes so long to make that a speaker file should keep it."""
        return False

    def model_rows(self, cuts: Vectors, models: Groups) -> Array:
        """A row for each model, in the order of `models.names`.

        Models that compete come in one call. Zeros at the end of a row must change no score.
        """
        raise NotImplementedError

    def test_rows(self, tests: Vectors) -> Array:
        """A row for each test, which depends on no other test."""
        raise NotImplementedError

    def compare(self, models: Array, tests: Array) -> Array:
        """(models, tests) scores."""
        return models @ tests.T
