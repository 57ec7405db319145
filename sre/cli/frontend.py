"""Commands that run the front end alone."""

import logging
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from sre.cli.options import AllowPipes, Config, Data, Jobs, OnBad, Overrides
from sre.core.errors import SreError

if TYPE_CHECKING:
    from sre.core.segment import Segment
    from sre.frontend.frontend import Frontend
    from sre.frontend.speech import SpeechFinder

log = logging.getLogger(__name__)

FrontendModel = Annotated[
    Path | None,
    Option("--model", help="Take the front end of this system, or this detector from train-sad."),
]
PartName = Annotated[str | None, Option("--part", help="A part of a fusion. Default: the first.")]
SpeechLabels = Annotated[
    Path | None, Option("--labels", help="Your own speech regions: RTTM, or Kaldi's vad.scp.")
]


def features(
    data: Data,
    out: Annotated[Path, Option("--out", help="The ark to write. Its scp goes beside it.")],
    model: FrontendModel = None,
    part: PartName = None,
    config: Config = None,
    overrides: Overrides = None,
    labels: SpeechLabels = None,
    jobs: Jobs = None,
    on_bad: OnBad = "fail",
    allow_pipes: AllowPipes = False,
) -> None:
    """Write the normalised speech frames of DATA as a Kaldi archive."""
    from sre.core.parallel import workers
    from sre.frontend.segments import each_usable
    from sre.frontend.speech import heard_frames
    from sre.io.kaldi.archive import write_archive
    from sre.system.streams import report_bad_cuts

    speech, frontend = _frontend(model, part, config, overrides or [])
    segments = _segments(data, labels, allow_pipes)
    faults: list[str] = []
    with workers(jobs):
        made = each_usable(partial(heard_frames, speech, frontend), segments, "Features", faults)
        write_archive(out, ((segment.id, frames) for segment, frames in made))
    log.info("wrote the features of %d cuts to %s", len(segments) - len(faults), out)
    report_bad_cuts(None, faults, on_bad)


def sad(
    data: Data,
    out: Annotated[Path, Option("--out", help="An RTTM file, or a table named utt2speech.")],
    method: Annotated[
        str | None,
        Option(
            "--method",
            metavar="NAME",
            help="voice, energy, gmm, mlp, iterated-gmm, two-channel, multi-band. Join with +.",
        ),
    ] = None,
    plot: Annotated[
        Path | None,
        Option("--plot", help="Draw the decisions: F.png for one cut, F.pdf or a folder for many."),
    ] = None,
    model: FrontendModel = None,
    part: PartName = None,
    config: Config = None,
    overrides: Overrides = None,
    labels: SpeechLabels = None,
    jobs: Jobs = None,
    on_bad: OnBad = "fail",
    allow_pipes: AllowPipes = False,
) -> None:
    """Find the speech in DATA."""
    from msgspec import structs

    from sre.core.parallel import workers
    from sre.frontend.segments import each_usable
    from sre.frontend.speech import heard_spans
    from sre.io.speech_labels import LABEL, write_speech_labels
    from sre.io.tables.rttm import write_speech_rttm
    from sre.system.streams import report_bad_cuts

    chosen = [f"frontend.sad.method={method}"] if method else []
    speech, frontend = _frontend(model, part, config, [*(overrides or []), *chosen], any_part=True)
    if method:  # it is shown alone
        speech = structs.replace(speech, detector=None)
    segments = [speech.with_side(it) for it in _segments(data, labels, allow_pipes)]
    if method and not labels:  # a detector that is named outranks the directory's utt2speech
        segments = [replace(it, labels={**it.labels, LABEL: ""}) for it in segments]
    if plot:
        from sre.frontend.sad.plot_files import check_plots, write_plots

        check_plots(plot, len(segments))
    faults: list[str] = []
    with workers(jobs):
        found = list(each_usable(partial(heard_spans, speech, frontend), segments, "SAD", faults))
    (write_speech_labels if out.name == f"utt2{LABEL}" else write_speech_rttm)(out, found)
    if plot:
        write_plots(plot, found, frontend.settings.rate)
    seconds = sum((spans[:, 1] - spans[:, 0]).sum() for _, spans in found)
    empty = sum(not len(spans) for _, spans in found)
    log.info("%.1f s of speech in %d cuts, of which %d have none", seconds, len(found), empty)
    report_bad_cuts(None, faults, on_bad)


def train_sad(
    data: Data,
    out: Annotated[Path, Option("--out", help="The detector file to write.")],
    noise: Annotated[
        list[str] | None,
        Option("--noise", metavar="DIR", help="Recordings without speech, to mix in. Repeatable."),
    ] = None,
    music: Annotated[
        list[str] | None, Option("--music", metavar="DIR", help="Recorded music. Repeatable.")
    ] = None,
    responses: Annotated[
        list[str] | None,
        Option(
            "--responses", metavar="DIR", help="Impulse responses of rooms or devices. Repeatable."
        ),
    ] = None,
    start: Annotated[
        Path | None, Option("--from", help="Keep this file's gmm and mlp, and train only voice.")
    ] = None,
    labels: SpeechLabels = None,
    mixtures: Annotated[
        int | None,
        Option("--mixtures", min=1, max=20000, help="Examples. Default: 8 a cut, up to 10000."),
    ] = None,
    jobs: Jobs = None,
    allow_pipes: AllowPipes = False,
) -> None:
    """Train the voice, gmm and mlp detectors on clean speech, to which this adds other sounds."""
    from sre.core.parallel import workers
    from sre.frontend.sad.trained import SadModel
    from sre.io.data import read_segments
    from sre.io.model_file import load_model, save_model
    from sre.training import sad as sad_training

    base = load_model(start, SadModel) if start else None
    segments = _segments(data, labels, allow_pipes)
    noises, pieces, rooms = (
        [it for source in sources or [] for it in read_segments(source, allow_pipes=allow_pipes)]
        for sources in (noise, music, responses)
    )
    with workers(jobs):
        model = sad_training.train_sad(
            segments, noises, music=pieces, responses=rooms, mixtures=mixtures, base=base
        )
    save_model(out, model)
    log.info("wrote %s: use it with --set frontend.sad.model=%s", out, out)


def _segments(data: str, labels: Path | None, allow_pipes: bool) -> list[Segment]:
    """Each cut once, though it may enrol several models."""
    from sre.io.data import read_segments
    from sre.io.speech_labels import attach_speech_labels

    cuts = {cut.id: cut for cut in read_segments(data, allow_pipes=allow_pipes)}
    return attach_speech_labels(list(cuts.values()), labels)


def _frontend(
    model: Path | None,
    part: str | None,
    config: Path | None,
    overrides: list[str],
    *,
    any_part: bool = False,
) -> tuple[SpeechFinder, Frontend]:
    """Those of the model, if there is one, with the settings laid over them.

    With `any_part`, a network counts as having the front end that measures its speech.
    """
    from sre.frontend.frontend import Frontend
    from sre.frontend.segments import build_frontend
    from sre.frontend.settings import FrontendSettings, SadSettings
    from sre.frontend.speech import build_speech_finder
    from sre.io.model_file import read_header
    from sre.io.network_file import names_network
    from sre.system.settings import PartSettings, SystemSettings, read_settings
    from sre.system.system import load

    base, saved, finder = None, {}, None
    if model and not names_network(model) and read_header(model).kind == "SadModel":
        own = FrontendSettings(sad=SadSettings(method="mlp", model=str(model)))
        base = SystemSettings(parts={"main": PartSettings(frontend=own)})
    elif model:
        system = load(model)
        finder = system.speech
        meter = finder.meter if finder and any_part else None
        saved = {it.name: found for it in system.parts if (found := it.frontend or meter)}
        if not saved:
            reason = "has only networks" if finder else "was trained on vectors"
            raise SreError(f"{model} {reason}, and so has no front end")
        parts = {name: PartSettings(frontend=it.settings) for name, it in saved.items()}
        base = SystemSettings(parts=parts, speech=system.settings.speech)
    chosen = read_settings(config, overrides, base=base)
    parts = chosen.parts
    name = part or next(iter(parts))
    if name not in parts:
        raise SreError(f"there is no part {name!r}: choose from {', '.join(parts)}")
    settings, old = parts[name].frontend, saved.get(name)
    if old and old.sad_model and old.settings.sad.model == settings.sad.model:
        frontend = Frontend(settings, old.sad_model)
    else:
        frontend = build_frontend(settings)
    if finder and finder.detector and base and base.speech == chosen.speech:
        return finder, frontend
    return build_speech_finder(chosen.speech, [frontend]), frontend
