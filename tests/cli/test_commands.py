import json
import os
import pty
import shutil
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest

import sre
from sre.cli import COMMANDS
from sre.io.audio import write_audio
from sre.io.bundled import bundled_path
from sre.system.system import BUNDLED
from sre.training import experiment


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(cli, command):
    assert f"sre {command}" in cli(command, "--help").out


def test_train_extract_score_eval(cli, tiny, plain_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings = "--set", "ubm.components=16", "--config", tiny.plain, "--work", "work"
    first = cli("train", tiny.train, *settings, "--until", "extractor", "--out", "0.sre")
    assert not first.out and "16 components" in first.err
    cli("train", tiny.enroll, "--from", "0.sre", f"--data=backend={tiny.train}", "--out", "a.sre")
    assert (tmp_path / "a.sre").read_bytes() == plain_model.read_bytes()

    for data, out in (tiny.enroll, "enroll.csv"), (tiny.test, "test.ark"):
        cli("extract", data, "--model", "a.sre", "--out", out)
    cli("score", "enroll.csv", "test.scp", "--trials", tiny.key, "--model", "a.sre", "--out", "s")
    lines = [line.split() for line in (tmp_path / "s").read_text().splitlines()]
    assert [it[:2] for it in lines] == [it.split()[:2] for it in tiny.key.read_text().splitlines()]
    assert json.loads(cli("eval", "s", tiny.key, "--json").out)["eer"] < 0.2


def test_run_on_audio_and_on_vectors(cli, tiny, plain_model, tmp_path):
    cli("extract", tiny.train, "--model", plain_model, "--out", tmp_path / "v.npz")
    for data in tiny.train, tmp_path / "v.npz":
        shown = cli("run", data, "--config", tiny.plain, "--out", out := tmp_path / "run").out
        assert {it.name for it in out.iterdir()} == {"model.sre", "trials", "scores", "report.html"}
        assert shown.startswith(cli("eval", out / "scores", out / "trials").out[:50])
    (out / "model.sre").unlink()
    assert "not from an earlier run" in cli("run", tiny.train, "--out", out, status=2).err


def test_demo_says_that_its_voices_are_synthetic(cli, tiny, tmp_path, monkeypatch):
    def small(data, **options):
        return sre.train(data, **options | {"config": tiny.plain})

    monkeypatch.setattr(experiment, "train", small)  # the default recipe has its own tests
    assert "synthesises its voices" in cli("demo", "--out", tmp_path).out
    assert sre.evaluate(*(sre.read_scores(tmp_path / "scores"), tmp_path / "trials")).eer < 0.2


def test_verify_in_words_and_as_json(cli, tiny, plain_model):
    arguments = "verify", tiny.cut(0, 0), tiny.cut(0, 0, 1), tiny.cut(1, 1), "--model", plain_model
    answer = json.loads(cli(*arguments, "--json").out)
    assert answer["llr"] < 0 and answer["same_speaker"] is False
    shown = cli(*arguments).out
    assert "Decision  different speakers" in shown and answer["words"] in shown
    assert f"{answer['enroll_seconds']:.1f} s" in shown


def test_enroll_and_identify(cli, tiny, fused_model, tmp_path):
    model, out = ("--model", fused_model), ("--out", tmp_path / "staff")
    assert cli("enroll", tiny.enroll, *out, *model).out.count("\t2 cuts\n") == 6
    assert "speaker105" not in cli("enroll", *out, "--remove", "speaker105").out
    answers = json.loads(cli("identify", out[1], tiny.test, *model, "--json", "--top", 2).out)
    lines = cli("identify", out[1], tiny.test, *model).out.splitlines()
    assert [line.split("\t")[:2] for line in lines] == [
        [it["test"], it["speaker"] or "nobody"] for it in answers
    ]
    assert len(answers) == 12 and len(answers[0]["matches"]) == 2


@pytest.mark.skipif(not bundled_path(BUNDLED).exists(), reason="the model is not built")
def test_with_no_model_the_bundled_one_answers(cli):
    facts = json.loads(cli("info", "--json").out)
    assert facts["calibrated"] and facts["megabytes"] <= 30


def test_an_uncalibrated_model_says_so_everywhere(cli, tiny, uncalibrated_model, tmp_path):
    model, pair = ("--model", uncalibrated_model), (tiny.cut(0, 0), tiny.cut(0, 1))
    assert "uncalibrated" in cli("info", uncalibrated_model).out
    assert "uncalibrated" in cli("verify", *pair, *model).out
    assert json.loads(cli("verify", *pair, *model, "--json").out)["same_speaker"] is None
    assert "uncalibrated" in cli("identify", *pair, *model).out
    assert "uncalibrated" in cli("score", *pair, *model, "--out", tmp_path / "s").err


@pytest.mark.parametrize(
    ("policy", "status", "lines"), [("fail", 2, 6), ("skip", 0, 6), ("neutral", 0, 12)]
)
def test_bad_files_cost_no_other_work(cli, tiny, plain_model, tmp_path, policy, status, lines):
    (test := tmp_path / "test").mkdir()
    shutil.copy(tiny.cut(0, 1), test)
    write_audio(test / "silent.wav", np.zeros(8000), 8000)
    options = "--model", plain_model, "--on-bad", policy, "--out"
    outcome = cli("score", tiny.enroll, test, *options, tmp_path / "s", status=status)
    assert "silent.wav" in outcome.err
    assert len(sre.read_scores(tmp_path / "s")) == lines
    if policy != "neutral":
        cli("extract", test, *options, tmp_path / "v.npz", status=status)
        assert sre.read_vectors(tmp_path / "v.npz").ids == ["cut0"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train nowhere --out m", "nowhere: no such file"),
        ("train {train} --out .", "is a folder"),
        ("train {train} --out m --data ubm", "STAGE=DIR"),
        ("train {train} --out m --work typo.toml", "cannot work in"),
        ("train {train} --out m --config typo.toml", "did you mean 'ubm.components'"),
        ("run {train} --out r --config typo.toml", "did you mean 'ubm.components'"),
        ("extract {test} --model {model} --out v.txt", ".npz"),
        ("extract {test} --model half.sre --out v.npz", "damaged"),
        ("extract {test} --model {key} --out v.npz", "not an sre model"),
        ("score {test} {enroll} --model {model} --trials {key} --out s", "12 test ids missing"),
        ("score {enroll} {test} --model {model} --trials {key} --out {key}", "an input too"),
        ("score {enroll} {test} --model {model} --format nist --out s", "choose from kaldi"),
        ("score {enroll} pipe --model {model} --out s", "--allow-pipes"),
        ("enroll --out staff --remove ann", "no such file"),
        ("info half.sre", "damaged"),
        ("info nowhere", "no such file"),
    ],
)
def test_a_mistake_is_one_line(cli, tiny, plain_model, tmp_path, monkeypatch, command, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "typo.toml").write_text("[ubm]\ncomponent = 4")
    (tmp_path / "half.sre").write_bytes(plain_model.read_bytes()[:5000])
    (tmp_path / "pipe").mkdir()
    (tmp_path / "pipe/wav.scp").write_text("a echo |\n")
    before = set(tmp_path.iterdir())
    words = [word.format(**vars(tiny), model=plain_model) for word in command.split()]
    last = cli(*words, status=2).err.splitlines()[-1]
    assert last.startswith("sre: ") and message in last
    assert set(tmp_path.iterdir()) == before


def test_info_goes_by_content(cli, tiny, fused_model, tmp_path):
    model = "--model", fused_model
    for name in "v.npz", "v.ark", "v.csv":
        cli("extract", tiny.test, *model, "--out", tmp_path / name)
    cli("score", tiny.enroll, tiny.test, *model, "--out", tmp_path / "a")
    cli("enroll", tiny.enroll, *model, "--out", tmp_path / "b")
    cli("features", tiny.test, "--out", tmp_path / "f.ark")
    (tmp_path / "c").write_text("ann x\nann y\nbob x\n")
    write_audio(tmp_path / "call.wav", np.random.default_rng(0).uniform(-1, 1, (8000, 2)), 16000)
    vectors = {"kind": "vectors", "cuts": 12, "speakers": 6, "dimension": 20}
    for source, expected in {
        **dict.fromkeys(["v.npz", "v.ark", "v.scp", "v.csv"], vectors),
        "a": {"kind": "scores", "trials": 72, "models": 6},
        "b": {"kind": "speakers", "speakers": 6, "dimension": 32},
        "c": {"kind": "trials", "trials": 3, "targets": None},
        "f.ark": {"kind": "features", "cuts": 12, "dimension": 60},
        "call.wav": {"kind": "audio", "rate": 16000, "channels": 2, "seconds": 0.5},
        tiny.key: {"kind": "trials", "trials": 72, "targets": 12},
        tiny.train: {"kind": "data", "cuts": 144, "speakers": 24},
        fused_model: {"kind": "model", "calibrated": True, "augmentation": ["noisy"]},
    }.items():
        facts = json.loads(cli("info", tmp_path / source, "--json").out)
        assert {name: facts[name] for name in expected} == expected
        assert cli("info", tmp_path / source).out.split()[:2] == ["kind", facts["kind"]]
    sizes = [(it["components"], it["dimension"], it["backend"]) for it in facts["parts"].values()]
    assert sizes == [(16, 20, "plda"), (16, 20, "cosine"), (16, 12, "plda")]


def test_commands_load_only_what_they_need(tiny, plain_model, tmp_path):
    (tmp_path / "s").write_text(
        tiny.key.read_text().replace("nontarget", "0.5").replace("target", "2.5")
    )
    verify = ["verify", tiny.cut(0, 0), tiny.cut(0, 1), "--model", plain_model]
    for arguments, absent in (
        (["--help"], {"numpy"}),
        (["eval", tmp_path / "s", tiny.key], {"numba"}),
        (verify, {"sklearn", "polars", "matplotlib", "librosa", "distributed", "scipy.optimize"}),
    ):
        script = "import sys, sre.cli; assert not sre.cli.run(sys.argv[1:]); print(*sys.modules)"
        loaded = subprocess.check_output([sys.executable, "-c", script, *arguments], text=True)
        assert not absent & set(loaded.split())


def test_a_terminal_gets_bars_and_stdout_only_results(cli, tiny, plain_model):
    arguments = ["identify", tiny.enroll, tiny.test, "--model", plain_model]
    screen, terminal = pty.openpty()
    run = subprocess.Popen(
        [sys.executable, "-m", "sre", *arguments],
        stdout=subprocess.PIPE,
        stderr=terminal,
        env=os.environ | {"TERM": "xterm"},
        text=True,
    )
    os.close(terminal)
    shown = b""
    with suppress(OSError), open(screen, "rb", buffering=0) as stream:
        while piece := stream.read(4096):
            shown += piece
    assert b"Extracting" in shown and shown.rfind(b"\x1b[?25h") > shown.rfind(b"\x1b[?25l")
    piped = cli(*arguments)
    assert run.communicate()[0] == piped.out and "Extracting" not in piped.err
