import numpy as np
import pytest
import soundfile

from sre.datasets.synthetic import synthesise, write_voices
from sre.io.audio import load_audio
from sre.io.data import read_segments

SHORT_AND_NOISY = """
[[augment.copies]]
name = "rough"
effects = [{ effect = "cut", seconds = 1 }, { effect = "noise", snr = [6, 15] }]
"""


@pytest.fixture
def voices(tmp_path):
    return write_voices(tmp_path / "voices", speakers=2, sessions=1, cuts=1, seconds=9)


@pytest.mark.parametrize("flags", [[], ["--tones"], ["--wiener"], ["--tones", "--wiener"]])
def test_enhance_does_what_is_named_and_else_both(cli, tmp_path, flags):
    times = np.arange(48000) / 16000
    hiss = np.random.default_rng(0).normal(0, 0.02, len(times))
    soundfile.write(tmp_path / "in.wav", hiss + 0.1 * np.sin(2 * np.pi * 1000 * times), 16000)
    cli("enhance", tmp_path / "in.wav", tmp_path / "out.wav", *flags)
    samples, rate = soundfile.read(tmp_path / "out.wav")
    amplitudes = np.abs(np.fft.rfft(samples)) * 2 / len(samples)
    assert (rate, len(samples)) == (16000, 48000)
    assert (amplitudes[3000] < 0.003) == (flags != ["--wiener"])
    assert (np.linalg.norm(amplitudes[4000:]) < 0.02) == (flags != ["--tones"])


def test_enhance_refuses_many_files_and_its_own_input(cli, voices, tmp_path):
    assert "one audio file" in cli("enhance", voices, tmp_path / "out.wav", status=2).err
    file = next(voices.rglob("*.wav"))
    assert "an input too" in cli("enhance", file, file, status=2).err


def test_augment_writes_the_papers_set_for_any_number_of_jobs(cli, voices, tmp_path):
    for jobs in 1, 3:
        cli("augment", voices, "--out", tmp_path / str(jobs), "--jobs", jobs)
    one, three = read_segments(tmp_path / "1"), read_segments(tmp_path / "3")
    conditions = ["clean", "babble6", "babble15", "hvac6", "hvac15", "short"]
    assert sorted(cut.labels["condition"] for cut in one) == sorted(2 * conditions)
    assert all(cut.id.startswith(cut.labels["source"]) for cut in one)
    assert all(cut.id.startswith(cut.labels["speaker"]) for cut in one)
    assert [cut.audio.read_bytes() for cut in one] == [cut.audio.read_bytes() for cut in three]
    assert "already exists" in cli("augment", voices, "--out", tmp_path / "1", status=2).err


def test_augment_keeps_the_other_side_of_a_call(cli, tmp_path):
    call = np.stack([synthesise(0, 0, 0, 3), synthesise(1, 0, 0, 3)], axis=1)
    soundfile.write(tmp_path / "call.wav", call, 8000)
    (tmp_path / "rough.toml").write_text(SHORT_AND_NOISY)
    out = tmp_path / "out"
    cli("augment", f"{tmp_path}/call.wav:B", "--out", out, "--config", tmp_path / "rough.toml")
    original, copy = (load_audio(cut, with_other=True) for cut in read_segments(out))
    start = np.correlate(original.other, copy.other).argmax()
    stretch = slice(start, start + len(copy.samples))
    assert 8000 <= len(copy.samples) < 20000
    assert copy.other == pytest.approx(original.other[stretch], abs=1e-4)
    assert 0.8 < np.corrcoef(copy.samples, original.samples[stretch])[0, 1] < 0.995


@pytest.mark.parametrize(("on_bad", "status"), [("fail", 2), ("skip", 0)])
def test_augment_finishes_the_rest_and_names_a_bad_file(cli, voices, tmp_path, on_bad, status):
    (voices / "speaker000/session0/broken.wav").write_text("not audio")
    outcome = cli("augment", voices, "--out", tmp_path / "out", "--on-bad", on_bad, status=status)
    assert "broken" in outcome.err
    assert len(read_segments(tmp_path / "out")) == 12
