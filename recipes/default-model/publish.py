"""Copies a model without the paths of the machine that trained it."""

import sys
from pathlib import Path

import msgspec

import sre


def without_paths(value, key=""):
    if isinstance(value, dict):
        return {name: without_paths(it, name) for name, it in value.items()}
    if isinstance(value, list | tuple):
        return [without_paths(it) for it in value]
    return f"sounds/{Path(value).name}" if key == "folder" and value else value


system = sre.load(sys.argv[1])
table = without_paths(msgspec.to_builtins(system.settings))
settings = msgspec.convert(table, type(system.settings))
msgspec.structs.replace(system, settings=settings).save(sys.argv[2])
