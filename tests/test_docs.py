"""The manual is held against the code. `test_library.py` checks the results of its own page."""

import re
import shutil
import tomllib
from itertools import pairwise
from pathlib import Path

import msgspec
import numpy as np
import pytest
import soundfile
import typer
from msgspec import inspect

import sre
from sre.cli import COMMANDS, build_app
from sre.datasets.synthetic import synthesise
from sre.frontend.recording import Recording
from sre.system.settings import PartSettings, SystemSettings
from tests.embedders.onnx_networks import METADATA, write_network
from tests.manual import PAGES, code_blocks, command_lines, run_python, text_of

WALKS = "README.md", "docs/tutorial.md"
ANN, BOB, STRANGER = 100, 101, 104


@pytest.fixture(scope="module")
def readers_folder(tmp_path_factory, tiny, plain_model):
    """The files that the examples speak of."""
    root = tmp_path_factory.mktemp("manual")

    def record(name, *speakers, session):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        turns = [synthesise(it, session, at, 4) for at, it in enumerate(speakers)]
        soundfile.write(root / name, np.concatenate(turns), 8000)

    for take in (1, 2):
        record(f"ann{take}.wav", ANN, session=take)
        record(f"staff/ann/{take}.wav", ANN, session=take)
        record(f"staff/bob/{take}.wav", BOB, session=take)
    for name in ("call.wav", "calls/monday.wav", "voicemail/monday.wav"):
        record(name, ANN, session=3)
    for name in ("calls/tuesday.wav", "voicemail/tuesday.wav"):
        record(name, STRANGER, session=3)
    record("meeting.wav", ANN, BOB, ANN, BOB, session=4)

    speakers = sorted(tiny.train.iterdir())
    folders = {"voices": speakers, "data/train": speakers[:12], "data/test": tiny.test.iterdir()}
    folders |= dict.fromkeys(("others", "data/ours", "my-speakers"), speakers[12:])
    for name, chosen in (folders | {"data/enroll": tiny.enroll.iterdir()}).items():
        for speaker in chosen:
            shutil.copytree(speaker, root / name / speaker.name)
    for name in ("data/trials", "dev.key", "easy.key", "hard.key"):
        shutil.copy(tiny.key, root / name)
    (root / "calls.scp").write_text("monday calls/monday.wav\n")
    (root / "rough.toml").write_text('[[augment.copies]]\nname="a"\neffects=[{effect="clip"}]')
    write_network(root / "network.onnx", "wespeaker", METADATA["wespeaker"])

    system = sre.load(plain_model)
    sre.write_vectors(root / "test.ark", system.extract(tiny.test))
    sre.write_vectors(root / "all.ark", sre.read_vectors(root / "test.ark"))
    scores = system.score(tiny.enroll, root / "test.ark")
    for name in ("scores", "plda.scores", "svm.scores", "dev.plda", "dev.svm"):
        sre.write_scores(root / name, scores)
    for name in ("plda", "svm"):
        shutil.copy(root / f"dev.{name}", root / f"eval.{name}")
    rows = [
        f"{it} {'female' if int(it[9]) % 2 else 'male'}" for it in tiny.key.read_text().splitlines()
    ]
    (root / "key").write_text("\n".join(["model test label gender", *rows]))
    sre.write_rttm(root / "reference.rttm", [sre.Turn("call", 0, 4, "ann")])
    sre.write_rttm(root / "found.rttm", [sre.Turn("call", 1, 4, "talker1")])
    return root


@pytest.fixture
def at_home(readers_folder, tmp_path, monkeypatch, tiny, plain_model):
    """For speed, a tiny system stands in for the bundled model and for the default recipe."""
    monkeypatch.chdir(shutil.copytree(readers_folder, tmp_path / "home"))
    monkeypatch.setattr("sre.system.system.bundled_path", lambda _: plain_model)
    monkeypatch.setattr("sre.training.start.DEFAULT_CONFIG", tiny.plain)


def walk_through(page, cli):
    """Runs a page's commands and then its Python, and gives what each command printed."""
    printed = {" ".join(it): cli(*it).out for it in command_lines(text_of(page))}
    assert run_python(code_blocks(text_of(page), "python"))["verdict"].same_speaker
    return printed


def test_the_readmes_examples_run(cli, at_home):
    assert "monday\tann" in walk_through("README.md", cli)["identify staff/ calls/"]
    for name in ("demo/report.html", "meeting.rttm", "ivectors.npz", "exp/report.html"):
        assert Path(name).stat().st_size


def test_the_tutorial_runs(cli, at_home):
    printed = walk_through("docs/tutorial.md", cli)
    assert "monday\tann" in printed["identify staff.spk calls/"]
    assert {"ann", "bob"} <= {it.speaker for it in sre.read_rttm("meeting.rttm")}
    assert sre.evaluate("check/adapted", "check/trials").eer < 0.2


@pytest.mark.parametrize(
    "page", [it for it in PAGES if it not in WALKS and code_blocks(text_of(it), "python")]
)
def test_the_python_examples_run(page, at_home):
    """An example that no longer fits the code raises an error."""

    text = text_of(page)
    if page == "docs/library.md":
        text = text.split("\n## ")[0]
    samples, gallery = synthesise(ANN, 5, 0, 3), sre.Gallery()
    gallery.enroll("ann1.wav", speaker="Ann")
    sre.enroll("staff.spk", "staff")
    names = np.repeat(np.arange(12), 4)
    noise = np.random.default_rng(0).normal(size=(48, 60, 6))
    given = {"samples": samples, "rate": 8000, "call": np.split(samples, 3), "gallery": gallery}
    given |= {"first": Recording(samples, 8000), "second": Recording(samples[4000:], 8000)}
    given |= {"matrices": list(noise + noise[names, :1]), "names": names, "system": sre.load()}
    run_python(code_blocks(text, "python"), time_to_check=lambda: True, **given)


@pytest.fixture(scope="module")
def commands():
    return typer.main.get_command(build_app()).commands


@pytest.mark.parametrize("page", PAGES)
def test_every_command_line_parses(page, commands, tmp_path):
    text = text_of(page)
    for name, *arguments in command_lines(text):
        commands[name].make_context(name, list(arguments))
        if changes := [b for a, b in pairwise(arguments) if a == "--set"]:
            sre.read_settings(overrides=changes)
    for settings in code_blocks(text, "toml"):
        (tmp_path / "a.toml").write_text(settings)
        sre.read_settings(tmp_path / "a.toml")
    for name, rest in re.findall(r"`sre ([a-z-]+)([^`]*)`", text):  # in a sentence, perhaps in part
        if name[0] != "-":
            known = {it for option in commands[name].params for it in option.opts}
            assert set(re.findall(r"--[\w-]+", rest)) <= known, f"sre {name}{rest}"


def test_every_command_is_shown():
    shown = {name for page in PAGES for name, *_ in command_lines(text_of(page))}
    assert set(COMMANDS) - shown <= {"info"} and "`sre info" in text_of("docs/corpora.md")


def keys_of(kind, table=""):
    """Each key's dotted name, with its field."""
    for field in kind.fields:
        choices = getattr(field.type, "types", [field.type])
        inner = [it for it in choices if isinstance(it, inspect.StructType)]
        if inner:
            yield from keys_of(inner[0], f"{table}{field.name}.")
        elif field.name != "parts":
            yield table + field.name, field


def documented_keys():
    """Each key's dotted name, with its default as the page writes it, and its row."""
    for section in re.split(r"^#+ ", text_of("docs/reference/settings.md"), flags=re.MULTILINE):
        tables = [f"{it}." for it in re.findall(r"`\[(.*?)\]`", section.split("\n")[0])] or [""]
        for row in re.findall(r"^\| `.*", section * ("| Key |" in section), re.MULTILINE):
            keys, defaults = (re.findall(r"`.*?`|\w[\w ]*\w", it) for it in row.split("|")[1:3])
            defaults *= len(keys) // len(defaults)
            for key, default in zip(keys, defaults, strict=True):
                yield from ((table + key.strip("`"), (default, row)) for table in tables)


def test_the_page_of_settings_has_every_key_with_its_default_and_choices():
    documented = dict(documented_keys())
    fields = dict(
        it for kind in (SystemSettings, PartSettings) for it in keys_of(inspect.type_info(kind))
    )
    assert documented.keys() == fields.keys()
    for key, field in fields.items():
        written, row = documented[key]
        value = (
            field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()
        )
        if field.required or value is None or key.endswith(".effects"):
            assert written == ("required" if field.required else "a chain" if value else "auto"), (
                key
            )
        else:
            stated = tomllib.loads(f"it = {written.strip('`')}")["it"]
            plain = msgspec.json.decode(msgspec.json.encode(value))
            assert stated == (round(plain, 3) if isinstance(plain, float) else plain), key
        for kind in getattr(field.type, "types", [field.type]):
            assert set(getattr(kind, "values", ())) <= set(re.split('[`"]', row)), key
