"""Another toolkit's network as an embedder. Its pooling is inside it, so each span is a run."""

import logging
from typing import Literal

import numpy as np
from msgspec.structs import replace

from sre.core.errors import BadAudio, SreError
from sre.core.model import Array
from sre.embedders.base import Embedder, Spans
from sre.embedders.network.graph import Graph
from sre.embedders.network.pretrained_conventions import PretrainedSettings, choose_features
from sre.embedders.network.pretrained_features import LogMels
from sre.frontend.cut import Cut
from sre.frontend.frontend import require_speech
from sre.io.network_file import read_network

log = logging.getLogger(__name__)


class Pretrained(Embedder, frozen=True, tag="Pretrained"):
    graph: Graph
    sample_rate: int
    mels: LogMels | None  # None if it takes the samples
    layout: Literal["frames-first", "bands-first"]  # the second also takes the length
    output: int  # which of the graph's outputs is the vector
    outputs: int
    longest: float  # seconds; more is heard in equal pieces, whose vectors are averaged
    shortest: float = 0.25  # less is repeated, since pooling needs a few frames

    @property
    def rate(self) -> int:
        return self.sample_rate

    @property
    def dimension(self) -> int:
        return self.outputs

    def embed(self, cut: Cut, spans: Spans | None = None) -> Array:
        """Features are normalised over each entry's own speech, as in these networks' training."""
        voice = cut.voice(self.rate)
        require_speech(len(voice) / self.rate)
        if spans is None:
            if not np.isfinite(vector := self._vector(voice)).all():
                raise BadAudio("the network gives it no vector")
            return vector[None]
        vectors = np.full((len(spans), self.outputs), np.nan, np.float32)
        for vector, entry in zip(vectors, spans, strict=True):
            edges = self.rate * cut.timeline.spliced_times(np.reshape(entry, (-1, 2)))
            pieces = [voice[start:end] for start, end in _merged(np.rint(edges).astype(int))]
            samples = pieces[0] if len(pieces) == 1 else np.concatenate([voice[:0], *pieces])
            if np.isfinite(found := self._vector(samples)).all():
                vector[:] = found
        return vectors

    def _vector(self, samples: Array) -> Array:
        count = max(-(-len(samples) // round(self.longest * self.rate)), 1)
        rows = [self._run(piece) for piece in np.array_split(samples, count) if piece.any()]
        return np.mean(rows, axis=0) if rows else np.full(self.outputs, np.nan, np.float32)

    def _run(self, samples: Array) -> Array:
        if len(samples) < (least := round(self.shortest * self.rate)):
            samples = np.resize(samples, least)
        heard = self.mels.features(samples) if self.mels else samples
        inputs = [heard.T[None]]
        if self.layout == "bands-first":
            inputs = [heard[None], np.array([heard.shape[1]], np.int64)]
        try:
            vector = self.graph(*map(np.ascontiguousarray, inputs))[self.output]
        except SreError, MemoryError:
            raise
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise BadAudio(f"the network cannot run on it: {_one_line(error)}") from error
        if np.size(vector) != (self.outputs or np.size(vector)):
            raise SreError("the network gives a vector for each frame: export it with its pooling")
        return np.ravel(vector).astype(np.float32)


def load_pretrained(settings: PretrainedSettings) -> Pretrained:
    """Reads or downloads the network, and settles which features it gets."""
    if not settings.model:
        raise SreError("a pretrained part needs its network: give --set pretrained.model=FILE.onnx")
    settings = settings.spelled_out()
    graph = Graph.of(read_network(str(settings.model)))
    try:
        convention, rate, mels = choose_features(settings, graph.session)
        output = _vector_output(graph)
        layout: Literal["frames-first", "bands-first"]
        layout = "bands-first" if convention == "nemo" else "frames-first"
        network = Pretrained(graph, rate, mels, layout, output, 0, settings.longest)
        network = replace(network, outputs=_dimension(network))
    except SreError as error:
        raise SreError(f"{settings.model}: {_one_line(error)}") from error
    log.info(
        "%s: a %s network at %d Hz, of dimension %d",
        *(settings.model, convention, rate, network.outputs),
    )
    return network


def _vector_output(graph: Graph) -> int:
    """NeMo's graphs also give the scores of their training speakers, and those come first."""
    names = [it.name for it in graph.session.get_outputs()]
    named = [at for at, name in enumerate(names) if name.lower().startswith("emb")]
    if len(names) == 1 or len(named) == 1:
        return named[0] if named else 0
    if len(names) == 2 == len(graph.session.get_inputs()):
        return 1
    raise SreError(f"it gives {', '.join(names)}: export it with the embedding as its one output")


def _dimension(network: Pretrained) -> int:
    """As the graph declares it, or else from two runs of different lengths."""
    shape = network.graph.session.get_outputs()[network.output].shape
    if len(shape) == 2 and isinstance(shape[1], int) and shape[1] > 1:
        return shape[1]
    noise = np.random.default_rng(0).normal(0, 0.1, network.rate).astype(np.float32)
    size = len(network._run(noise[: network.rate // 2]))
    return len(replace(network, outputs=size)._run(noise))


def _merged(edges: Array) -> list[list[int]]:
    """(count, 2) spans in order, with no sample twice."""
    merged: list[list[int]] = []
    for start, end in sorted(edges.tolist()):
        if merged and start <= merged[-1][1]:
            merged[-1][1] = max(merged[-1][1], end)
        elif end > start:
            merged.append([start, end])
    return merged


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split())
