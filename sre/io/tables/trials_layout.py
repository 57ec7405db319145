"""Tells from the first lines of a trial list, key or score file which field is which."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from sre.core.errors import SreError
from sre.io.tables.columns import LONGEST_LINE, MOST_FIELDS, Shape, decode, split_line
from sre.io.tables.dialect import SEPARATORS, SPACE, find_separator, has_fields
from sre.io.tables.nist_trials import SCORED, SIDES, find_conditions, is_flag

SAMPLE_LINES = 60
TITLE_LINES = 5

# Labels and header names are compared without case, spaces or punctuation.
_TARGETS = ["target", "knowntarget", "tgt", "tar", "same", "true", "yes", "1"]
_NONTARGETS = ["nontarget", "knownnontarget", "unknownnontarget", "non", "imp", "impostor"]
_NONTARGETS += ["imposter", "different", "false", "no", "0"]
LABELS = dict.fromkeys(_TARGETS, True) | dict.fromkeys(_NONTARGETS, False)
HEADER_NAMES = {
    "model": re.compile(r"(model|enroll?(ment)?|ref(erence)?)(id|name|file|path|wav|utt)?"),
    "test": re.compile(r"(test(seg(ment)?)?|seg(ment)?|probe|com)(id|name|file|path|wav|utt)?"),
    "side": re.compile(r"side|channel"),
    "label": re.compile(r"(is)?target(type)?|label|key|trial(status|type)|(ground)?truth|answer"),
    "score": re.compile(r"scores?|llr"),
}
NUMBER = re.compile(r"[-+−]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan|inf(inity)?)", re.IGNORECASE)

SPEAKER = re.compile(r"(speaker|spk)(id)?")
SIDED_FILE = re.compile(r"\.sph$|:[ab]$", re.IGNORECASE)
DIGIT = re.compile(r"\d")

Rows = list[list[str]]


@dataclass(frozen=True)
class Layout:
    shape: Shape
    roles: dict[str, int]  # the places of those of model, test, side, label and score that exist
    others: dict[str, int]  # the remaining fields, by name
    names: str  # what stands for a cut: "ids", "paths" (VoxCeleb) or "nist"
    test_heading: str | None


def plain(text: str) -> str:
    return re.sub(r"[\s_#-]", "", text.lower())


def label_of(text: str) -> bool | None:
    return False if text == "-1" else LABELS.get(plain(text).removesuffix(".0"))


def find_layout(path: str | Path, block: bytes, *, scores: bool) -> Layout:
    """Keeps the separator that makes trials of most lines. Spaces come last: paths have them."""
    head = block[: block.rfind(b"\n", 0, LONGEST_LINE)] if len(block) > LONGEST_LINE else block
    lines = decode(path, head[: 2 * LONGEST_LINE] if b"\n" not in head else head).split("\n")
    wanted = "model test score" if scores else "model test [target|nontarget]"
    used = [it for it in enumerate(lines) if has_fields(it[1])]
    if not (sample := used[:SAMPLE_LINES]):
        raise SreError(f"{path} is empty: it needs lines of `{wanted}`")
    usual = find_separator(line for _, line in sample)
    separators = sorted(SEPARATORS, key=lambda it: (it == SPACE, it != usual))
    found = [guess for separator in separators if (guess := _guess(sample, separator, scores))]
    if found:
        return max(found, key=lambda guess: guess[0])[1]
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
    header: list[str] = []
    skip = sample[0][0]
    for index, row in enumerate(rows[: TITLE_LINES + 1]):
        if _is_header(row, rows[index + 1 :]):
            header, skip, rows = row, split[index][0] + 1, rows[index + 1 :]
            break
        if len(row) > 1 and any(map(_is_label, row)):
            break
    if not rows:
        return None
    widths = [len(row) for row in rows]
    width = len(header) or max(widths, key=widths.count)
    # Nobody agrees on the names in these keys' headers, so their fields go by position.
    by_position = not scores and all(map(_is_old_nist_trial, rows))
    if by_position:
        width = max([len(header), *widths])
    if width > MOST_FIELDS:
        return None
    padded = [(row + [""] * width)[:width] for row in rows]
    roles = {} if by_position else _named_roles(header, padded, scores)
    roles = roles or _apparent_roles(padded, scores)
    if ("score" if scores else "model") not in roles:
        return None
    spare = [place for place in range(width) if place not in roles.values()]
    others = _other_names(header, padded, spare, roles)
    if header and (by_position or ("side" in roles and any(map(SCORED.fullmatch, header)))):
        others |= find_conditions(padded, spare, header)
    required = tuple(roles.values())
    shape = Shape(separator, width, required, roles.get("score") if scores else None, skip)
    fitting = sum(
        max(required) < len(row) <= width and all(row[it] for it in required) for row in rows
    )
    test_heading = next((it for it in header if it in ("segment", "segmentid")), None)
    names = _kind_of_names(header, roles, others)
    return fitting * len(roles), Layout(shape, roles, others, names, test_heading)


def _is_old_nist_trial(row: list[str]) -> bool:
    """A line of the key of SRE08, SRE10 or SRE12: model, test, side, label, ..., conditions."""
    return (
        len(row) > 8 and _is_side(row[2]) and _is_label(row[3]) and sum(map(is_flag, row[4:])) >= 5
    )


def _is_header(row: list[str], below: Rows) -> bool:
    """Wary, so that a first trial with a mistyped label is reported, not dropped as a header."""
    if below and len(row) > 3 and all(map(_is_old_nist_trial, below)):
        return not (_is_side(row[2]) or any(map(is_flag, row[4:])))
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
    if any(SPEAKER.fullmatch(plain(cell)) for cell in row):
        named.add("model")
    if len(row) == 1:
        return named == {"score"} and all(len(other) == 1 for other in below)
    if not below or len(row) < len(below[0]) - 1:
        return False
    # Words alone, over ids with digits: `speaker utterance type`.
    unlike = (
        len(row) > 2
        and not any(_is_label(cell) or len(cell) < 2 for cell in row)
        and not get_close_matches(plain(row[2]), LABELS, cutoff=0.7)
        and not DIGIT.search("".join(row))
        and all(DIGIT.search("".join(other[:2])) for other in below)
    )
    return unlike or named >= {"model", "test"} or bool(named & {"label", "score"})


def _named_roles(header: list[str], rows: Rows, scores: bool) -> dict[str, int]:
    """By a header that names the model and the test. A label or score may go by any name."""
    names = [plain(cell) for cell in header]
    found = {
        role: [place for place, name in enumerate(names) if pattern.fullmatch(name)]
        for role, pattern in HEADER_NAMES.items()
    }
    found["model"] += [place for place, name in enumerate(names) if SPEAKER.fullmatch(name)]
    if not (found["model"] and found["test"]):
        return {}
    # In a user's own key, `channel` may well be a condition.
    found["side"] = [
        it for it in found["side"] if names[it] == "side" or _mostly(rows, it, _is_side)
    ]
    named = {place for places in found.values() for place in places[:1]}
    spare = [place for place in range(len(header)) if place not in named]
    found["label"] += [it for it in spare if _mostly(rows, it, re.compile("(?i)target$").search)]
    found["score"] += _score_places(rows, spare) if scores else []
    return {role: places[0] for role, places in found.items() if places}


def _apparent_roles(rows: Rows, scores: bool) -> dict[str, int]:
    def holds(place: int, test: Callable[[str], object]) -> bool:
        return _mostly(rows, place, test)

    width = len(rows[0])
    if width == 1:
        return {"score": 0} if holds(0, NUMBER.fullmatch) else {}
    sided = holds(2, _is_side)
    if width == 3 and scores and holds(0, NUMBER.fullmatch):  # VoxSRC, unless models are numbers
        score_is_last = holds(2, _is_fraction if holds(0, _is_fraction) else NUMBER.fullmatch)
        if not score_is_last:
            return {"score": 0, "model": 1, "test": 2}
    if width == 3 and not scores:
        if holds(1, lambda cell: cell.lower() in ("m", "f")) and holds(2, SIDED_FILE.search):
            return {"model": 0, "test": 2}  # the index of SRE08 and SRE10
        if holds(0, _is_label) and not (sided or holds(2, _is_label) or holds(2, _is_fraction)):
            return {"label": 0, "model": 1, "test": 2}  # VoxCeleb
    roles = {"model": 0, "test": 1} | ({"side": 2} if sided else {})
    rest = range(len(roles), width)
    if scores:
        role, places = "score", _score_places(rows, rest)
    else:
        role, places = "label", [place for place in rest[:2] if holds(place, _is_label)]
    if places:
        return roles | {role: places[0]}
    return {} if rest else roles


def _score_places(rows: Rows, places: Iterable[int]) -> list[int]:
    """The one field of numbers, not counting labels of 0 and 1. With several, none."""
    numbers = [place for place in places if _mostly(rows, place, NUMBER.fullmatch)]
    fractions = [place for place in numbers if _mostly(rows, place, _is_fraction)]
    if fractions:
        numbers = [it for it in numbers if it in fractions or not _mostly(rows, it, _is_label)]
    return numbers if len(numbers) == 1 else []


def _mostly(rows: Rows, place: int, test: Callable[[str], object]) -> bool:
    """A few faulty lines must not hide the layout, or they could not be pointed out."""
    return place < len(rows[0]) and 2 * sum(bool(test(row[place])) for row in rows) >= len(rows)


def _is_label(cell: str) -> bool:
    return label_of(cell) is not None


def _is_side(cell: str) -> bool:
    return cell.lower() in SIDES


def _is_fraction(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell)) and not cell.lstrip("+-").isdigit()


def _other_names(
    header: list[str], rows: Rows, spare: list[int], roles: dict[str, int]
) -> dict[str, int]:
    names = {place: f"column{place + 1}" for place in spare}
    if header:
        named = [(place, name) for place, name in enumerate(header) if name and place in spare]
        names |= {place: "_".join(name.lower().split()) for place, name in named}
    elif roles.get("test") == 2 and 1 in spare:
        names[1] = "gender"
    else:
        names |= {place: name for name, place in find_conditions(rows, spare, []).items()}
    return {name: place for place, name in names.items()}


def _kind_of_names(header: list[str], roles: dict[str, int], others: dict[str, int]) -> str:
    indexed = others.get("gender") == 1 and not header
    if "side" in roles or indexed or "segmentid" in map(plain, header):
        return "nist"
    return "paths" if roles.get("model") == 1 or len(roles) == 2 else "ids"
