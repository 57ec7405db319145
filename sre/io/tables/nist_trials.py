"""How NIST's and VoxCeleb's lists name a cut, and the id that each name stands for."""

import re

import numpy as np

from sre.core.trials import Column, Trials
from sre.io.ids import AUDIO_FILE, path_id
from sre.io.tables.columns import recode

SIDES = ("a", "b")
SCORED = re.compile(r"(is[_ ]?)?scored", re.IGNORECASE)
# Columns that keep a list's own spelling, which a submission must give back.
MODEL_NAME, TEST_NAME, SIDE = "model_name", "test_name", "side"


def nist_id(name: str) -> str:
    """NIST knows a file by its bare name: `data/abcde.sph:a` is `abcde_A`."""
    return path_id(name).rpartition("/")[2] if AUDIO_FILE.search(name) else path_id(name)


def with_sides(tests: Column, sides: Column) -> Column:
    """The ids of the tests, with each trial's side appended."""
    sides = recode(sides, str.upper)
    if len(sides.values) == 1:
        return Column([f"{test}_{sides.values[0]}" for test in tests.values], tests.codes)
    pairs = tests.codes.astype(np.int32) * 2 + sides.codes
    used = np.zeros(2 * len(tests.values), dtype=bool)
    used[pairs] = True
    ids = [f"{tests.values[pair // 2]}_{sides.values[pair % 2]}" for pair in np.flatnonzero(used)]
    return Column(ids, (np.cumsum(used, dtype=np.int32) - 1)[pairs])


def listed_names(trials: Trials, *, sided: bool) -> list[Column]:
    """The model, the test and, if `sided`, its side, as the trial list spelled them."""
    models, tests = map(Column, (trials.models, trials.tests), trials.indices(), strict=True)
    model, test = trials.columns.get(MODEL_NAME, models), trials.columns.get(TEST_NAME, tests)
    if not sided:
        return [model, tests if SIDE in trials.columns else test]
    if SIDE in trials.columns:
        return [model, test, trials.columns[SIDE]]
    return [
        model,
        recode(test, lambda name: re.sub(r"(:[abAB]|_[AB])$", "", name)),
        recode(tests, lambda name: "b" if name.endswith("_B") else "a"),
    ]


def is_flag(cell: str) -> bool:
    return cell.upper() in ("Y", "N")


def find_conditions(rows: list[list[str]], spare: list[int], header: list[str]) -> dict[str, int]:
    """The places of an old key's last Y/N fields: SRE10 has ten, SRE08 eight and SRE12 five.

    A spreadsheet may have moved them, so numbers in their headings outrank their order.
    """
    flags = [place for place in spare if all(is_flag(row[place]) for row in rows)]
    headings = {place: "".join(header[place : place + 1]) for place in flags}
    if all(re.search(r"\d", it) or SCORED.fullmatch(it) for it in headings.values()):
        flags.sort(key=lambda place: list(map(int, re.findall(r"\d{1,3}", headings[place]))))
    count = min(len(flags), 9) if len(flags) in (8, 9, 10) else min(len(flags), 5)
    names = ["is_scored"] * (len(flags) == 10) + [f"c{number + 1}" for number in range(count)]
    return dict(zip(names, flags[len(flags) - len(names) :], strict=True))
