"""What a pretrained network must be given: as the user says, or else as its file does."""

import logging
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, get_args

import msgspec
from msgspec import Meta

from sre.core.errors import SreError
from sre.core.model import Settings
from sre.embedders.network.pretrained_features import LogMels, Milliseconds, Rate
from sre.io.network_file import NOTES, split_notes

log = logging.getLogger(__name__)

Convention = Literal["wespeaker", "3d-speaker", "nemo", "waveform"]
Table = dict[str, Any]

USUAL_RATE = 16000  # of all three toolkits' published networks
_NEMO = {"remove_dc": False, "mel_scale": "slaney", "low_hz": 0.0}

# Each toolkit's own features, as changes to Kaldi's.
TRAINED_ON: dict[str, Table] = {
    "wespeaker": {"window": "hamming", "gain": 32768.0},
    "3d-speaker": {},
    "nemo": _NEMO
    | {"window": "hann", "edges": "zeros", "normalise": "mean-deviation"}
    | {"added": 2.0**-24, "floor": 0.0},
}

# The names that an exporter gives its input, that input's first two axes, and the output. NeMo's
# would tell the toolkit too, but its networks differ in their windows.
EXPORTERS = {
    ("feats", "B", "T", "embs"): "wespeaker",
    ("feature", "batch_size", "frame_num", "embedding"): "3d-speaker",
}


class PretrainedSettings(Settings, frozen=True, kw_only=True):
    """The `[pretrained]` table. The others may also follow the model: `a.onnx#nemo,rate=8000`."""

    model: str | None = None  # an ONNX file, or hf:OWNER/REPOSITORY[/FILE]; read only once
    convention: Convention | None = None  # None: the file must tell
    rate: Rate | None = None
    window_ms: Milliseconds | None = None
    longest: Annotated[float, Meta(ge=1, le=3600)] = 60.0  # seconds that it hears at once

    def spelled_out(self) -> PretrainedSettings:
        """With the notes after the model's name moved to their fields."""
        file, notes = split_notes(self.model or "")
        table = msgspec.structs.asdict(self)
        for note in filter(None, notes.lower().replace(" ", "").split(",")):
            key, _, value = note.rpartition("=")
            table[key or "convention"] = value
        try:
            return msgspec.convert(table | {"model": file}, PretrainedSettings, strict=False)
        except msgspec.ValidationError as error:
            raise SreError(
                f"{self.model}: {error}; after {NOTES} write one of "
                f"{', '.join(get_args(Convention))}, and perhaps ,rate=HZ or ,window_ms=MS"
            ) from None


def choose_features(settings: PretrainedSettings, session: Any) -> tuple[str, int, LogMels | None]:
    """The convention, the rate, and the features, of which a network on samples has none."""
    metadata: Mapping[str, str] = session.get_modelmeta().custom_metadata_map
    framework, inputs = metadata.get("framework", "").lower(), session.get_inputs()
    told = framework if framework in get_args(Convention) else None
    convention = settings.convention or told or (None if framework else _exporter(session))
    if convention is None:
        raise _unknown(settings, inputs)
    bands = _bands(convention, inputs, metadata)
    rate = settings.rate or metadata.get("sample_rate")
    try:
        if convention == "waveform":
            if rate is None:
                raise SreError(f"state its rate, as in {settings.model}{NOTES}waveform,rate=16000")
            return convention, msgspec.convert(rate, Rate, strict=False), None
        table = TRAINED_ON[convention]
        if told and not settings.convention:
            table = _as_sherpa(told, metadata, settings)
        table = table | {"rate": rate or USUAL_RATE, "bands": bands}
        for name, value in {
            "window_ms": settings.window_ms or metadata.get("window_size_ms"),
            "hop_ms": metadata.get("window_stride_ms"),
        }.items():
            table |= {name: value} if value else {}
        mels = msgspec.convert(table, LogMels, strict=False)
    except msgspec.ValidationError as error:
        raise SreError(
            f"its metadata asks for features that are not known here ({error}): state its "
            f"convention, as in {settings.model}{NOTES}{convention}"
        ) from None
    return convention, mels.rate, mels


def _exporter(session: Any) -> str | None:
    inputs, outputs = session.get_inputs(), session.get_outputs()
    if len(inputs) != 1 or len(outputs) != 1:
        return None
    return EXPORTERS.get((inputs[0].name, *inputs[0].shape[:2], outputs[0].name))


def _as_sherpa(framework: str, metadata: Mapping[str, str], settings: PretrainedSettings) -> Table:
    """The metadata is sherpa-onnx's, so the file gets the features that it has there."""
    stated = metadata.get("feature_normalize_type", "")
    names = {"": "none", "global-mean": "mean", "per_feature": "mean-deviation"}
    table = {"margin_hz": 400.0, "normalise": names.get(stated, stated)}
    if framework == "nemo":
        window = metadata.get("window_type", "povey")
        windows = {"hann": "periodic-hann", "hanning": "hann"}
        return table | _NEMO | {"window": windows.get(window, window)}
    if not stated:
        log.warning(
            "%s gets sherpa-onnx's features, with their mean left in, as its metadata asks: for "
            "those that its toolkit trains on, name it as %s",
            *(settings.model, f"{settings.model}{NOTES}{framework}"),
        )
    unit = metadata.get("normalize_samples", framework != "wespeaker")
    gain = 1.0 if msgspec.convert(unit, bool, strict=False) else 32768.0
    return table | {"edges": "mirror", "gain": gain}


def _bands(convention: str, inputs: Sequence[Any], metadata: Mapping[str, str]) -> int | str:
    """Of the features that the graph takes, once it is seen to take them in this convention."""
    axes = {"nemo": "batch, bands, frames", "waveform": "batch, samples"}.get(
        convention, "batch, frames, bands"
    )
    sizes = dict(zip(axes.split(", "), inputs[0].shape if inputs else [], strict=False))
    kinds = [(len(it.shape), it.type) for it in inputs]
    wanted = [(axes.count(",") + 1, "tensor(float)")]
    wanted += [(1, "tensor(int64)")] * (convention == "nemo")
    if kinds != wanted or isinstance(sizes.get("frames", sizes.get("samples")), int):
        lengths = ", and the lengths" * (convention == "nemo")
        raise SreError(
            f"it takes {_takes(inputs)}, where the {convention} convention gives float32 ({axes}) "
            f"of any length{lengths}: state another convention, or export it again"
        )
    bands = sizes.get("bands", 0)
    return bands if isinstance(bands, int) else metadata.get("feat_dim", 80)


def _unknown(settings: PretrainedSettings, inputs: Sequence[Any]) -> SreError:
    return SreError(
        f"it takes {_takes(inputs)} and does not say which features those are: add its toolkit to "
        f"its name, as in {settings.model}{NOTES}wespeaker, {NOTES}3d-speaker or "
        f"{NOTES}nemo,window_ms=25, or {NOTES}waveform,rate=16000 if it takes samples"
    )


def _takes(inputs: Sequence[Any]) -> str:
    shapes = (f"{it.name} ({', '.join(map(str, it.shape))})" for it in inputs)
    return " and ".join(shapes) or "nothing"
