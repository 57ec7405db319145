from dataclasses import replace

import numpy as np
import pytest
from msgspec import structs
from sklearn.linear_model import LogisticRegression

from sre.core.errors import SreError
from sre.core.trials import Trials
from sre.core.vectors import Vectors
from sre.evaluation.metrics import measure
from sre.io.model_file import load_model, save_model
from sre.scoring.calibration import CalibrationSettings, Calibrator, fit_calibrator
from sre.scoring.measures import Side, encode_side, train_classifier

METHODS = ["logistic", "mlp"]


def cuts(prefix, count, *, labels=None, **quality):
    ids = [f"{prefix}{number}" for number in range(count)]
    return Vectors(ids, np.zeros((count, 2), np.float32), labels or {}, quality)


def true_llrs(rng, targets, separation):
    """Gaussian scores that are their own log likelihood ratios."""
    return rng.normal(np.where(targets, 1, -1) * separation**2 / 2, separation)


class Task:
    """Short tests are harder, and the channel shifts every score."""

    def __init__(self, seed, models=20, tests=600):
        rng = np.random.default_rng(seed)
        seconds, channel = np.exp(rng.uniform(1, 4, tests)), rng.choice(["mic", "tel"], tests)
        self.enroll = cuts("m", models, duration=np.full(models, 30.0))
        self.test = cuts("t", tests, labels={"channel": channel}, duration=seconds)
        targets = rng.random((models, tests)) < 0.3
        self.key = Trials(self.enroll.ids, self.test.ids, targets=targets.ravel())
        truth = true_llrs(rng, targets, np.log(seconds))
        self.truth = truth.ravel()
        self.scores = (truth / np.log(seconds) + 2 * (channel == "mic") + 100).ravel()

    def fit(self, **settings):
        chosen = CalibrationSettings(**{"measures": ("duration", "channel"), **settings})
        return fit_calibrator(chosen, [self.scores], self.key, self.enroll, self.test)

    def llrs(self, calibrator):
        return calibrator.apply([self.scores], self.enroll, self.test, self.key)

    def cllr(self, llrs):
        return measure(llrs, self.key.targets).cllr


@pytest.fixture(scope="module", params=METHODS)
def fitted(request):
    return Task(0).fit(method=request.param)


def plain_key(targets):
    return Trials(["m"], [f"t{number}" for number in range(len(targets))], targets=targets)


@pytest.mark.parametrize("prior", [0.5, 0.1])
def test_without_measures_it_is_prior_weighted_logistic_regression(prior):
    rng = np.random.default_rng(0)
    targets = rng.random(20000) < 0.2
    scores = rng.gamma(np.where(targets, 6, 3)) * 50
    key = plain_key(targets)
    calibrator = fit_calibrator(CalibrationSettings(prior=prior), [scores], key)
    weights = np.where(targets, prior / targets.mean(), (1 - prior) / (1 - targets.mean()))
    oracle = LogisticRegression(alpha=1e-9, tol=1e-9).fit(scores[:, None], targets, weights)
    expected = oracle.decision_function(scores[:, None]) - np.log(prior / (1 - prior))
    assert structs.replace(calibrator, limits=None).apply(
        [scores], None, None, key
    ) == pytest.approx(expected, rel=0.01, abs=0.02)


def test_measures_recover_the_true_ratios_on_new_trials(fitted):
    task = Task(1)
    best, plain = task.cllr(task.truth), task.cllr(task.llrs(Task(0).fit(measures=())))
    assert plain > best + 0.08
    assert task.cllr(task.llrs(fitted)) < best + 0.025


def test_ratios_rise_with_the_score_and_measures_are_clipped(fitted):
    seconds = np.array([2.0, 2.5, 10, 1e3, 1e9])
    test = cuts("t", 5, labels={"channel": np.array(["mic"] * 5)}, duration=seconds)
    enroll = cuts("m", 50, duration=np.full(50, 2.0))
    scores = np.repeat(np.linspace(80, 120, 50), 5)
    llrs = fitted.apply([scores], enroll, test, Trials(enroll.ids, test.ids)).reshape(50, 5)
    assert (np.diff(llrs, axis=0) > 0).all()
    assert (llrs[:, 0] == llrs[:, 1]).all()
    assert (llrs[:, 3] == llrs[:, 4]).all()


def test_a_fraction_of_a_second_gives_no_confident_ratio(fitted):
    enroll, test = cuts("m", 1, duration=np.array([30.0])), cuts("t", 3, duration=np.r_[0, 0.3, 9])
    for score in 95, 106:
        llrs = fitted.apply([np.full(3, score)], enroll, test, Trials(enroll.ids, test.ids))
        assert llrs[0] == 0
        assert abs(llrs[1]) < 0.5
        assert abs(llrs[2]) > 3


def test_sounds_without_a_voice_do_not_pass_for_usual_short_cuts():
    task = Task(0)
    task.test.quality["duration"][:100] = 0.1
    assert task.fit().enough_speech == 2
    task.test.quality["duration"][:100] = 0.8
    assert task.fit().enough_speech == pytest.approx(0.8)


@pytest.mark.parametrize(("voice", "kept"), [(0.9, 1), (0.45, 0.5), (0.2, 0)])
def test_a_doubtful_voice_weakens_only_a_match(fitted, voice, kept):
    task = Task(1)
    plain = task.llrs(fitted)
    task.test.quality["voice"] = np.full(len(task.test), voice)
    assert task.llrs(fitted) == pytest.approx(np.where(plain > 0, kept * plain, plain), abs=1e-4)


def test_the_two_sides_can_be_swapped(fitted):
    both = cuts("c", 2, labels={"channel": np.array(["mic", "tel"])}, duration=np.r_[4.0, 30.0])
    llrs = fitted.apply([np.full(4, 101.0)], both, both, Trials(both.ids, both.ids))
    assert llrs[1] == llrs[2] != llrs[0]


def test_missing_measures_are_reported_and_cost_no_more_than_they_gave(fitted, caplog):
    task = Task(1)
    bare = fitted.apply([task.scores], None, replace(task.test, quality={}, labels={}), task.key)
    assert "duration is unknown for 600 of 600 cuts" in caplog.text
    assert task.cllr(bare) < task.cllr(task.llrs(Task(0).fit(measures=()))) + 0.02


def test_a_list_of_trials_gets_the_ratios_of_all_pairs_and_files_keep_them(fitted, tmp_path):
    task = Task(1, models=70)
    picked = np.random.default_rng(0).permutation(len(task.key))[:500]
    save_model(tmp_path / "c", fitted)
    loaded = load_model(tmp_path / "c", Calibrator)
    some = loaded.apply([task.scores[picked]], task.enroll, task.test, task.key.take(picked))
    assert some == pytest.approx(task.llrs(fitted)[picked], abs=1e-5)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("count", [10, 1000])
def test_separable_scores_give_the_confidence_that_their_number_supports(method, count):
    targets = np.arange(2 * count) < count
    scores = np.where(targets, 1.0, -1.0)
    calibrator = fit_calibrator(CalibrationSettings(method=method), [scores], plain_key(targets))
    llrs = calibrator.apply([scores], None, None, plain_key(targets))
    assert llrs == pytest.approx(scores * np.log(count + 1), rel=0.05)


def test_constant_scores_give_ratios_of_zero():
    key, scores = plain_key(np.arange(400) < 100), np.full(400, 7.0)
    llrs = fit_calibrator(CalibrationSettings(), [scores], key).apply([scores], None, None, key)
    assert abs(llrs).max() < 0.05


def test_fusion_adds_independent_evidence_and_ignores_noise():
    rng = np.random.default_rng(0)
    targets = rng.random(30000) < 0.3
    first, second = true_llrs(rng, targets, 2), true_llrs(rng, targets, 1.5)
    parts, key = [first * 0.01, second * 40 - 7, rng.normal(size=30000)], plain_key(targets)
    calibrator = fit_calibrator(CalibrationSettings(), parts, key)
    assert abs(calibrator.apply(parts, None, None, key) - first - second).mean() < 0.1
    assert abs(calibrator.for_parts([0]).apply(parts[:1], None, None, key) - first).mean() < 0.1
    with pytest.raises(SreError, match="3 systems, not 2"):
        calibrator.apply(parts[:2], None, None, key)


def test_a_key_with_one_class_is_refused():
    with pytest.raises(SreError, match="both target and non-target"):
        fit_calibrator(CalibrationSettings(), [np.arange(5.0)], plain_key(np.ones(5, bool)))


@pytest.mark.parametrize("values", [["f", "m"], ["cmn", "eng", "spa"]])
def test_the_classifier_learns_where_labels_exist_and_needs_none_to_apply(values):
    rng = np.random.default_rng(0)
    truth = rng.integers(len(values), size=600)
    array = (rng.normal(size=(600, 8)) + 4 * np.eye(8)[truth] + 5).astype(np.float32)
    labels = np.where(np.arange(600) < 300, np.array(values)[truth], "")
    vectors = Vectors([str(row) for row in range(600)], array, {"it": labels})
    classifier = train_classifier("it", vectors)
    encoded = encode_side([classifier], Side.of(replace(vectors, labels={})))
    assert classifier.values == values
    assert (encoded[:-1].argmax(axis=0) == truth)[300:].mean() > 0.95
    assert train_classifier("absent", vectors) is None
