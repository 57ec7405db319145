import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
from msgspec.structs import replace
from sklearn.metrics import adjusted_rand_score

import sre
from sre.backends.plda import Plda
from sre.backends.transforms import Chain, affine
from sre.datasets.synthetic import write_voices
from sre.io.audio import load_audio
from sre.io.kaldi.model import read_plda
from sre.scoring.scorer import Scorer
from sre.system.part import Part
from sre.training.window_plda import with_window_plda

RATE = 8000


@pytest.fixture(scope="module")
def talk(tmp_path_factory):
    """Speakers 100 and 101 take turns, with a long silence after the second turn."""
    path = tmp_path_factory.mktemp("talk") / "talk.wav"
    voices = path.with_name("voices")
    write_voices(voices, speakers=2, sessions=1, cuts=6, seconds=3, first_speaker=100)
    cuts, pieces, turns = sre.read_data(voices), [], []
    for at in range(12):
        samples = load_audio(cuts[at % 2 * 6 + at // 2], RATE)
        start = sum(map(len, pieces)) / RATE
        turns.append(sre.Turn("talk", start, start + 3, f"speaker{100 + at % 2}"))
        pieces += [samples.samples[: 3 * RATE], np.zeros(RATE * 4 if at == 1 else 0)]
    soundfile.write(path, np.concatenate(pieces), RATE)
    sre.write_rttm(path.with_suffix(".rttm"), turns)
    return path


@pytest.fixture
def diarize(cli, plain_model, tmp_path):
    def call(data, *options, model=plain_model, status=0):
        chosen = ["--model", model] if model else []
        outcome = cli(
            "diarize", data, "--out", tmp_path / "o.rttm", *chosen, *options, status=status
        )
        return sre.read_rttm(tmp_path / "o.rttm") if (tmp_path / "o.rttm").exists() else outcome.err

    return call


def test_turns_are_found_and_drawn(diarize, talk, tmp_path):
    turns = diarize(talk, "--plot", tmp_path / "talk.png")
    assert list(dict.fromkeys(it.speaker for it in turns)) == ["talker1", "talker2"]
    assert sre.evaluate_diarization(turns, talk.with_suffix(".rttm")).der < 0.1
    assert not any(it.start < 8 < it.end for it in turns)
    assert (tmp_path / "talk.png").read_bytes().startswith(b"\x89PNG")
    assert len({it.speaker for it in diarize(talk, "--speakers", 3)}) == 3


def test_long_speech_is_embedded_in_pieces(diarize, talk, monkeypatch):
    monkeypatch.setattr("sre.system.diarizer.PIECE", 12)
    turns = diarize(talk, "--speakers", 2)
    assert sre.evaluate_diarization(turns, talk.with_suffix(".rttm")).der < 0.1


def test_only_enrolled_talkers_are_named(diarize, talk, tiny):
    enrolled = sre.read_data(tiny.enroll)
    some = talk.with_name("some.npz")
    wanted = [it for it in enrolled if it.labels["speaker"] != "speaker100"]
    sre.write_vectors(some, sre.load(tiny.key.with_name("plain.sre")).extract(wanted))
    assert [it.speaker for it in diarize(talk, "--enrolled", some)[:2]] == ["talker1", "speaker101"]


def test_the_users_regions_are_kept_exactly(diarize, talk, tmp_path):
    regions = [sre.Turn("talk", 0.5, 5.5, "x"), sre.Turn("talk", 10.2, 30, "x")]
    sre.write_rttm(tmp_path / "speech.rttm", regions)
    (tmp_path / "wav.scp").write_text(f"talk {talk}\n")
    (tmp_path / "segments").write_text("b talk 10.2 30\na talk 0.5 5.5\n")
    for turns in diarize(talk, "--labels", tmp_path / "speech.rttm"), diarize(tmp_path):
        found = sre.evaluate_diarization(turns, regions, collar=0)
        assert found.missed + found.false_alarm < 1e-6 and found.hypothesis_speakers == 2


def test_silence_and_a_second_of_speech_give_sound_results(diarize, talk, tmp_path):
    soundfile.write(tmp_path / "silence.wav", np.zeros(5 * RATE), RATE)
    soundfile.write(tmp_path / "second.wav", soundfile.read(talk)[0][RATE : 2 * RATE], RATE)
    assert diarize(tmp_path / "silence.wav") == []
    (turn,) = diarize(tmp_path / "second.wav")
    assert 0 <= turn.start < turn.end <= 1


def test_a_broken_file_does_not_cost_the_others(diarize, talk, tmp_path):
    (tmp_path / "bad.wav").write_bytes(b"RIFF" + bytes(40))
    (tmp_path / "wav.scp").write_text(f"bad bad.wav\ntalk {talk}\n")
    assert {it.recording for it in diarize(tmp_path, status=2)} == {"talk"}


def test_any_toolkits_vectors_need_only_their_times(diarize, tmp_path):
    rng = np.random.default_rng(0)
    truth = np.arange(200) // 20 % 2
    array = 2 + rng.normal(size=(2, 200))[truth] + rng.normal(size=(200, 200))
    order = rng.permutation(200)
    sre.write_vectors(tmp_path / "x.ark", sre.Vectors([f"w{at}" for at in order], array[order]))
    assert "--segments" in diarize(tmp_path / "x.ark", model=None, status=2)
    lines = [f"w{at} call {at / 2} {at / 2 + 1.5}\n" for at in range(200)]
    (tmp_path / "segments").write_text("".join(lines[1:]))
    assert "no start and end for w0" in diarize(tmp_path / "x.ark", model=None, status=2)
    (tmp_path / "segments").write_text("".join(lines))
    turns = diarize(tmp_path / "x.ark", model=None)
    assert [it.speaker for it in turns] == ["talker1", "talker2"] * 5
    assert [it.end for it in turns] == [*np.arange(10.5, 100, 10), 101]


def test_a_real_meeting_is_done_as_well_as_by_vbx(plain_model, diarize, shared, tmp_path):
    folder = shared / "fixtures/vbx"
    kaldi = read_plda(folder / "plda")
    plda = Plda(Chain(after=(affine(kaldi.mean, kaldi.transform.T),)), kaldi.between.astype("f4"))
    parts = [Part("plda", scorer=Scorer.of(plda, 128))]
    sre.System(parts, None, sre.load(plain_model).settings, None).save(tmp_path / "plda.sre")
    turns = diarize(folder / "xvector.ark", model=tmp_path / "plda.sre")
    assert sre.evaluate_diarization(turns, folder / "reference.rttm").der < 0.0806


def test_find_says_who_is_there_and_when(cli, talk, tiny, plain_model, uncalibrated_model):
    arguments = "find", tiny.enroll, talk, "--model"
    (finding,) = json.loads(cli(*arguments, plain_model, "--json").out)
    present = {it["speaker"]: it["spans"] for it in finding["voices"] if it["present"]}
    assert finding["talkers"] == 2 and len(finding["voices"]) == 6
    assert present.keys() == {"speaker100", "speaker101"}
    assert present["speaker101"][0] == pytest.approx([3, 6], abs=0.6)
    assert cli(*arguments, plain_model).out.count("\tabsent\n") == 4
    assert cli(*arguments, uncalibrated_model).out.count("\tuncalibrated\t") == 6


@pytest.mark.parametrize("given", [(), ("--speakers", 6)])
def test_cluster_groups_files_by_speaker(cli, tiny, fused_model, tmp_path, given):
    cuts = sre.read_data([tiny.enroll, tiny.test])
    (tmp_path / "wav.scp").write_text("".join(f"{it.id} {it.audio}\n" for it in cuts))
    cli("cluster", tmp_path, "--out", tmp_path / "utt2spk", "--model", fused_model, *given)
    found = {it.id: it.labels["speaker"] for it in sre.read_data(tmp_path)}
    truth = [it.labels["speaker"] for it in cuts]
    assert adjusted_rand_score(truth, [found[it.id] for it in cuts]) > 0.6
    assert not given or len(set(found.values())) == 6


def test_our_own_windows_bring_their_times(cli, diarize, talk, plain_model, tmp_path):
    cli("extract", talk, "--window", 1.5, "--out", tmp_path / "w.npz", "--model", plain_model)
    turns = diarize(tmp_path / "w.npz", "--speakers", 2)
    assert sre.evaluate_diarization(turns, talk.with_suffix(".rttm")).confusion < 0.1


def test_python_gives_the_same(diarize, talk, tiny, plain_model):
    system = sre.load(plain_model)
    turns = system.diarize(soundfile.read(talk))
    assert [it.end for it in turns] == pytest.approx([it.end for it in diarize(talk)], abs=1e-3)
    assert len(set(system.cluster(tiny.enroll, speakers=6).values())) == 6
    with pytest.raises(sre.SreError, match="as audio"):
        system.find(tiny.enroll, system.extract(talk))


def test_trials_get_the_ratios_of_find(cli, talk, tiny, plain_model, tmp_path):
    system, alone = sre.load(plain_model), tiny.cut(2, 1)
    (tmp_path / "bad.wav").write_bytes(b"RIFF" + bytes(40))
    trials = "speaker101 talk", "speaker100 bad", "speaker102 cut0", "speaker103 talk"
    (tmp_path / "trials").write_text("\n".join(trials))
    tests, options = (talk, alone, tmp_path / "bad.wav"), ("--trials", tmp_path / "trials")
    options += "--out", tmp_path / "scores", "--model", plain_model, "--on-bad", "neutral"
    cli("score", tiny.enroll, *tests, "--several-talkers", *options)
    found = {it.speaker: it.llr for it in system.find(tiny.enroll, talk)[0].voices}
    plain = system.score(tiny.enroll, alone).values[2]
    wanted = found["speaker101"], 0, plain, found["speaker103"]
    assert sre.read_scores(tmp_path / "scores").values == pytest.approx(wanted, abs=1e-2)
    every = system.score(tiny.enroll, talk, several_talkers=True)
    assert every.values == pytest.approx([found[it] for it in every.trials.models], abs=1e-3)


@pytest.fixture(scope="module")
def watchful(tiny, plain_model):
    """A model that can tell when several talk."""
    system = sre.load(plain_model)
    return replace(system, parts=[with_window_plda(system.parts[0], sre.read_data(tiny.train))])


def test_verify_and_identify_do_not_blend_talkers(watchful, talk, tiny):
    verdict = watchful.verify(tiny.cut(1, 0), talk)
    assert verdict.same_speaker and "2 talkers" in verdict.notes[-1]
    (answer,) = watchful.identify(tiny.enroll, talk)
    assert answer.talkers == 2
    likely = {it.speaker for it in answer.matches if it.probability > 0.5}
    assert likely == {"speaker100", "speaker101"}
    samples = soundfile.read(talk)[0][10 * RATE : 40 * RATE].reshape(5, 2, -1)
    assert watchful.identify(tiny.enroll, (samples[:, 0].ravel(), RATE))[0].talkers == 1


def test_only_a_plain_main_talker_is_enrolled(watchful, talk, tiny, caplog):
    gallery = sre.Gallery(system=watchful)
    with pytest.raises(sre.BadCuts, match="holds 2 talkers, and none is plainly"):
        gallery.enroll(talk, "both")
    samples = soundfile.read(talk)[0][10 * RATE : 40 * RATE].reshape(5, 2, -1)
    gallery.enroll((np.r_[samples[:2, 1].ravel(), samples[:, 0].ravel()], RATE), "main")
    assert "only the one who speaks for 7" in caplog.text
    assert gallery.speakers == {"main": 1} and gallery.cuts().quality["duration"] < 16
    assert gallery.verify("main", tiny.cut(0, 0)).llr > gallery.verify("main", tiny.cut(1, 0)).llr


def test_the_recipe_goes_from_audio_to_a_report(talk, plain_model, tmp_path):
    recipe = Path(__file__).parents[2] / "recipes/diarization/run.sh"
    run = subprocess.run(
        [recipe, talk, talk.with_suffix(".rttm"), tmp_path, "--model", plain_model],
        env=os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"},
        capture_output=True,
        text=True,
    )
    assert "DER" in run.stdout, run.stderr
    assert "given-speech" in (tmp_path / "report.html").read_text()
    assert (tmp_path / "turns.pdf").read_bytes().startswith(b"%PDF")
