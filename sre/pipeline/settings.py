"""The settings of a whole system, and how files and `--set` lay them over each other."""

import difflib
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, field, inspect

from sre.backends.settings import BackendSettings
from sre.core.errors import SreError
from sre.core.model import Settings
from sre.embedding.ipdf import IpdfSettings
from sre.embedding.total_variability_training import IvectorSettings
from sre.frontend.augment import AugmentSettings
from sre.frontend.settings import FrontendSettings
from sre.gmm.training import UbmSettings
from sre.pipeline.cluster import ClusterSettings
from sre.scoring.calibration import CalibrationSettings
from sre.scoring.normalisation import NormalisationSettings

S = TypeVar("S", bound=Settings)
Table = dict[str, Any]
Overrides = Mapping[str, Any] | Sequence[str]  # {"ubm.components": 64} or ["ubm.components=64"]

DEFAULT_CONFIG = Path(__file__).with_name("default.toml")
ONLY_PART = "main"


class PartSettings(Settings):
    frontend: FrontendSettings = field(default_factory=FrontendSettings)
    ubm: UbmSettings = field(default_factory=UbmSettings)
    extractor: Literal["ivector", "ipdf"] = "ivector"
    ivector: IvectorSettings = field(default_factory=IvectorSettings)
    ipdf: IpdfSettings = field(default_factory=IpdfSettings)
    backend: BackendSettings = field(default_factory=BackendSettings)
    normalisation: NormalisationSettings = field(default_factory=NormalisationSettings)

    @property
    def extractor_settings(self) -> IvectorSettings | IpdfSettings:
        return self.ivector if self.extractor == "ivector" else self.ipdf


class KnownSpeakerSettings(Settings):
    """With a prior for unknown speakers, each score weighs the other enrolled models too."""

    out_of_set: Annotated[float, Meta(ge=0, lt=1)] | None = None


class SystemSettings(Settings):
    parts: dict[str, PartSettings] = field(default_factory=lambda: {ONLY_PART: PartSettings()})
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
    """`base`, then the file, then the overrides. A key outside `parts` reaches every part."""
    table: Table = msgspec.to_builtins(base) if base else {"parts": {ONLY_PART: {}}}
    if config is not None:
        layer = _read_toml(Path(config))
        if isinstance(named := layer.get("parts"), dict) and named:
            first = next(iter(table["parts"].values()))
            table["parts"] = {name: table["parts"].get(name, first) for name in named}
        table = _overlay(table, layer, str(config))
        _convert(table, str(config))  # so that an error names the file
    for key, value in _pairs(overrides or {}):
        for name in reversed(key.split(".")):
            value = {name: value}
        table = _overlay(table, value, f"--set {key}")
    return _convert(table, "--set")


def _read_toml(path: Path) -> Table:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise SreError(f"cannot read the settings {path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise SreError(f"{path} is not TOML in UTF-8: {error}") from error


def _pairs(overrides: Overrides) -> Iterator[tuple[str, Any]]:
    if isinstance(overrides, Mapping):
        yield from ((key, msgspec.to_builtins(it, enc_hook=str)) for key, it in overrides.items())
        return
    for override in overrides:
        key, sign, text = (piece.strip() for piece in override.partition("="))
        if not sign or not key:
            raise SreError(f"--set takes KEY=VALUE, such as ubm.components=512, not {override!r}")
        try:
            yield key, tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            yield key, text  # a string without its quotes


def _overlay(table: Table, layer: Table, source: str) -> Table:
    shared = {key: it for key, it in layer.items() if key in PartSettings.__struct_fields__}
    if isinstance(shared.get("backend"), str):
        shared["backend"] = {"name": shared["backend"]}
    own = layer.get("parts", {})
    if not isinstance(own, dict) or not own.keys() <= table["parts"].keys():
        raise SreError(f"{source}: the parts are {', '.join(table['parts'])}")
    parts = {
        name: _merged(_merged(part, shared), own.get(name, {}))
        for name, part in table["parts"].items()
    }
    rest = {key: it for key, it in layer.items() if key not in shared}
    return {**_merged(table, rest), "parts": parts}


def _merged(under: Any, over: Any) -> Any:
    if over == "auto":
        return None  # TOML has no null
    if not isinstance(over, dict):
        return over
    under = under if isinstance(under, dict) else {}
    return under | {key: _merged(under.get(key), value) for key, value in over.items()}


def _convert(table: Table, source: str) -> SystemSettings:
    # Each part is converted alone, since a path in msgspec's errors leaves out dictionary keys.
    parts = {name: _checked(part, PartSettings, source) for name, part in table["parts"].items()}
    system = _checked({**table, "parts": {}}, SystemSettings, source)
    return msgspec.structs.replace(system, parts=parts)


def _checked(table: Any, kind: type[S], source: str) -> S:
    try:
        return msgspec.convert(table, kind, strict=False)
    except msgspec.ValidationError as error:
        problem, _, path = str(error).partition(" - at `$.")
    place = re.sub(r"\[[\d.]+\]", "", path.rstrip("`"))
    roots = inspect.multi_type_info([PartSettings, SystemSettings])
    known = {name: options for root in roots for name, options in _fields(root)}
    if unknown := re.match(r"Object contains unknown field `(.*)`", problem, re.DOTALL):
        name = f"{place}.{unknown[1]}".lstrip(".")
        nearest = max(known, key=lambda other: _likeness(name, other))
        raise SreError(f"{source}: there is no setting {name!r}; did you mean {nearest!r}?")
    choices = [str(value) for it in known.get(place, ()) for value in getattr(it, "values", ())]
    remedy = f"; choose from {', '.join(choices)}" if choices else ""
    raise SreError(f"{source}: {place or 'settings'}: {problem}{remedy}")


def _fields(kind: inspect.Type, prefix: str = "") -> Iterator[tuple[str, list[inspect.Type]]]:
    """The dotted name of every setting below a type, with the types that it may have."""
    for option in _options(kind):
        for entry in getattr(option, "fields", ()):
            yield prefix + entry.name, _options(entry.type)
            yield from _fields(entry.type, f"{prefix}{entry.name}.")


def _options(kind: inspect.Type) -> list[inspect.Type]:
    if isinstance(kind, inspect.UnionType):
        return [option for member in kind.types for option in _options(member)]
    return _options(kind.item_type) if isinstance(kind, inspect.CollectionType) else [kind]


def _likeness(name: str, other: str) -> float:
    """Of the whole names and of their last words, so that a key in the wrong table is found."""
    pairs = (name, other), (name.rpartition(".")[2], other.rpartition(".")[2])
    return sum(difflib.SequenceMatcher(None, a.lower(), b).ratio() for a, b in pairs)
