"""A light kernel must give the same bits interpreted and compiled."""

import os
import subprocess
import sys

import numpy as np
import pytest

import sre
from sre.core import jit
from sre.datasets.synthetic import synthesise
from sre.diarization.vbx import forward_backward
from sre.frontend.frontend import Frontend
from sre.frontend.recording import Recording
from sre.frontend.repeats import FingerprintIndex, fingerprint, shared_spans
from sre.frontend.sad.cues import voice_cues
from sre.frontend.sad.decisions import viterbi
from sre.frontend.settings import FrontendSettings
from sre.frontend.spectrum import Framing, fft_size, filtered_power
from sre.io.audio import write_audio

VOICE = synthesise(0, 1, 1, 3).astype(np.float32)
BROKEN = np.r_[VOICE[:9000], np.zeros(2000, np.float32), VOICE[9000:]]


def front_ends(model):
    for changes in {}, {"features": "lpcc"}, {"normalise": "mean"}, {"normalise_window": 100}:
        frontend = Frontend(FrontendSettings(**changes))
        for samples in VOICE, BROKEN, np.tile(VOICE, 2):
            recording = Recording(samples, 8000)
            yield frontend.features(recording).frames
            yield list(frontend.signal_quality(recording, frontend.speech(recording)).values())


def voice_detector(model):
    yield from map(voice_cues, (BROKEN, VOICE[:512]))
    yield viterbi(np.random.default_rng(0).normal(0, 3, 99), switch=4)


def repeats(model):
    own, copy, other = (
        fingerprint(Recording(it, 8000)) for it in (VOICE, BROKEN[999:], VOICE[::-1])
    )
    yield from shared_spans(own, copy)
    yield (found := FingerprintIndex([copy, other]).sharing(own, np.ones(2, bool)))
    assert found.tolist() == [True, False]


def ivectors(model):
    embedder = sre.load(model).parts[0].embedder
    frames = embedder.frontend.features(Recording(VOICE, 8000)).frames
    stats = embedder.ubm.statistics([frames, frames[:3]])
    yield from (stats.counts, stats.sums)
    for full in False, True:
        yield from embedder.extractor.posteriors(stats, full=full)


def spectra(model):
    for width, hop in (2, 1), (3, 7), (50, 20), (200, 80), (512, 160):
        bank = np.random.default_rng(0).random((3, fft_size(width) // 2 + 1), np.float32)
        for samples in VOICE[:width], VOICE[: 50 * hop + width]:
            yield from filtered_power(samples, Framing(width, hop, pre_emphasis=0.9), bank)


def talkers(model):
    fits = np.random.default_rng(0).normal(0, 9, (30, 3))
    yield from forward_backward(fits, np.array([0.2, 0.3, 0.5]), np.full(30, 0.9))


@pytest.mark.parametrize("job", [spectra, front_ends, voice_detector, repeats, ivectors, talkers])
def test_both_ways_give_the_same_bits(job, plain_model, monkeypatch):
    def results(form):
        monkeypatch.setattr(
            jit._LightKernel, "__call__", lambda self, *given: getattr(self, form)(*given)
        )
        return list(job(plain_model))

    for interpreted, compiled in zip(results("_function"), results("_compiled"), strict=True):
        np.testing.assert_array_equal(interpreted, compiled, strict=True)


DOUBLING = """
import numpy as np
from sre.core import jit
from sre.core.jit import lanes

@jit.light_kernel
def double(values):
    for t in lanes(len(values)):
        values[t] *= 2

for size in 3, jit.LARGEST_INTERPRETED + 1:
    double(values := np.ones(size))
    print(values[-1], len(double._compiled.signatures), end=" ")
"""


def test_it_is_compiled_for_much_work_and_then_taken_from_the_cache(tmp_path):
    (script := tmp_path / "doubling.py").write_text(DOUBLING)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "SRE_COMPILE": ""}
    runs = [subprocess.check_output([sys.executable, script], env=environment) for _ in range(2)]
    assert runs == [b"2.0 0 2.0 1 ", b"2.0 1 2.0 1 "]


FIRST_VERIFY = """
import sys, sre
from sre.core import jit

jit.INTERPRETED_SECONDS = 1000
print(sre.load().verify(*sys.argv[1:]).llr)
"""


def test_a_first_verify_compiles_nothing_and_gives_the_usual_answer(tmp_path):
    files, cache = [tmp_path / "a.wav", tmp_path / "b.wav"], tmp_path / "cache"
    for session, file in enumerate(files):
        write_audio(file, synthesise(0, session, session, 10), 8000)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    said = subprocess.check_output([sys.executable, "-c", FIRST_VERIFY, *files], env=environment)
    assert not list(cache.rglob("*.nbc"))
    assert float(said) == sre.load().verify(*files).llr
