"""Training a network. All but the last test need PyTorch."""

import subprocess
import sys

import numpy as np
import pytest

import sre
from sre.core.segment import Samples, Segment
from sre.datasets.synthetic import synthesise
from sre.embedders.network import embedder
from sre.frontend.cut import Cut
from sre.system.domains import spared_speakers
from sre.training import network

TINY = {
    "extractor": "network",
    "backend.name": "cosine",
    "augment.domains.count": 2,
    **{
        f"network.{name}": value
        for name, value in {
            "rate": 8000,
            "bands": 24,
            "channels": 8,
            "width": 24,
            "units": 32,
            "dimension": 16,
            "steps": 64,
            "batch": 24,
        }.items()
    },
    "network.threads": 1,
    "network.seconds": 0.8,
    "network.last_seconds": 1.0,
    "network.speeds": [1.0],
    "network.learning_rate": 0.02,
    "network.effects": [{"effect": "noise", "snr": 25, "probability": 0.3}],
}


@pytest.fixture(scope="module")
def train(tiny):
    pytest.importorskip("torch")
    return lambda **options: sre.train(tiny.train, config=tiny.plain, settings=TINY, **options)


@pytest.fixture(scope="module")
def trained(train, tmp_path_factory):
    train(jobs=2).save(path := tmp_path_factory.mktemp("network") / "network.sre")
    return path


def test_it_learns_voices_and_is_calibrated(trained, tiny):
    scores = sre.load(trained).score(tiny.enroll, tiny.test, tiny.key)
    assert scores.calibrated
    assert sre.evaluate(scores, sre.read_trials(tiny.key)).eer < 0.35  # from only 12 voices


def test_an_interrupted_run_on_one_thread_ends_with_the_same_network(
    train, trained, tmp_path, monkeypatch, caplog
):
    from sre.embedders.network import learning

    def margin(settings, step, real=learning._margin):
        if step == 27:
            raise KeyboardInterrupt
        return real(settings, step)

    monkeypatch.setattr(learning, "CHECKPOINT_STEPS", 10)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(learning, "_margin", margin)
        train(work=tmp_path, jobs=1)
    with caplog.at_level("INFO", "sre"):
        resumed = train(work=tmp_path, jobs=1, until="extractor")
    assert "going on from step 20" in caplog.text
    assert resumed.parts[0].fingerprint == sre.load(trained).parts[0].fingerprint


@pytest.mark.parametrize("backend", ["plda", "lcmv", "mvdr", "svm", "graph"])
def test_every_back_end_works_on_it(trained, tiny, backend):
    system = sre.train(tiny.train, start=trained, backend=backend, until="backend")
    assert system.parts[0].fingerprint == sre.load(trained).parts[0].fingerprint
    scores = system.score(tiny.enroll, tiny.test, tiny.key)
    assert sre.evaluate(scores, sre.read_trials(tiny.key)).eer < 0.42


def test_blocks_of_frames_give_the_vectors_of_one_pass(trained, monkeypatch):
    model = sre.load(trained).parts[0].embedder
    cut = Cut(Segment("a", Samples(synthesise(1, 0, 0, 5), 8000)), [8000])
    spans = [[0, 5], [1.01, 2.5], [[0, 1], [3, 4.5]]]
    whole = np.vstack([model.embed(cut), model.embed(cut, spans)])
    monkeypatch.setattr(embedder, "FRAMES_AT_ONCE", 9)
    monkeypatch.setattr(embedder, "ENTRIES_AT_ONCE", 2)
    pieces = np.vstack([model.embed(cut), model.embed(cut, spans)])
    np.testing.assert_allclose(pieces, whole, atol=1e-3)


def test_using_it_never_imports_pytorch(trained, tiny):
    code = (
        f"import sre, sys; sre.load({str(trained)!r}).extract({str(tiny.cut(0, 0))!r}); "
        "assert 'onnxruntime' in sys.modules and 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_speakers_who_calibrate_it_are_not_heard(train, tiny, monkeypatch):
    def prepare(settings, cuts, folder):
        raise KeyboardInterrupt({cut.labels["speaker"] for cut in cuts})

    monkeypatch.setattr(network, "prepare_crops", prepare)
    with pytest.raises(KeyboardInterrupt) as stop:
        train()
    heard, spared = stop.value.args[0], set(spared_speakers(sre.read_data(tiny.train)))
    assert len(heard) == len(spared) == 12 and not heard & spared


def test_without_pytorch_it_says_what_to_install(tiny, monkeypatch):
    monkeypatch.setattr(network, "find_spec", lambda name: None)
    with pytest.raises(sre.SreError, match=r"needs PyTorch.*\[network\]"):
        sre.train(tiny.train, config=tiny.plain, settings=TINY)
