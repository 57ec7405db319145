"""The command line: parse, call, print. Commands import their work lazily, to start quickly."""

import gc
import os
import re
import sys
from collections.abc import Iterable
from importlib import import_module
from io import TextIOWrapper
from threading import Timer
from typing import Annotated

import typer

from sre import __version__
from sre.cli.console import show_log_and_progress
from sre.cli.interrupts import stopping_promptly
from sre.cli.options import with_side
from sre.cli.outputs import as_job
from sre.core import address_space
from sre.core.errors import SreError, naming_options

IMPORT_SECONDS = 2.0
# How libraries say that they could not be mapped, or could not start a thread.
_NO_ROOM = re.compile(r"failed to map|load shared object|allocate memory|bad_alloc|new thread")

# Each command is a function in a module of this package.
COMMANDS = {
    "demo": "experiment:demo",
    "run": "experiment:run",
    "verify": "recognise:verify",
    "identify": "recognise:identify",
    "enroll": "recognise:enroll",
    "diarize": "diarize:diarize",
    "find": "diarize:find",
    "cluster": "diarize:cluster",
    "prepare": "data:prepare",
    "trials": "data:trials",
    "check": "data:check",
    "train": "train:train",
    "adapt": "train:adapt",
    "extract": "score:extract",
    "score": "score:score",
    "eval": "evaluate:evaluate",
    "calibrate": "calibrate:calibrate",
    "fuse": "calibrate:fuse",
    "enhance": "audio:enhance",
    "augment": "audio:augment",
    "sad": "frontend:sad",
    "train-sad": "frontend:train_sad",
    "features": "frontend:features",
    "info": "info:info",
    "import-kaldi": "import_kaldi:import_kaldi",
}


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"sre {__version__}")
        raise typer.Exit


def _common_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def build_app(names: Iterable[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        help="Speaker recognition, from audio to calibrated scores.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(_common_options)
    for name in names:
        module, function = COMMANDS[name].split(":")
        command = getattr(import_module(f"sre.cli.{module}"), function)
        app.command(name)(as_job(name, with_side(name, command)))
    return app


def run(arguments: list[str] | None = None) -> int:
    """Run one command and return its exit status."""
    first = (sys.argv[1:] if arguments is None else arguments)[:1]
    names = COMMANDS.keys() & first or COMMANDS  # each takes time to set up
    with naming_options():
        try:
            with show_log_and_progress():
                build_app(names)(arguments, prog_name="sre")
        except Exception as error:
            if (message := _one_line(error)) is None:
                raise
            print(f"sre: {message}", file=sys.stderr)
            return 2
        except SystemExit as stop:
            return int(stop.code or 0)
    return 0


def _one_line(error: Exception) -> str | None:
    """None for an error that is no fault of the user's."""
    if isinstance(error, MemoryError):
        return address_space.out_of_memory(error)
    if address_space.limit() and _NO_ROOM.search(str(error)):
        return address_space.out_of_memory()
    return str(error) if isinstance(error, SreError | OSError) else None


def _collect_only_new_garbage() -> None:
    gc.freeze()
    gc.enable()


def main() -> None:
    # We run BLAS on one thread. Told so before it loads, OpenBLAS makes no others, and Apple's
    # Accelerate can be told in no other way.
    os.environ.update(OPENBLAS_NUM_THREADS="1", VECLIB_MAXIMUM_THREADS="1")
    # Collecting garbage among the imports, and again at exit, would be a third of `sre verify`.
    gc.disable()
    collect_again = Timer(IMPORT_SECONDS, _collect_only_new_garbage)
    collect_again.daemon = True
    collect_again.start()
    if isinstance(sys.stdout, TextIOWrapper):  # an id may hold what the terminal cannot show
        sys.stdout.reconfigure(errors="backslashreplace")
    with stopping_promptly():
        status = run()
    gc.freeze()
    sys.exit(status)
