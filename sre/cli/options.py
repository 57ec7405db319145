"""Arguments and options that several commands share."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

Data = Annotated[
    str,
    Argument(
        metavar="DATA",
        help="A Kaldi data directory, a folder for each speaker, a list, audio or vectors.",
    ),
]
ModelPath = Annotated[
    Path | None,
    Option("--model", help="A model file, an ONNX network or hf:NAME. Default: the bundled model."),
]
Config = Annotated[Path | None, Option("--config", help="A TOML file of settings.")]
Overrides = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change one setting. Repeatable.")
]
Jobs = Annotated[int | None, Option("--jobs", min=1, help="Threads. Default: every core.")]
Scheduler = Annotated[
    str | None,
    Option(
        "--scheduler",
        metavar="ADDRESS|FILE.toml",
        help="Work on this Dask cluster, or on the queue of this file's cluster table.",
    ),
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
Side = Annotated[
    str | None,
    Option("--side", metavar="A|B|both", help="The side to take of every two-sided recording."),
]


def add_option(command: Callable[..., None], name: str, annotation: Any, default: Any) -> None:
    """Shows Typer an option that a command's wrapper takes."""
    declared = signature(command)
    option = Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
    parameters = [*declared.parameters.values(), option]
    command.__signature__ = declared.replace(parameters=parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {**command.__annotations__, name: annotation}


def with_side(name: str, command: Callable[..., None]) -> Callable[..., None]:
    """Gives `--side` to a command that reads audio, as each one with `--allow-pipes` does."""
    if name != "enhance" and "allow_pipes" not in signature(command).parameters:
        return command

    @wraps(command)
    def run(*, side: str | None = None, **arguments: Any) -> None:
        if side is None:
            return command(**arguments)
        from sre.io.call_sides import default_side

        with default_side(side):
            return command(**arguments)

    add_option(run, "side", Side, None)
    return run
