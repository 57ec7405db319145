"""The `cluster` job: cuts without labels to a speaker's name for each."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from sre.core.errors import SreError
from sre.core.linalg import unit_rows
from sre.core.model import Array
from sre.core.trials import Trials
from sre.core.vectors import Vectors
from sre.diarization.piles import group_rows
from sre.diarization.space import LONGEST, voice_rows
from sre.diarization.talkers import in_order_of_appearance
from sre.system.diarizer import is_foreign
from sre.system.enrolment import Enrolment
from sre.system.part import Part, join_parts, require_scorers, split_parts
from sre.system.sources import Cuts, Reader, shared_parts
from sre.system.streams import FailOrSkip, require_on_bad, stream

if TYPE_CHECKING:
    from sre.system.system import System

SAMPLE = 200  # cuts whose ratios show what a cosine means in this pile
STRANGERS = -1.0  # a lower log ratio can be believed, since a shared domain raises ratios


def cluster_each(
    system: System,
    data: Any,
    *,
    speakers: int | None = None,
    on_bad: FailOrSkip = "fail",
    jobs: int | None = None,
    scheduler: str | None = None,
    allow_pipes: bool = False,
) -> Iterator[tuple[str, str]]:
    """Each cut's id with a name for its speaker. `speakers` is their number, if it is known."""
    require_on_bad(on_bad)

    def job(faults: list[str]) -> Iterator[tuple[str, str]]:
        with Reader(system, allow_pipes) as reader:
            cuts = reader.tests(data)
            if speakers is not None and not 1 <= speakers <= len(cuts):
                raise SreError(f"--speakers is from 1 to the {len(cuts)} cuts, not {speakers}")
            ids, groups = _grouped(reader, cuts, speakers, faults)
        digits = len(str(groups.max(initial=0) + 1))
        for name, group in zip(ids, in_order_of_appearance(groups), strict=True):
            yield name, f"speaker{group + 1:0{digits}}"

    return stream(job, on_bad, jobs, scheduler)


def _grouped(
    reader: Reader, cuts: Cuts, count: int | None, faults: list[str]
) -> tuple[list[str], Array]:
    """The usable cuts and their groups. Of their vectors, only the rows and a sample are kept."""
    system = reader.system
    if not isinstance(cuts, list) and is_foreign(system, cuts.cuts):
        return cuts.cuts.ids, group_rows(voice_rows(None, cuts.take()), count, centred=False)
    require_scorers(system.parts)
    parts = grouping_parts(shared_parts(system.parts, cuts))
    ids: list[str] = []
    pieces, sample, stride = [], [], 1 + len(cuts) // SAMPLE
    for block in reader.test_blocks(parts, cuts, 512, faults):
        own = split_parts(block, system.parts)
        vectors = [own[part.name] for part in parts]
        pieces.append(pile_rows(parts, vectors))
        sample.append(join_parts(vectors).take(slice(-len(ids) % stride, None, stride)))
        ids += block.ids
    if not ids:
        return ids, np.empty(0, int)
    rows = np.concatenate(pieces)
    least = _least_cosine(system, parts, Vectors.concatenate(sample), rows[::stride])
    return ids, group_rows(rows, count, least_cosine=least)


def grouping_parts(parts: Sequence[Part]) -> list[Part]:
    """Supervectors are left out, unless there is nothing else."""
    return [part for part in parts if part.dimension <= LONGEST] or list(parts[:1])


def pile_rows(parts: Sequence[Part], vectors: Sequence[Vectors]) -> Array:
    """The parts' rows side by side, at length 1. A network counts as much as all the others."""
    weights = [max(len(parts) - 1, 1) ** 0.5 if part.windows else 1.0 for part in parts]
    rows = (voice_rows(part.scorer, own) for part, own in zip(parts, vectors, strict=True))
    return unit_rows(np.hstack([weight * own for weight, own in zip(weights, rows, strict=True)]))


def _least_cosine(system: System, parts: list[Part], sample: Vectors, rows: Array) -> float:
    """The cosine that as many pairs fall short of as the calibration takes for strangers."""
    needs_gender = any(part.scorer and part.scorer.gender_dependent for part in parts)
    if system.calibrator is None or needs_gender or len(sample) < 2:
        return -1.0
    names = [it.name for it in system.parts]
    calibrator = system.calibrator.for_parts([names.index(part.name) for part in parts])
    cuts = replace(sample, labels={**sample.labels, "speaker": np.array(sample.ids)})
    llrs = Enrolment(parts, calibrator, cuts, cuts.ids).score(cuts, Trials(cuts.ids, cuts.ids))
    pairs = np.triu_indices(len(cuts), 1)
    strangers = np.sum(llrs.reshape(len(cuts), -1)[pairs] < STRANGERS)
    return float(np.sort((rows @ rows.T)[pairs])[strangers - 1]) + 1e-4 if strangers else -1.0
