from pathlib import Path

import pytest

from sre import SreError
from sre.system.settings import DEFAULT_CONFIG, SystemSettings, read_settings

RECIPES = sorted((Path(__file__).parents[2] / "recipes").rglob("*.toml"))
COPY = '[[augment.copies]]\nname = "a"\neffects = [{ effect = "cut" }, { %s }]'


@pytest.fixture
def read(tmp_path):
    def call(text, *overrides):
        (tmp_path / "settings.toml").write_text(text)
        return read_settings(tmp_path / "settings.toml", list(overrides))

    return call


@pytest.mark.parametrize("path", [DEFAULT_CONFIG, *RECIPES], ids=lambda path: path.name)
def test_the_shipped_settings_are_valid_and_survive_being_a_base(path):
    settings = read_settings(path)
    assert read_settings(base=settings) == settings


def test_a_key_reaches_every_part_unless_one_has_its_own(read):
    text = "ubm.components = 8\n[parts.a]\n[parts.b]\nubm.components = 4\nbackend = 'svm'"
    a, b = read(text, "parts.b.ivector.rank=3", "ivector.rank = 5").parts.values()
    assert (a.ubm.components, a.ivector.rank, a.backend.name) == (8, 5, "plda")
    assert (b.ubm.components, b.ivector.rank, b.backend.name) == (4, 3, "svm")
    assert {it.ubm.components for it in read(text, "ubm.components=2").parts.values()} == {2}


def test_auto_restores_the_default(read):
    text = "ubm = { components = 8, where = { room = 'a' } }\nbackend.adaptation.method = 'mean'"
    resets = "ubm.components=auto", "ubm.where=auto", "backend.adaptation.method=auto"
    assert read(text, *resets) == SystemSettings()


def test_a_file_from_windows_and_python_values_give_the_same(read):
    expected = read_settings(None, {"frontend.tones": True, "ubm": {"components": 8}})
    assert read("\ufeff[frontend]\r\ntones = true\r\n\r\n[ubm]\r\ncomponents = '8'\r\n") == expected
    assert read("", "frontend.tones=True", "ubm.components=8") == expected


def test_relative_folders_start_beside_the_file_or_else_here(read, tmp_path, monkeypatch):
    for name in "noise", "here/noise", "here/rooms":
        (tmp_path / name).mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "here")
    monkeypatch.setenv("HOME", str(tmp_path))
    for given, found in ("noise", "noise"), ("rooms", "here/rooms"), ("~/noise", "noise"):
        settings = read(COPY % f'effect = "noise", folder = "{given}"')
        assert settings.augment.copies[0].effects[1].folder == str(tmp_path / found)
    sad = read("", "frontend.sad.model=noise").first_part.frontend.sad
    assert sad.model == str(tmp_path / "here/noise")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[ubm]\ncomponent = 8", "no setting 'ubm.component'; did you mean 'ubm.components'?"),
        ("[ivector]\ncomponents = 8", "did you mean 'ubm.components'?"),
        ("[UBM]\ncomponents = 8", "did you mean 'ubm'?"),
        ("[calibraton]", "did you mean 'calibration'?"),
        ("ubm.components = 0", "ubm.components: Expected `int` >= 1"),
        ("backend = 'pdla'", "'pdla'; choose from cosine, graph, lcmv, mvdr, plda, svm"),
        ("calibration.method = 'x'", "'x'; choose from logistic, mlp, none"),
        (COPY % 'effect = "echo"', "copies[0].effects[1].effect: Invalid value 'echo'; choose fr"),
        (
            COPY % 'effect = "noise", kind = "gsm"',
            "from buzz, clatter, coloured, fluctuating, hvac, white",
        ),
        (COPY % 'effect = "noise", sner = 3', "did you mean 'augment.copies[0].effects[1].snr'?"),
        (COPY % "snr = 3", "missing required field `effect`"),
        ("[parts.a]\n[parts.b]\nubm.component = 1", "part b: there is no setting"),
        ("[parts.all]", "other than 'all'"),
        ("parts = 3", "no such part"),
        ("[parts]\na = 3", "Expected a table"),
        ("[ubm]\ncomponents = ", "line 2"),
    ],
)
def test_a_mistake_is_one_line_with_the_file_and_a_remedy(read, text, message):
    with pytest.raises(SreError) as caught:
        read(text + "\n")
    assert message in str(caught.value) and "settings.toml" in str(caught.value)
    assert "\n" not in str(caught.value)
    choices = str(caught.value).partition("choose from ")[2].split(", ")
    assert len(set(choices)) == len(choices)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("rank", "KEY=VALUE"),
        ("rank=3", "'ivector.rank'"),
        ("parts.x.ubm.components=1", "from main"),
    ],
)
def test_mistakes_in_set(override, message):
    with pytest.raises(SreError, match=message):
        read_settings(None, [override])
