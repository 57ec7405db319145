import bz2
import lzma

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sre.core.errors import SreError
from sre.core.trials import Scores, Trials
from sre.evaluation.join import align
from sre.io.tables.scores import FORMATS, read_scores, write_scores
from sre.io.tables.trials import read_trials


@pytest.mark.parametrize(
    "content",
    [
        "007 1 -1.5\n007 2 2e1\n",
        "007 1 -1,5\n007 2 20\n",
        "Model;Test;LLR\n007;1;−1,5\n007;2;+20,0\n",
        '007,1,"-1,5"\n007,2,"20,0"\n',
        "-1.5 007 1\n20.0 007 2\n",
        "007 1 -1.5 nontarget\n007 2 20.0 target\n",
        "007 1 0 -1.5\n007 2 1 20.0\n",
        "similarity,test,model\n-1.5,1,007\n20,2,007\n",
    ],
)
def test_scores_as_people_save_them(tmp_path, content):
    (tmp_path / "scores").write_text(content, encoding="utf-8")
    scores = read_scores(tmp_path / "scores")
    assert (scores.trials.models, scores.trials.tests) == (["007"], ["1", "2"])
    assert scores.values.tolist() == [-1.5, 20]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a x 1\na y nan\nb x -inf\n", r"infinite scores for 2 trials \(a y, b x\)"),
        ("a x 1\na y n/a\nb x 2\n", "line 2: the score is not a number"),
        ("a x 0.5\na y 1,234\n", "line 2: a comma in a score"),
        ("a,x,0,5\na,y,1,25\n", "expected `model test score`"),
        ("a x target\n", "expected `model test score`"),
    ],
)
def test_doubtful_scores_are_refused(tmp_path, content, message):
    (tmp_path / "scores").write_text(content)
    with pytest.raises(SreError, match=message):
        read_scores(tmp_path / "scores")


@pytest.mark.parametrize(
    ("format", "listed", "expected"),
    [
        ("kaldi", "m,d/z.sph,b\nm,d/y.sph,A\n", "m z_B 0.5\nm y_A -2.0\n"),
        ("sre12", "m,d/z.sph,b\nm,d/y.sph,A\n", "m,d/z.sph,b,0.5\nm,d/y.sph,A,-2.0\n"),
        ("sre12", "7 f z.sph:B\n7 f y.sph:A\n", "7,z.sph,b,0.5\n7,y.sph,a,-2.0\n"),
        (
            "sre16",
            "modelid\tsegmentid\tside\n2\tz_sre16\ta\n1\ty_sre16\ta\n",
            "modelid\tsegmentid\tside\tLLR\n2\tz_sre16\ta\t0.5\n1\ty_sre16\ta\t-2.0\n",
        ),
        (
            "sre21",
            "modelid\tsegmentid\n2\tz.sph\n1\ty.flac\n",
            "modelid\tsegmentid\tLLR\n2\tz.sph\t0.5\n1\ty.flac\t-2.0\n",
        ),
        ("voxceleb", "1 a/1.wav z.wav\n0 b.wav y.wav\n", "0.5 a/1.wav z.wav\n-2.0 b.wav y.wav\n"),
        ("ivector-challenge", "m z\nm y\n", "-2.0\n0.5\n"),
        ("sre16", "m z\nm y\n", "modelid\tsegment\tside\tLLR\nm\tz\ta\t0.5\nm\ty\ta\t-2.0\n"),
        (
            "sre18",
            "modelid\tsegment\tside\n2\tz\ta\n1\ty\ta\n",
            "modelid\tsegment\tside\tLLR\n2\tz\ta\t0.5\n1\ty\ta\t-2.0\n",
        ),
    ],
)
def test_a_submission_keeps_the_lists_names_and_order(tmp_path, format, listed, expected):
    (tmp_path / "list").write_text(listed)
    scores = Scores(read_trials(tmp_path / "list"), np.float32([0.5, -2]))
    write_scores(tmp_path / "out", scores, format)
    assert (tmp_path / "out").read_text() == expected


@pytest.mark.parametrize("format", sorted(set(FORMATS) - {"voxsrc"}))
def test_every_format_joins_back_to_its_trials(tmp_path, format):
    trials = Trials(["m1", "m,2"], ["spk/t1", "call_A", "call_B"])
    values = np.float32([0.1, -3e-8, 5, 1e20, -7.25, 0.5])
    write_scores(tmp_path / "out.gz", Scores(trials, values), format)
    assert (tmp_path / "out.gz").read_bytes().startswith(b"\x1f\x8b")
    assert (align(read_scores(tmp_path / "out.gz"), trials).astype(np.float32) == values).all()


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=8))
def test_no_digit_of_a_score_is_lost(tmp_path_factory, values):
    path = tmp_path_factory.getbasetemp() / "digits"
    trials = Trials(["1"], [str(number) for number in range(len(values))])
    write_scores(path, Scores(trials, np.array(values)))
    assert read_scores(path).values.tolist() == values


def test_scores_without_ids_need_every_pair(tmp_path):
    some = Trials(["m", "n"], ["x", "y"]).take(np.array([0, 2, 1, 1]))
    with pytest.raises(SreError, match="every pair"):
        write_scores(tmp_path / "out", Scores(some, np.zeros(4)), "ivector-challenge")
    with pytest.raises(SreError, match="every pair"):
        align(Scores(Trials([], []), np.zeros(4)), some)
    assert not list(tmp_path.iterdir())


@given(st.permutations(range(6)))
def test_the_challenges_submission_is_sorted_by_id(tmp_path_factory, order):
    path, order = tmp_path_factory.getbasetemp() / "submission", np.array(order)
    trials = Trials(["n", "m"], ["t2", "t10", "s"]).take(order)
    values = np.array([6.0, 5, 4, 3, 2, 1])[order]
    write_scores(path, Scores(trials, values), "ivector-challenge")
    assert path.read_text().split() == ["1.0", "2.0", "3.0", "4.0", "5.0", "6.0"]
    assert align(read_scores(path), trials).tolist() == values.tolist()


@pytest.mark.parametrize(("name", "library"), [("s.bz2", bz2), ("s.BZ2", bz2), ("s.xz", lzma)])
def test_the_name_chooses_the_compression(tmp_path, name, library):
    write_scores(tmp_path / name, Scores(Trials(["m"], ["x", "y"]), np.array([0.5, -2])))
    assert library.decompress((tmp_path / name).read_bytes()) == b"m x 0.5\nm y -2.0\n"
    assert read_scores(tmp_path / name).values.tolist() == [0.5, -2]
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-9])
    with pytest.raises(SreError, match="cut short"):
        read_scores(tmp_path / name)


def test_voxsrc_scores_lie_between_0_and_1_in_their_order(tmp_path):
    values = np.float32([-900.01, -900, -3, 0, 1e-6, 1, 60, 60.001])
    write_scores(tmp_path / "s", Scores(Trials(["m"], list("stuvwxyz")), values), "voxsrc")
    written = np.loadtxt(tmp_path / "s", usecols=0)
    assert (np.diff([0, *written, 1]) > 0).all()
    assert written[[2, 3, 5]].tolist() == [0.125, 0.5, 0.75]
