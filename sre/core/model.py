"""The two kinds of record that go into model files."""

import reprlib

import msgspec
import numpy as np

Array = np.ndarray


class Settings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A table of a settings file. `None` leaves a size to be chosen from the data."""


class Model(
    msgspec.Struct,
    frozen=True,
    eq=False,
    dict=True,
    tag=True,
    tag_field="kind",
    forbid_unknown_fields=True,
):
    """What training returns. Fields are arrays, plain values, settings or other models.

    A file knows a model by its `tag` and each field by its name, so a renamed field keeps the
    stored name with `msgspec.field(name=...)`. Tables derived from the fields belong in a
    `functools.cached_property`, which is neither saved nor sent to workers.
    """

    def __repr__(self) -> str:
        fields = (f"{name}={_outline(getattr(self, name))}" for name in self.__struct_fields__)
        return f"{type(self).__name__}({', '.join(fields)})"


def stored_name(kind: type[Model]) -> str:
    return str(kind.__struct_config__.tag)


def _outline(value: object) -> str:
    """An array by its shape and a record by its kind, since whole they would fill many screens."""
    if isinstance(value, np.ndarray):
        return f"{value.dtype}{list(value.shape)}"
    if isinstance(value, msgspec.Struct):
        name = getattr(value, "name", None)
        return f"{type(value).__name__}({f'{name!r}, ' if name else ''}...)"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_outline, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!r}: {_outline(it)}" for key, it in value.items()) + "}"
    return reprlib.repr(value)
