"""The two kinds of record that go into model files."""

import msgspec
import numpy as np

Array = np.ndarray


class Settings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A table of a settings file. `None` leaves a size to be chosen from the data."""


class Model(msgspec.Struct, frozen=True, eq=False, dict=True, tag=True, tag_field="kind"):
    """What training returns. Fields are arrays, plain values, settings or other models.

    The names of classes and fields are part of the file format. Tables derived from the fields
    belong in a `functools.cached_property`, which is neither saved nor sent to workers.
    """
