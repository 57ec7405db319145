"""Brings the header of an older model file up to the current format, before it is decoded.

A step sees plain JSON. It spells out the old format's numbers, so that no constant in the code
can move the scores of a stored model.
"""

from collections.abc import Callable
from typing import Any

Record = dict[str, Any]

_IMPLIED_IN_FORMAT_1: dict[str, Record] = {
    "Residual": {"relevance": 0.1},
    "Calibrator": {"match_by_voice": [0.3, 0.6]},
    "Logistic": {"least_slope": 0.01},
    "Mlp": {"least_slope": 0.01},
}


def _to_format_2(record: Record) -> Record:
    if record["kind"] == "Part":
        stages = {it: record.pop(it) for it in ("frontend", "ubm", "extractor", "stored_features")}
        record["embedder"] = stages["frontend"] and {"kind": "GmmEmbedder", **stages}
    if record["kind"] == "System":  # all the audio is heard, and the first part measures quality
        first = record["parts"][0]["embedder"]
        finder = {"kind": "SpeechFinder", "speech_by_voice": [0.05, 0.2]}
        record["speech"] = first and finder | {"meter": first["frontend"]}
    return _IMPLIED_IN_FORMAT_1.get(record["kind"], {}) | record


_STEPS = (_to_format_2,)
FORMAT_VERSION = len(_STEPS) + 1


def upgraded(model: Any, version: int) -> Any:
    """The `model` of a header in format `version`, as the current format has it."""
    for step in _STEPS[version - 1 :]:
        model = _each_record(model, step)
    return model


def _each_record(value: Any, step: Callable[[Record], Record]) -> Any:
    """Inner records first."""
    if isinstance(value, list):
        return [_each_record(it, step) for it in value]
    if not isinstance(value, dict):
        return value
    record = {name: _each_record(it, step) for name, it in value.items()}
    return step(record) if isinstance(record.get("kind"), str) else record
