"""`sre extract` and `sre score`."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from sre.cli.options import AllowPipes, Data, Enroll, Jobs, ModelPath, OnBad, Scheduler, Tests
from sre.core.errors import BadCuts, SreError


def extract(
    data: Data,
    out: Annotated[
        Path, Option("--out", help="The vectors: .ark (with an .scp), .npz, .npy or .csv.")
    ],
    model: ModelPath = None,
    part: Annotated[
        str | None, Option(metavar="NAME|all", help="Which part's vectors. Default: the first.")
    ] = None,
    window: Annotated[
        float | None, Option(metavar="S", help="A vector for each window of so many seconds.")
    ] = None,
    hop: Annotated[
        float | None, Option(metavar="S", help="Seconds between windows. Default: half of one.")
    ] = None,
    per_speaker: Annotated[
        bool, Option("--per-speaker", help="A vector for each speaker, from all their cuts.")
    ] = False,
    online: Annotated[
        int | None,
        Option(metavar="FRAMES", min=1, help="Write the vector so far, this often, to an ark."),
    ] = None,
    on_bad: OnBad = "fail",
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    allow_pipes: AllowPipes = False,
) -> None:
    """Write a vector for each cut, window or speaker."""
    import sre
    from sre.io.atomic import require_writable
    from sre.io.kaldi.archive import write_archive
    from sre.io.kinds import Kind

    if online and (window is not None or hop is not None or per_speaker):
        raise SreError("--online goes with none of --window, --hop and --per-speaker")
    if online and out.suffix.lower() != ".ark":
        raise SreError(f"--online writes Kaldi's matrices: end the name of {out} with .ark")
    require_writable(out, kinds=[Kind.FEATURES if online else Kind.VECTORS])
    system = sre.load(model)
    options: dict[str, Any] = {"part": part, "on_bad": on_bad, "allow_pipes": allow_pipes}
    options |= {"jobs": jobs, "scheduler": scheduler}
    if online:
        with keeping_the_rest(system.extract_online(data, online, **options)) as matrices:
            write_archive(out, matrices)
        return
    blocks = system.extract_blocks(data, window=window, hop=hop, per_speaker=per_speaker, **options)
    with keeping_the_rest(blocks) as usable, sre.vector_writer(out) as write:
        for block in usable:
            write(block)


def score(
    enroll: Enroll,
    test: Tests,
    out: Annotated[Path, Option("--out", help="The score file to write.")],
    trials: Annotated[Path | None, Option(help="A trial list or key. Default: all pairs.")] = None,
    model: ModelPath = None,
    score_format: Annotated[
        str, Option("--format", help="kaldi, or a submission form such as sre12 or voxsrc.")
    ] = "kaldi",
    backend: Annotated[
        str | None, Option(metavar="cosine", help="Compare the vectors as they are, untrained.")
    ] = None,
    cohort: Annotated[
        str | None, Option(metavar="DATA", help="Other speakers' cuts, for adaptive S-norm.")
    ] = None,
    cohort_top: Annotated[int, Option(min=2, help="How many of the closest of them count.")] = 200,
    several_talkers: Annotated[
        bool, Option("--several-talkers", help="A test may hold others beside the model.")
    ] = False,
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
    blocks = sre.load(model).score_blocks(
        enroll,
        test,
        trials,
        backend=backend,
        cohort=cohort,
        cohort_top=cohort_top,
        several_talkers=several_talkers,
        on_bad=on_bad,
        jobs=jobs,
        scheduler=scheduler,
        allow_pipes=allow_pipes,
    )
    with keeping_the_rest(blocks) as usable:
        sre.write_score_blocks(out, usable, score_format)


@contextmanager
def keeping_the_rest[T](blocks: Iterable[T]) -> Iterator[Iterator[T]]:
    """Holds back a job's failure for its bad cuts until what the good ones gave is delivered."""
    failures: list[BadCuts] = []

    def usable() -> Generator[T]:
        try:
            yield from blocks
        except BadCuts as error:
            if error.nothing_left:
                raise
            failures.append(error)

    with closing(usable()) as running:
        yield running
    if failures:
        raise failures[0]
