"""`sre diarize`, `sre find` and `sre cluster`."""

import json
import logging
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from sre.cli.frontend import SpeechLabels
from sre.cli.options import (
    AllowPipes,
    AsJson,
    Data,
    Enroll,
    Jobs,
    ModelPath,
    OnBad,
    Scheduler,
    Tests,
)
from sre.cli.score import keeping_the_rest
from sre.core.errors import SreError

if TYPE_CHECKING:
    from sre.system.find import Finding

log = logging.getLogger(__name__)

Speakers = Annotated[
    int | None, Option(metavar="N", min=1, help="How many people talk. Default: count them.")
]


def diarize(
    data: Data,
    out: Annotated[Path, Option("--out", help="The RTTM file to write.")],
    speakers: Speakers = None,
    enrolled: Annotated[
        str | None, Option(metavar="SPEAKERS", help="Data or saved speakers, to name talkers by.")
    ] = None,
    labels: SpeechLabels = None,
    segments: Annotated[
        Path | None, Option(help="For vectors: their times. Default: `segments` beside them.")
    ] = None,
    plot: Annotated[
        Path | None, Option(help="Draw the turns: a .png for one recording, a .pdf or a folder.")
    ] = None,
    model: ModelPath = None,
    on_bad: OnBad = "fail",
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    allow_pipes: AllowPipes = False,
) -> None:
    """Who speaks when in each recording."""
    import sre
    from sre.system.diarize import diarize_each

    if plot:
        from sre.diarization.plot import plot_turns
        from sre.frontend.sad.plot_files import check_plots, write_figures

        cuts = sre.read_data(data, allow_pipes=allow_pipes) if data != "-" else []
        if not isinstance(cuts, list):
            raise SreError("--plot draws the waveform, which vectors do not have: leave it out")
        check_plots(plot, len({(it.recording or it.id, it.channel) for it in cuts}))
    recordings = diarize_each(
        sre.load(model),
        data,
        speakers=speakers,
        enrolled=enrolled,
        labels=labels,
        segments=segments,
        on_bad=on_bad,
        jobs=jobs,
        scheduler=scheduler,
        allow_pipes=allow_pipes,
    )
    with keeping_the_rest(recordings) as usable:
        found = list(usable)
        sre.write_rttm(out, [turn for _, turns in found for turn in turns])
        for cut, turns in found:
            seconds: dict[str, float] = {}
            for turn in turns:
                seconds[turn.speaker] = seconds.get(turn.speaker, 0) + turn.end - turn.start
            shares = ", ".join(f"{name} {it:.0f} s" for name, it in seconds.items())
            log.info("%s: %s", cut.id, shares or "no speech")
        if plot:
            write_figures(plot, found, plot_turns)


def find(
    enroll: Enroll,
    test: Tests,
    model: ModelPath = None,
    prior: Annotated[float, Option(help="The chance that a given voice is in a recording.")] = 0.5,
    as_json: AsJson = False,
    on_bad: OnBad = "fail",
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    allow_pipes: AllowPipes = False,
) -> None:
    """Whether each enrolled voice is in each recording, and when."""
    import sre
    from sre.system.find import find_each

    findings = find_each(
        sre.load(model),
        enroll,
        test,
        prior=prior,
        on_bad=on_bad,
        jobs=jobs,
        scheduler=scheduler,
        allow_pipes=allow_pipes,
    )
    with keeping_the_rest(findings) as usable:
        if as_json:
            print(json.dumps([asdict(it) for it in usable]))
        for finding in usable:
            print(_lines(finding), flush=True)


def cluster(
    data: Data,
    out: Annotated[Path, Option("--out", help="The lines of `cut speaker` to write.")],
    speakers: Speakers = None,
    model: ModelPath = None,
    on_bad: OnBad = "fail",
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    allow_pipes: AllowPipes = False,
) -> None:
    """Group recordings by speaker."""
    import sre
    from sre.io.atomic import atomic_path
    from sre.io.kinds import Kind
    from sre.io.tables.rows import gap_after
    from sre.system.grouping import cluster_each

    groups = cluster_each(
        sre.load(model),
        data,
        speakers=speakers,
        on_bad=on_bad,
        jobs=jobs,
        scheduler=scheduler,
        allow_pipes=allow_pipes,
    )
    with keeping_the_rest(groups) as usable:
        found = dict(usable)
        with atomic_path(out, Kind.LABELS) as temporary:
            lines = (f"{cut}{gap_after(cut)}{name}\n" for cut, name in sorted(found.items()))
            temporary.write_text("".join(lines), encoding="utf-8")
        log.info("%d speakers in %d cuts", len(set(found.values())), len(found))


def _lines(finding: Finding) -> str:
    answers = {True: "present", False: "absent", None: "uncalibrated"}
    lines = []
    for voice in finding.voices:
        times = " ".join(f"{start:.1f}-{end:.1f}" for start, end in voice.spans)
        fields = [finding.test, voice.speaker, f"{voice.llr:+.2f}", answers[voice.present], times]
        lines.append("\t".join(filter(None, fields)))
    return "\n".join(lines)
