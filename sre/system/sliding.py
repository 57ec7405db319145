"""A vector for each window of a cut, at a steady hop."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from sre.core.errors import BadAudio, SreError
from sre.core.model import Array
from sre.core.segment import Segment
from sre.core.vectors import Vectors
from sre.frontend.cut import naming
from sre.frontend.frontend import LEAST_SPEECH
from sre.frontend.timeline import GRID
from sre.io.speech_labels import LABEL
from sre.system.extraction import each_once
from sre.system.listeners import Listeners, each_cut

ROUNDING = 1e-6  # seconds


@dataclass(frozen=True)
class Sliding:
    """Windows of `width` seconds, which start `hop` seconds apart."""

    width: float
    hop: float

    def __post_init__(self) -> None:
        if not (LEAST_SPEECH <= self.width < math.inf and GRID <= self.hop < math.inf):
            raise SreError(
                f"the window and the hop are seconds, at least {LEAST_SPEECH} and {GRID}, not "
                f"{self.width:g} and {self.hop:g}"
            )

    def spans(self, seconds: float) -> Array:
        """(count, 2) starts and ends. The last is the first to reach the end, and stops there."""
        count = 1 + math.ceil(max(seconds - self.width - ROUNDING, 0) / self.hop)
        starts = np.arange(count) * float(self.hop)
        return np.column_stack([starts, starts + self.width]).clip(0, seconds).round(6)

    def blocks(
        self, listeners: Listeners, segments: Sequence[Segment], faults: list[str]
    ) -> Iterator[Vectors]:
        """A block for each usable cut, without its windows that lack speech."""
        listeners.prepare(100 * len(segments))
        return each_cut(partial(self._vectors, listeners), each_once(segments)[0], faults)

    def _vectors(self, listeners: Listeners, segment: Segment) -> Vectors:
        cut, speech = listeners.read(segment), listeners.read.speech
        with naming(segment):
            measures, meter = speech.quality(cut), speech.meter
            spans, times = self.spans(cut.length(meter)), cut.speech_times(meter)
            frames = np.diff(times.searchsorted(spans)).ravel()
            spoken = frames * meter.step > LEAST_SPEECH - ROUNDING
            spans, frames = spans[spoken], frames[spoken]
            listeners.require_room(len(spans), "lengthen the hop")
            arrays = [embedder.embed(cut, spans) for embedder in listeners.embedders.values()]
            heard = np.all([np.isfinite(it[:, 0]) for it in arrays], axis=0)
            if not heard.any():
                raise BadAudio(f"no window holds {LEAST_SPEECH} s of speech")

        ids = [f"{segment.id}-{100 * start:08.0f}-{100 * end:08.0f}" for start, end in spans]
        own = {"recording": segment.recording or segment.id, **segment.labels}
        labels = {name: np.full(len(ids), it) for name, it in own.items() if name != LABEL}
        quality = {name: np.full(len(ids), it, np.float32) for name, it in measures.items()}
        quality["duration"] *= frames / len(times)
        quality["start"], quality["end"] = (spans + segment.start).round(6).T
        vectors = listeners.vectors(ids, arrays, labels, quality)
        return vectors if heard.all() else vectors.take(heard)
