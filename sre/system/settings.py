"""The settings of a whole system, and how files and `--set` lay them over each other."""

import os
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, field

from sre.augment.settings import AugmentSettings
from sre.backends.settings import BackendSettings
from sre.core.errors import SreError
from sre.core.model import Settings
from sre.embedders.ipdf import IpdfSettings
from sre.embedders.network.pretrained_conventions import PretrainedSettings
from sre.embedders.network.settings import NetworkSettings
from sre.embedders.residual import ResidualSettings
from sre.embedders.total_variability_training import IvectorSettings
from sre.frontend.sad.cascade import TWO_SIDED
from sre.frontend.settings import FrontendSettings
from sre.frontend.speech import SpeechSettings
from sre.gmm.training import UbmSettings
from sre.io.network_file import HUB, split_notes
from sre.scoring.calibration import CalibrationSettings
from sre.scoring.normalisation import NormalisationSettings
from sre.system.cluster import ClusterSettings
from sre.system.settings_errors import explain

Table = dict[str, Any]
ExtractorSettings = (
    IvectorSettings | IpdfSettings | ResidualSettings | NetworkSettings | PretrainedSettings
)
Overrides = Mapping[str, Any] | Sequence[str]  # {"ubm.components": 64} or ["ubm.components=64"]

DEFAULT_CONFIG = Path(__file__).with_name("default.toml")
ONLY_PART = "main"
ALL_PARTS = "all"
AUTO = "auto"  # takes a setting back to its default, since TOML has no null
PATH_KEYS = ("folder", "model")


class PartSettings(Settings, frozen=True):
    frontend: FrontendSettings = field(default_factory=FrontendSettings)
    ubm: UbmSettings = field(default_factory=UbmSettings)
    extractor: Literal["ivector", "ipdf", "residual", "network", "pretrained"] = "ivector"
    ivector: IvectorSettings = field(default_factory=IvectorSettings)
    ipdf: IpdfSettings = field(default_factory=IpdfSettings)
    residual: ResidualSettings = field(default_factory=ResidualSettings)
    network: NetworkSettings = field(default_factory=NetworkSettings)
    pretrained: PretrainedSettings = field(default_factory=PretrainedSettings)
    backend: BackendSettings = field(default_factory=BackendSettings)
    normalisation: NormalisationSettings = field(default_factory=NormalisationSettings)

    @property
    def extractor_settings(self) -> ExtractorSettings:
        return getattr(self, self.extractor)

    @property
    def has_ubm(self) -> bool:
        """Any other embedder ignores `frontend` and `ubm`, and its own table has a `rate`."""
        return self.extractor in ("ivector", "ipdf", "residual")

    @property
    def rate(self) -> int:
        """Not for a pretrained network, whose file says it."""
        return getattr(self, "frontend" if self.has_ubm else self.extractor).rate

    @property
    def two_sided(self) -> bool:
        return self.has_ubm and bool(TWO_SIDED & self.frontend.sad.detectors)

    @property
    def ubm_recipe(self) -> tuple[FrontendSettings, UbmSettings] | None:
        return (self.frontend, self.ubm) if self.has_ubm else None

    @property
    def embedder_recipe(self) -> tuple[object, ...]:
        """Parts that agree in this share an embedder."""
        return self.ubm_recipe, self.extractor, self.extractor_settings


class KnownSpeakerSettings(Settings, frozen=True):
    """With a prior for unknown speakers, each score weighs the other enrolled models too."""

    out_of_set: Annotated[float, Meta(ge=0, lt=1)] | None = None


class SystemSettings(Settings, frozen=True):
    parts: dict[str, PartSettings] = field(default_factory=lambda: {ONLY_PART: PartSettings()})
    speech: SpeechSettings = field(default_factory=SpeechSettings)
    augment: AugmentSettings = field(default_factory=AugmentSettings)
    calibration: CalibrationSettings = field(default_factory=CalibrationSettings)
    known_speakers: KnownSpeakerSettings = field(default_factory=KnownSpeakerSettings)
    cluster: ClusterSettings | None = None

    @property
    def first_part(self) -> PartSettings:
        return next(iter(self.parts.values()))


def read_settings(
    config: str | Path | None = None,
    overrides: Overrides | None = None,
    *,
    base: SystemSettings | None = None,
) -> SystemSettings:
    """The settings of `base`, changed by the TOML file and then by the overrides.

    In each, a key outside `parts` reaches every part that has no such key of its own.
    """
    table: Table = msgspec.to_builtins(base) if base else {"parts": {ONLY_PART: {}}}
    if config is not None:
        layer = _read_toml(Path(config))
        if isinstance(named := layer.get("parts"), dict) and named:
            first = next(iter(table["parts"].values()))
            table["parts"] = {name: table["parts"].get(name, first) for name in named}
        table = _overlay(table, _located(layer, Path(config)), str(config))
        _convert(table, str(config))  # so that an error names the file
    for key, value in sorted(_pairs(overrides or {}), key=lambda it: it[0].startswith("parts.")):
        for name in reversed(key.split(".")):
            value = {name: value}
        table = _overlay(table, _located(value, None), f"--set {key}")
    return _convert(table, "--set")


def _read_toml(path: Path) -> Table:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise SreError(f"cannot read the settings {path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise SreError(f"{path} is not TOML in UTF-8: {error}") from error


def _pairs(overrides: Overrides) -> Iterator[tuple[str, Any]]:
    if isinstance(overrides, str):
        overrides = [overrides]
    if isinstance(overrides, Mapping):
        yield from ((key, msgspec.to_builtins(it, enc_hook=str)) for key, it in overrides.items())
        return
    for override in overrides:
        key, sign, text = (piece.strip() for piece in override.partition("="))
        if not sign or not key:
            raise SreError(f"--set takes KEY=VALUE, such as ubm.components=512, not {override!r}")
        try:
            yield key, tomllib.loads(f"value = {text}")["value"]
        except ValueError, RecursionError:
            yield key, text  # a string without its quotes


def _located(value: Any, file: Path | None, key: str = "") -> Any:
    """With absolute paths. A relative one starts beside its file, or else where the user stands."""
    if isinstance(value, dict) and key not in ("where", "cases"):  # whose keys are the user's
        return {name: _located(it, file, name) for name, it in value.items()}
    if isinstance(value, list | tuple):
        return [_located(it, file) for it in value]
    if key not in PATH_KEYS or not isinstance(value, str) or value in ("", AUTO):
        return value
    if value.startswith(HUB):
        return value
    name = os.path.expanduser(value)
    places = [os.path.join(file.parent, name), name] if file else [name]
    found = (it for it in places if os.path.exists(split_notes(it)[0]))
    return os.path.abspath(next(found, places[0]))


def _overlay(table: Table, layer: Table, source: str) -> Table:
    shared = {key: it for key, it in layer.items() if key in PartSettings.__struct_fields__}
    own = layer.get("parts", {})
    if not isinstance(own, dict) or not own.keys() <= table["parts"].keys():
        raise SreError(f"{source}: no such part; choose from {', '.join(table['parts'])}")
    parts = {
        name: _merged(_merged(part, _spelled_out(shared)), _spelled_out(own.get(name, {})))
        for name, part in table["parts"].items()
    }
    rest = {key: it for key, it in layer.items() if key not in shared}
    return {**_merged(table, rest), "parts": parts}


def _spelled_out(part: Any) -> Any:
    """`backend = "svm"` is short for `backend.name = "svm"`."""
    if isinstance(part, dict) and isinstance(name := part.get("backend"), str):
        return part | {"backend": {"name": name}}
    return part


def _merged(under: Any, over: Any) -> Any:
    if not isinstance(over, dict):
        return over
    under = under if isinstance(under, dict) else {}
    merged = under | {key: _merged(under.get(key), value) for key, value in over.items()}
    return {key: value for key, value in merged.items() if over.get(key) != AUTO}


def _convert(table: Table, source: str) -> SystemSettings:
    # Each part is converted alone, since a path in msgspec's errors leaves out dictionary keys.
    system = _checked({**table, "parts": {}}, SystemSettings, source)
    if table["parts"].keys() & {ALL_PARTS, ""}:
        raise SreError(f"{source}: a part needs a name, other than {ALL_PARTS!r}")
    several = len(table["parts"]) > 1
    parts = {
        name: _checked(part, PartSettings, f"{source}, part {name}" if several else source)
        for name, part in table["parts"].items()
    }
    return msgspec.structs.replace(system, parts=parts)


def _checked[S: Settings](table: Any, kind: type[S], source: str) -> S:
    try:
        return msgspec.convert(table, kind, strict=False)
    except msgspec.ValidationError as error:
        problem = explain(error, table, kind, (PartSettings, SystemSettings))
        raise SreError(f"{source}: {problem}") from None
