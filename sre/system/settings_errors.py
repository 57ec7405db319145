"""From msgspec's complaint about a table of settings to one line that says what to write."""

import difflib
import re
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import ValidationError, inspect


def explain(error: ValidationError, table: Any, kind: type, roots: Sequence[type]) -> str:
    """`table` failed to convert to `kind`. A misspelt name may be any below `roots`."""
    problem, _, path = str(error).partition(" - at `$.")
    place = path.rstrip("`").removesuffix("[...]")
    expected = _expected(inspect.type_info(kind), table, re.findall(r"[^.\[\]]+", place))
    if unknown := re.match(r"Object contains unknown field `(.*)`", problem, re.DOTALL):
        name = f"{place}.{unknown[1]}".lstrip(".")
        if "[" in place:  # an entry of a list has only its own keys
            known = [f"{place}.{it.name}" for option in expected for it in _fields(option)]
        else:
            known = [it for root in inspect.multi_type_info(roots) for it in _names(root)]
        nearest = max(known, key=lambda other: _likeness(name, other))
        return f"there is no setting {name!r}; did you mean {nearest!r}?"
    choices = dict.fromkeys(
        str(value) for it in _members(expected) for value in getattr(it, "values", ())
    )
    remedy = f"; choose from {', '.join(choices)}" if choices else ""
    problem = problem.replace("enum value", "value").replace("`object`", "a table")
    return f"{place or 'settings'}: {problem.replace(' | null', '')}{remedy}"


def _expected(kind: inspect.Type, value: Any, steps: list[str]) -> list[inspect.Type]:
    """The types that the value at the end of the steps may have."""
    options = _options(kind)
    if tagged := [it for it in options if isinstance(it, inspect.StructType) and it.tag_field]:
        if steps == [tagged[0].tag_field]:
            return [inspect.LiteralType(tuple(str(it.tag) for it in tagged))]
        tag = value.get(tagged[0].tag_field) if isinstance(value, dict) else None
        options = [it for it in tagged if it.tag == tag] or options
    if not steps:
        return options
    step, *rest = steps
    if isinstance(value, list | tuple) and step.isdigit():
        inner = [it.item_type for it in options if isinstance(it, inspect.CollectionType)]
        return [found for it in inner for found in _expected(it, value[int(step)], rest)]
    inner = [it.type for option in options for it in _fields(option) if it.name == step]
    value = value.get(step) if isinstance(value, dict) else None
    return [found for it in inner for found in _expected(it, value, rest)]


def _names(kind: inspect.Type, prefix: str = "") -> Iterator[str]:
    """The dotted name of every setting below a type, short of those inside lists."""
    for option in _options(kind):
        for entry in _fields(option):
            yield prefix + entry.name
            yield from _names(entry.type, f"{prefix}{entry.name}.")


def _fields(kind: inspect.Type) -> Sequence[inspect.Field]:
    return getattr(kind, "fields", ())


def _options(kind: inspect.Type) -> list[inspect.Type]:
    return list(kind.types) if isinstance(kind, inspect.UnionType) else [kind]


def _members(kinds: Sequence[inspect.Type]) -> list[inspect.Type]:
    return [member for kind in kinds for member in _options(getattr(kind, "item_type", kind))]


def _likeness(name: str, other: str) -> float:
    """Of the whole names and of their last words, so that a key in the wrong table is found."""
    pairs = (name, other), (name.rpartition(".")[2], other.rpartition(".")[2])
    return sum(difflib.SequenceMatcher(None, a.lower(), b).ratio() for a, b in pairs)
