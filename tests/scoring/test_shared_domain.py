"""Vectors are a speaker, plus a domain that a whole group of speakers shares, plus noise."""

import numpy as np
import pytest

from sre.backends.settings import BackendSettings
from sre.core.trials import Trials
from sre.core.vectors import Vectors
from sre.evaluation.metrics import measure
from sre.scoring.calibration import CalibrationSettings, fit_calibrator
from sre.scoring.crossfit import train_calibrator
from sre.scoring.normalisation import NormalisationSettings
from sre.scoring.scorer import discount_shared_domains, train_scorer
from sre.system.decisions import identification

DIMENSION = 30
VOICES = np.random.default_rng(0).standard_normal((60, DIMENSION))
PLACES = np.random.default_rng(1).standard_normal((4, DIMENSION)) * 0.6


def cuts(speakers, domain=None, sessions=3):
    rng = np.random.default_rng([7, speakers[0], 0 if domain is None else domain + 1])
    who, when = (it.ravel() for it in np.meshgrid(speakers, range(sessions), indexing="ij"))
    shift = 0 if domain is None else rng.standard_normal(4) @ PLACES
    array = VOICES[who] + shift + 0.7 * rng.standard_normal((len(who), DIMENSION))
    sources = [f"s{a}-{b}" for a, b in zip(who, when, strict=True)]
    labels = {
        "speaker": who.astype(str),
        "session": np.array(sources),
        "source": np.array(sources),
        "condition": np.full(len(who), "clean" if domain is None else f"domain{domain}"),
    }
    ids = sources if domain is None else [f"{it}-{domain}" for it in sources]
    return Vectors(ids, array.astype(np.float32), labels)


TRAINING = cuts(range(40))
DOMAINS = Vectors.concatenate([cuts(range(14), domain) for domain in range(40)])


def plain(vectors):
    return train_scorer(BackendSettings(name="cosine"), NormalisationSettings(), vectors)


def discounting(vectors):
    return discount_shared_domains(plain(vectors), DOMAINS)


def in_new_domains(train, **options):
    """The metrics of trials that share a domain, and of those with as many that cross two."""
    scorer = train(TRAINING)
    calibrator = train_calibrator(CalibrationSettings(), [TRAINING], [train], **options)
    llrs, targets, shared = [], [], []
    for domain in range(100, 120, 2):
        new = Vectors.concatenate([cuts(range(40, 60), it) for it in (domain, domain + 1)])
        first, second = np.triu_indices(len(new), 1)
        trials = Trials(new.ids, new.ids, (first, second))
        llrs.append(calibrator.apply([scorer.score(new, new, trials)], new, new, trials))
        targets.append(new.label("speaker")[first] == new.label("speaker")[second])
        shared.append(new.label("condition")[first] == new.label("condition")[second])
    llrs, targets, shared = map(np.concatenate, (llrs, targets, shared))
    return measure(llrs[shared], targets[shared]), measure(llrs, targets)


def test_shared_domains_teach_the_calibration_and_the_scorer():
    naive, _ = in_new_domains(plain)
    calibrated, with_crossed = in_new_domains(plain, domains=[DOMAINS])
    _, discounted = in_new_domains(discounting, domains=[DOMAINS])
    assert naive.cllr > 1 > calibrated.cllr
    assert discounted.cllr < 0.5 * with_crossed.cllr


@pytest.fixture(scope="module")
def task():
    rng = np.random.default_rng(0)
    targets = np.arange(3000) < 300
    scores = [(rng.standard_normal(3000) + it * targets).astype("f") for it in (3, 2, 2)]
    names = [str(it) for it in range(3000)]
    return scores, Trials(["a"], names, (np.zeros(3000, int), np.arange(3000)), targets)


def test_ratios_stay_within_what_the_trials_support_and_keep_their_order(task):
    scores, key = task
    calibrator = fit_calibrator(CalibrationSettings(), scores[:1], key)
    llrs = calibrator.apply([np.linspace(-20, 20, 3000, dtype="f")], None, None, key)
    assert (np.diff(llrs) > 0).all()
    assert (llrs[0], llrs[-1]) == pytest.approx((-np.log(300), np.log(2700)), abs=0.3)


def test_the_first_parts_have_a_fusion_of_their_own(task):
    scores, key = task
    whole = fit_calibrator(CalibrationSettings(), scores, key)
    two = fit_calibrator(CalibrationSettings(), scores[:2], key)
    np.testing.assert_allclose(
        whole.for_parts([0, 1]).apply(scores[:2], None, None, key),
        two.apply(scores[:2], None, None, key),
        atol=1e-4,
    )


def test_caution_lowers_support_and_leaves_clear_rejections(task):
    scores, key = task
    bold, cautious = (
        fit_calibrator(CalibrationSettings(caution=it), scores, key).apply(scores, None, None, key)
        for it in (0, 1)
    )
    np.testing.assert_allclose((bold - cautious)[(bold > 2) & (bold < 7)], 1, atol=1e-4)
    np.testing.assert_allclose((bold - cautious)[bold < -2], 0, atol=1e-4)


def test_identify_names_nobody_where_all_the_enrolled_sound_alike():
    def answer(others):
        scores = np.array([3.0, *[others] * 4])
        return identification("t", list("abcde"), scores, True, 0.5, 1, stranger=-4.0).speaker

    assert (answer(-5.0), answer(-0.5)) == ("a", None)


def test_identify_gives_back_no_more_than_the_caution_where_the_others_sound_unlike():
    def answer(best, margin):
        scores = np.array([best, *[-9.0] * 4])
        return identification("t", list("abcde"), scores, True, 0.5, 1, -4.0, margin).speaker

    assert (answer(1.0, 0), answer(1.0, 1.0), answer(0.5, 1.0)) == (None, "a", None)
