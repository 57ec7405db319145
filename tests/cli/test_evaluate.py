import json
import re
import subprocess
import sys

import pytest

MARKUP = "<script>alert(1)</script>"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trials = ["a x", "a y", "b x", f"b {MARKUP}"]
    labels = ["target near", "nontarget near", "nontarget <i>far", "target <i>far"]
    lines = map(" ".join, zip(trials, labels, strict=True))
    (tmp_path / "key").write_text("\n".join(["model test label room", *lines]))
    for name, values in ("good", [6, -1, -2, 3]), ("poor", [1, 2, 0, 3]):
        lines = [f"{trial} {value}" for trial, value in zip(trials, values, strict=True)]
        (tmp_path / name).write_text("\n".join(reversed(lines)))


def test_figures_as_text_and_json(cli):
    assert "EER       25.000%" in cli("eval", "poor", "key").out
    record = json.loads(cli("eval", "good", "key", "--json", "--by", "room").out)
    assert (record["eer"], record["min_dcf"], record["act_dcf"]) == (0, 0, 0.5)
    assert record["breakdown"]["room"]["near"]["act_dcf"] == 0


def test_options_change_the_cost(cli):
    def actual(*options):
        return json.loads(cli("eval", "good", "key", "--json", *options).out)["act_dcf"]

    assert actual("--cost", "voxsrc") == actual("--prior", 0.5) == actual("--c-miss", 10) == 0
    assert actual("--prior", 0.5, "--prior", 0.01) == 0.25
    assert actual("--where", "room=<i>far") == actual("--c-fa", 10) == 1


def test_several_systems_are_compared(cli):
    out = cli("eval", "good", "poor", "key", "--by", "room", "--cost", "sre12", "--intervals").out
    assert re.search(r"^poor +25\.000% \(", out, re.MULTILINE)
    assert re.search(r"^near: poor +50\.000%", out, re.MULTILINE)
    assert list(json.loads(cli("eval", "good", "poor", "key", "--json").out)) == ["good", "poor"]


def test_the_report_stands_alone_and_keeps_ids_as_text(cli, tmp_path):
    names = ["--name", "_$\\broken{$", "--name", MARKUP]
    cli("eval", "good", "poor", "key", *names, "--by", "room", "--report", "r.html", "--plots", "p")
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "<script" not in page and "<i>" not in page
    assert "<td>b</td><td>&lt;script&gt;alert(1)&lt;/script&gt;</td><td>3.000</td>" in page
    assert re.findall(r'(?:src|href)="(.{5})', page) == ["data:"] * 9
    for plot in ("det", "bayes-error", "histograms"):
        assert (tmp_path / "p" / f"{plot}.png").read_bytes().startswith(b"\x89PNG")
        assert (tmp_path / "p" / f"{plot}.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent key", "cannot read absent"),
        ("key good", "expected `model test score`"),
        ("good key --cost sre99", "choose one of sre08"),
        ("good key --prior 2", "between 0 and 1"),
        ("good key --where room=attic", "the values are near"),
        ("good key --where test=y", "0 target and 1 non-target"),
        ("good key --equalise floor", "no column 'floor'"),
        ("good key --report key", "an input too"),
        ("good good key", "--name"),
    ],
)
def test_mistakes_are_one_line(cli, arguments, message):
    error = cli("eval", *arguments.split(), status=2).err
    assert message in error
    assert error.count("\n") == 1


def test_eval_loads_nothing_slow():
    script = (
        "import sys; from sre.cli import run; run(['eval', 'good', 'key']); print(*sys.modules)"
    )
    words = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert "EER" in words
    assert not {"numba", "scipy", "matplotlib", "sklearn"} & set(words.split())


def test_thresholds(cli):
    out = cli("eval", "poor", "key", "--threshold", 2, "--far", 0.5).out
    assert re.search(r"^least cost at prior 0.01 +2.5 +50.000% +0.000%", out, re.MULTILINE)
    assert re.search(r"^false alarms of 50% +0.5 +0.000% +50.000%", out, re.MULTILINE)
    record = json.loads(cli("eval", "poor", "key", "--threshold", 2, "--json").out)
    assert record["at_thresholds"] == [{"threshold": 2, "miss_rate": 0.5, "false_alarm_rate": 0.5}]


def test_a_table_of_systems_by_keys(cli, tmp_path):
    (tmp_path / "hard").write_text("a x target\na y nontarget\n")
    cli("eval", "good", "poor", "key", "--key", "hard", "--table", "t.md", "--figure", "eer")
    assert "| poor | 25.000% | 50.000% |" in (tmp_path / "t.md").read_text()
    names = ["--name", "mixed"] * 2
    out = cli("eval", "poor", "good", "key", "--key", "hard", *names, "--json").out
    assert {key: it["eer"] for key, it in json.loads(out).items()} == {"key": 0.25, "hard": 0}
    cli("eval", "poor", "key", "--by", "room", "--table", "t.md", "--figure", "eer")
    assert "| poor | 25.000% | 0.000% | 50.000% |" in (tmp_path / "t.md").read_text()
