from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from sre.core.errors import SreError
from sre.core.segment import Segment
from sre.core.vectors import Vectors
from sre.io.audio import load_audio, write_audio
from sre.io.audio.pipes import parse_sph2pipe, sph2pipe_line
from sre.io.data import read_data, read_segments
from sre.io.ids import cut_id
from sre.io.kaldi.archive import load_features, write_archive
from sre.io.kaldi.data_dir import write_data_dir
from sre.io.tables.rows import read_rows
from tests.io.samples import encode, hum, shorten_sphere


def put(folder, files):
    """Writes texts, and a short recording for each name without one."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(encode("wav16", 0.1) if text is None else text.encode())
    return folder


def summary(source):
    return [(it.id, it.labels.get("speaker"), it.channel) for it in read_segments(source)]


@pytest.mark.parametrize(
    ("path", "side", "expected"),
    [
        ("ann/call 1.sph", "b", "ann/call_1_B"),
        ("v1.2/a.b.WAV", None, "v1.2/a.b"),
        ("take.001", None, "take.001"),
        ("abcde", "A", "abcde_A"),
    ],
)
def test_ids(path, side, expected):
    assert cut_id(path, side) == expected


@given(
    st.lists(st.lists(st.from_regex(r"[a-zé]{1,4}[0-9]", fullmatch=True), min_size=2, max_size=2)),
    st.sampled_from([" ", "  ", "\t", ",", ", ", ";"]),
    st.sampled_from(["\n", "\r\n", "\r", " \n\n"]),
    st.sampled_from(["", "\ufeff"]),
    st.sampled_from([[], [["Utterance", "Speaker_ID"]]]),
    st.sampled_from(["{}", '"{}"']),
)
def test_a_list_reads_the_same_however_it_is_saved(
    tmp_path_factory, rows, separator, newline, mark, header, quoted
):
    path = tmp_path_factory.getbasetemp() / "list"
    lines = [separator.join(map(quoted.format, row)) for row in header + rows]
    path.write_bytes((mark + newline.join(lines)).encode())
    assert [row.fields for row in read_rows(path)] == rows


def test_a_data_directory(tmp_path):
    put(
        tmp_path,
        {
            "my audio/é, 1.wav": None,
            "test.wav": None,
            "wav.scp": "test test.wav\nr2 my audio/é, 1.wav\n",
            "segments": "a test 0 1.5\nb r2 1,5 -1 1\n",
            "utt2spk": "b bob\na ann\n",
            "spk2gender": "ann F\nbob Male\n",
            "utt2room": "a hall\n",
            "utt2dur": "a 1.5\n",
            "utt2spk.bak": "nonsense",
        },
    )
    ann, bob = {"speaker": "ann", "gender": "f", "room": "hall"}, {"speaker": "bob", "gender": "m"}
    assert read_data(tmp_path) == [
        Segment("a", tmp_path / "test.wav", None, 0, 1.5, ann, "test"),
        Segment("b", tmp_path / "my audio/é, 1.wav", 1, 1.5, None, bob, "r2"),
    ]


def test_spk2utt_serves_without_utt2spk(tmp_path):
    put(tmp_path, {"1.wav": None, "wav.scp": "a 1.wav\nb 1.wav:a\n", "spk2utt": "ann a b\n"})
    assert summary(tmp_path) == [("a", "ann", None), ("b", "ann", 0)]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"wav.scp": "a 1.wav\nb gone.wav\n"}, r"1 of 2 audio files do not exist \(gone.wav\)"),
        ({"wav.scp": "a 1.wav\na 2.wav\n"}, "line 2: a comes twice"),
        ({"wav.scp": "a\n"}, "wav.scp, line 1"),
        ({"wav.scp": ""}, "no audio"),
        ({"utt2spk": "b bob\n"}, "no speaker for a"),
        ({"utt2session": "b 1\n"}, "utt2session names none"),
        ({"utt2gender": "a 1\n"}, "write m or f"),
        ({"segments": "c a 2 1\n"}, "segments, line 1"),
        ({"segments": "c a 0 nan\n"}, "segments, line 1"),
        ({"segments": "c z 0 1\n"}, "z is not in wav.scp"),
        ({"segments": "c a 0 1\nc a 1 2\n"}, "two cuts have the id c"),
    ],
)
def test_faults_of_a_data_directory(tmp_path, files, message):
    put(tmp_path, {"1.wav": None, "wav.scp": "a 1.wav\n"} | files)
    with pytest.raises(SreError, match=message):
        read_data(tmp_path)


def test_accents_composed_or_not_and_windows_slashes(tmp_path):
    put(tmp_path, {"a/e\u0301.wav": None, "wav.scp": "a a\\\u00e9.wav\n"})
    assert read_data(tmp_path)[0].audio.is_file()


def test_speakers_that_differ_only_in_case_are_pointed_out(tmp_path, caplog):
    read_data(put(tmp_path, {"1.wav": None, "a.trn": "ann 1.wav\nAnn 1.wav\n"}) / "a.trn")
    assert "Ann and ann count as two speakers" in caplog.text


def test_utf16_is_refused_by_name(tmp_path):
    (tmp_path / "list.txt").write_text("m a.sph:A\n", encoding="utf-16")
    with pytest.raises(SreError, match="save it as UTF-8"):
        read_data(tmp_path / "list.txt")


def test_sph2pipe_is_understood_without_running(tmp_path):
    call = np.round(np.stack([hum(), hum(pitch=200)], 1) * 32768).astype(int)
    (tmp_path / "a call.sph").write_bytes(shorten_sphere(call))
    put(tmp_path, {"wav.scp": "b /no/such/sph2pipe -f wav -p -c 2 -t 0.5:1 'a call.sph' |\n"})
    found = load_audio(*read_segments(tmp_path)).samples
    np.testing.assert_array_equal(found * 32768, call[4000:8000, 1])


@given(st.text().filter(lambda name: "'" not in name), st.integers(0, 1))
def test_our_sph2pipe_lines_are_understood(name, channel):
    call = parse_sph2pipe(sph2pipe_line(f"/{name}", channel)[:-1])
    assert (call.file, call.channel) == (f"/{name}", channel)


@pytest.mark.parametrize(
    "command", ["touch ran; cat 1.wav", "sph2pipe 1.wav; touch ran", "sph2pipe $(touch ran)"]
)
def test_commands_need_the_flag(tmp_path, monkeypatch, command):
    monkeypatch.chdir(put(tmp_path, {"1.wav": None, "wav.scp": f"a {command} |\n"}))
    with pytest.raises(SreError, match="allow_pipes=True"):
        read_data(tmp_path)
    assert not Path("ran").exists()


def test_an_allowed_command_runs_once_for_all_its_segments(tmp_path, monkeypatch):
    lists = {"wav.scp": "r echo >> runs; cat 1.wav |\n", "segments": "a r 0 .05\nb r .05 .1\n"}
    monkeypatch.chdir(put(tmp_path, {"1.wav": None} | lists))
    pieces = [load_audio(it).samples for it in read_segments(tmp_path, allow_pipes=True)]
    np.testing.assert_array_equal(np.concatenate(pieces), soundfile.read("1.wav")[0])
    assert Path("runs").read_text() == "\n"


@pytest.mark.parametrize("table", ["feats.scp", "ivector.scp"])
@pytest.mark.parametrize("place", ["touch ran |", "touch ran |:12", "| touch ran", "-"])
def test_no_archive_path_runs_even_with_the_flag(tmp_path, monkeypatch, table, place):
    monkeypatch.chdir(put(tmp_path, {table: f"a {place}\n"}))
    with pytest.raises(SreError, match=table):
        read_data(tmp_path, allow_pipes=True)
    assert not Path("ran").exists()


def test_directories_of_features_and_of_vectors(tmp_path):
    put(tmp_path, {"utt2spk": "a ann\nb bob\n"})
    write_archive(tmp_path / "feats.ark", [("a", np.eye(3)), ("b", np.ones((2, 3)))])
    assert summary(tmp_path) == [("a", "ann", None), ("b", "bob", None)]
    np.testing.assert_array_equal(
        load_features(read_data(tmp_path / "feats.ark")[0].audio), np.eye(3)
    )
    write_archive(tmp_path / "xvector.ark", [("b", np.ones(3)), ("a", np.zeros(3))])
    assert read_data(tmp_path).label("speaker").tolist() == ["bob", "ann"]
    with pytest.raises(SreError, match="audio is needed"):
        read_segments(tmp_path)


def test_a_folder_for_each_speaker(tmp_path):
    audio = ["Ann Lee/day 1/a.WAV", "Ann Lee/b.dat", "bob/c.flac", "bob/.d.wav", ".git/e.wav"]
    strays = {"bob/notes.txt": "x", "bob/._c.flac": "x", "README": "x", "__MACOSX/bob/f.wav": "x"}
    put(tmp_path, dict.fromkeys(audio) | strays)
    (tmp_path / "bob" / "loop").symlink_to(tmp_path)
    assert {it.id: it.labels for it in read_data(tmp_path)} == {
        "Ann_Lee/b": {"speaker": "Ann_Lee"},
        "Ann_Lee/day_1/a": {"speaker": "Ann_Lee", "session": "Ann_Lee/day_1"},
        "bob/c": {"speaker": "bob"},
    }
    put(tmp_path, {"bob/c.wav": None})
    with pytest.raises(SreError, match="two cuts have the id bob/c"):
        read_data(tmp_path)


def test_single_files_and_lists_of_sources(tmp_path):
    call = put(tmp_path, {"my call.sph": None}) / "my call.sph"
    assert summary([call, f"{call}:b", (hum(), 8000)]) == [
        ("my_call", None, None),
        ("my_call_B", None, 1),
        ("samples-2", None, None),
    ]
    for source, message in [
        (tmp_path / "gone.wav", "no such file"),
        ("", "no such file"),
        (hum(), r"\(samples, rate\)"),
        ([call, Vectors(["a"], np.ones((1, 2)))], "mixes audio and vectors"),
    ]:
        with pytest.raises(SreError, match=message):
            read_data(source)


ENROLLED = [("abc_A", "11", 0), ("def_B", "11", 1), ("abc_A", "12", 0)]
TESTED = [("abc_A", None, 0), ("def_B", None, 1)]
SIDELESS = [("abc", "11", None), ("def", "12", None)]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("3conv.trn", "11 abc.sph:A,def.sph:B\n12 abc.sph:A\n", ENROLLED),
        ("core.trn", "11 m x/abc.sph:a, x/DEF.SPH:b\n12 F x/abc.sph:A\n", None),
        ("speakers.txt", "11;abc.sph:A;def.sph:B\r\n12;abc.sph:A;\r\n", ENROLLED),
        ("core.ndx", "11 m abc.sph:A\n11 m def.sph:B\n12 m abc.sph:A\n", TESTED),
        ("core.csv", "11,x/abc.sph,a\n11,x/def.sph,b\n12,x/abc.sph,a\n", TESTED),
        ("answers.csv", "11,abc,a,target,Y,N\n12,def,b,known_nontarget,N,N\n", TESTED),
        ("sre21_enrollment.tsv", "modelid\tsegmentid\n11\tabc.sph\n12\tdef\n", SIDELESS),
        ("sre16_trials.tsv", "modelid\tsegment\tside\n1\tabc\ta\n1\tdef\tb\n2\tabc\ta\n", TESTED),
        ("sheet.csv", "Path,Gender,Speaker ID\nabc.sph,,11\ndef.sph,f,12\n", SIDELESS),
        ("files.txt", "../data/x/abc.sph:A\n../data/x/def.sph:B\n", TESTED),
    ],
)
def test_lists_find_their_audio(tmp_path, name, text, expected):
    put(tmp_path, {"data/x/abc.sph": None, "data/x/def.sph": None, f"docs/{name}": text})
    expected = expected or [("abc_A", "11", 0), ("DEF_B", "11", 1), ("abc_A", "12", 0)]
    assert summary(tmp_path / "docs" / name) == expected


def test_a_listed_name_that_two_files_have(tmp_path):
    put(tmp_path, {"a/x/1.wav": None, "a/y/1.wav": None, "a.trn": "m 1.wav\n"})
    with pytest.raises(SreError, match=r"1\.wav could be"):
        read_data(tmp_path / "a.trn")
    put(tmp_path, {"a.trn": "m x/1.wav\nn y/1.wav\n"})
    assert summary(tmp_path / "a.trn") == [("x/1", "m", None), ("y/1", "n", None)]


CUTS = st.builds(
    Segment,
    id=st.from_regex(r"[a-zé][0-9][a-z,;/]{0,2}[0-9]", fullmatch=True),
    audio=st.sampled_from([Path("a b.wav"), Path("c, d;.sph")]),
    channel=st.sampled_from([None, 0, 1]),
    start=st.sampled_from([0.0, 0.25]),
    end=st.sampled_from([None, 1.125]),
    labels=st.fixed_dictionaries(
        {"speaker": st.sampled_from(["ann", "Lee,_Bo"])},
        optional={"gender": st.sampled_from("mf"), "session": st.just("day/1")},
    ),
)


@given(st.lists(CUTS, min_size=1, max_size=5, unique_by=lambda cut: cut.id))
def test_data_directories_round_trip(tmp_path_factory, cuts):
    folder = put(tmp_path_factory.mktemp("data"), {str(cut.audio): "" for cut in cuts})
    cuts = sorted((replace(it, audio=folder / it.audio) for it in cuts), key=lambda it: it.id)
    write_data_dir(folder, cuts)
    assert [replace(cut, recording=None) for cut in read_data(folder)] == cuts


def test_writing_never_replaces_other_data(tmp_path):
    write_audio(tmp_path / "1.wav", hum(), 8000)
    cuts = [Segment("a", tmp_path / "1.wav", labels={"speaker": it}) for it in ("m", "n")]
    for _ in range(2):
        write_data_dir(tmp_path, cuts)
    with pytest.raises(SreError, match="already holds"):
        write_data_dir(tmp_path, cuts[:1])
    assert summary(tmp_path) == [("m-a", "m", None), ("n-a", "n", None)]


@pytest.mark.parametrize("name", ["wav.scp", "segments", "utt2spk", "core.trn"])
@given(st.lists(st.sampled_from([*' \t\n,;"|:\0', "a", "m", "1.wav", "-1", "1e999", "sph2pipe"])))
def test_any_text_gives_cuts_or_one_line(tmp_path_factory, name, words):
    files = {"1.wav": "", "wav.scp": "a 1.wav", name: "".join(words)}
    folder = put(tmp_path_factory.mktemp("any") / "far/from/other/data", files)
    try:
        assert all(
            it.audio.is_file() for it in read_data(folder / name if "trn" in name else folder)
        )
    except SreError as error:
        assert "\n" not in str(error)
