"""Scoring that is chosen for one job and needs no training: a plain cosine, and a cohort."""

from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from sre.backends.cosine import PLAIN_COSINE
from sre.core.errors import SreError
from sre.scoring.scorer import Scorer
from sre.system.enrolment import LACKING
from sre.system.part import Part, require_scorers, split_parts
from sre.system.sources import Cuts, Reader, StoredVectors, shared_parts
from sre.system.streams import report_bad_cuts


@dataclass(frozen=True)
class Untrained:
    """False where the model's own scoring, and so its calibration, stands."""

    backend: str | None
    cohort: Any
    top: int

    def __post_init__(self) -> None:
        if self.backend not in (None, "cosine"):
            raise SreError(
                f"only the cosine back-end needs no training: for {self.backend}, make a model "
                "with `sre train DATA --backend NAME`"
            )
        if self.top < 2:
            raise SreError(f"the top of a cohort is two or more cuts, not {self.top}")

    def __bool__(self) -> bool:
        return self.backend is not None or self.cohort is not None

    def parts(self, reader: Reader, cuts: Cuts, tests: Cuts) -> list[Part]:
        """The parts to score with. Those that sit out have no scorer."""
        cohort = None if self.cohort is None else reader.tests(self.cohort)
        parts = reader.system.parts
        if self.backend:
            parts = _cosine(parts, [it for it in (cuts, tests, cohort) if it is not None])
        else:
            require_scorers(parts)
        if cohort is None:
            return parts
        faults: list[str] = []
        (stored,) = reader.vectors(shared_parts(parts, cohort), [cohort], faults)
        impostors = split_parts(report_bad_cuts(stored.take(), faults, "skip"), parts)
        return [
            replace(it, scorer=it.scorer.with_cohort(impostors[it.name], self.top))
            if it.scorer and it.name in impostors
            else replace(it, scorer=None)
            for it in parts
        ]


def _cosine(parts: list[Part], sides: list[Cuts]) -> list[Part]:
    """Of whole vectors from one extractor, or else of the first part that all sides have."""
    stored = [it for it in sides if isinstance(it, StoredVectors) and LACKING not in it.cuts.labels]
    sizes = sorted({it.dimension for it in stored})
    fingerprints = {it.cuts.fingerprint for it in stored} - {None}
    if len(stored) == len(sides) and len(fingerprints) <= 1:
        if len(sizes) > 1:
            raise SreError(
                f"vectors of dimension {sizes[0]} and {sizes[-1]} cannot be compared: use those of "
                "one extractor"
            )
        return [Part("cosine", scorer=Scorer.of(PLAIN_COSINE, sizes[0]))]
    cosines = [replace(part, scorer=Scorer.of(PLAIN_COSINE, part.dimension)) for part in parts]
    first = shared_parts(cosines, *sides)[0]
    return [part if part is first else replace(part, scorer=None) for part in cosines]
