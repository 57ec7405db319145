"""`sre extract` and `sre score`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal, TypeVar

from typer import Option

from sre.cli.options import AllowPipes, Data, Enroll, Jobs, ModelPath, OnBad, Scheduler, Test
from sre.core.errors import BadCuts, SreError

T = TypeVar("T")


def extract(
    data: Data,
    out: Annotated[Path, Option("--out", help="The vectors: .ark (with an .scp), .npz or .csv.")],
    model: ModelPath = None,
    part: Annotated[
        str | None, Option(metavar="NAME|all", help="Which part's vectors. Default: the first.")
    ] = None,
    on_bad: OnBad = "fail",
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    allow_pipes: AllowPipes = False,
) -> None:
    """Write an i-vector for each cut."""
    import sre
    from sre.io.vectors import check_vector_path

    check_vector_path(out)
    keeping_the_rest(
        lambda: sre.load(model).extract(
            data, part=part, on_bad=on_bad, jobs=jobs, scheduler=scheduler, allow_pipes=allow_pipes
        ),
        lambda vectors: sre.write_vectors(out, vectors),
    )


def score(
    enroll: Enroll,
    test: Test,
    out: Annotated[Path, Option("--out", help="The score file to write.")],
    trials: Annotated[Path | None, Option(help="A trial list or key. Default: all pairs.")] = None,
    model: ModelPath = None,
    score_format: Annotated[
        str, Option("--format", help="kaldi, or a submission form such as sre12 or voxsrc.")
    ] = "kaldi",
    on_bad: Annotated[
        Literal["fail", "skip", "neutral"],
        Option(help="For trials of unusable files: fail at the end, leave them out, or score 0."),
    ] = "fail",
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    allow_pipes: AllowPipes = False,
) -> None:
    """Score models against tests."""
    import sre
    from sre.io.tables.scores import FORMATS

    if score_format not in FORMATS:
        raise SreError(f"there is no format {score_format!r}: choose from {', '.join(FORMATS)}")
    keeping_the_rest(
        lambda: sre.load(model).score(
            enroll,
            test,
            trials,
            on_bad=on_bad,
            jobs=jobs,
            scheduler=scheduler,
            allow_pipes=allow_pipes,
        ),
        lambda scores: sre.write_scores(out, scores, score_format),
    )


def keeping_the_rest(job: Callable[[], T], deliver: Callable[[T], None]) -> None:
    """Delivers what the good cuts gave, even where the job ends by failing for the bad ones."""
    try:
        deliver(job())
    except BadCuts as error:
        if not error.nothing_left:
            deliver(error.result)
        raise
