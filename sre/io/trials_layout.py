"""Tells from the first lines of a trial list, key or score file which field is which."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from sre.core.errors import SreError
from sre.io.nist_trials import SIDES, condition_names
from sre.io.tables import LONGEST_LINE, MOST_FIELDS, Shape, decode, split_line

SAMPLE_LINES = 60
TITLE_LINES = 5

# Labels and header names are compared without case, spaces or punctuation.
LABELS = dict.fromkeys(["target", "tgt", "knowntarget", "same", "true", "yes", "1"], True) | (
    dict.fromkeys(
        [
            *("nontarget", "knownnontarget", "unknownnontarget", "imp", "impostor", "imposter"),
            *("different", "false", "no", "0"),
        ],
        False,
    )
)
HEADER_NAMES = {
    "model": re.compile(r"(model|enroll?(ment)?|ref(erence)?)(id|name|file|path|wav|utt)?"),
    "test": re.compile(r"(test(seg(ment)?)?|seg(ment)?|probe|com)(id|name|file|path|wav|utt)?"),
    "side": re.compile(r"side|channel"),
    "label": re.compile(r"(is)?target(type)?|label|key|trial(status|type)|(ground)?truth|answer"),
    "score": re.compile(r"scores?|llr"),
}
NUMBER = re.compile(r"[-+−]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan|inf(inity)?)", re.IGNORECASE)

DIGIT = re.compile(r"\d")

Rows = list[list[str]]


@dataclass(frozen=True)
class Layout:
    shape: Shape
    roles: dict[str, int]  # the places of those of model, test, side, label and score that exist
    others: dict[str, int]  # the remaining fields, by name
    names: str  # what stands for a cut: "ids", "paths" (VoxCeleb) or "nist"


def plain(text: str) -> str:
    return re.sub(r"[\s_#-]", "", text.lower())


def label_of(text: str) -> bool | None:
    return False if text == "-1" else LABELS.get(plain(text).removesuffix(".0"))


def find_layout(path: str | Path, block: bytes, *, scores: bool) -> Layout:
    """Tries each separator, and keeps the one that makes most sense of most lines."""
    head = block[: block.rfind(b"\n", 0, LONGEST_LINE)] if len(block) > LONGEST_LINE else block
    lines = decode(path, head[: 2 * LONGEST_LINE] if b"\n" not in head else head).split("\n")
    sample = [(at, line) for at, line in enumerate(lines) if line.strip(" \t,;")][:SAMPLE_LINES]
    found = [guess for separator in "\t;, " if (guess := _guess(sample, separator, scores))]
    if found:
        return max(found, key=lambda guess: guess[0])[1]
    wanted = "model test score" if scores else "model test [target|nontarget]"
    sample = [(at, line) for at, line in sample if not line.lstrip().startswith("#")]
    if not sample:
        raise SreError(f"{path} is empty: it needs lines of `{wanted}`")
    at, line = sample[min(1, len(sample) - 1)]
    raise SreError(
        f"{path}, line {at + 1}: expected `{wanted}`, a NIST or VoxCeleb form, or a header that "
        f"names the fields, not {line[:120]!r}"
    )


def _guess(
    sample: list[tuple[int, str]], separator: str, scores: bool
) -> tuple[int, Layout] | None:
    split = [(at, row) for at, line in sample if (row := split_line(line, separator))]
    rows = [row for _, row in split]
    if not rows:
        return None
    header: list[str] = []
    skip = 0
    for index, row in enumerate(rows[: TITLE_LINES + 1]):
        if _is_header(row, rows[index + 1 :]):
            header, skip, rows = row, split[index][0] + 1, rows[index + 1 :]
            break
        if len(row) > 1 and any(label_of(cell) is not None for cell in row):
            break
    if not rows:
        return None
    widths = [len(row) for row in rows]
    width = len(header) or max(widths, key=widths.count)
    if width > MOST_FIELDS:
        return None
    padded = [row + [""] * (width - len(row)) for row in rows]
    roles = _named_roles(header) or _apparent_roles(padded, width, scores)
    if not roles or (
        "score" in roles if not scores and not header else scores > ("score" in roles)
    ):
        return None
    spare = [place for place in range(width) if place not in roles.values()]
    others = _other_names(header, padded, spare, roles)
    required = tuple(roles.values())
    shape = Shape(separator, width, required, roles.get("score") if scores else None, skip)
    fitting = sum(max(required) < length <= width for length in widths)
    return fitting * len(roles), Layout(shape, roles, others, _kind_of_names(header, roles, others))


def _is_header(row: list[str], below: Rows) -> bool:
    """Wary, so that a first trial with a mistyped label is reported, not dropped as a header."""
    if any(NUMBER.fullmatch(cell) for cell in row):
        return False
    if len(row) > 1 and any(row[0] == other[0] or row[1:2] == other[1:2] for other in below):
        return False
    named = {
        role
        for cell in row
        for role, name in HEADER_NAMES.items()
        if name.fullmatch(plain(cell)) and label_of(cell) is None
    }
    if len(row) == 1:
        return named == {"score"} and all(len(other) == 1 for other in below)
    if not below or len(row) < len(below[0]) - 1:
        return False
    # Words alone, over ids with digits: `speaker utterance type`.
    unlike = (
        len(row) > 2
        and not any(label_of(cell) is not None or len(cell) < 2 for cell in row)
        and not get_close_matches(plain(row[2]), LABELS, cutoff=0.7)
        and not DIGIT.search("".join(row))
        and all(DIGIT.search("".join(other[:2])) for other in below)
    )
    return unlike or named >= {"model", "test"} or bool(named & {"label", "score"})


def _named_roles(header: list[str]) -> dict[str, int]:
    roles: dict[str, int] = {}
    for place, cell in enumerate(header):
        for role, name in HEADER_NAMES.items():
            # In a user's own key `channel` is a condition. NIST's side follows the segment.
            if name.fullmatch(plain(cell)) and (
                plain(cell) != "channel" or place == roles.get("test", -2) + 1 == 2
            ):
                roles.setdefault(role, place)
    complete = {"model", "test"} <= roles.keys() and roles.keys() & {"label", "score"}
    return roles if complete or len(roles) == len(header) > 1 else {}


def _apparent_roles(rows: Rows, width: int, scores: bool) -> dict[str, int]:
    def mostly(place: int, test: Callable[[str], object]) -> bool:
        return place < width and 2 * sum(bool(test(row[place])) for row in rows) >= len(rows)

    def is_label(place: int) -> bool:
        return mostly(place, lambda cell: label_of(cell) is not None)

    def is_number(place: int) -> bool:
        return mostly(place, NUMBER.fullmatch)

    def is_fraction(place: int) -> bool:
        return is_number(place) and mostly(place, re.compile("[.,]").search)

    if width == 1:
        return {"score": 0} if is_number(0) else {}
    sided = mostly(2, lambda cell: cell.lower() in SIDES)
    if width == 3 and is_label(0) and not (scores or sided or is_label(2) or is_fraction(2)):
        return {"label": 0, "model": 1, "test": 2}
    score_is_last = is_fraction(2) or (is_number(2) and not is_fraction(0))
    if width == 3 and scores and is_number(0) and not score_is_last:
        return {"score": 0, "model": 1, "test": 2}
    gendered = mostly(1, lambda cell: cell.lower() in ("m", "f"))
    if gendered and not scores and mostly(2, re.compile(r"[.:]\D").search):
        return {"model": 0, "test": 2}
    roles = {"model": 0, "test": 1} | ({"side": 2} if sided else {})
    rest = range(len(roles), width)
    if scores:
        numbers = [place for place in rest if is_number(place)]
        if len(numbers) == 2:  # a label of 0 or 1 may stand beside the score
            numbers = [
                place
                for place in numbers
                if not (is_label(place) and any(map(is_fraction, numbers)))
            ]
        return roles | {"score": numbers[0]} if len(numbers) == 1 else {}
    if not rest:
        return roles
    labels = [place for place in rest if is_label(place)]
    return roles | {"label": labels[0]} if labels else {}


def _other_names(
    header: list[str], rows: Rows, spare: list[int], roles: dict[str, int]
) -> dict[str, int]:
    names = {place: f"column{place + 1}" for place in spare}
    if header:
        names |= {
            place: "_".join(header[place].lower().split()) for place in spare if header[place]
        }
    elif roles.get("test") == 2 and 1 in spare:
        names[1] = "gender"
    else:
        flags = [place for place in spare if all(row[place].upper() in ("Y", "N") for row in rows)]
        names |= dict(zip(reversed(flags), reversed(condition_names(len(flags))), strict=False))
    return {name: place for place, name in names.items()}


def _kind_of_names(header: list[str], roles: dict[str, int], others: dict[str, int]) -> str:
    indexed = others.get("gender") == 1 and not header
    if "side" in roles or indexed or "segmentid" in map(plain, header):
        return "nist"
    return "paths" if roles.get("model") == 1 or len(roles) == 2 else "ids"
