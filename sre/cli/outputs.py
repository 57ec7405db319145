"""Every command runs as a job. One that writes gets `--force`, and its outputs are checked first.

A command writes if it has a parameter that `OUTPUTS` names. Every other path that it takes is an
input. `sre.io.atomic` holds the rule for what an output may replace.
"""

from collections.abc import Callable
from functools import wraps
from inspect import signature
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from sre.cli.options import add_option
from sre.core.job import job, note_inputs
from sre.io.atomic import require_writable
from sre.io.kinds import Kind

OUTPUTS = {"out", "report", "results_table", "plot", "plots"}

# What a command's output may be. One that is missing here is refused only after the work.
KINDS = {
    ("enroll", "out"): [Kind.SPEAKERS],
    ("diarize", "out"): [Kind.TURNS],
    ("diarize", "plot"): [Kind.PICTURE],
    ("cluster", "out"): [Kind.LABELS],
    ("train", "out"): [Kind.SYSTEM],
    ("adapt", "out"): [Kind.SYSTEM],
    ("import-kaldi", "out"): [Kind.SYSTEM],
    ("extract", "out"): [Kind.VECTORS, Kind.FEATURES],
    ("score", "out"): [Kind.SCORES],
    ("eval", "report"): [Kind.PAGE],
    ("eval", "results_table"): [Kind.RESULTS],
    ("calibrate", "out"): [Kind.CALIBRATOR, Kind.SCORES],
    ("fuse", "out"): [Kind.CALIBRATOR, Kind.SCORES],
    ("sad", "out"): [Kind.TURNS, Kind.SPEECH],
    ("sad", "plot"): [Kind.PICTURE],
    ("train-sad", "out"): [Kind.DETECTOR],
    ("features", "out"): [Kind.FEATURES],
}

Force = Annotated[
    bool, Option("--force", help="Let an output replace audio, or a file of another kind.")
]


def as_job(name: str, command: Callable[..., None]) -> Callable[..., None]:
    declared = signature(command)

    @wraps(command)
    def run(*, force: bool = False, **arguments: Any) -> None:
        outputs = {key: it for key, it in arguments.items() if key in OUTPUTS and it}
        with job(force=force):
            for key in arguments.keys() - OUTPUTS:
                note_inputs(_paths(arguments[key]))
            for key, path in outputs.items():
                kinds = KINDS.get((name, key), [])
                # Where a folder may be meant, the command knows what to say about one.
                if Path(path).is_file() or (kinds and key != "plot"):
                    require_writable(path, kinds=kinds)
            command(**arguments)

    if OUTPUTS & declared.parameters.keys():
        add_option(run, "force", Force, False)
    return run


def _paths(value: object) -> list[Path]:
    if isinstance(value, list):
        return [path for item in value for path in _paths(item)]
    if value == "-":
        return [Path("/dev/stdin")]
    return [value] if isinstance(value, Path) else []
