from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from sre.backends.settings import BackendSettings
from sre.core.trials import Trials
from sre.core.vectors import Vectors, label_columns
from sre.evaluation.metrics import measure
from sre.scoring.calibration import CalibrationSettings, fit_calibrator
from sre.scoring.crossfit import score_held_out, train_calibrator
from sre.scoring.driver import model_cuts
from sre.scoring.normalisation import NormalisationSettings
from sre.scoring.sample import calibration_sample
from sre.scoring.scorer import train_scorer

PLDA = partial(train_scorer, BackendSettings(), NormalisationSettings())


def speakers(count, *, prefix="s", sessions=3, cuts=2, copies=False, dimension=40, seed=0):
    rng = np.random.default_rng(seed)
    ids, rows, labels = [], [], []
    for speaker in range(count):
        voice, name = 0.6 * rng.normal(size=dimension), f"{prefix}{speaker}"
        for session in range(sessions):
            occasion = voice + 0.7 * rng.normal(size=dimension)
            for cut in range(cuts):
                source, row = f"{name}-{session}-{cut}", occasion + 0.7 * rng.normal(size=dimension)
                known = {"gender": "fm"[speaker % 2], "session": f"{name}-{session}"}
                versions = [("", name), ("-noisy", name), ("-fast", f"sp-{name}")]
                for suffix, owner in versions if copies else versions[:1]:
                    ids.append(source + suffix)
                    rows.append(row + 0.3 * rng.normal(size=dimension))
                    labels.append({**known, "speaker": owner, "source": source, "person": name})
    return Vectors(ids, np.array(rows, np.float32), label_columns(labels))


def all_across_sessions(vectors):
    """The first session's first cuts, against the cuts of the others."""
    enroll = vectors.take(np.strings.endswith(vectors.ids, "-0-0"))
    test = vectors.take(~np.strings.endswith(vectors.label("session"), "-0"))
    targets = enroll.label("speaker")[:, None] == test.label("speaker")
    return enroll, test, Trials(enroll.ids, test.ids, targets=targets.ravel())


def trial_labels(held, name):
    """Whether each trial's test shares this label with a cut of its model."""
    cuts, groups = model_cuts(held.enroll, held.key.models)
    of_models = [set(cuts.label(name)[rows]) for rows in groups.members]
    of_tests = held.test.label(name)
    return np.array([of_tests[t] in of_models[m] for m, t in zip(*held.key.pairs, strict=True)])


def test_new_speakers_are_calibrated_where_a_fit_on_seen_speakers_is_not():
    training, new = speakers(70), all_across_sessions(speakers(150, prefix="n", seed=1))
    scorer, seen = PLDA(training), all_across_sessions(training)
    naive = fit_calibrator(CalibrationSettings(), [scorer.score(*seen)], seen[2], *seen[:2])
    crossed = train_calibrator(CalibrationSettings(), [training], [PLDA])
    good, bad = (
        measure(it.apply([scorer.score(*new)], *new), new[2].targets) for it in (crossed, naive)
    )
    assert good.cllr - good.min_cllr < 0.04
    assert bad.cllr - bad.min_cllr > 0.07


def test_trials_keep_speakers_sessions_and_copies_apart():
    class Spy:
        models_compete = True

        def __init__(self, vectors):
            self.known = set(vectors.label("person"))

        def score(self, enroll, test, trials):
            assert self.known.isdisjoint([*enroll.label("person"), *test.label("person")])
            assert len(set(enroll.label("person"))) == len(trials.models)
            return np.zeros(len(trials))

    once = speakers(30, prefix="once", sessions=1, copies=True)
    held = score_held_out([Vectors.concatenate([speakers(32, copies=True), once])], [Spy], folds=4)
    targets = held.key.targets
    assert (trial_labels(held, "person") == targets).all()
    assert not trial_labels(held, "session").any()
    assert 0.85 < trial_labels(held, "gender")[~targets].mean() < 1
    assert {1, 2, 4} <= set(model_cuts(held.enroll, held.key.models)[1].sizes)
    assert any(name.endswith("noisy") for name in held.test.ids)
    assert not [it for it in held.enroll.ids + held.test.ids if "once" in it or "fast" in it]


def test_rounds_score_together_as_they_do_apart(monkeypatch):
    together = score_held_out([speakers(20)], [PLDA], folds=2).part_scores
    monkeypatch.setattr("sre.scoring.crossfit.ROUNDS_AT_ONCE", 1)
    apart = score_held_out([speakers(20)], [PLDA], folds=2).part_scores
    np.testing.assert_allclose(together, apart, atol=1e-3)


def test_one_session_each_is_used_with_a_warning_but_never_a_copy(caplog):
    held = score_held_out([speakers(20, sessions=1, cuts=3, copies=True)], [PLDA], folds=4)
    assert "within a session" in caplog.text
    assert held.key.targets.any()
    assert not trial_labels(held, "source").any()


@pytest.mark.parametrize(
    "vectors",
    [speakers(6), speakers(30, sessions=1, cuts=1, copies=True), replace(speakers(30), labels={})],
)
def test_too_few_speakers_leave_the_model_uncalibrated(vectors, caplog):
    assert train_calibrator(CalibrationSettings(), [vectors], [PLDA]) is None
    assert "uncalibrated: calibration needs 10 speakers" in caplog.text


@pytest.mark.parametrize(("prefix", "sizes"), [("new", [240]), ("s", [216] * 5)])
def test_development_speakers_are_cross_fitted_only_if_they_also_train(prefix, sizes):
    trained_on = []

    def train(vectors):
        trained_on.append(len(vectors))
        return PLDA(vectors)

    development = [speakers(20, prefix=prefix, seed=1)]
    assert train_calibrator(CalibrationSettings(), [speakers(40)], [train], development)
    assert trained_on == sizes


def test_a_large_set_needs_one_fold_and_gives_a_bounded_key():
    held = score_held_out([speakers(2000, sessions=2, cuts=1, dimension=8)], [PLDA], folds=4)
    assert 200 <= len(set(held.test.label("speaker"))) <= 400
    assert len(held.key) < 100_000


def test_fused_parts_beat_the_first():
    training, new = ([speakers(80, seed=seed + part) for part in (0, 1)] for seed in (0, 2))
    calibrator = train_calibrator(CalibrationSettings(), training, [PLDA, PLDA])
    tasks = [all_across_sessions(vectors) for vectors in new]
    scores = [PLDA(own).score(*task) for own, task in zip(training, tasks, strict=True)]
    fused = measure(calibrator.apply(scores, *tasks[0]), tasks[0][2].targets)
    assert fused.cllr < 0.85 * measure(scores[0], tasks[0][2].targets).min_cllr


def test_method_none_trains_nothing():
    assert train_calibrator(CalibrationSettings(method="none"), [speakers(20)], [None]) is None


def test_a_sample_for_calibration_reaches_every_session_of_every_speaker():
    cuts = speakers(20, cuts=10)
    assert calibration_sample(cuts, 600).all()
    sample = cuts.take(calibration_sample(cuts, 120))
    assert np.unique(sample.label("session"), return_counts=True)[1].tolist() == [2] * 60
    assert calibration_sample(speakers(3, cuts=100), 120).sum() == 120
