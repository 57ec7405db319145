"""An announcement that two recordings share does not make them match."""

import io
from dataclasses import replace

import numpy as np
import pytest
import soundfile
import soxr
from msgspec.structs import replace as changed

import sre
from sre.augment.channels import transcode
from sre.datasets.synthetic import synthesise
from sre.frontend.speech import SpeechSettings, build_speech_finder
from sre.io.speaker_file import SpeakerFile
from sre.system import overlaps, shared_audio

RATE = 8000
SPEAKERS = range(100, 104)


def talk(speaker, cut=0, seconds=4):
    samples = synthesise(speaker, 0, cut, seconds)
    return (0.05 * samples / samples.std()).astype(np.float32)


def announced(samples):
    return np.r_[talk(200, seconds=6), np.zeros(RATE // 2, np.float32), samples]


@pytest.fixture(scope="module")
def system(fused_model):
    speech = build_speech_finder(SpeechSettings(detector="voice"), [])
    return changed(sre.load(fused_model), speech=speech)


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    """Two enrolled cuts and a test of each speaker, plain and behind one announcement."""
    root = tmp_path_factory.mktemp("calls")
    for speaker in SPEAKERS:
        for cut, side in enumerate(["enroll", "enroll", "test"]):
            own = talk(speaker, cut)
            late = np.r_[np.zeros(37 * speaker * cut), announced(own)]
            for kind, samples in ("plain", own), ("announced", own if cut == 1 else late):
                (folder := root / kind / side / str(speaker)).mkdir(parents=True, exist_ok=True)
                soundfile.write(folder / f"{cut}.wav", samples, RATE)
    return root


def scores(system, folder, *trials):
    return system.score(folder / "enroll", folder / "test", *trials)


@pytest.fixture(scope="module")
def matrix(system, calls):
    return scores(system, calls / "announced").values.reshape(4, 4)


def test_calls_score_as_without_their_announcement(system, calls, matrix):
    plain = scores(system, calls / "plain").values.reshape(4, 4)
    enrolled = system.extract(calls / "announced/enroll", part="all")
    fooled = system.score(enrolled, calls / "announced/test").values.reshape(4, 4)
    assert np.abs(matrix - plain).mean() < np.abs(fooled - plain).mean() / 3
    assert (matrix.diagonal() > 0).all()


def test_a_score_depends_on_its_trial_alone(system, calls, matrix, monkeypatch):
    monkeypatch.setattr(overlaps, "INDEX_FRAMES", 1000)
    monkeypatch.setattr(shared_audio, "NUMBERS_AT_ONCE", 100)
    monkeypatch.setattr(shared_audio, "MOST_EXCERPTS", 4)
    folder, pairs = calls / "announced", (np.array([3, 0, 1, 3, 2]), np.array([1, 2, 1, 1, 0]))
    names = list(map(str, SPEAKERS)), [f"{it}/2" for it in SPEAKERS]
    listed = scores(system, folder, sre.Trials(*names, pairs)).values
    np.testing.assert_allclose(listed, matrix[pairs], atol=0.01)
    for row, answer in enumerate(system.identify(folder / "enroll", folder / "test", top=4)):
        llrs = [it.llr for it in sorted(answer.matches, key=lambda it: it.speaker)]
        np.testing.assert_allclose(llrs, matrix[:, row], atol=0.01)
    verdict = system.verify(folder / "enroll/102", folder / "test/102/2.wav")
    assert verdict.llr == pytest.approx(matrix[2, 2], abs=0.01)
    assert "left out" in verdict.notes[-1] and verdict.test_seconds < 4.5


def test_a_cut_is_not_embedded_for_each_of_its_trials(system, calls, monkeypatch):
    embedded, segment = [], shared_audio._segment
    monkeypatch.setattr(shared_audio, "_segment", lambda *it: embedded.append(it) or segment(*it))
    scores(system, calls / "announced")
    assert 12 <= len(embedded) <= 24  # of the 48 cuts in its trials
    embedded.clear()
    scores(system, calls / "plain")
    assert not embedded


@pytest.mark.parametrize(
    "copy",
    [
        lambda x: (x / 20, RATE),
        lambda x: (transcode(x, RATE, "gsm"), RATE),
        lambda x: (soxr.resample(x[9001:-7000], RATE, 22050), 22050),
    ],
)
def test_a_copy_keeps_its_score_and_decides_nothing(system, fused_model, copy):
    first = talk(100, seconds=6), RATE
    second = copy(first[0])
    for model in system, sre.load(fused_model):
        plain = model.score(model.extract(first, part="all"), second).values[0]
        for verdict in model.verify(first, second), model.verify(second, first):
            assert verdict.decision == "cannot tell" and "same recording" in verdict.notes[0]
        assert model.verify(first, second).llr == pytest.approx(plain, abs=0.01)
        assert model.score(first, second).values[0] == pytest.approx(plain, abs=0.01)


def test_a_model_with_no_detector_keeps_its_score_and_cannot_tell(fused_model):
    released = sre.load(fused_model)
    first, second = ((announced(talk(it)), RATE) for it in (100, 101))
    verdict = released.verify(first, second)
    plain = released.score(released.extract(first, part="all"), second).values[0]
    assert verdict.llr == pytest.approx(plain, abs=0.01)
    assert verdict.decision == "cannot tell" and "no voice detector" in verdict.notes[0]


def test_an_enrolled_cut_that_is_only_the_announcement_is_dropped(system):
    own, test = (talk(100), RATE), (announced(talk(101)), RATE)
    verdict = system.verify([own, (announced(np.zeros(RATE)), RATE)], test)
    assert verdict.enroll_seconds == system.verify(own, test).enroll_seconds
    assert "left out" in verdict.notes[-1]


def test_audio_from_a_stream_is_read_again(system, calls):
    paths = calls / "announced/enroll/100/0.wav", calls / "announced/test/101/2.wav"
    assert system.verify(*(io.BytesIO(it.read_bytes()) for it in paths)) == system.verify(*paths)


def test_marked_speech_stays_marked(system, calls):
    first, second = (sre.read_data(calls / f"announced/enroll/{it}/0.wav") for it in (100, 101))
    verdict = system.verify(first, [replace(second[0], labels={"speech": "0-8.5"})])
    assert "left out" in verdict.notes[-1] and 1 < verdict.test_seconds < 2.6


def test_a_speaker_file_has_it_left_out_of_the_test(system, calls, tmp_path):
    gallery, tests = sre.Gallery(path := tmp_path / "staff.spk", system), calls / "announced/test"
    gallery.enroll(cuts := sorted(calls.glob("announced/enroll/*/0.wav"))[0], "Ann")
    vector = system.extract(cuts, part="all")
    apart, fooled = (system.score(vector, it).values for it in (calls / "plain/test", tests))
    corrected = system.score(path, tests).values
    assert (fooled > 0).all()
    assert np.abs(corrected - apart).mean() < np.abs(fooled - apart).mean() / 2
    for answers in gallery.identify(tests), system.identify(path, tests):
        np.testing.assert_allclose([it.matches[0].llr for it in answers], corrected, atol=0.01)
    for verdict in gallery.verify("Ann", tests / "101"), system.verify(path, tests / "101"):
        assert verdict.llr == pytest.approx(corrected[1], abs=0.01)
        assert "left out" in verdict.notes[-1]


def test_an_audio_print_is_bounded_knows_a_copy_and_is_erased(system, tmp_path):
    gallery, long = sre.Gallery(path := tmp_path / "staff.spk", system), talk(100, seconds=25)
    gallery.enroll((long, RATE), "Ann")
    gallery.enroll(system.extract([(talk(it), RATE) for it in (101, 102)], part="all"), "Bo")
    assert "same recording" in gallery.verify("Ann", (transcode(long, RATE, "gsm"), RATE)).notes[0]
    assert gallery.verify("Bo", (talk(101, 1), RATE), prior=0.999).notes == []
    with SpeakerFile(path).reading() as database:
        ((_, _, frames),) = database.audio_prints({"Ann"})
    pieces = [it.tobytes() for it in np.split(frames, 150)]
    assert frames.nbytes == 6000 and sum(it in path.read_bytes() for it in pieces) > 100
    gallery.remove("Ann")
    assert not any(it in path.read_bytes() for it in pieces if any(it))


def test_models_that_compete_lose_it_from_the_test(system, calls):
    known = changed(system.settings.known_speakers, out_of_set=0.5)
    rivals = changed(system, settings=changed(system.settings, known_speakers=known))
    folder = calls / "announced"
    apart = rivals.score(folder / "enroll", calls / "plain/test").values
    fooled = rivals.score(system.extract(folder / "enroll", part="all"), folder / "test").values
    corrected = scores(rivals, folder).values
    assert np.abs(corrected - apart).mean() < np.abs(fooled - apart).mean() / 2
