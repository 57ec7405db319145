"""No output replaces an input, audio, a read-only file or a file of another kind."""

import os
import shutil
import sys
from pathlib import Path

import pytest
import typer

import sre
from sre.cli import build_app
from sre.core.job import current_job


@pytest.fixture(scope="module")
def originals(tmp_path_factory, tiny, plain_model):
    root = tmp_path_factory.mktemp("originals")
    for name, cut in {"a": (0, 0), "b": (1, 0), "c": (0, 1), "d": (1, 1)}.items():
        shutil.copy(tiny.cut(*cut), root / f"{name}.wav")
    shutil.copy(plain_model, root / "m.sre")
    shutil.copy(tiny.key, root / "key")
    shutil.copy(tiny.plain, root / "plain.toml")
    (root / "data").mkdir()
    for name, text in {
        "calls.scp": "a a.wav\nb b.wav\n",
        "pipes.scp": "a cat a.wav |\n",
        "data/wav.scp": "a a.wav\nb b.wav\n",
        "data/utt2spk": "a ann\nb bob\n",
        "notes.txt": "Three years of work.\n",
        "pairs": "a c\nb d\n",
        "numbered": "a c 1\nb d 0\n",
        "paper.tex": "\\begin{tabular}{l}\n\\hline\n\\end{tabular}\nThree years of work.\n",
        "paper.md": "| System | EER |\n\nThree years of work.\n",
        "list.csv": "path,speaker\na.wav,ann\n",
        "mine.ids": "Ann is 1, and Bob is 2.\n",
        "mine.csv.json": '{"mine": true}',
    }.items():
        (root / name).write_text(text)
    system = sre.load(plain_model)
    sre.enroll(root / "speakers.npz", tiny.enroll, system=system)
    sre.write_vectors(root / "v.ark", system.extract(tiny.test))
    sre.write_vectors(root / "v.npz", system.extract(tiny.test))
    sre.write_scores(root / "scores", system.score(tiny.enroll, tiny.test))
    return root


@pytest.fixture(autouse=True)
def folder(originals, tmp_path, monkeypatch):
    shutil.copytree(originals, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    Path("v.scp").write_text(Path("v.scp").read_text().replace(str(originals), str(tmp_path)))
    os.symlink("a.wav", "soft")
    os.link("a.wav", "hard")
    os.link("scores", "hard-scores")
    os.symlink("data", "elsewhere")


def contents():
    files = (it for it in Path().rglob("*") if it.is_file() and it.suffix != ".lock")
    return {it: it.read_bytes() for it in files}


@pytest.mark.parametrize(
    "command",
    [
        "extract calls.scp --model m.sre --out calls.ark",
        "extract v.scp --model m.sre --out v.ark",
        "features calls.scp --out calls.ark",
        "features a.wav --out a.wav",
        "features a.wav --model m.sre --out m.sre",
        "sad a.wav --out a.wav",
        "sad a.wav --out soft",
        "sad a.wav --out hard",
        "sad soft --out data/../a.wav",
        "sad calls.scp --out b.wav",
        "sad calls.scp --out calls.scp",
        "sad pipes.scp --allow-pipes --out a.wav",
        "sad a.wav --model m.sre --out m.sre",
        "sad a.wav --config plain.toml --out plain.toml",
        "sad a.wav --out new.rttm --plot a.wav",
        "sad . --out d.wav",
        "score a.wav:A b.wav --model m.sre --out a.wav",
        "score data c.wav --model m.sre --out data/utt2spk",
        "score data c.wav --model m.sre --out elsewhere/wav.scp",
        "score a.wav c.wav --trials pairs --model m.sre --out pairs",
        "score speakers.npz c.wav --model m.sre --out speakers.npz",
        "score v.scp v.scp --model m.sre --out v.ark",
        "score v.ark v.ark --model m.sre --out v.ark.json",
        "enhance a.wav hard",
        "enhance a.wav:A a.wav",
        "calibrate scores --key key --out hard-scores",
        "calibrate scores --key key --out key",
        "eval scores key --report hard-scores",
        "enroll v.npz --model m.sre --out v.npz",
        "adapt data --model m.sre --out m.sre",
        "train data --from m.sre --out m.sre",
        "train data --out b.wav",
        "train-sad a.wav --noise b.wav --out b.wav",
    ],
)
def test_an_input_is_never_replaced_even_by_force(cli, command):
    before = contents()
    assert "an input too" in cli(*command.split(), "--force", status=2).err
    cli(*command.split(), status=2)
    assert contents() == before


@pytest.mark.parametrize(
    "command, victim, holds",
    [
        ("enhance a.wav b.wav", "b.wav", "audio"),
        ("sad a.wav --out b.wav", "b.wav", "audio"),
        ("sad a.wav --out m.sre", "m.sre", "a trained system"),
        ("sad a.wav --out scores", "scores", "scores"),
        ("features a.wav --out v.ark", "v.ark", "vectors"),
        ("extract a.wav --model m.sre --out speakers.npz", "speakers.npz", "enrolled speakers"),
        ("extract c.wav --model m.sre --out calls.ark", "calls.scp", "a list of files"),
        ("extract c.wav --model m.sre --out mine.csv", "mine.csv.json", ""),
        ("extract c.wav --model m.sre --out mine.npy", "mine.ids", "other text"),
        ("score a.wav c.wav --model m.sre --out key", "key", "trials"),
        ("score a.wav c.wav --model m.sre --out numbered", "numbered", "other text"),
        ("score a.wav c.wav --model m.sre --out notes.txt", "notes.txt", "other text"),
        ("score a.wav c.wav --model m.sre --out data/utt2spk", "data/utt2spk", "a label"),
        ("score a.wav c.wav --model m.sre --out v.npz", "v.npz", "vectors"),
        ("calibrate scores --key key --out m.sre", "m.sre", "a trained system"),
        ("enroll a.wav --model m.sre --out v.npz", "v.npz", "vectors"),
        ("enroll a.wav --model m.sre --out notes.txt", "notes.txt", "other text"),
        ("eval scores key --table paper.tex", "paper.tex", "other text"),
        ("eval scores key --table paper.md", "paper.md", "other text"),
        ("eval scores key --table list.csv", "list.csv", ""),
        ("eval scores key --report notes.txt", "notes.txt", "other text"),
    ],
)
def test_only_force_replaces_audio_or_another_kind(cli, command, victim, holds):
    before = contents()
    message = cli(*command.split(), status=2).err
    assert f"{victim} holds {holds}" in message and "--force" in message
    assert contents() == before
    cli(*command.split(), "--force")
    assert Path(victim).read_bytes() != before[Path(victim)]


@pytest.mark.parametrize(
    "command",
    [
        *(f"extract {{}} --model m.sre --out new.{it}" for it in ("ark", "npz", "csv", "npy")),
        *(f"score d.wav {{}} --model m.sre --out new{it}" for it in ("", ".gz", ".bz2", ".wav")),
        *(f"enhance {{}} new.{it}" for it in ("wav", "flac", "sph", "ogg")),
        *(f"sad {{}} --out {it}" for it in ("new", "utt2speech")),
        "sad {} --out /dev/null --plot new.png",
        "features {} --out new.ark",
        *(f"eval scores key --name {{}} --table new.{it}" for it in ("csv", "md", "tex")),
        "eval scores key --name {} --report new.html",
        "enroll {} --model m.sre --out new",
    ],
)
def test_a_command_replaces_its_own_output(cli, command):
    cli(*command.format("a.wav").split())
    before = contents()
    cli(*command.format("b.wav").split())
    assert contents().keys() == before.keys() and contents() != before


def test_a_calibrator_is_replaced_by_a_calibrator_but_not_by_scores(cli):
    cli("calibrate", "scores", "--key", "key", "--out", "first")
    cli("calibrate", "scores", "--key", "key", "--out", "second")
    cli("calibrate", "scores", "--key", "key", "--out", "second", "--prior", "0.5")
    failed = cli("calibrate", "scores", "--model", "first", "--out", "second", status=2)
    assert "holds a calibrator" in failed.err


@pytest.mark.parametrize("name", ["v.ark", "v.scp", "v.ark.json"])
def test_a_read_only_file_is_not_replaced(cli, name):
    os.chmod(name, 0o444)
    before = contents()
    failed = cli("extract", "a.wav", "--model", "m.sre", "--out", "v.ark", "--force", status=2)
    assert f"{name} is read-only" in failed.err and contents() == before


@pytest.mark.parametrize(
    "command", ["train . --out v.npz", "run . --out .", "train-sad . --out key"]
)
def test_the_refusal_comes_before_the_work(cli, command):
    """The work would fail in other words, since these cuts have no speakers."""
    Path("report.html").write_text("mine")
    assert "would be lost" in cli(*command.split(), status=2).err


def test_python_has_the_same_rule():
    system, before = sre.load("m.sre"), contents()
    vectors, scores = system.extract("calls.scp"), system.score("a.wav", "b.wav")
    for write in (
        lambda: sre.write_vectors("calls.ark", vectors),
        lambda: sre.write_vectors("speakers.npz", vectors),
        lambda: sre.write_scores("soft", scores),
        lambda: sre.write_scores("m.sre", scores),
        lambda: system.save("key"),
    ):
        with pytest.raises(sre.SreError, match="would be lost"):
            write()
    with sre.job(force=True):
        with pytest.raises(sre.SreError, match="an input too"):
            sre.write_vectors("calls.ark", system.extract("calls.scp"))
        with pytest.raises(sre.SreError, match="an input too"):
            sre.load("m.sre").save("m.sre")
        assert contents() == before
        sre.write_scores("notes.txt", scores)
    assert len(sre.read_scores("notes.txt")) == 1


@pytest.fixture(scope="module")
def watchers():
    """Functions to call whenever Python opens a file. A hook cannot be removed, so there is one."""
    watchers = []

    def hook(event, arguments):
        if event == "open" and isinstance(arguments[0], str | Path):
            for watcher in watchers:
                watcher(Path(arguments[0]).absolute(), arguments[2])

    sys.addaudithook(hook)
    return watchers


@pytest.mark.parametrize(
    "command",
    [
        "extract data --model m.sre --out new.npy",
        "score speakers.npz v.scp --model m.sre --out new",
        "score v.npz calls.scp --model m.sre --out new",
        "enroll calls.scp --model m.sre --out new",
        "sad calls.scp --config plain.toml --out new --plot new.pdf",
        "features data --out new.ark",
        "enhance a.wav new.wav",
        "augment data --out new",
        "calibrate scores --key key --test v.ark --out new",
        "eval scores key --report new.html --plots new",
    ],
)
def test_no_reader_or_writer_goes_round_the_rule(cli, watchers, command):
    """Every file that is opened is a known input, or lies under a temporary name."""
    here, opened, jobs = Path.cwd(), [], []

    def watch(path, flags):
        if here in path.parents and current_job.get():
            opened.append((path, flags & (os.O_WRONLY | os.O_RDWR)))
            jobs.append(current_job.get())

    old = {it.absolute() for it in contents()}
    watchers.append(watch)
    try:
        cli(*command.split())
    finally:
        watchers.clear()
    files = jobs[0].files
    known = {Path(it).absolute() for it in [*files.unexamined, *files.inputs.values()]}
    assert {path for path, _ in opened if path in old} <= known
    written = {str(path.relative_to(here)) for path, writing in opened if writing}
    assert written and all("/." in f"/{name}" for name in written)


def test_the_commands_that_write_nothing_are_the_only_ones_without_force():
    commands = typer.main.get_command(build_app()).commands
    without = {name for name, it in commands.items() if "force" not in [p.name for p in it.params]}
    assert without == {"verify", "identify", "check", "find", "info"}
