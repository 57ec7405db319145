"""`sre info`."""

import json
from collections.abc import Iterator
from typing import Annotated, Any

from typer import Argument

from sre.cli.options import AllowPipes, AsJson

MOST_LINES = 20  # of one list; --json has all


def info(
    file: Annotated[
        str | None,
        Argument(
            metavar="FILE",
            help="A model, speakers, vectors, audio, data, trials or scores. Default: the bundled "
            "model.",
        ),
    ] = None,
    as_json: AsJson = False,
    allow_pipes: AllowPipes = False,
) -> None:
    """Say what a file or folder holds."""
    from sre.system.describe import describe

    facts = describe(file, allow_pipes=allow_pipes)
    if as_json:
        print(json.dumps(facts, indent=2))
        return
    facts.pop("settings", None)
    rows = list(_rows(facts))
    width = max(len(name) for name, text in rows if text)
    for name, text in rows:
        print(f"{name:<{width}}  {text}".rstrip())


def _rows(facts: dict[str, Any], indent: str = "") -> Iterator[tuple[str, str]]:
    for key, value in list(facts.items())[:MOST_LINES]:
        name = indent + (key if indent else key.replace("_", " "))
        if isinstance(value, dict):
            yield name, "" if value else "none"
            yield from _rows(value, indent + "  ")
        elif value is not None:
            yield name, _text(value)
    if len(facts) > MOST_LINES:
        yield f"{indent}and {len(facts) - MOST_LINES} more", ""


def _text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ", ".join(map(_text, value)) or "none"
    return f"{value:g}" if isinstance(value, float) else str(value)
