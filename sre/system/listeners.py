"""The embedders of some parts, for the jobs that make other than one vector of each cut."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

from sre.core.errors import BadAudio
from sre.core.model import Array
from sre.core.parallel import blocks, cluster_map
from sre.core.segment import Segment
from sre.core.vectors import Vectors
from sre.embedders.base import Embedder
from sre.frontend.speech import CutReader, SpeechFinder
from sre.system.extraction import distinct_embedders
from sre.system.part import Part, join_parts, require_suitable

MOST_NUMBERS = 1 << 28  # in the vectors of one cut, which are held together
MOST_CUTS = 16  # in one task


@dataclass(frozen=True)
class Listeners:
    """The distinct embedders by fingerprint, and the reader of cuts that they share."""

    embedders: dict[str | None, Embedder]
    read: CutReader

    @classmethod
    def of(
        cls, speech: SpeechFinder | None, parts: Sequence[Part], segments: Sequence[Segment]
    ) -> Listeners:
        """Refuses parts that cannot embed these segments."""
        embedders = distinct_embedders(parts)
        assert speech  # a system with embedders has one
        require_suitable(parts, segments)
        return cls(embedders, CutReader.of(speech, list(embedders.values())))

    def prepare(self, vectors: int) -> None:
        """`Embedder.prepare`, for about so many vectors."""
        for embedder in self.embedders.values():
            embedder.prepare(vectors)

    def require_room(self, vectors: int, remedy: str) -> None:
        """For so many vectors of one cut."""
        if vectors * sum(it.dimension for it in self.embedders.values()) > MOST_NUMBERS:
            raise BadAudio(f"its {vectors:,} vectors would be over the limit of 1 GB: {remedy}")

    def vectors(
        self,
        ids: list[str],
        arrays: list[Array],
        labels: dict[str, Array],
        quality: dict[str, Array],
    ) -> Vectors:
        """From an array for each embedder, side by side."""
        pairs = zip(self.embedders, arrays, strict=True)
        return join_parts([Vectors(ids, it, labels, quality, name) for name, it in pairs])


def each_cut[T](
    function: Callable[[Segment], T], segments: Sequence[Segment], faults: list[str]
) -> Iterator[T]:
    """`function` of each usable segment in order, with only a few made ahead of the caller."""
    size = min(len(segments) // 64 + 1, MOST_CUTS)
    tasks = [segments[at] for at in blocks(len(segments), size)]
    outcomes = cluster_map(partial(_attempts, function), tasks, "Extracting")
    for outcome in chain.from_iterable(outcomes):
        if isinstance(outcome, str):
            faults.append(outcome)
        else:
            yield outcome


def _attempts[T](function: Callable[[Segment], T], segments: Sequence[Segment]) -> list[T | str]:
    outcomes: list[T | str] = []
    for segment in segments:
        try:
            outcomes.append(function(segment))
        except BadAudio as error:
            outcomes.append(str(error))
    return outcomes
