"""Holds the stored names, and the constants that stored models rely on, to format.txt.

A line that is lost there breaks users' files: keep the name with `msgspec.field(name=...)` or
`tag=`, or add a step to sre/io/upgrade.py. To list new names, run this file as a script.
"""

import json
import zipfile
from importlib import import_module
from pathlib import Path

import msgspec
import pytest
from msgspec import inspect

import sre
from sre.io.model_file import HEADER

HERE = Path(__file__).parent
LISTING = HERE / "format.txt"

# These define the methods that a model names. To change one, make it a stored field first.
CONSTANTS = {
    "backends.graph": "WEAKEST_EDGE UNREACHED MOST_NODES",
    "backends.lcmv": "LEAST_SHRINKAGE",
    "backends.svm": "SAME_CUT",
    "frontend.frontend": "LEAST_SPEECH BAND_FLOOR",
    "frontend.normalise": "VARIANCE_FLOOR",
    "frontend.quality": "_FALL_FRAMES _SNR_RANGE _LONGEST_DECAY",
    "frontend.recording": "SILENCE FAINTEST",
    "frontend.sad.cues": "REACH FIRST_BIN EDGES SMOOTHING LAGS HELD PITCHES HARMONICS",
    "frontend.sad.energy": "AUDIBLE_DB REACH QUIET LOUD STAY ENTER",
    "frontend.sad.iterated": "CEPSTRA SEED_SHARE FRAMES_A_COMPONENT MOST_FRAMES LEAST_CONTRAST_DB",
    "frontend.sad.two_channel": "BANDS TWO_TALKERS_DB TIE_DB",
    "frontend.temporal": "RASTA_POLE",
    "gmm.kernels": "BEAM",
    "scoring.normalisation": "DEVIATION_FLOOR",
}


def stored_names(kind, place):
    """A model goes by its tag, and a table of settings by its place in one."""
    if isinstance(kind, inspect.StructType):
        is_model = kind.tag_field == "kind"
        place = kind.tag if is_model else f"{place}[{kind.tag}]" if kind.tag else place
        yield place
        for field in kind.fields:
            name = f"{place}.{field.encode_name}"
            # An older file lacks a newer field, and so gets its default.
            if is_model and isinstance(field.default, int | float | str | tuple):
                yield f"{name} = {msgspec.json.encode(field.default).decode()}"
            yield name
            if field.encode_name != "effects" or not place.endswith("[one-of]"):
                yield from stored_names(field.type, name)
    for value in getattr(kind, "values", ()):
        yield f"{place}: {value}"
    inner = [getattr(kind, name, None) for name in ("item_type", "value_type", "type")]
    for it in filter(None, [*inner, *getattr(kind, "types", ())]):
        yield from stored_names(it, place)


def current():
    constants = {
        f"{module}.{name} = {getattr(import_module(f'sre.{module}'), name)}"
        for module, names in CONSTANTS.items()
        for name in names.split()
    }
    return constants | set(stored_names(inspect.type_info(sre.System), ""))


def listed():
    return set(LISTING.read_text().splitlines())


def test_no_stored_name_or_constant_has_changed():
    assert sorted(listed() - current()) == []


def test_every_stored_name_is_listed():
    assert sorted(current() - listed()) == [], f"run python {__file__}"


@pytest.mark.parametrize("resaved", [False, True])
@pytest.mark.parametrize(
    ("old", "new"), [("alignment", "shift"), ("redundancy", "r"), ("Plda", "Other")]
)
def test_an_unknown_name_is_refused(tmp_path, old, new, resaved):
    path = HERE / "adapted.sre"
    if resaved:
        sre.load(path).save(path := tmp_path / "resaved.sre")
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(tmp_path / "changed", "w") as target:
        assert json.loads(source.read(HEADER))["format_version"] == 1 + resaved
        for name in source.namelist():
            content = source.read(name)
            target.writestr(name, content.replace(f'"{old}"'.encode(), f'"{new}"'.encode(), 1))
    with pytest.raises(sre.SreError, match=f"newer version.*{new}.*upgrade"):
        sre.load(tmp_path / "changed")


def test_a_model_prints_as_a_few_lines():
    system = sre.load(HERE / "fusion.sre")
    assert "Part('residual', ...)" in repr(system) and len(repr(system)) < 400
    assert len(repr(system.calibrator)) < 400


if __name__ == "__main__":
    LISTING.write_text("".join(f"{line}\n" for line in sorted(listed() | current())))
