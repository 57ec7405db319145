"""Our trained network as an embedder: each frame is computed once, and spans pool them."""

import numpy as np

from sre.core.model import Array
from sre.core.parallel import blocks
from sre.embedders.base import Embedder, Spans
from sre.embedders.network.features import FloorBank
from sre.embedders.network.graph import Graph
from sre.frontend.cut import Cut
from sre.frontend.frontend import require_speech

FRAMES_AT_ONCE = 750
ENTRIES_AT_ONCE = 1024


class Network(Embedder, frozen=True, tag="Network"):
    bank: FloorBank
    frames: Graph  # features to the weights and weighted moments of the network's frames
    head: Graph  # sums of those to vectors
    outputs: int
    stride: int  # features to a frame
    reach: int  # frames on each side that one depends on

    @property
    def rate(self) -> int:
        return self.bank.rate

    @property
    def dimension(self) -> int:
        return self.outputs

    def embed(self, cut: Cut, spans: Spans | None = None) -> Array:
        """Features are normalised over all of the cut's voice."""
        voice = cut.voice(self.rate)
        require_speech(len(voice) / self.rate)
        features = self.bank.features(voice)
        if spans is None:
            sums = sum(self._moments(features, at).sum(axis=1) for at in self._blocks(features))
            return self.head(*np.asarray(sums)[:, None])[0]
        per_second = self.rate / self.bank.hop / self.stride
        entries = [per_second * cut.timeline.spliced_times(np.reshape(it, (-1, 2))) for it in spans]
        pieces = [self._pool(features, entries[at]) for at in blocks(len(entries), ENTRIES_AT_ONCE)]
        return np.concatenate([np.empty((0, self.outputs), np.float32), *pieces])

    def _blocks(self, features: Array) -> list[slice]:
        return blocks(-(-len(features) // self.stride), FRAMES_AT_ONCE)

    def _moments(self, features: Array, at: slice) -> Array:
        """(3, frames, units), the same as from one pass over all the features."""
        first = max(at.start - self.reach, 0)
        piece = features[first * self.stride : (at.stop + self.reach) * self.stride]
        moments = np.concatenate(self.frames(np.ascontiguousarray(piece[None])))
        return moments[:, at.start - first : at.stop - first]

    def _pool(self, features: Array, entries: list[Array]) -> Array:
        """An entry is (count, 2) spans in frames. A frame counts by the share that they cover."""
        owners = np.repeat(np.arange(len(entries)), [len(it) for it in entries])
        starts, ends = np.concatenate(entries).T
        sums = None
        for at in self._blocks(features):
            here = (starts < at.stop) & (ends > np.maximum(starts, at.start))
            if not here.any():
                continue
            rows, places = np.unique(owners[here], return_inverse=True)
            frames = np.arange(at.start, at.stop)
            covered = np.minimum(ends[here, None], frames + 1) - starts[here, None].clip(frames)
            shares = np.zeros((len(rows), len(frames)), np.float32)
            np.add.at(shares, places, covered.clip(0).astype(np.float32))
            moments = self._moments(features, at)
            if sums is None:
                sums = np.zeros((3, len(entries), moments.shape[2]), np.float32)
            sums[:, rows] += shares.clip(0, 1) @ moments
        vectors = np.full((len(entries), self.outputs), np.nan, np.float32)
        if sums is not None:
            heard = sums[0].any(axis=1)
            vectors[heard] = self.head(*sums[:, heard])[0]
        return vectors
