"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

Data = Annotated[
    str,
    Argument(
        metavar="DATA",
        help="A Kaldi data directory, a folder for each speaker, a list, audio or vectors.",
    ),
]
ModelPath = Annotated[
    Path | None, Option("--model", help="A model file. Default: the bundled model.")
]
Config = Annotated[Path | None, Option("--config", help="A TOML file of settings.")]
Overrides = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change one setting. Repeatable.")
]
Jobs = Annotated[int | None, Option("--jobs", min=1, help="Threads. Default: every core.")]
Scheduler = Annotated[
    str | None, Option("--scheduler", metavar="ADDRESS", help="Work on this Dask cluster.")
]
AllowPipes = Annotated[
    bool, Option("--allow-pipes", help="Run the shell commands that wav.scp names.")
]
OnBad = Annotated[
    Literal["fail", "skip"],
    Option("--on-bad", help="After finishing the rest, fail on unusable files or leave them out."),
]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Backend = Annotated[
    str | None, Option("--backend", metavar="NAME", help="cosine, mvdr, lcmv, plda, svm or graph.")
]
Work = Annotated[
    Path | None, Option("--work", help="Keep each step's output here, to resume or reuse it.")
]
Enroll = Annotated[
    str, Argument(metavar="ENROLL", help="Data or saved speakers. Each speaker is a model.")
]
Tests = Annotated[list[str], Argument(metavar="TEST...", help="Data. Each cut is a test.")]
