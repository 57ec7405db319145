import logging
from dataclasses import replace

import numpy as np
import pytest
from msgspec.structs import replace as replace_model

import sre
from sre import SreError, Trials, Vectors
from sre.io.model_file import digest

DIMENSION = 60
SHIFT = np.random.default_rng(0).normal(0, 1.2, DIMENSION)


def population(seed, speakers, shift=0.0, cuts=8):
    rng = np.random.default_rng(seed)
    owners = np.repeat(np.arange(speakers), cuts)
    array = rng.normal(size=(speakers, DIMENSION))[owners] + shift
    array += rng.normal(0, 1.2, array.shape)
    labels = {"speaker": np.array([f"{seed}-{owner}" for owner in owners])}
    return Vectors([f"{seed}.{row}" for row in range(len(array))], array.astype("f4"), labels)


def metrics(system, shift):
    cuts = population(3, 60, shift, cuts=2)
    enroll, test = cuts.take(slice(0, None, 2)), cuts.take(slice(1, None, 2))
    key = Trials(enroll.ids, test.ids, targets=np.eye(60, dtype=bool).ravel())
    return sre.evaluate(system.score(enroll, test, key), key)


@pytest.fixture(scope="module")
def system():
    return sre.train(population(1, 150))


@pytest.mark.parametrize(("labelled", "said"), [(True, "refitted"), (False, "only ten or more")])
def test_a_shifted_domain_is_calibrated_again(system, caplog, labelled, said):
    caplog.set_level(logging.INFO)
    data = population(2, 40, SHIFT)
    adapted = system.adapt(data if labelled else replace(data, labels={}))
    before, after = metrics(system, SHIFT), metrics(adapted, SHIFT)
    assert after.eer < before.eer and after.cllr < before.cllr / 2
    assert after.cllr < after.min_cllr + 0.12
    assert said in caplog.text


@pytest.mark.parametrize("speakers", [1, 3, 40])
@pytest.mark.parametrize("labelled", [True, False])
def test_data_of_the_same_domain_does_no_harm(system, speakers, labelled):
    data = population(2, speakers, cuts=20)
    adapted = system.adapt(data if labelled else replace(data, labels={}))
    assert metrics(adapted, 0).cllr < metrics(system, 0).cllr + 0.05


def test_too_many_accepted_non_targets_are_corrected_without_labels(system, caplog):
    fusion = replace_model(system.calibrator.fusion, offset=8.0)
    lax = replace_model(system, calibrator=replace_model(system.calibrator, fusion=fusion))
    adapted = lax.adapt(replace(population(2, 40), labels={}))
    assert "roughly corrected" in caplog.text
    assert metrics(adapted, 0).cllr < metrics(lax, 0).cllr / 2


def test_labels_calibrate_an_uncalibrated_model():
    bare, data = sre.train(population(1, 150), until="backend"), population(2, 40)
    assert bare.adapt(replace(data, labels={})).calibrator is None
    assert metrics(bare.adapt(data), 0).cllr < 0.4


def test_a_fusion_adapts_to_audio_and_keeps_its_extractors(cli, tiny, fused_model, tmp_path):
    cli("adapt", tiny.train, "--model", fused_model, "--out", tmp_path / "new.sre")
    old, new = sre.load(fused_model), sre.load(tmp_path / "new.sre")
    for before, after in zip(old.parts, new.parts, strict=True):
        assert digest(before.embedder) == digest(after.embedder)
        assert digest(before.scorer) != digest(after.scorer)
    scores = new.score(old.extract(tiny.enroll, part="all"), tiny.test, tiny.key)
    assert scores.calibrated and sre.evaluate(scores, scores.trials).eer < 0.2


def test_what_adaptation_cannot_do(system, tiny, fused_model):
    with pytest.raises(SreError, match="--from"):
        system.adapt(population(2, 4), settings={"backend.name": "svm"})
    with pytest.raises(SreError, match="two or more cuts"):
        system.adapt(population(2, 1, cuts=1))
    fused = sre.load(fused_model)
    with pytest.raises(SreError, match='part="all"'):
        fused.adapt(fused.extract(tiny.test))
