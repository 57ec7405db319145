"""Commands that write audio."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sre.cli.options import AllowPipes, Config, Data, Jobs, OnBad, Overrides
from sre.core.errors import SreError, examples

log = logging.getLogger(__name__)


def enhance(
    source: Annotated[str, Argument(metavar="IN", help="An audio file. call.sph:B picks a side.")],
    out: Annotated[Path, Argument(metavar="OUT.wav", help="The file to write.")],
    tones: Annotated[bool, Option("--tones", help="Remove steady tones and hum.")] = False,
    wiener: Annotated[bool, Option("--wiener", help="Reduce steady wide-band noise.")] = False,
) -> None:
    """Remove tones and noise from a recording: both, unless one is named."""
    from sre.frontend.tones import remove_tones
    from sre.frontend.wiener import wiener_filter
    from sre.io.audio import load_audio, write_audio
    from sre.io.data import read_segments

    segment, *others = read_segments(source)
    if others:
        raise SreError(f"{source} holds {len(others) + 1} cuts: name one audio file")
    audio = load_audio(segment)
    samples = audio.samples
    if tones or not wiener:
        samples = remove_tones(samples, audio.rate)
    if wiener or not tones:
        samples = wiener_filter(samples, audio.rate)
    write_audio(out, samples, audio.rate, enhanced=True)


def augment(
    data: Data,
    out: Annotated[Path, Option("--out", help="The data directory to write.")],
    config: Config = None,
    overrides: Overrides = None,
    rate: Annotated[
        int | None, Option("--rate", min=4000, max=192000, help="In Hz. Default: each file's own.")
    ] = None,
    jobs: Jobs = None,
    on_bad: OnBad = "fail",
    allow_pipes: AllowPipes = False,
) -> None:
    """Write noisy, filtered and shortened copies of DATA.

    Unless the settings list copies: babble and HVAC noise at 6 and 15 dB, and cuts of 5 to 60 s.
    """
    from sre.augment.output import write_augmented
    from sre.augment.settings import PAPER_COPIES, AugmentSettings
    from sre.core.parallel import workers
    from sre.io.data import read_segments
    from sre.system.settings import read_settings

    named = read_settings(config, overrides).augment
    settings = AugmentSettings(named.copies or PAPER_COPIES, named.seed)
    segments = read_segments(data, allow_pipes=allow_pipes)
    with workers(jobs):
        bad = write_augmented(out, segments, settings, rate=rate)
    for reason in bad.values():
        log.warning("left out %s", reason)
    if bad and on_bad == "fail":
        raise SreError(
            f"{out} was written without {examples(bad)}: mend them, or pass --on-bad skip"
        )
