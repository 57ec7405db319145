"""Trial lists and keys: Kaldi's, VoxCeleb's and NIST's, recognised by their content."""

import os
from itertools import chain
from pathlib import Path

import numpy as np

from sre.core.errors import SreError, examples
from sre.core.model import Array
from sre.core.trials import Column, Trials
from sre.io.ids import as_id, path_id
from sre.io.tables.columns import read_blocks, read_columns, recode, write_columns
from sre.io.tables.hdf5 import HDF5_MAGIC, read_hdf5
from sre.io.tables.nist_trials import MODEL_NAME, SIDE, SIDES, TEST_NAME, nist_id, with_sides
from sre.io.tables.rows import reading
from sre.io.tables.sre16_metadata import with_sre16_partitions
from sre.io.tables.trials_layout import find_layout, label_of, plain


def read_trials(path: str | Path) -> Trials:
    """The trials in the file's order, with `targets` if it is a key and its other `columns`."""
    trials = read_listed(path, scores=False)[0]
    return trials if trials.targets is None else with_sre16_partitions(trials, Path(path))


def write_trials(path: str | Path, trials: Trials) -> None:
    """Kaldi's `model test [target|nontarget]`. Other columns are not written."""
    fields: list[Column | Array] = [*id_columns(trials)]
    if trials.targets is not None:
        fields.append(Column(["nontarget", "target"], trials.targets.astype(np.uint8)))
    write_columns(path, fields, " ")


def id_columns(trials: Trials) -> list[Column]:
    return list(map(Column, (trials.models, trials.tests), trials.indices(), strict=True))


def read_listed(path: str | Path, *, scores: bool) -> tuple[Trials, Array]:
    """The trials of a list or a score file, and any scores. Bare scores have no trials."""
    if _is_hdf5(path):
        return read_hdf5(path, scores=scores)
    pieces = read_blocks(path)
    first = next(pieces, b"")
    layout = find_layout(path, first, scores=scores)
    first = first.split(b"\n", layout.shape.skip)[-1]
    fields, numbers = read_columns(path, chain([first], pieces), layout.shape)
    if "model" not in layout.roles:
        return Trials([], []), numbers
    roles = {role: fields[place] for role, place in layout.roles.items() if place in fields}
    columns = {name: _one_spelling(fields[place]) for name, place in layout.others.items()}

    to_id = {"ids": as_id, "paths": path_id, "nist": nist_id}[layout.names]
    models = recode(roles["model"], path_id if layout.names == "paths" else as_id)
    tests = recode(roles["test"], to_id)
    if "side" in roles:
        sides = columns[SIDE] = roles["side"]
        _refuse(path, sides, [it.lower() not in SIDES for it in sides.values], "side a or b")
        tests = with_sides(tests, sides)
    if layout.names != "ids":
        for name, ids, listed in (MODEL_NAME, models, "model"), (TEST_NAME, tests, "test"):
            if ids.values != roles[listed].values:
                columns[name] = roles[listed]
    for ids in models, tests:
        _refuse(path, ids, [not it for it in ids.values], "an id")

    targets = None
    if "label" in roles:
        labels = [label_of(value) for value in roles["label"].values]
        _refuse(path, roles["label"], [it is None for it in labels], "target or nontarget")
        targets = np.array(labels, dtype=bool)[roles["label"].codes]
        if any("known" in plain(value) for value in roles["label"].values):
            columns["targettype"] = roles["label"]
    pairs = models.codes.astype(np.int32), tests.codes.astype(np.int32)
    return Trials(
        models.values, tests.values, pairs, targets, columns, layout.test_heading
    ), numbers


def _is_hdf5(path: str | Path) -> bool:
    if not os.path.isfile(path):  # looking into a pipe would empty it
        return False
    with reading(path), open(path, "rb") as stream:
        return stream.read(len(HDF5_MAGIC)) == HDF5_MAGIC


def _one_spelling(column: Column) -> Column:
    """`Male` and `male` are one partition."""
    first: dict[str, str] = {}
    return recode(column, lambda value: first.setdefault(value.lower(), value))


def _refuse(path: str | Path, column: Column, wrong: list[bool], expected: str) -> None:
    if any(wrong):
        trials = np.flatnonzero(np.array(wrong)[column.codes])
        found = examples(repr(it[:40]) for it, bad in zip(column.values, wrong, strict=True) if bad)
        raise SreError(
            f"{path}: expected {expected} but found {found} in {len(trials)} of the trials, "
            f"first in trial {trials[0] + 1}"
        )
