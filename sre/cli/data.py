"""Commands that prepare and check data."""

from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sre.cli.options import AllowPipes, AsJson, Data, Jobs
from sre.core.errors import SreError

Out = Annotated[Path, Option("--out", metavar="DIR", help="The folder to write.")]


def prepare(
    corpus: Annotated[str, Argument(metavar="CORPUS", help="librispeech, voxceleb or nist.")],
    source: Annotated[Path, Argument(metavar="SOURCE", help="Its folder, or one NIST list.")],
    out: Out,
    audio: Annotated[
        Path | None, Option(help="Where a NIST list's audio is. Default: near the list.")
    ] = None,
) -> None:
    """Turn a known corpus's layout into Kaldi data directories."""
    from sre.datasets.corpora import read_corpus
    from sre.io.kaldi.data_dir import write_data_dir

    for name, segments in read_corpus(corpus, source, audio).items():
        write_data_dir(out / name, segments, for_kaldi=True)
        speakers = {segment.labels.get("speaker") for segment in segments} - {None}
        print(f"{out / name}: {len(segments)} cuts, {len(speakers)} speakers")


def trials(
    data: Data,
    out: Out,
    cuts: Annotated[int, Option(min=1, help="The most enrolment cuts of a model.")] = 5,
    max_trials: Annotated[
        int, Option(min=1, help="Sample the non-target trials down to about this many in all.")
    ] = 1_000_000,
    allow_pipes: AllowPipes = False,
) -> None:
    """Make an enrolment, a test and a key from labelled audio or vectors."""
    from sre.datasets.protocol import write_protocol
    from sre.io.data import read_data

    labelled = read_data(data, allow_pipes=allow_pipes)
    print(*write_protocol(out, labelled, cuts=cuts, max_trials=max_trials), sep="\n")


def check(
    data: Annotated[
        list[str], Argument(metavar="DATA...", help="Training data first, then the rest.")
    ],
    trials: Annotated[Path | None, Option(help="A trial list to check the ids of.")] = None,
    model: Annotated[
        Path | None, Option(help="Also find audio that is too narrow-band for this model.")
    ] = None,
    as_json: AsJson = False,
    allow_pipes: AllowPipes = False,
    jobs: Jobs = None,
) -> None:
    """Find unusable, clipped and duplicate audio, id mismatches and shared speakers."""
    import json

    import sre
    from sre.core.parallel import workers
    from sre.datasets.check import check_data

    embedders = [part.embedder for part in sre.load(model).parts] if model else []
    rate = max((it.rate for it in embedders if it), default=None)
    with workers(jobs):
        report = check_data(data, trials=trials, rate=rate, allow_pipes=allow_pipes)
    if as_json:
        print(json.dumps(vars(report) | {"problems": [it._asdict() for it in report.problems]}))
    else:
        for kind, message in sorted(report.problems):
            print(f"{kind}: {message}")
        hours = report.seconds / 3600
        print(f"{report.cuts} cuts, {hours:.2f} hours, {len(report.problems)} problems")
    if report.problems:
        kinds = Counter(problem.kind for problem in report.problems)
        raise SreError("the check found: " + ", ".join(f"{kind} {n}" for kind, n in kinds.items()))
