import pytest

from sre.core.errors import SreError
from sre.core.turns import Turn
from sre.io.tables.rttm import read_rttm, read_uem, write_rttm

LINE = "SPEAKER call 1 0.5 2 <NA> <NA> ann <NA> <NA>\n"


def test_turns_round_trip(tmp_path):
    turns = [Turn("a call", 0.5, 1.2504, "Lee, Ann"), Turn("b", 1.2504, 14400.5, "007", 1)]
    write_rttm(tmp_path / "t.rttm", turns)
    assert read_rttm(tmp_path / "t.rttm") == [
        Turn("a_call", 0.5, 1.25, "Lee,_Ann"),
        Turn("b", 1.25, 14400.5, "007", 1),
    ]
    write_rttm(tmp_path / "t.rttm", [])
    assert read_rttm(tmp_path / "t.rttm") == []


@pytest.mark.parametrize(
    ("text", "speaker"),
    [
        (LINE.replace("ann", "Ann Lee"), "Ann_Lee"),
        (LINE.replace(" ", ",").replace("<NA>", ""), "ann"),
        (LINE.replace(" 1 ", " <NA> ").removesuffix(" <NA>\n"), "ann"),
        (";; a, b, c\nNOSCORE call 1 0 1 <NA> <NA> <NA> <NA>\n" + LINE, "ann"),
    ],
)
def test_other_spellings(tmp_path, text, speaker):
    (tmp_path / "t.rttm").write_text(text)
    assert read_rttm(tmp_path / "t.rttm") == [Turn("call", 0.5, 2.5, speaker)]


@pytest.mark.parametrize(
    "wrong", [LINE.replace("call", "call 2"), LINE.replace("SPEAKER", "SPEAK")]
)
def test_a_wrong_line_is_named(tmp_path, wrong):
    (tmp_path / "t.rttm").write_text(LINE + wrong)
    with pytest.raises(SreError, match="line 2"):
        read_rttm(tmp_path / "t.rttm")


def test_uem(tmp_path):
    (tmp_path / "uem").write_text(";; scored\na 1 0 10.5\nb NA 2 3\na 1 20 30\n")
    spans = {name: it.tolist() for name, it in read_uem(tmp_path / "uem").items()}
    assert spans == {"a": [[0, 10.5], [20, 30]], "b": [[2, 3]]}
    (tmp_path / "uem").write_text("a 1 5 4\n")
    with pytest.raises(SreError, match="line 1"):
        read_uem(tmp_path / "uem")
