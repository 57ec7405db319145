import json

import numpy as np
import pytest

from sre.core.vectors import Vectors
from sre.io.vectors import write_vectors
from sre.scoring.score_files import read_measures

MODELS, TESTS = 10, 300
NOISY = np.arange(TESTS) % 2


@pytest.fixture
def files(tmp_path, monkeypatch):
    """A key and two systems' scores, in different orders. Noise lowers the scores of `a`."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    targets = rng.random((MODELS, TESTS)) < 0.3
    pairs = [f"m{model} t{test}" for model in range(MODELS) for test in range(TESTS)]
    columns = {
        "key": np.where(targets, "target", "nontarget"),
        "a": rng.normal(2 * targets - 3 * NOISY) * 30,
        "b": rng.normal(1.5 * targets) / 10,
    }
    for name, values in columns.items():
        lines = [f"{pair} {value}\n" for pair, value in zip(pairs, values.ravel(), strict=True)]
        (tmp_path / name).write_text("".join(rng.permutation(lines)))
    return tmp_path


@pytest.fixture
def cllr(cli):
    """Fits, applies and evaluates."""

    def run(*command, fitting=(), key="key"):
        cli(*command, *fitting, "--key", key, "--out", "fitted")
        cli(*command, "--model", "fitted", "--out", "llrs")
        metrics = json.loads(cli("eval", "llrs", key, "--json").out)
        assert metrics["cllr"] - metrics["min_cllr"] < 0.08
        return metrics["cllr"]

    return run


def test_fusion_joins_by_id_and_keeps_the_order_of_the_first_file(files, cllr):
    alone = min(cllr("calibrate", "a"), cllr("calibrate", "b", fitting=["--method", "mlp"]))
    assert cllr("fuse", "a", "b") < alone - 0.08
    ids = [np.loadtxt(name, str)[:, :2].tolist() for name in ("a", "llrs")]
    assert ids[0] == ids[1]


@pytest.mark.parametrize(
    ("header", "row", "values"),
    [
        ("id,snr", "{},{}", ("30.5", "6")),
        ("\ufeffCut;SNR", "{}.wav;{}", ("30,5", "6,1")),
        ("id room", "{} {}", ("quiet", "loud")),
    ],
)
def test_a_table_supplies_measures(files, cllr, header, row, values):
    rows = [row.format(f"t{test}", values[noisy]) for test, noisy in enumerate(NOISY)]
    (files / "table").write_text("\r\n".join([header, *rows, ""]))
    assert cllr("calibrate", "a", "--measures", "table") < cllr("calibrate", "a") - 0.15


def test_a_table_names_the_cuts_of_models(files, cli):
    rows = [f"e{m}-{cut},m{m},{3 + m}" for m in range(MODELS) for cut in range(1 + m % 3)]
    rows += [f"t{test},,{'' if test == 0 else 5 + test}" for test in range(TESTS)]
    (files / "table").write_text("\n".join(["id,model,duration", *rows]))
    log = cli("calibrate", "a", "--key", "key", "--measures", "table", "--out", "fitted").err
    assert "with duration, cuts" in log
    assert "duration is unknown for 1 of 300 cuts" in log


def test_vectors_supply_measures_and_estimated_labels(files, cllr):
    array = np.random.default_rng(0).normal(size=(TESTS, 4)) + 5 * NOISY[:, None]
    labels, quality = {"language": np.array(["eng", "spa"])[NOISY]}, {"snr": 30.0 - 20 * NOISY}
    write_vectors("test.npz", Vectors([f"t{it}" for it in range(TESTS)], array, labels, quality))
    plain = cllr("calibrate", "a")
    for use in "snr", "language":
        assert cllr("calibrate", "a", "--test", "test.npz", fitting=["--use", use]) < plain - 0.15


def test_bare_scores_are_joined_by_line(files, cli):
    cli("fuse", "a", "b", "--key", "key", "--out", "fitted")
    (files / "x").write_text("-50\n60\n")
    (files / "y").write_text("0\n0.2\n")
    cli("fuse", "x", "y", "--model", "fitted", "--out", "llrs")
    low, high = np.loadtxt("llrs")
    assert low < 0 < high


def test_swapped_systems_are_noticed(files, cli):
    cli("fuse", "a", "b", "--key", "key", "--out", "fitted")
    assert "same order" not in cli("fuse", "a", "b", "--model", "fitted", "--out", "llrs").err
    assert "same order" in cli("fuse", "b", "a", "--model", "fitted", "--out", "llrs").err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("calibrate a --out x", "either --key"),
        ("calibrate a --key key --out a", "an input too"),
        ("fuse a --key key --out x", "two or more"),
        ("calibrate a --key key --out x --use snr", "no cut has the measure snr"),
        ("calibrate a --key key --out x --prior 1", "between 0 and 1"),
        ("calibrate distances --key key --out x", "negate"),
        ("fuse a few --key key --out x", "no score for 2990 trials"),
        ("calibrate a --key key --out x --measures few", "more than one row"),
        ("calibrate a --model key --out x", "not an sre model"),
    ],
)
def test_mistakes_are_named(files, cli, arguments, message):
    rows = [line.split() for line in (files / "b").read_text().splitlines()]
    (files / "distances").write_text("".join(f"{m} {t} {-float(it)}\n" for m, t, it in rows))
    (files / "few").write_text("".join(" ".join(row) + "\n" for row in rows[:10]))
    assert message in cli(*arguments.split(), status=2).err
    assert not (files / "x").exists()


def test_kaldi_scores_of_voxceleb(shared, tmp_path, monkeypatch, cllr):
    monkeypatch.chdir(tmp_path)
    key, *systems = (
        shared / f"fixtures/scores/voxceleb1-o.{name}.gz"
        for name in ("key", "plda.scores", "lda.scores", "cosine.scores")
    )
    assert cllr("fuse", *systems, key=key) < cllr("calibrate", systems[0], key=key) < 0.21


@pytest.mark.parametrize("text", ["Measured in May,\nid,snr\na,3\nb,4\n", "snr;Cut\n3;a\n4;b\n"])
def test_measures_are_found_by_their_header(tmp_path, text):
    (tmp_path / "table").write_text(text)
    cuts = read_measures(tmp_path / "table").test
    assert (cuts.ids, cuts.labels["snr"].tolist()) == (["a", "b"], ["3", "4"])
