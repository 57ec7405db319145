"""`sre verify`, `sre identify` and `sre enroll`."""

import json
import sys
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from sre.cli.options import AllowPipes, AsJson, Enroll, Jobs, ModelPath, OnBad, Scheduler, Tests
from sre.cli.score import keeping_the_rest
from sre.core.progress import reporter

if TYPE_CHECKING:
    from sre.system.decisions import Identification


def verify(
    enroll: Annotated[
        list[str], Argument(metavar="A...", help="Recordings of one speaker, or a speaker file.")
    ],
    test: Annotated[str, Argument(metavar="B", help="The recording in question.")],
    speaker: Annotated[
        str | None, Option(metavar="NAME", help="Which of the speakers in A is claimed.")
    ] = None,
    model: ModelPath = None,
    prior: Annotated[float, Option(help="The chance of one speaker, before listening.")] = 0.5,
    miss_cost: Annotated[float, Option(help="The cost of rejecting the right speaker.")] = 1.0,
    false_alarm_cost: Annotated[float, Option(help="The cost of accepting another.")] = 1.0,
    as_json: AsJson = False,
    allow_pipes: AllowPipes = False,
) -> None:
    """Are these recordings of the same speaker?"""
    import sre

    verdict = sre.load(model).verify(
        enroll,
        test,
        speaker=speaker,
        prior=prior,
        miss_cost=miss_cost,
        false_alarm_cost=false_alarm_cost,
        allow_pipes=allow_pipes,
    )
    if as_json:
        print(json.dumps(asdict(verdict) | {"words": verdict.words}))
        return
    if verdict.calibrated:
        terms = f"prior {prior:g}, miss cost {miss_cost:g}, false alarm cost {false_alarm_cost:g}"
        print(f"Decision  {verdict.decision} ({terms})")
        print(f"Evidence  log likelihood ratio {verdict.llr:+.2f}: {verdict.words}")
    else:
        print(f"Decision  {verdict.decision}")
        print(f"Score     {verdict.llr:+.2f}: {verdict.words}")
    if verdict.enroll_seconds is not None and verdict.test_seconds is not None:
        print(f"Speech    {verdict.enroll_seconds:.1f} s and {verdict.test_seconds:.1f} s")
    for note in verdict.notes:
        print(f"Note      {note}")


def identify(
    enroll: Enroll,
    test: Tests,
    model: ModelPath = None,
    top: Annotated[int, Option(min=1, help="How many matches to list.")] = 3,
    out_of_set: Annotated[float, Option(help="The chance that a test is nobody enrolled.")] = 0.5,
    as_json: AsJson = False,
    on_bad: OnBad = "fail",
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    allow_pipes: AllowPipes = False,
) -> None:
    """The best enrolled speakers for each test, or nobody."""
    import sre

    answers = sre.load(model).identify_each(
        enroll,
        test,
        top=top,
        out_of_set=out_of_set,
        on_bad=on_bad,
        jobs=jobs,
        scheduler=scheduler,
        allow_pipes=allow_pipes,
    )
    if sys.stdout.isatty():
        reporter.set(None)  # a progress bar would be drawn over the answers
    with keeping_the_rest(answers) as usable:
        for number, answer in enumerate(usable):
            if as_json:
                print(
                    ", " if number else "[", json.dumps(asdict(answer)), sep="", end="", flush=True
                )
            else:
                print(_line(answer), flush=True)
        if as_json:
            print("]")


def enroll(
    out: Annotated[Path, Option("--out", help="The file of speakers, to make or to change.")],
    data: Annotated[
        list[str] | None, Argument(metavar="DATA...", help="Recordings to add.")
    ] = None,
    speaker: Annotated[
        str | None, Option(metavar="NAME", help="Who speaks in all of DATA. Default: its labels.")
    ] = None,
    remove: Annotated[
        list[str] | None, Option(metavar="NAME", help="A speaker to remove. Repeatable.")
    ] = None,
    model: ModelPath = None,
    on_bad: OnBad = "fail",
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    allow_pipes: AllowPipes = False,
) -> None:
    """Save, add to or remove enrolled speakers, and list them."""
    import sre

    cuts = sre.enroll(
        out,
        data,
        system=model,
        speaker=speaker,
        remove=remove or (),
        on_bad=on_bad,
        jobs=jobs,
        scheduler=scheduler,
        allow_pipes=allow_pipes,
    )
    for name, count in sorted(Counter(cuts.label("speaker").tolist()).items()):
        print(f"{name}\t{count} cut{'s' * (count > 1)}")


def _line(answer: Identification) -> str:
    calibrated = answer.matches[0].probability is not None
    matches = [
        f"{it.speaker} {it.llr:+.2f}" + (f" ({it.probability:.0%})" if calibrated else "")
        for it in answer.matches
    ]
    choice = answer.speaker or ("nobody" if calibrated else "uncalibrated")
    crowd = [f"{answer.talkers} talkers"] * (answer.talkers > 1)
    return "\t".join([answer.test, choice, ", ".join(matches), *crowd])
