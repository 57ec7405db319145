import numpy as np
import soundfile

from sre.augment.noises import activity
from sre.datasets.synthetic import synthesise, write_voices
from sre.frontend.overlap_add import analyse


def test_a_voice_is_repeatable_unclipped_and_has_pauses():
    samples = synthesise(3, 1, 2, 5, 16000)
    assert samples.shape == (80000,)
    assert np.array_equal(samples, synthesise(3, 1, 2, 5, 16000))
    assert np.abs(samples).max() < 1
    assert 0.5 < activity(samples, 16000)[1].mean() < 0.95


def test_sessions_of_one_speaker_are_most_alike():
    def spectra(session):
        voices = [synthesise(speaker, session, 0, 10) for speaker in range(8)]
        return [np.log(np.abs(analyse(x, 128)) / x.std()).mean(axis=0)[:64] for x in voices]

    distances = np.linalg.norm(np.array(spectra(0))[:, None] - spectra(1), axis=2)
    assert np.diag(distances).mean() < 0.8 * distances.mean()


def test_files_are_laid_out_by_speaker_and_session(tmp_path):
    write_voices(tmp_path, speakers=2, sessions=2, cuts=3, seconds=1, first_speaker=7)
    assert len(list(tmp_path.glob("*/*/*.wav"))) == 12
    stored, _ = soundfile.read(tmp_path / "speaker008/session1/cut2.wav")
    assert np.abs(stored - synthesise(8, 1, 2, 1)).max() < 1e-4
