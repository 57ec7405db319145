"""The keys, indexes and scores of BOSARIS and SIDEKIT: matrices of models by tests, in HDF5."""

from pathlib import Path
from typing import Any

import numpy as np

from sre.core.errors import SreError
from sre.core.model import Array
from sre.core.trials import Column, Trials
from sre.io.ids import as_id
from sre.io.tables.columns import recode

HDF5_MAGIC = b"\x89HDF\r\n\x1a\n"
MOST_CELLS = 2**31
_ID_LISTS = [("ID/row_ids", "ID/column_ids"), ("modelset", "segset")]


def read_hdf5(path: str | Path, *, scores: bool) -> tuple[Trials, Array]:
    """The trials that the file's mask selects, and any scores."""
    try:
        import h5py
    except ImportError:
        raise SreError(f"{path} is HDF5: read it after `pip install 'sre[hdf5]'`") from None
    try:
        with h5py.File(path, "r") as file:
            return _read(file, scores)
    except (OSError, ValueError, TypeError, KeyError, RuntimeError, AttributeError) as error:
        wanted = "scores and score_mask" if scores else "trial_mask"
        raise SreError(
            f"cannot read {path} ({str(error)[:100]}): it needs {wanted}, with ID/row_ids and "
            "ID/column_ids or with modelset and segset"
        ) from error


def _read(file: Any, scores: bool) -> tuple[Trials, Array]:
    lists = next((names for names in _ID_LISTS if names[0] in file), _ID_LISTS[0])
    ids = [[as_id(it.decode().strip()) for it in _array(file, name).ravel()] for name in lists]
    shape = len(ids[0]), len(ids[1])

    def matrix(name: str) -> Array:
        array = _array(file, name)
        if array.shape not in (shape, shape[::-1]):
            raise ValueError(f"{name} has the shape {array.shape}, not {shape}")
        return array if array.shape == shape else array.T

    mask = matrix("score_mask" if scores else "trial_mask")
    if not mask.any() or mask.min() < -1 or mask.max() > 1:
        raise ValueError("the mask must select some trials, by 1, -1 and 0")
    chosen = mask != 0
    places = (it.astype(np.int32) for it in np.nonzero(chosen))
    models, tests = (recode(Column(*it), str) for it in zip(ids, places, strict=True))
    targets = mask[chosen] > 0 if mask.min() < 0 else None  # an index has no -1
    trials = Trials(models.values, tests.values, (models.codes, tests.codes), targets)
    used = [{it.values[at] for at in np.unique(it.codes)} for it in (models, tests)]
    values = matrix("scores")[chosen].astype(float) if scores else np.empty(0)
    return trials.among(*used)[0], values


def _array(file: Any, name: str) -> Array:
    if name not in file:
        raise ValueError(f"it has no {name}")
    dataset = file[name]
    if dataset.file != file or dataset.external or dataset.is_virtual:
        raise ValueError(f"{name} lies in another file")
    if dataset.size > MOST_CELLS:
        raise ValueError(f"{name} has over {MOST_CELLS:,} cells, the limit")
    return dataset[()]
