import contextlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sre.core.errors import SreError
from sre.core.segment import Segment
from sre.io.kaldi.archive import write_archive
from sre.io.speech_labels import attach_speech_labels, speech_spans
from sre.io.tables.rttm import write_speech_rttm

CALL = Path("calls/call.sph")
RTTM = "SPEAKER call 1 1.0 2.0 <NA> <NA> ann <NA> <NA>\nSPEAKER call 2 4.0 1.5 <NA> <NA> bob\n"


def spans(segments, path):
    return [speech_spans(it).tolist() for it in attach_speech_labels(segments, path)]


@pytest.mark.parametrize(
    "text",
    [
        RTTM,
        "\ufeff" + RTTM.replace("\n", "\r\n\r\n").lower(),
        RTTM.replace(" ", "\t"),
        RTTM.replace(" ", ","),
        RTTM.replace(" ", ";").replace(".", ","),
        ";; a comment\nSPKR-INFO call 1 <NA> <NA> <NA> unknown ann <NA>\n" + RTTM,
    ],
)
def test_rttm_turns_go_to_their_side_and_segment(tmp_path, text):
    (tmp_path / "rttm").write_text(text, encoding="utf-8")
    segments = [
        Segment("call", CALL),
        Segment("call_B", CALL, 1),
        Segment("piece", CALL, 0, 2.0, 10.0, recording="call"),
        Segment("unnamed", Path("other.wav")),
    ]
    assert spans(segments, tmp_path / "rttm") == [[[1, 3], [4, 5.5]], [[4, 5.5]], [[0, 1]], []]


def test_written_rttm_reads_back(tmp_path):
    segments = [Segment("a", CALL, 1, 2.0, 9.0, recording="call"), Segment("b_A", CALL, 0)]
    found = [[[0.5, 1.25], [3, 4]], [[0, 2]]]
    write_speech_rttm(tmp_path / "rttm", zip(segments, map(np.array, found), strict=True))
    assert spans(segments, tmp_path / "rttm") == found


def test_kaldi_vad_marks_frames(tmp_path):
    write_archive(tmp_path / "vad.ark", [("call", np.array([0, 1, 1, 0, 1]))])
    assert spans([Segment("call", CALL)], tmp_path / "vad.scp") == [[[0.01, 0.03], [0.04, 0.05]]]
    write_archive(tmp_path / "vad.ark", [("call", np.array([0.3, 1]))])
    with pytest.raises(SreError, match="0 and 1"):
        spans([Segment("call", CALL)], tmp_path / "vad.scp")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("SPEAKER call 1 nan 2", "line 1"),
        ("SPEAKER call 1 3", "line 1"),
        ("SPEAKER else 1 0 1", "none of the cuts"),
        ("call 0 1", "no SPEAKER lines"),
    ],
)
def test_wrong_rttm_is_refused(tmp_path, text, message):
    (tmp_path / "rttm").write_text(text)
    with pytest.raises(SreError, match=message):
        spans([Segment("call", CALL)], tmp_path / "rttm")


@pytest.mark.parametrize("text", ["yes", "2-1", "1-2+"])
def test_a_wrong_label_is_refused(text):
    with pytest.raises(SreError, match="utt2speech"):
        speech_spans(Segment("call", CALL, labels={"speech": text}))


@given(st.lists(st.sampled_from(["1", "B", "0.5", "-1", "inf", "1e300", "9" * 400, "x"])))
def test_any_rttm_line_gives_spans_or_a_message(tmp_path_factory, fields):
    path = tmp_path_factory.getbasetemp() / "any.rttm"
    path.write_text(" ".join(["SPEAKER call", *fields]))
    with contextlib.suppress(SreError):
        assert all(0 <= a <= b for a, b in spans([Segment("call", CALL)], path)[0])
