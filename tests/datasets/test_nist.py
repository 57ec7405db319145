"""What `sre prepare nist` writes, against the rules of Kaldi's validate_data_dir.sh."""

import numpy as np
import soundfile

from sre.io.audio import load_audio
from sre.io.data import read_data
from tests.io.samples import encode, hum
from tests.io.test_data import put


def assert_kaldi_accepts(folder):
    tables = {
        path.name: [line.split() for line in path.read_bytes().splitlines()]
        for path in folder.iterdir()
    }
    keys = {name: [row[0] for row in rows] for name, rows in tables.items()}
    assert all(column == sorted(set(column)) for column in keys.values())
    pairs = tables["utt2spk"]
    assert pairs == sorted(pairs, key=lambda row: row[::-1])
    assert pairs == [[cut, speaker] for speaker, *cuts in tables["spk2utt"] for cut in cuts]
    assert keys.get("segments", keys["wav.scp"]) == keys["utt2spk"]
    if segments := tables.get("segments"):
        assert all(len(row) == 4 and float(row[3]) > float(row[2]) for row in segments)
        assert sorted({row[1] for row in segments}) == keys["wav.scp"]
    assert keys.get("spk2gender", keys["spk2utt"]) == keys["spk2utt"]


def test_sre18(cli, tmp_path):
    lists = {
        "sre18_dev_enrollment.tsv": "modelid\tsegmentid\tside\n"
        "1001\tzz.sph\ta\n1001\tyy.sph\ta\n100\tvideo.flac\tb\n1002\taa.sph\ta\n",
        "sre18_dev_enrollment_diarization.tsv": "segmentid\tspeaker_type\tstart\tend\n"
        "video.flac\ttarget\t0.5\t2\nvideo.flac\ttarget\t2.2\t2.3\nvideo.flac\ttarget\t3\t4\n",
        "sre18_dev_trials.tsv": "modelid\tsegmentid\tside\n1001\tbb.sph\ta\n100\tvideo.flac\ta\n",
    }
    put(tmp_path / "in" / "docs", lists)
    data = put(tmp_path / "in" / "data", {"notes": ""})
    for name in ("zz", "yy", "aa", "bb"):
        (data / f"{name}.sph").write_bytes(encode("sphere"))
    video = np.stack([hum(4), hum(4, pitch=200)], 1)
    soundfile.write(data / "video.flac", video, 8000)
    cli("prepare", "nist", tmp_path / "in", "--out", tmp_path / "out")
    enrolment, trials = sorted((tmp_path / "out").iterdir())
    assert_kaldi_accepts(enrolment)
    assert_kaldi_accepts(trials)
    cuts = read_data(enrolment)
    assert [(it.labels["speaker"], it.start, it.end) for it in cuts] == [
        *[("100", 0.5, 2), ("100", 3, 4)],
        *[("1001", 0, 2), ("1001", 0, 2), ("1002", 0, 2)],
    ]
    np.testing.assert_allclose(load_audio(cuts[1]).samples, video[24000:, 1], atol=1e-4)
    assert [(it.id, it.labels.get("speaker")) for it in read_data(trials)] == [
        ("bb_A", None),
        ("video_A", None),
    ]


def test_speakers_that_sort_badly_and_genders_that_are_partly_known(cli, tmp_path):
    files = dict.fromkeys(["b.sph", "c.sph", "z.sph"])
    put(tmp_path, files | {"core.trn": "a m z.sph:A\na-b b.sph:A,c.sph:A\n"})
    cli("prepare", "nist", tmp_path / "core.trn", "--out", tmp_path / "out")
    assert_kaldi_accepts(tmp_path / "out")
    assert [it.labels.get("gender") for it in read_data(tmp_path / "out")] == ["m", None, None]
