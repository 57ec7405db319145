"""One part of a system, and how the vectors of several parts travel as one array."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sre.core.errors import SreError
from sre.core.model import Model
from sre.core.segment import Segment, StoredFeatures
from sre.core.vectors import Vectors
from sre.embedders.base import untrained
from sre.embedders.gmm_embedder import GmmEmbedder
from sre.embedders.network.embedder import Network
from sre.embedders.network.pretrained import Pretrained
from sre.frontend.frontend import Frontend
from sre.scoring.scorer import Scorer

AnyEmbedder = GmmEmbedder | Network | Pretrained

# The embedders of the first bundled model, in its order. Stored vectors name their parts but not
# their widths, and a later model needs those to find the parts that it shares with them.
RELEASED_WIDTHS = {
    "91cb2427cde33f03": 200,
    "1946e5d3dcedec4c": 200,
    "2f1396f5a2b5d820": 200,
    "27199d195c72cbe5": 200,
    "e2f73f15c26f513e": 40960,
    "95941344a2d0a9d4": 19456,
    "d496061e28e5c01e": 14336,
}


class Part(Model, frozen=True, tag="Part"):
    """A part trained on vectors has only a scorer; one stopped by `--until` lacks later stages."""

    name: str
    embedder: AnyEmbedder | None = None
    scorer: Scorer | None = None
    fingerprint: str | None = None  # of the embedder: vectors with another one are refused
    windows: Scorer | None = None  # for the short windows of diarization, in place of `scorer`

    @property
    def dimension(self) -> int:
        source = self.embedder or self.scorer
        if source is None:
            raise untrained("extractor")
        return source.dimension

    @property
    def frontend(self) -> Frontend | None:
        """None unless its embedder works on cepstral features."""
        return self.embedder.frontend if isinstance(self.embedder, GmmEmbedder) else None


def require_scorers(parts: Sequence[Part]) -> None:
    """For a model whose training stopped early."""
    if not all(part.scorer for part in parts):
        raise untrained("back-end")


def models_compete(parts: Sequence[Part]) -> bool:
    """Whether a score depends on who else is enrolled."""
    return any(part.scorer and part.scorer.models_compete for part in parts)


def require_suitable(parts: Sequence[Part], segments: Sequence[Segment]) -> None:
    """Features of the right dimension from the wrong front end would give plausible nonsense."""
    kinds = {isinstance(segment.audio, StoredFeatures) for segment in segments}
    embedders = [it.embedder for it in parts if isinstance(it.embedder, GmmEmbedder)]
    fronts = [it.frontend.settings for it in embedders if not it.stored_features]
    if False in kinds and any(it.stored_features for it in embedders):
        raise SreError(
            "this model was trained on stored features, and cannot make them from audio: give it "
            "features made in the same way, or train on audio"
        )
    if True in kinds and any(settings != fronts[0] for settings in fronts):
        raise SreError(
            "stored features suit one front end, and this model has several: give it audio, or "
            "extract with --part NAME"
        )


def join_parts(pieces: Sequence[Vectors]) -> Vectors:
    """Side by side, and only once where parts share an extractor."""
    distinct = {piece.fingerprint: piece.array for piece in pieces}
    if len(distinct) == 1:
        return pieces[0]
    fingerprint = "+".join(map(str, distinct))
    return replace(pieces[0], array=np.hstack(list(distinct.values())), fingerprint=fingerprint)


def every_part(vectors: Vectors, parts: Sequence[Part]) -> dict[str, Vectors]:
    """`split_parts`, where none may be missing."""
    found = split_parts(vectors, parts)
    if missing := [part.name for part in parts if part.name not in found]:
        raise SreError(f"these vectors lack the part {missing[0]}: extract with --part all")
    return found


def split_parts(vectors: Vectors, parts: Sequence[Part]) -> dict[str, Vectors]:
    """The vectors of each part that has any in the array, by the part's name."""
    widths = {part.fingerprint: part.dimension for part in parts}
    held: list[str | None] = [*(vectors.fingerprint or "").split("+")]
    if vectors.fingerprint and vectors.fingerprint in widths:
        held = [vectors.fingerprint]  # a back-end may have been trained on joined vectors
    elif vectors.fingerprint is None or None in widths:  # another toolkit's: go by the dimension
        held = list(widths) if vectors.dimension == sum(widths.values()) else list(widths)[:1]
    elif widths.keys().isdisjoint(held) or set(held) - widths.keys() - RELEASED_WIDTHS.keys():
        raise SreError(
            f"these vectors come from another extractor ({vectors.fingerprint}) than this model's "
            f"({'+'.join(map(str, widths))}): extract them again with this model"
        )
    edges = np.cumsum([0, *(widths.get(it) or RELEASED_WIDTHS[str(it)] for it in held)])
    if edges[-1] != vectors.dimension:
        raise SreError(
            f"these vectors have dimension {vectors.dimension}, and the model takes {edges[-1]}: "
            "use vectors from the extractor that it was trained on"
        )
    arrays = dict(zip(held, np.hsplit(vectors.array, edges[1:-1]), strict=True))
    return {
        part.name: replace(vectors, array=arrays[part.fingerprint], fingerprint=part.fingerprint)
        for part in parts
        if part.fingerprint in arrays
    }
