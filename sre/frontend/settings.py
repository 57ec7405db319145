"""The `[frontend]` table. The defaults are the MFCC of the MITLL SRE12 system."""

from collections.abc import Mapping
from typing import Annotated, Literal, get_args

from msgspec import Meta, field

from sre.core.model import Settings

Window = Literal["hamming", "hann", "povey", "blackman", "rectangular"]
Detector = Literal[
    "energy", "voice", "gmm", "mlp", "iterated-gmm", "two-channel", "multi-band", "kaldi", "none"
]
Share = Annotated[float, Meta(ge=0, le=1)]


class KaldiVadSettings(Settings, frozen=True, kw_only=True):
    """The options of Kaldi's `compute-vad`."""

    energy_threshold: float = 5.0
    energy_mean_scale: Annotated[float, Meta(ge=0)] = 0.5
    frames_context: Annotated[int, Meta(ge=0, le=1000)] = 0
    proportion_threshold: Share = 0.6


class SadSettings(Settings, frozen=True, kw_only=True):
    """Speech activity detection. A method is a detector, or a cascade such as `gmm+multi-band`."""

    method: str = "energy"
    label: str = "channel"
    cases: dict[str, str] = field(default_factory=dict)  # a method for some values of `label`
    range_db: Annotated[float, Meta(gt=0, le=80)] = 35.0  # energy: this far below loud speech
    margin_db: Annotated[float, Meta(ge=0, le=80)] = 2.5  # energy: this far above the noise
    pad_ms: Annotated[float, Meta(ge=0, le=5000)] = 0.0  # kept on both sides of speech
    model: str | None = None  # from `sre train-sad`, in place of the bundled one; read only once
    min_voice: Share = 0.0  # refuse a cut if the network hears a voice in less of what is kept
    measure_voice: bool = False  # report that share as the quality measure `voice`
    kaldi: KaldiVadSettings = KaldiVadSettings()

    def __post_init__(self) -> None:
        for name in sorted(self.detectors - set(get_args(Detector))):
            raise ValueError(
                f"there is no speech detector {name!r}: choose from "
                f"{', '.join(get_args(Detector))}, or join several with +"
            )

    @property
    def detectors(self) -> set[str]:
        """All that any cut may need."""
        return {name for method in (self.method, *self.cases.values()) for name in _names(method)}

    def cascade(self, labels: Mapping[str, str]) -> list[str]:
        """Those for a cut with these labels."""
        return _names(self.cases.get(labels.get(self.label, ""), self.method))


def _names(method: str) -> list[str]:
    return [name.strip() for name in method.split("+")]


class FrontendSettings(Settings, frozen=True, kw_only=True):
    """In the order of the steps. `docs/reference/settings.md` explains each."""

    rate: Annotated[int, Meta(ge=8000, le=48000)] = 8000
    tones: bool = False
    wiener: bool = False

    features: Literal["mfcc", "lpcc"] = "mfcc"
    window_ms: Annotated[float, Meta(ge=5, le=100)] | None = None  # 20, or 30 for LPCC
    hop_ms: Annotated[float, Meta(ge=1, le=100)] = 10.0
    snip_edges: bool = False
    remove_dc: bool = True
    pre_emphasis: Share = 0.97
    window: Window = "hamming"
    filters: Annotated[int, Meta(ge=3, le=256)] | None = None
    low_hz: Annotated[float, Meta(ge=0)] = 0.0
    high_hz: Annotated[float, Meta(gt=0)] | None = None  # half the rate
    knee_hz: Annotated[float, Meta(ge=10, le=1e6)] = 700.0  # of the mel scale; 1e6 is linear
    root: Annotated[float, Meta(ge=0, le=1)] = 0.0  # a power of the mel energies; 0 is their log
    cepstra: Annotated[int, Meta(ge=2, le=256)] | None = None  # with C0: 20, or 19 for LPCC
    lifter: Annotated[float, Meta(ge=0, le=1000)] = 0.0
    energy: Literal["c0", "log", "none"] | None = None  # the first column: C0, or log for LPCC
    level: Literal["relative", "16-bit"] = "relative"
    energy_floor: Annotated[float, Meta(ge=0, le=1e30)] = 0.0  # on the 16-bit scale

    rasta: Literal["off", "all-frames", "speech-frames"] = "off"
    deltas: Annotated[int, Meta(ge=0, le=4)] = 2
    delta_window: Annotated[int, Meta(ge=1, le=20)] = 2

    sad: SadSettings = field(default_factory=SadSettings)

    normalise: Literal["none", "c0", "mean", "mean-variance", "warp"] = "mean-variance"
    normalise_window: Annotated[int, Meta(ge=0, le=10**9)] | None = None  # 0 is the whole cut
    normalise_over: Literal["speech-frames", "all-frames"] = "speech-frames"

    def __post_init__(self) -> None:
        if not self.low_hz < self.top_hz <= self.rate / 2:
            raise ValueError(f"low_hz must be below high_hz, and that at most {self.rate / 2:g}")
        if self.features == "mfcc" and self.cepstrum_count > self.filter_count:
            raise ValueError(f"{self.cepstrum_count} cepstra need at least as many filters")
        if self.features == "lpcc" and self.cepstrum_count > self.width:
            raise ValueError(f"{self.cepstrum_count} cepstra need a longer window")
        if self.root and self.features == "lpcc":
            raise ValueError('root applies to mel energies: it needs features = "mfcc"')
        if 0 < self.sliding_frames < 10:
            raise ValueError("normalise_window counts frames: give 10 or more, or 0 for all")
        if self.normalise == "c0" and self.energy == "none":
            raise ValueError('with energy = "none" there is no C0 to normalise')
        if "kaldi" in self.sad.detectors and self.level != "16-bit":
            raise ValueError('the kaldi speech detector needs level = "16-bit"')

    @property
    def width(self) -> int:
        """Samples in a frame."""
        return int(self.rate * (self.window_ms or (30 if self.features == "lpcc" else 20)) / 1000)

    @property
    def hop(self) -> int:
        return int(self.rate * self.hop_ms / 1000)

    @property
    def top_hz(self) -> float:
        return self.high_hz or self.rate / 2

    @property
    def cepstrum_count(self) -> int:
        return self.cepstra or (19 if self.features == "lpcc" else 20)

    @property
    def filter_count(self) -> int:
        return self.filters or max(self.cepstrum_count, 24 if self.rate == 8000 else 32)

    @property
    def first_column(self) -> str:
        return self.energy or ("log" if self.features == "lpcc" else "c0")

    @property
    def sliding_frames(self) -> int:
        if self.normalise_window is None:
            return 301 if self.normalise == "warp" else 0
        return self.normalise_window

    @property
    def dimension(self) -> int:
        return (self.cepstrum_count - (self.first_column == "none")) * (self.deltas + 1)
