import io
import json
import shutil

import numpy as np
import pytest

import sre
from sre.core.vectors import Vectors
from sre.datasets.check import check_data
from sre.io.audio import resample, write_audio
from sre.io.data import read_data
from sre.io.tables.trials import read_trials
from sre.io.vectors import write_vectors
from tests.io.samples import hum
from tests.io.test_data import put


def labels(folder):
    return {it.id: it.labels for it in read_data(folder)}


@pytest.mark.parametrize("source", ["", "LibriSpeech", "LibriSpeech/dev-clean"])
def test_prepare_librispeech(cli, tmp_path, source):
    files = {
        "dev-clean/84/121/84-121-0000.flac": None,
        "dev-clean/84/121/84-121.trans.txt": "84-121-0000 WORDS",
        "SPEAKERS.TXT": ";ID |SEX| SUBSET\n84   | F | dev-clean | 8.02 | |A|B\n",
    }
    put(tmp_path / "in" / "LibriSpeech", files)
    cli("prepare", "librispeech", tmp_path / "in" / source, "--out", tmp_path / "out")
    expected = {"speaker": "84", "session": "84-121", "gender": "f"}
    assert labels(tmp_path / "out" / "dev-clean") == {"84-121-0000": expected}


def test_prepare_voxceleb(cli, tmp_path):
    files = dict.fromkeys(
        ["wav/id10001/v-1/00001.wav", "wav/id10270/v2/00001.wav", "test/aac/id00017/v3/00002.m4a"]
    )
    files["vox1_meta.csv"] = (
        "ID\tName\tGender\tSet\nid10001\tA\tm\tX\tdev\nid10270\tB\tf\tX\ttest\n"
    )
    files["list.txt"] = "1 id10270/v2/00001.wav id00017/v3/00002.m4a\n"
    cli("prepare", "voxceleb", put(tmp_path / "in", files), "--out", tmp_path)
    expected = {"speaker": "id10001", "session": "id10001/v-1", "gender": "m"}
    assert labels(tmp_path / "train") == {"id10001/v-1/00001": expected}
    trials = read_trials(tmp_path / "in" / "list.txt")
    assert set(labels(tmp_path / "test")) == {*trials.models, *trials.tests}


def test_prepare_nist_gives_the_ids_that_the_index_uses(cli, tmp_path):
    lists = {"train/core.trn": "7 m x/abc.sph:B\n", "trials/core.ndx": "7 m x/def.sph:A\n"}
    put(tmp_path / "lists", lists)
    put(tmp_path / "far" / "away", {"x/abc.sph": None, "x/def.sph": None})
    cli("prepare", "sre10", tmp_path / "lists", "--audio", tmp_path / "far", "--out", tmp_path)
    trials = read_trials(tmp_path / "lists" / "trials" / "core.ndx")
    (enrolled,) = read_data(tmp_path / "train_core_trn")
    assert ([enrolled.labels["speaker"]], enrolled.channel) == (trials.models, 1)
    assert list(labels(tmp_path / "trials_core_ndx")) == trials.tests


@pytest.mark.parametrize("corpus", ["librispeech", "voxceleb", "nist", "timit"])
def test_prepare_says_what_it_looked_for(cli, tmp_path, corpus):
    message = cli("prepare", corpus, tmp_path, "--out", tmp_path / "out", status=2).err
    assert corpus in message.lower() or ".ndx" in message


def test_trials_from_folders_pass_the_check(cli, tmp_path):
    for number in range(12):
        name = f"speaker {number % 3}/day{number % 2}/{number}.wav"
        write_audio(tmp_path / "in" / name, hum(0.5, pitch=100 + number), 8000)
    enroll, test, key = cli("trials", tmp_path / "in", "--out", tmp_path).out.splitlines()
    trials = read_trials(key)
    assert (len(trials), trials.targets.sum()) == (18, 6)
    assert "12 cuts, 0.00 hours, 0 problems" in cli("check", enroll, test, "--trials", key).out


def test_trials_from_vectors(cli, tmp_path):
    speakers = {"speaker": np.array(list("xxyy"))}
    write_vectors(tmp_path / "v.csv", Vectors(list("abcd"), np.eye(4), speakers))
    enroll, test, key = cli("trials", tmp_path / "v.csv", "--out", tmp_path).out.splitlines()
    assert (read_data(enroll).ids, read_data(test).ids) == (["a", "c"], ["b", "d"])
    assert read_trials(key).targets.tolist() == [True, False, False, True]


def test_check_finds_everything_in_one_pass(cli, tmp_path):
    recordings = {
        "train/ann/good.wav": hum(),
        "train/ann/zeros.wav": np.zeros(8000),
        "train/bob/loud.wav": 10 * hum(),
        "train/bob/click.wav": hum()[3000:3080],
        "test/copy.wav": hum(),
    }
    for name, samples in recordings.items():
        write_audio(tmp_path / name, samples, 8000)
    texts = {
        "train/bob/broken.wav": "not audio",
        "test/wav.scp": "copy copy.wav\ngone gone.wav\n",
        "test/utt2spk": "copy ann\nspare bob\n",
        "trials": "ann copy target\nann stranger nontarget\n",
    }
    put(tmp_path, texts)
    arguments = tmp_path / "test", tmp_path / "train", "--trials", tmp_path / "trials", "--json"
    found = json.loads(cli("check", *arguments, status=2).out)["problems"]
    expected = [
        ("silent", "zeros.wav"),
        ("clipped", "loud.wav"),
        ("short", "click.wav"),
        ("unreadable", "broken.wav"),
        ("duplicate", "ann/good"),
        ("lists", "no speaker for gone"),
        ("lists", "gone.wav"),
        ("lists", "spare"),
        ("ids", "stranger"),
        ("shared speakers", ": ann"),
    ]
    assert len(found) == len(expected)
    for kind, words in expected:
        assert any(it["kind"] == kind and words in it["message"] for it in found), kind


def test_check_tells_narrow_band_by_the_spectrum(tmp_path):
    wide = np.random.default_rng(0).normal(0, 0.1, 16000).astype(np.float32)
    narrow = resample(wide, 16000, 8000)
    write_audio(tmp_path / "wide.wav", wide, 16000)
    write_audio(tmp_path / "phone.wav", narrow, 8000)
    write_audio(tmp_path / "raised.wav", resample(narrow, 8000, 44100), 44100)
    assert not check_data([tmp_path], rate=8000).problems
    found = check_data([tmp_path], rate=16000).problems
    assert [(kind, message.split()[0]) for kind, message in found] == [
        ("narrow-band", str(tmp_path / name)) for name in ("phone.wav", "raised.wav")
    ]


def test_one_folder_level_too_many_is_not_enrolled_as_one_speaker(cli, tiny, plain_model, tmp_path):
    outer, test, model = tmp_path / "outer", tiny.cut(0, 1), ("--model", plain_model)
    shutil.copytree(tiny.enroll, outer / "people")
    for command in [
        ("enroll", outer, "--out", tmp_path / "speakers", *model),
        ("identify", outer, test, *model),
        ("score", outer, test, "--out", tmp_path / "scores", *model),
        ("train", outer, "--out", tmp_path / "model.sre"),
        ("trials", outer, "--out", tmp_path / "trials"),
    ]:
        assert f"name {outer / 'people'} if" in cli(*command, status=2).err
    cli("extract", outer, "--out", tmp_path / "vectors.npz", *model)
    cli("enroll", outer, "--speaker", "ann", "--out", tmp_path / "speakers", *model)


def test_bytes_and_mappings_score_as_their_files_do(tiny, plain_model):
    system, files = sre.load(plain_model), [tiny.cut(0, 0), tiny.cut(0, 1), tiny.cut(1, 0)]
    first, second, other = (path.read_bytes() for path in files)
    assert system.verify(first, io.BytesIO(second)).llr == system.verify(*files[:2]).llr
    (answer,) = system.identify({"ann": [first], "bob": other}, {"upload": second})
    assert (answer.test, answer.matches[0].speaker) == ("upload", "ann")


def test_training_on_matrices_in_memory():
    random = np.random.default_rng(0)
    voices = random.normal(size=(12, 1, 1, 6)) + random.normal(size=(12, 4, 200, 6))
    data = {f"speaker{at}": list(cuts) for at, cuts in enumerate(voices)}
    system = sre.train(data, settings=["ubm.components=2", "ivector.rank=5"], until="backend")
    same, different = (system.verify(voices[0, 0], voices[at, 1]).llr for at in (0, 1))
    assert same > different
