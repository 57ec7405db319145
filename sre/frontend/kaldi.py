"""Kaldi's feature options as settings of this front end."""

import logging
from typing import Annotated

import msgspec

from sre.core.errors import SreError
from sre.core.model import Settings
from sre.frontend.settings import FrontendSettings, KaldiVadSettings, SadSettings

log = logging.getLogger(__name__)


WINDOWS = {"hanning": "hann"}
BOOLEANS = {"true": "true", "t": "true", "": "true", "false": "false", "f": "false"}

# These change no feature. Audio is resampled, and `channel` is `kaldi_channel`'s.
IGNORED = {"allow-downsample", "allow-upsample", "channel", "verbose", "debug-mel"}
IGNORED |= {"vtln-low", "vtln-high", "max-feature-vectors", "output-format"}
NOT_APPLIED = {"dither": "there is no dither", "min-duration": "shorter cuts get vectors too"}


class MfccOptions(Settings, frozen=True, kw_only=True, rename="kebab"):
    """The options of `compute-mfcc-feats` that may be changed, with its defaults."""

    sample_frequency: float = 16000
    frame_length: float = 25
    frame_shift: float = 10
    snip_edges: bool = True
    remove_dc_offset: bool = True
    preemphasis_coefficient: float = 0.97
    window_type: str = "povey"
    num_mel_bins: int = 23
    low_freq: float = 20
    high_freq: float = 0
    num_ceps: int = 13
    cepstral_lifter: float = 22
    use_energy: bool = True
    energy_floor: float = 0
    dither: float = 0  # unlike Kaldi's, so that only one that is asked for is warned of
    min_duration: float = 0


class FixedOptions(Settings, frozen=True, kw_only=True, rename="kebab"):
    """Those that must keep their defaults."""

    raw_energy: bool = True
    round_to_power_of_two: bool = True
    htk_compat: bool = False
    subtract_mean: bool = False
    blackman_coeff: float = 0.42
    vtln_warp: float = 1


class ChannelOption(Settings, frozen=True):
    """-1 names no channel."""

    channel: Annotated[int, msgspec.Meta(ge=-1)] = -1


def kaldi_channel(mfcc: dict[str, str]) -> int | None:
    """The channel that the options in `mfcc.conf` take from every file, if they name one."""
    channel = _parse({"channel": _spelt_alike(mfcc).get("channel", "-1")}, ChannelOption).channel
    return None if channel < 0 else channel


def kaldi_settings(
    mfcc: dict[str, str],
    vad: dict[str, str],
    *,
    delta_window: int = 3,
    delta_order: int = 2,
    cmn_window: int = 300,
    norm_vars: bool = False,
    apply_cmn: bool = True,
) -> FrontendSettings:
    """The features of Kaldi's speaker recipes, from the options in `mfcc.conf` and `vad.conf`:

    compute-mfcc-feats --dither=0 | add-deltas | apply-cmvn-sliding --center | select-voiced-frames
    """
    given = {name: value for name, value in _spelt_alike(mfcc).items() if name not in IGNORED}
    fixed = {name: given.pop(name) for name in FixedOptions.__struct_encode_fields__ & given.keys()}
    for name, value in fixed.items():
        if _parse({name: value}, FixedOptions) != FixedOptions():
            raise SreError(f"Kaldi's --{name}={value} is not supported: only its default is")
    if norm_vars and not apply_cmn:
        raise SreError("--norm-vars needs the normalisation that --apply-cmn false leaves out")
    options = _parse(given, MfccOptions)
    for name, consequence in NOT_APPLIED.items():
        if getattr(options, name.replace("-", "_")):
            log.warning("Kaldi's --%s=%s is not applied: %s", name, given[name], consequence)
    detector = _parse(
        {n.removeprefix("vad-").replace("-", "_"): v for n, v in _spelt_alike(vad).items()},
        KaldiVadSettings,
    )
    nyquist = options.sample_frequency / 2
    table = {
        "rate": options.sample_frequency,
        "window_ms": options.frame_length,
        "hop_ms": options.frame_shift,
        "snip_edges": options.snip_edges,
        "remove_dc": options.remove_dc_offset,
        "pre_emphasis": options.preemphasis_coefficient,
        "window": WINDOWS.get(options.window_type, options.window_type),
        "filters": options.num_mel_bins,
        "low_hz": options.low_freq,
        "high_hz": options.high_freq + (nyquist if options.high_freq <= 0 else 0),
        "cepstra": options.num_ceps,
        "lifter": options.cepstral_lifter,
        "energy": "log" if options.use_energy else "c0",
        "level": "16-bit",
        "energy_floor": options.energy_floor,
        "deltas": delta_order,
        "delta_window": delta_window,
        "sad": SadSettings(method="kaldi", kaldi=detector),
        "normalise": "mean-variance" if norm_vars else "mean" if apply_cmn else "none",
        "normalise_window": cmn_window,
        "normalise_over": "all-frames",
    }
    return _convert(table, FrontendSettings)


def _spelt_alike(options: dict[str, str]) -> dict[str, str]:
    """Kaldi takes a name in any letter case, and `_` for `-`."""
    return {name.lstrip("-").lower().replace("_", "-"): value for name, value in options.items()}


def _parse[S: Settings](options: dict[str, str], kind: type[S]) -> S:
    values: dict[str, object] = {}
    for name, text in options.items():
        try:
            number = float(text)  # C's spellings, such as .5, which JSON lacks
            values[name] = int(number) if number.is_integer() else number
        except ValueError:
            values[name] = BOOLEANS.get(text.lower(), text)
    return _convert(values, kind)


def _convert[S: Settings](table: dict, kind: type[S]) -> S:
    try:
        return msgspec.convert(table, kind, strict=False)
    except msgspec.ValidationError as error:
        raise SreError(f"these Kaldi feature options are not supported: {error}") from error
