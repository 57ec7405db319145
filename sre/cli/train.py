"""`sre train` and `sre adapt`."""

import os
from pathlib import Path
from typing import Annotated

from typer import Option

from sre.cli.options import (
    AllowPipes,
    Backend,
    Config,
    Data,
    Jobs,
    ModelPath,
    Overrides,
    Scheduler,
    Work,
)
from sre.core.errors import SreError

Out = Annotated[Path, Option("--out", help="The model file to write.")]
STAGES = "ubm, extractor, backend, cohort or calibration"


def train(
    data: Data,
    out: Out,
    config: Config = None,
    overrides: Overrides = None,
    backend: Backend = None,
    work: Work = None,
    stage_data: Annotated[
        list[str] | None,
        Option("--data", metavar="STAGE=DIR", help=f"Other data for {STAGES}. Repeatable."),
    ] = None,
    until: Annotated[str | None, Option(metavar="STAGE", help="The last stage to train.")] = None,
    start: Annotated[
        Path | None,
        Option("--from", help="Keep this model's settings and extractors, or this ONNX network."),
    ] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    allow_pipes: AllowPipes = False,
) -> None:
    """Train a system on audio, or a back-end on vectors."""
    import sre

    own: dict[str, list[str]] = {}
    for entry in stage_data or []:
        stage, sign, source = entry.partition("=")
        if not sign or not source:
            raise SreError(f"--data takes STAGE=DIR, with {STAGES}, not {entry!r}")
        own.setdefault(stage, []).append(os.path.expanduser(source))
    sre.train(
        data,
        config=config,
        settings=overrides,
        backend=backend,
        work=work,
        stage_data=own,
        until=until,
        start=start,
        jobs=jobs,
        scheduler=scheduler,
        allow_pipes=allow_pipes,
    ).save(out)


def adapt(
    data: Data,
    out: Out,
    model: ModelPath = None,
    overrides: Overrides = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    allow_pipes: AllowPipes = False,
) -> None:
    """Refit a model's back-end and calibration to your audio."""
    import sre

    sre.load(model).adapt(
        data, settings=overrides, jobs=jobs, scheduler=scheduler, allow_pipes=allow_pipes
    ).save(out)
