"""Tables, folders, calls and objects in memory, as DATA."""

import io
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
from scipy.signal import fftconvolve

from sre.core.errors import BadAudio, SreError
from sre.core.vectors import Vectors
from sre.datasets.synthetic import synthesise
from sre.io.audio import load_audio
from sre.io.data import read_data, read_segments
from sre.io.folders import require_speaker_folders
from sre.io.kaldi.archive import load_features
from tests.io.samples import encode, hum
from tests.io.test_data import put, summary

CALL = np.stack([hum(), hum(pitch=210)], 1)


def spans(source):
    return [(it.audio.name, it.labels.get("speaker"), it.start, it.end) for it in read_data(source)]


def sounds(source, **options):
    return {it.id: load_audio(it).samples for it in read_data(source, **options)}


def save(path, samples):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, 8000, "FLOAT")
    return path


@pytest.mark.parametrize(
    "text",
    [
        "path,speaker,start,end\na.wav,101,0.5,64.0\nb.wav,102,1.0,5.0\n",
        "path;speaker;start;end\r\na.wav;101;0,5;64\r\n;;;\r\nb.wav;102;1;5\r\n",
        "Calls\n\nStart (s)\tEnd (s)\tSpeaker ID\tFile\n0.5\t64\t101\ta.wav\n1\t5\t102\tb.wav\n",
        ",audio_filepath,offset,duration,spk\n0,a.wav,0.5,63.5,101\n1,b.wav,1,4,102\n",
        "file,speaker,start_time,end_time\na,101,0:00.5,0:01:04\nb,102,0:01,0:05\n",
        "path,speaker,start,end\na.wav,101.0,5E-01,6.4e1\nb.wav,102.0,1,5\n",
        "wav speaker start_ms end_ms\na.wav 101 500 64000\nb.wav 102 1000 5000\n",
    ],
)
def test_a_table_of_spans(tmp_path, text):
    put(tmp_path, {"a.wav": None, "b.wav": None, "index.csv": text, "times.csv": text})
    assert spans(tmp_path / "times.csv") == [("a.wav", "101", 0.5, 64), ("b.wav", "102", 1, 5)]
    assert [it.id for it in read_data(tmp_path / "index.csv")] == ["a@0.5-64", "b@1-5"]


def test_spans_keep_their_own_ids_and_share_a_recording(tmp_path):
    text = "id,path,start,end\nx,a.wav,,1\ny,a.wav,1,\n"
    cuts = read_data(put(tmp_path, {"a.wav": None, "t.csv": text}) / "t.csv")
    assert [(it.id, it.recording, it.start, it.end) for it in cuts] == [
        ("x", "a", 0, 1),
        ("y", "a", 1, None),
    ]


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("path,emotion\na.wav,very glad\n", {"emotion": "very_glad"}),
        (
            "path,speaker,Age Group,f0\na.wav,7,3,1.5\n",
            {"speaker": "7", "age_group": "3", "f0": "1.5"},
        ),
        ("path,source,duration\na.wav,radio,2.5\n", {"listed_source": "radio"}),
    ],
)
def test_other_columns_are_labels(tmp_path, text, labels):
    (cut,) = read_data(put(tmp_path, {"a.wav": None, "t.csv": text}) / "t.csv")
    assert (cut.id, cut.labels, cut.end) == ("a", labels, None)


@pytest.mark.parametrize("name", ["name", "Label"])
def test_a_column_that_may_be_the_speaker_gets_a_hint(tmp_path, caplog, name):
    read_data(put(tmp_path, {"a.wav": None, "t.csv": f"path,{name}\na.wav,ann\n"}) / "t.csv")
    assert f"no speaker column: if `{name}`" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("path,start,end\na.wav,2,1\n", "line 2: the end is not after the start"),
        ("path,start,end\na.wav,soon,1\n", "line 2: 'soon' is not a time"),
        ("path,start_sample,end_sample\na.wav,0,8000\n", "in seconds"),
        ("a.wav,101,0.5,4.0\n", "header"),
    ],
)
def test_faults_of_a_table(tmp_path, text, message):
    with pytest.raises(SreError, match=message):
        read_data(put(tmp_path, {"a.wav": None, "t.csv": text}) / "t.csv")


@pytest.mark.parametrize(("column", "size"), [("file", 6), ("path", 40)])
def test_vectors_may_have_files_as_ids(tmp_path, column, size):
    header = ",".join([column, *(f"v{at}" for at in range(size))])
    put(tmp_path, {"v.csv": f"{header}\na.wav{',0.5' * size}\nb.wav{',-1.5' * size}\n"})
    assert read_data(tmp_path / "v.csv").dimension == size


def test_media_files_are_found_by_content(tmp_path):
    put(tmp_path, {"ann/code.ts": "let a = 1", "ann/blob": "\0\1\2" * 99, "ann/bad.wma": "\0x"})
    for name, kind in [("a.ts", "mpeg-ts"), ("b.wma", "wma"), ("c", "avi"), ("d.dat", "ac3")]:
        (tmp_path / "ann" / name).write_bytes(encode(kind))
        assert len(load_audio(*read_data(tmp_path / "ann" / name), 8000).samples) > 15000
    assert [it.id for it in read_data(tmp_path)] == ["ann/a", "ann/b", "ann/bad", "ann/c", "ann/d"]


def test_a_folder_that_cannot_be_read_is_reported(tmp_path, monkeypatch):
    put(tmp_path, {"ann/1.wav": None, "bob/1.wav": None})
    scandir = os.scandir

    def forbidding(folder):  # permissions would not stop root
        if Path(folder).name == "bob":
            raise PermissionError(13, "Permission denied")
        return scandir(folder)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", forbidding)
        with pytest.raises(SreError, match=r"cannot read .*bob \(Permission denied"):
            read_data(tmp_path)
    (tmp_path / "cy").symlink_to(tmp_path / "unmounted")
    with pytest.raises(SreError, match=r"cy links to .*unmounted"):
        read_data(tmp_path)


def test_one_folder_level_too_many(tmp_path):
    put(tmp_path, dict.fromkeys(["a/all/ann/1.wav", "a/all/bob/x/1.wav"]))
    put(tmp_path, dict.fromkeys(["b/ann/day 1/1.wav", "b/ann/day 2/1.wav"]))
    with pytest.raises(SreError, match=r"ann, bob would be one speaker: name .*/a/all if"):
        require_speaker_folders(read_data(tmp_path / "a"))
    for folder in ("a/all", "b"):
        require_speaker_folders(read_data(tmp_path / folder))


def test_both_forms_of_an_accent_are_one_speaker(tmp_path):
    composed, apart = "Zo\u00eb", "Zoe\u0308"
    put(tmp_path, {f"all/{name}/1.wav": None for name in (composed, apart)})
    table = f"path,speaker\nall/{composed}/1.wav,{composed}\nall/{apart}/1.wav,{apart}\n"
    kaldi = {"wav.scp": f"{apart} ../all/{apart}/1.wav\n", "utt2spk": f"{composed} {apart}\n"}
    put(put(tmp_path, {"t.csv": table}) / "kaldi", kaldi)
    for source in ("all", "t.csv", "kaldi"):
        assert {speaker for _, speaker, _ in summary(tmp_path / source)} == {composed}
    vectors = Vectors(["a", "b"], np.eye(2), {"speaker": np.array([composed, apart])})
    assert set(read_data(vectors).label("speaker")) == {composed}


def test_files_of_one_name_keep_enough_folders(tmp_path):
    names = ["x/ann/1.wav", "y/ann/1.wav", "x/ann/2.wav", "x/ann/2.flac", "x/ann/3.wav"]
    files = [put(tmp_path, dict.fromkeys(names)) / name for name in names]
    ids = [it.id for it in read_data([*files, files[-1]])]
    assert ids == ["x/ann/1", "y/ann/1", "2", "2~2", "3", "3"]
    files[3].unlink()
    assert summary([tmp_path / "x", tmp_path / "y"])[::3] == [
        ("x/ann/1", "ann", None),
        ("y/ann/1", "ann", None),
    ]


def test_a_span_of_a_file(tmp_path):
    call = save(tmp_path / "me@home.wav", CALL)
    found = sounds([f"{call}:b@0.5-1", f"{call}@0:01.5-:A"])
    np.testing.assert_array_equal(found["me@home_B@0.5-1"], CALL[4000:8000, 1])
    np.testing.assert_array_equal(found["me@home_A@1.5-"], CALL[12000:, 0])
    with pytest.raises(SreError, match="not after the start"):
        read_data(f"{call}@2-1")


def test_sph2pipe_takes_any_side_of_a_mono_file(tmp_path):
    lists = {"wav.scp": "r sph2pipe -f wav -p -c 2 a.sph |\n", "segments": "a r 0 0.05\n"}
    assert len(sounds(put(tmp_path, {"a.sph": None} | lists))["a"]) == 400
    with pytest.raises(BadAudio, match="no side B"):
        sounds(f"{tmp_path}/a.sph:B")


def in_a_room(speech, random, seconds):
    time = np.arange(round(seconds * 8000)) / 8000
    echoes = random.normal(size=len(time)) * 10 ** (-3 * time / seconds)
    echoes /= np.linalg.norm(echoes)
    echoes[random.integers(20)] += 1
    return fftconvolve(speech, echoes)[: len(speech)] / 8


@pytest.mark.parametrize("seconds", [0.3, 0.8])
def test_spaced_microphones_hear_one_talker_but_a_call_with_echo_has_two(seconds):
    random = np.random.default_rng(0)
    first, second = (synthesise(speaker, 0, 0, 4, 8000) for speaker in (1, 2))
    pair = np.stack([in_a_room(first, random, seconds) for _ in "ab"], 1).astype(np.float32)
    assert abs(np.corrcoef(pair.T)[0, 1]) < 0.7
    (found,) = sounds((pair, 8000)).values()
    assert any(np.array_equal(found, it) for it in pair.T)
    turns = np.stack([np.pad(first, (0, len(second))), np.pad(second, (len(first), 0))], 1)
    with pytest.raises(BadAudio, match="different signals"):
        sounds((turns + 0.4 * np.roll(turns[:, ::-1], 160, 0), 8000))


def test_a_side_or_both_of_a_folder_of_calls(tmp_path):
    save(tmp_path / "call.wav", CALL)
    save(tmp_path / "may" / "call.wav", CALL)
    save(tmp_path / "ann" / "mono.wav", hum())
    save(tmp_path / "ann" / "stereo.wav", CALL[:, [0, 0]])
    found = sounds(tmp_path, side="b")
    np.testing.assert_array_equal(found["call"], CALL[:, 1])
    np.testing.assert_array_equal(found["ann/mono"], hum())
    assert summary(read_data(tmp_path, side="both")) == [
        ("ann/mono", "ann", None),
        ("ann/stereo", "ann", None),
        *(
            (f"{it}_{side}", None, at)
            for it in ("call", "may/call")
            for at, side in enumerate("AB")
        ),
    ]
    assert summary(read_data(f"{tmp_path}/call.wav:A", side="B")) == [("call_A", None, 0)]
    with pytest.raises(SreError, match="A, B or both"):
        read_data(tmp_path, side="left")


def test_the_side_option(cli, tmp_path):
    save(tmp_path / "call.wav", CALL)
    assert "--side" in cli("check", tmp_path, status=2).out
    assert "2 cuts" in cli("check", tmp_path, "--side", "both").out
    for command in ("verify", "identify", "enroll", "extract", "score", "train", "enhance", "sad"):
        assert "--side" in cli(command, "--help").out


def test_standard_input():
    code = (
        "from sre.io.audio import load_audio; from sre.io.data import read_data\n"
        "for cut in read_data(['-', '-@0-1']): print(cut.id, len(load_audio(cut).samples))"
    )
    overstated = encode("wav16")[:-800]
    done = subprocess.run([sys.executable, "-c", code], input=overstated, capture_output=True)
    assert done.stdout.split() == [b"stdin", b"15600", b"stdin@0-1", b"8000"]


PCM = np.round(hum() * 2**15).astype("<i2")


@pytest.mark.parametrize(
    "make",
    [
        lambda: encode("wav16"),
        lambda: bytearray(encode("wav16")),
        lambda: io.BytesIO(encode("wav16")),
        lambda: (PCM.tobytes(), 8000),
        lambda: (bytearray(PCM.tobytes()), 8000),
        lambda: (memoryview(PCM.tobytes()), 8000.0),
        lambda: (memoryview(PCM), 8000),
        lambda: (encode("wav16"), 8000),
        lambda: iter([(hum(), 8000)]),
        lambda: {"array": hum(), "sampling_rate": 8000},
    ],
)
def test_audio_in_memory(make):
    np.testing.assert_allclose(load_audio(*read_data(make())).samples, hum(), atol=1e-4)


def test_open_files(tmp_path):
    path = save(tmp_path / "a b.wav", hum())
    with open(path, "rb") as file:
        assert [list(sounds(file)) for _ in range(2)] == [["a_b"], ["a_b"]]
    with open(path) as file, pytest.raises(SreError, match='"rb"'):
        read_data(file)
    with pytest.raises(SreError, match="16-bit"):
        read_data((b"abc", 8000))


def test_mappings_and_labels(tmp_path):
    put(tmp_path, {"cy/1.wav": None, "cy/2.wav": None})
    sound = (hum(), 8000)
    mapping = {
        7: sound,
        "x": {"audio": encode("wav16"), "speaker": "ann"},
        "bob": (it for it in [sound, sound]),
        "Cy": tmp_path / "cy",
    }
    assert [it[:2] for it in summary(mapping)] == [
        *[("7", None), ("x", "ann"), ("bob/0", "bob"), ("bob/1", "bob")],
        *[("Cy/1", "Cy"), ("Cy/2", "Cy")],
    ]
    labels = {"speaker": np.array([1, 2]), "gender": {"b": "Male", "a": None}, "room": "hall"}
    assert [it.labels for it in read_data({"a": sound, "b": sound}, labels=labels)] == [
        {"speaker": "1", "room": "hall"},
        {"speaker": "2", "gender": "m", "room": "hall"},
    ]
    with pytest.raises(SreError, match="1 values for 2 cuts"):
        read_data([sound, sound], labels={"speaker": ["ann"]})


def test_features_in_memory():
    matrices = np.random.default_rng(0).normal(size=(2, 50, 4))
    for source in (matrices, list(matrices), dict(enumerate(matrices))):
        found = [load_features(cut.audio) for cut in read_segments(source)]
        np.testing.assert_allclose(found, matrices, rtol=1e-6)
    with pytest.raises(SreError, match=r"\(samples, rate\)"):
        read_data([CALL])


def rttm(*turns):
    return "".join(
        f"SPEAKER {name} {side} {times} <NA> <NA> {who} <NA> <NA>\n"
        for name, side, times, who in turns
    )


@pytest.mark.parametrize("files", [{"m.1.flac": None}, {"x.wav": None, "wav.scp": "m.1 x.wav\n"}])
def test_an_rttm_gives_its_turns(tmp_path, files):
    turns = rttm(("m.1", 1, "0.5 1", "ann"), ("m.1", 1, "2 0", "ann"), ("m.1", 1, "0.5 1", "bob"))
    cuts = read_data(put(tmp_path, files | {"who.rttm": turns}) / "who.rttm")
    assert [(it.id, it.labels["speaker"], it.start, it.end, it.channel) for it in cuts] == [
        ("m.1@0.5-1.5", "ann", 0.5, 1.5, None),
        ("m.1@0.5-1.5_bob", "bob", 0.5, 1.5, None),
    ]
    assert {it.audio.name for it in cuts} <= set(files)


def test_an_rttm_of_a_call_and_one_without_its_audio(tmp_path):
    save(tmp_path / "c.wav", CALL)
    put(tmp_path, {"rttm": rttm(("c", 1, "0 1", "ann"), ("c", 2, "0 1", "bob"))})
    assert summary(tmp_path / "rttm") == [("c_A@0-1", "ann", 0), ("c_B@0-1", "bob", 1)]
    put(tmp_path, {"rttm": rttm(("c", 1, "0 1", "ann"), ("gone", 1, "0 1", "bob"))})
    with pytest.raises(SreError, match="no audio was found for gone"):
        read_data(tmp_path / "rttm")
