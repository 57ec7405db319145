import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sre.core.errors import SreError
from sre.core.trials import Trials
from sre.io.tables import columns as tables
from sre.io.tables.scores import read_scores
from sre.io.tables.trials import read_trials, write_trials

CLEAN = [("007", "x1", True), ("007", "josé", False), ("12", "x1", False)]


def rows(trials):
    targets = [None] * len(trials) if trials.targets is None else trials.targets.tolist()
    return [
        (trials.models[model], trials.tests[test], target)
        for model, test, target in zip(*trials.indices(), targets, strict=True)
    ]


def column(trials, name):
    return [trials.columns[name].values[code] for code in trials.columns[name].codes]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("lists") / "list"

    def save(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.mark.parametrize(
    "content",
    [
        "007 x1 target\n007 josé nontarget\n12 x1 nontarget",
        "\ufeff007 x1 target\r\n007 josé nontarget\r\n12 x1 nontarget\r\n",
        "007 x1 target\r007 josé nontarget\r12 x1 nontarget\r",
        "\n# made by me\n  007   x1\tTarget \n\n007\tjosé NON-TARGET\n12 x1  nontarget\n\n",
        "sep=;\n007;x1;target;;\n007;josé;nontarget;;\n;;;;\n12;x1;nontarget;;\n",
        'My key\n\nModel,Test,Label\n"007", x1, TRUE\n007,"josé",FALSE\n12,x1,FALSE\n',
        "target\ttest id\tspeaker\n1\tx1\t007\n0\tjosé\t007\n0\tx1\t12\n",
        "who what type\n007 x1 tgt\n007 josé imp\n12 x1 imp\n",
        "enroll test target\n007 x1 1\n007 josé 0\n12 x1 0\n",
        "1 007.wav x1.wav\n0 007.wav josé.m4a\n0 12.WAV x1.wav\n",
        gzip.compress("007 x1 target\n007 josé nontarget\n12 x1 nontarget\n".encode()),
    ],
)
def test_a_key_as_people_save_it_reads_as_the_clean_one(saved, content):
    assert rows(read_trials(saved(content))) == CLEAN


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a b\n", ("a", "b", None)),
        ("enroll test target\n", ("enroll", "test", True)),
        ("#1 b target\n", ("#1", "b", True)),
        ("x^1 b target\n", ("x^1", "b", True)),
        ("a.wav b.wav target\n", ("a.wav", "b.wav", True)),
        ("1 id1/v/1.wav id2/w/2.wav\n", ("id1/v/1", "id2/w/2", True)),
        ("id1\\my take.wav,id2/2.wav\n", ("id1/my_take", "id2/2", None)),
        ("0 id 1/my take.wav id 2/b.wav\n", ("id_1/my_take", "id_2/b", False)),
        ("1 t 0\n", ("1", "t", False)),
        ("10017 m data/fabcd.sph:B\n", ("10017", "fabcd_B", None)),
        ("1,tel/tabcd.sph,a\n", ("1", "tabcd_A", None)),
        ("10017,tabcd,B,known_target,Y,N,N,N,N\n", ("10017", "tabcd_B", True)),
        ("modelid\tsegmentid\tside\n1001\tabc_sre16\ta\n", ("1001", "abc_sre16_A", None)),
        ("modelid\tsegmentid\ttargettype\n1001\tabc.flac\ttarget\n", ("1001", "abc", True)),
        ("model,test,channel\nm1,t1,phone\n", ("m1", "t1", None)),
    ],
)
def test_each_form_is_known_by_its_content(saved, content, expected):
    assert rows(read_trials(saved(content))) == [expected]


def test_the_other_fields_of_a_key_become_columns(saved):
    sre10 = read_trials(saved("1,tab,a,target,N,Y,N,N,N,N,N,N,N,Y\n"))
    assert [column(sre10, name) for name in ("is_scored", "c1", "c2", "c9")] == [*map(list, "NYNY")]
    sre12 = read_trials(saved("1,t.sph,a,known_nontarget,tel,Y,N,N,N,Y\n"))
    assert column(sre12, "targettype") == ["known_nontarget"]
    assert column(sre12, "column5") + column(sre12, "c1") == ["tel", "Y"]
    own = read_trials(saved("model,test,label,Room Type\na,x,1,Far\na,y,0,far\nb,x,0,\n"))
    assert column(own, "room_type") == ["Far", "Far", ""]
    assert column(read_trials(saved("1 f t.sph:A\n")), "gender") == ["f"]


def test_the_two_sides_of_a_call_are_two_tests(saved):
    trials = read_trials(saved("m,t.sph,b\nm,t.sph,A\nm,u.sph,B\nn,t.sph,a\n"))
    assert [test for _, test, _ in rows(trials)] == ["t_B", "t_A", "u_B", "t_A"]
    assert len(trials.tests) == 3


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a1 x targte\na1 y target\nb1 x nontarget\n", "'targte' in 1 of the trials"),
        ("al x targte\na1 y target\nb1 z nontarget\n", "'targte' in 1 of the trials"),
        ("a x target\n\na y\nb x nontarget\n", "line 3: field 3 is missing"),
        ("a x target\na my y target\nb x nontarget\n", "line 2: over 3 fields"),
        ("m,t.sph,a\nm,u.sph,c\nm,v.sph,b\n", "side a or b"),
        ("a x 0.25\n", "line 1: expected"),
        ("a x target\n".encode("utf-16"), "save it as UTF-8"),
        (gzip.compress(b"a x target\n" * 9)[:-9], "cut short"),
    ],
)
def test_a_faulty_list_is_named_with_its_fault(saved, content, message):
    with pytest.raises(SreError, match=message):
        read_trials(saved(content))


def test_blocks_change_neither_the_result_nor_the_line_of_a_fault(saved, monkeypatch):
    lines = [f"m{n % 7} t{n * n % 300} {'non' * (n % 3 > 0)}target" for n in range(900)]
    lines[500] = f"  {lines[500]}\t"
    whole = read_trials(saved("\n".join(lines)))
    monkeypatch.setattr(tables, "BLOCK_BYTES", 1000)
    pieces = read_trials(saved("\n".join(lines)))
    assert (rows(pieces), pieces.tests) == (rows(whole), whole.tests)
    with pytest.raises(SreError, match="line 902:"):
        read_trials(saved("\n".join(["model test label", *lines, "m1"])))
    with pytest.raises(SreError, match="a line is over"):
        read_trials(saved("x" * 100_000))


ids = st.text("ab019é字_-./#\"'=", min_size=1, max_size=6).map("u{}".format)


@given(st.lists(st.tuples(ids, ids, st.booleans()), min_size=1, max_size=12))
def test_any_written_key_reads_back(saved, listed):
    models, tests, targets = map(list, zip(*listed, strict=True))
    places = np.arange(len(listed))
    write_trials(path := saved(""), Trials(models, tests, (places, places), np.array(targets)))
    assert rows(read_trials(path)) == listed


pieces = ["a", "b", "m", "1", "0", "0.5", "nan", "target", "model", "test", "score", "x.sph:A"]
pieces += [" ", " ", ",", ";", "\t", "\n", "\n", "\r", '"', "#", "sep=", "\x0b", "\xa0", "side"]


@pytest.mark.parametrize("read", [read_trials, read_scores])
@given(st.binary(max_size=40) | st.lists(st.sampled_from(pieces), max_size=30).map("".join))
def test_any_bytes_give_a_result_or_a_clear_error(saved, read, content):
    path = saved(content)
    try:
        assert len(read(path)) > 0
    except SreError as error:
        assert str(path) in str(error)
