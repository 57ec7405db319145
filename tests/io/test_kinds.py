import sqlite3
from contextlib import closing

import numpy as np
import pytest
import soundfile

import sre
from sre.io.kinds import HEAD_BYTES, Kind, kind_of
from sre.io.tables.scores import FORMATS


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("names", [["1", "2.5"], ["Lee,_Ann", "Zoë"], ["BZh", "PK"], ["SPEAKER"]])
@pytest.mark.parametrize("value", [0, 1e-9, -3e20, 2])
def test_all_scores_that_are_written_are_known_again(tmp_path, format, names, value):
    tests = [f"{name}{number}" for name in names for number in range(500)]
    values = np.full(len(names) * len(tests), value, np.float32)
    sre.write_scores(tmp_path / "s", sre.Scores(sre.Trials(names, tests), values), format)
    assert kind_of(tmp_path / "s") == Kind.SCORES


@pytest.mark.parametrize(
    "text",
    [
        "1 a/1.wav b/2.wav\n0 a/1.wav c/3.wav\n",
        "modelid\tsegmentid\tside\ttargettype\n1001\tabc\ta\ttarget\n",
        "cut call 0.0 1.5\n",
        "cut 3.25\n",
        "path,speaker,end\na.wav,ann,1.5\n",
        "1\n0\n1\n",
        "\n\n",
        '"\n',
    ],
)
def test_keys_and_other_tables_are_not_scores(tmp_path, text):
    (tmp_path / "s").write_text(text)
    assert kind_of(tmp_path / "s") not in (Kind.SCORES, Kind.NOTHING)


def test_audio_without_a_zero_byte_is_not_text(tmp_path):
    soundfile.write(tmp_path / "call", np.full(HEAD_BYTES, 0.1), 8000, "ULAW", format="NIST")
    (tmp_path / "call").write_bytes((tmp_path / "call").read_bytes().replace(b"\0", b" "))
    assert kind_of(tmp_path / "call") == Kind.AUDIO


def test_another_programs_database_is_not_a_speaker_file(tmp_path):
    with closing(sqlite3.connect(tmp_path / "mine")) as database:
        database.execute("CREATE TABLE speakers (name)")
    assert kind_of(tmp_path / "mine") == Kind.BINARY


@pytest.mark.parametrize("archive, own", [("/moved/v.ark", True), ("/here/v.1.ark", False)])
def test_an_index_is_an_archives_own_only_if_it_points_there(tmp_path, archive, own):
    (tmp_path / "v.scp").write_text(f"a {archive}:2\n")
    assert (kind_of(tmp_path / "v.scp") == Kind.INDEX) == own
