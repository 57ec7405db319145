"""Calibration and fusion of any toolkit's score files."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sre.core.errors import SreError, examples
from sre.core.model import Array
from sre.core.trials import Scores, Trials
from sre.core.vectors import Vectors, label_columns
from sre.evaluation.join import align
from sre.io.data import read_data
from sre.io.ids import path_id
from sre.io.tables.dialect import find_separator, has_fields, split_cells
from sre.io.tables.rows import heading, reading
from sre.io.tables.scores import read_scores
from sre.io.tables.trials_layout import TITLE_LINES
from sre.io.tables.vector_csv_layout import ID_COLUMN
from sre.scoring.calibration import CalibrationSettings, Calibrator, fit_calibrator
from sre.scoring.measures import CUTS

log = logging.getLogger(__name__)

STRANGE_SCALE = 4.0  # in spreads of the fitted scores
UNKNOWN = {"na", "n/a", "nan", "-"}


class Cuts(NamedTuple):
    """What is known about the cuts of the two sides."""

    enroll: Vectors | None = None
    test: Vectors | None = None

    @property
    def columns(self) -> tuple[str, ...]:
        names = {name for side in self if side for name in (*side.labels, *side.quality)}
        return (*sorted(names - {"speaker"}), CUTS)

    def of(self, trials: Trials) -> Cuts:
        """One table serves both sides, and may have rows for the tests alone."""
        if self.enroll and self.test and self.enroll.ids is self.test.ids:
            models = {*self.enroll.ids, *self.enroll.label("speaker")}
            return Cuts(None, self.test) if models.isdisjoint(trials.models) else self
        return self


NO_MEASURES = Cuts()


def fit_on_files(
    settings: CalibrationSettings,
    paths: Sequence[str | Path],
    key: Trials,
    cuts: Cuts = NO_MEASURES,
) -> tuple[Calibrator, Scores]:
    """The calibration of one file or the fusion of several, and its ratios for the key."""
    cuts = cuts.of(key)
    part_scores = [align(read_scores(path), key, source=str(path)) for path in paths]
    calibrator = fit_calibrator(settings, part_scores, key, *cuts)
    assert key.targets is not None
    for path, scores in zip(paths, part_scores, strict=True):
        if np.median(scores[key.targets]) < np.median(scores[~key.targets]):
            raise SreError(
                f"{path}: targets score lower than non-targets: if these are distances, negate "
                "them; if not, check the key"
            )
    return calibrator, Scores(key, calibrator.apply(part_scores, *cuts, key), calibrated=True)


def apply_to_files(
    calibrator: Calibrator, paths: Sequence[str | Path], cuts: Cuts = NO_MEASURES
) -> Scores:
    """Log likelihood ratios for the trials of the first file, in its order."""
    first = read_scores(paths[0])
    trials, part_scores = first.trials, [first.values]
    if not trials.models:
        trials = Trials([""], [""] * len(first))  # bare scores are joined by their line
    for path in paths[1:]:
        part_scores.append(align(read_scores(path), trials, source=str(path), key=str(paths[0])))
    llrs = calibrator.apply(part_scores, *cuts.of(trials), trials)
    for path, curve, scores in zip(paths, calibrator.curves, part_scores, strict=True):
        spread = np.sqrt(np.mean((scores - curve.centre) ** 2)) / curve.spread
        if len(scores) > 100 and not 1 / STRANGE_SCALE < spread < STRANGE_SCALE:
            log.warning(
                "%s is on another scale than the scores that were fitted in its place: are these "
                "the same systems, in the same order?",
                path,
            )
    return Scores(first.trials, llrs, calibrated=True)


def read_cuts(enroll: str | Path | None, test: str | Path | None) -> Cuts:
    """The measures that vectors carry, or the labels of data directories."""

    def read(source: str | Path) -> Vectors:
        data = read_data(source, allow_pipes=True)  # no audio is loaded, so no command is run
        if isinstance(data, Vectors):
            return data
        return _without_vectors([it.id for it in data], label_columns([it.labels for it in data]))

    return Cuts(*(read(source) if source else None for source in (enroll, test)))


def read_measures(path: str | Path) -> Cuts:
    """The enrolment and the test cuts of a table with a header.

    The ids are under `id` or the like, or else in the first column.
    A column `model` names the model that a cut enrols. The others are measures.
    """
    with reading(path):
        lines = list(filter(has_fields, Path(path).read_text(encoding="utf-8-sig").splitlines()))
        separator = find_separator(lines)
        table = [split_cells(line, separator) for line in lines]
    for at, row in enumerate(table[:TITLE_LINES]):
        if places := [it for it, name in enumerate(row) if ID_COLUMN.fullmatch(heading(name))]:
            table = [[*it[places[0] :], *it[: places[0]]] for it in table[at:]]
            break
    if len(table) < 2 or len(table[0]) < 2:
        raise SreError(f"{path}: expected a header such as `id,duration,snr`, then a row a cut")
    header, *rows = table
    if ragged := [row[0] for row in rows if len(row) != len(header)]:
        raise SreError(
            f"{path}: the header has {len(header)} fields, unlike the rows of {examples(ragged)}: "
            "write NA for an unknown value"
        )
    labels = {
        name.lower(): np.array(["" if it.lower() in UNKNOWN else it for it in column])
        for name, *column in list(zip(*table, strict=True))[1:]
        if name
    }
    ids = [path_id(row[0]) for row in rows]
    models = labels.pop("model", np.full(len(ids), ""))
    if repeats := [it for (it, _), n in Counter(zip(ids, models, strict=True)).items() if n > 1]:
        raise SreError(f"{path}: more than one row for {examples(repeats)}: keep one of each")
    labels.pop("speaker", None)
    test = _without_vectors(ids, labels)
    return Cuts(replace(test, labels={**labels, "speaker": models}), test)


def require_measures(names: Sequence[str], cuts: Cuts) -> None:
    if unknown := [name for name in names if name not in cuts.columns]:
        raise SreError(
            f"no cut has the measure {examples(unknown)} (there are {', '.join(cuts.columns)}): "
            "supply it with --measures, or with --enroll and --test"
        )


def _without_vectors(ids: list[str], labels: dict[str, Array]) -> Vectors:
    return Vectors(ids, np.empty((len(ids), 0), np.float32), labels)
