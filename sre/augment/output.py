"""Writing augmented copies out as a data directory."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sre.augment.copies import PlannedCopy, build_augmenter, plan_copies
from sre.augment.settings import AugmentSettings
from sre.core.errors import BadAudio, SreError
from sre.core.parallel import parallel_map
from sre.core.segment import Segment
from sre.io.atomic import atomic_path
from sre.io.audio import Audio, load_audio, write_audio
from sre.io.kaldi.data_dir import write_data_dir

log = logging.getLogger(__name__)


def write_augmented(
    path: str | Path,
    segments: Sequence[Segment],
    settings: AugmentSettings,
    *,
    rate: int | None = None,
) -> dict[str, str]:
    """List the originals where they are, and write their copies under `path/wav`.

    Returns the cuts that were left out as unusable, each with the reason.
    """
    final = Path(path).resolve()
    if final.exists() and (final.is_file() or any(final.iterdir())):
        raise SreError(f"{path} already exists: remove it, or name a new folder")
    planned = plan_copies(segments, settings)
    augmenter = build_augmenter(settings, segments)
    families: list[list[Segment]] = []
    for segment in planned:
        if not isinstance(segment, PlannedCopy):
            families.append([])
        families[-1].append(segment)

    with atomic_path(final) as folder:

        def write_family(number: int) -> list[Segment] | BadAudio:
            original, *copies = families[number]
            try:
                audio = load_audio(original, rate, with_other=True)
                if not np.ptp(audio.samples):
                    raise BadAudio(f"{original.id}: it is silent")
                degraded = [augmenter(copy, audio) for copy in copies]
            except BadAudio as error:
                return error
            return [original] + [
                _write(copy, sound, folder, final, f"{number}.{place}")
                for place, (copy, sound) in enumerate(zip(copies, degraded, strict=True))
                if sound is not audio  # too short to be cut
            ]

        kept: list[Segment] = []
        bad: dict[str, str] = {}
        unchanged = 0
        results = parallel_map(write_family, range(len(families)), "augmenting")
        for family, result in zip(families, results, strict=True):
            if isinstance(result, BadAudio):
                bad[family[0].id] = str(result)
            else:
                kept += result
                unchanged += len(family) - len(result)
        if not kept:
            raise SreError(f"no cut is usable: {next(iter(bad.values()), 'there are none')}")
        write_data_dir(folder, kept)

    if unchanged:
        log.info("left out %d copies of cuts that are too short to shorten", unchanged)
    originals = len(families) - len(bad)
    log.info("wrote %d cuts and %d copies to %s", originals, len(kept) - originals, path)
    return bad


def _write(copy: Segment, audio: Audio, folder: Path, final: Path, number: str) -> Segment:
    # An id may hold anything, so a number keeps the file's name unique.
    file = Path("wav", f"{number}-{re.sub(r'[^A-Za-z0-9.-]', '_', copy.id)[-100:]}.wav")
    if audio.other is None:
        samples, channel = audio.samples, None
    else:
        samples, channel = np.stack([audio.samples, audio.other], axis=1), 0
    write_audio(folder / file, samples, audio.rate)
    return Segment(copy.id, final / file, channel, labels=copy.labels)
