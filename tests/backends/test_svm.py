import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from sklearn.svm import SVC

from sre.backends import background
from sre.backends.svm import SvmSettings, train_svm
from sre.core.errors import SreError
from sre.core.groups import Groups
from sre.core.vectors import Vectors


def people(prefix, speakers, cuts, dimension=20):
    rng = np.random.default_rng(ord(prefix))
    who = np.repeat(np.arange(speakers), cuts)
    array = rng.normal(size=(speakers, dimension))[who] + rng.normal(0, 0.6, (len(who), dimension))
    ids = [f"{prefix}{speaker}-{row}" for row, speaker in enumerate(who)]
    return Vectors(ids, np.float32(array + 2), {"speaker": np.char.add(prefix, who.astype(str))})


ENROLL, TESTS = people("e", 3, 3), people("t", 8, 1)


def score(svm, enroll=ENROLL, tests=TESTS):
    rows = svm.model_rows(enroll, Groups.of(enroll.label("speaker")))
    return svm.compare(rows, svm.test_rows(tests))


def primal_svm(positives, negatives, cost):
    """Minimises |w|²/2 + C·Σξ subject to y(w·x + b) ≥ 1 - ξ and ξ ≥ 0."""
    x = np.vstack([positives, negatives]).astype(float)
    y = np.r_[np.ones(len(positives)), -np.ones(len(negatives))]
    d, n = x.shape[1], len(x)
    margins = np.c_[y[:, None] * x, y, np.eye(n)]
    found = minimize(
        lambda v: (v[:d] @ v[:d] / 2 + cost * v[d + 1 :].sum(), np.r_[v[:d], 0, np.full(n, cost)]),
        np.zeros(d + 1 + n),
        jac=True,
        bounds=[(None, None)] * (d + 1) + [(0, None)] * n,
        constraints={"type": "ineq", "fun": lambda v: margins @ v - 1, "jac": lambda _: margins},
        options={"ftol": 1e-12, "maxiter": 500},
    )
    return found.x[:d], found.x[d]


@pytest.mark.parametrize("rest", ["background", "background+enrolled"])
def test_each_model_is_the_textbook_svm(rest):
    training = people("b", 15, 2)
    mean = training.array.astype(float).mean(axis=0)
    scale = np.sqrt(np.square(training.array - mean).sum(axis=1).mean())
    others, cuts, tests = ((it.array - mean) / scale for it in (training, ENROLL, TESTS))
    expected = []
    for model in range(3):
        own = np.arange(9) // 3 == model
        negatives = others if rest == "background" else np.vstack([others, cuts[~own]])
        w, b = primal_svm(cuts[own], negatives, 2)
        expected.append(tests @ w + b)
    svm = train_svm(SvmSettings(cost=2, rest=rest, unit_length=False, whiten=False), training)
    assert_allclose(score(svm), expected, atol=2e-3)  # the background is stored in float16
    assert svm.models_compete == (rest != "background")


def test_competing_models_share_the_backgrounds_kernel(monkeypatch):
    sizes, kernel = [], background.Background.kernel
    monkeypatch.setattr(
        background.Background, "kernel", lambda it: sizes.append(len(it)) or kernel(it)
    )
    svm = train_svm(SvmSettings(rest="background+enrolled"), people("b", 15, 2))
    first, _, again = score(svm), score(svm, people("f", 2, 2)), score(svm)
    assert sizes == [30, 9, 4, 9]
    assert (first == again).all()


def test_working_set_reaches_the_whole_problems_solution():
    svm = train_svm(SvmSettings(cost=5), people("b", 1100, 1, 300))
    enroll, tests = people("e", 1, 30, 300), people("t", 8, 1, 300)
    x = np.vstack([svm.background.normalise(enroll.array), svm.background.rows]).astype(float)
    whole = SVC(C=5, kernel="linear", tol=1e-7).fit(x, np.arange(len(x)) < 30)
    expected = whole.decision_function(svm.background.normalise(tests.array))
    assert_allclose(score(svm, enroll, tests)[0], expected, atol=1e-4)


@pytest.mark.parametrize("rest", ["background", "background+enrolled"])
@pytest.mark.parametrize("rows", [[5], [5, 5, 5], range(5, 60)], ids=["one", "same", "many"])
def test_a_single_model_of_awkward_cuts_finds_its_speaker(rest, rows):
    svm, own = train_svm(SvmSettings(rest=rest), people("b", 40, 3)), people("e", 1, 60)
    enroll = own.take(np.array(rows))
    assert score(svm, enroll, own.take(slice(5))).mean() > score(svm, enroll).max()


def test_nobody_is_their_own_impostor():
    training = people("b", 20, 4)
    svm = train_svm(SvmSettings(cost=100, unit_length=True), training)
    assert score(svm, training.take(slice(2)), training.take(slice(2, 4))).min() > -0.5
    copy = Vectors(["copy"], training.array[:1])
    assert_allclose(score(svm, copy, copy), 1, atol=1e-3)
    with pytest.raises(SreError, match="other speakers"):
        score(train_svm(SvmSettings(), training.take(slice(4))), training.take(slice(1)))


def test_background_is_bounded_and_has_every_speaker(monkeypatch):
    monkeypatch.setattr(background, "DEFAULT_NUMBERS", 20 * 30)
    svm = train_svm(SvmSettings(), people("b", 30, 10))
    assert svm.background.rows.nbytes == 20 * 30 * 2
    assert len(set(svm.speakers)) == 30


def test_whitening_follows_the_data_and_survives_redundant_dimensions():
    few, many = people("b", 5, 2), people("b", 100, 2)
    assert train_svm(SvmSettings(), few).background.transform.ndim == 0
    doubled = many.with_array(np.tile(many.array, 2))
    assert train_svm(SvmSettings(), doubled).background.transform.shape == (40, 20)
    with pytest.raises(SreError, match="whiten=false"):
        train_svm(SvmSettings(whiten=True), few)
