import numpy as np

from sre.core.parallel import workers
from sre.core.trials import Scores, Trials
from sre.evaluation import evaluate
from sre.evaluation.intervals import find_speakers


def experiment(seed, speakers=30, cuts=8):
    """Some speakers are easier than others, so their trials go together."""
    random = np.random.default_rng(seed)
    grid = Trials([f"m{n}" for n in range(speakers)], [f"t{n}" for n in range(speakers * cuts)])
    models, tests = grid.indices()
    targets = tests // cuts == models
    values = random.normal(size=len(grid)) + targets * random.normal(2.5, 1, speakers)[models]
    key = Trials(grid.models, grid.tests, None, targets)
    return Scores(key, values), key


def test_target_trials_reveal_the_speakers():
    targets = np.array([1, 0, 0, 1, 0, 0, 0, 1, 0], dtype=bool)
    models, tests = find_speakers(Trials(["a1", "a2", "b"], ["x", "y", "z"], None, targets))
    assert ((models == tests) == targets).all()
    assert len({*models}) == 2
    assert len({*models, *tests}) == 3


def test_the_interval_is_as_wide_as_the_spread_between_sets_of_speakers():
    spread = np.std([evaluate(*experiment(seed)).eer for seed in range(60)])
    results = [evaluate(*experiment(seed), resamples=100) for seed in range(5)]
    widths = [np.ptp(metrics.intervals["eer"]) for metrics in results]
    assert 0.7 < np.mean(widths) / (2 * 1.96 * spread) < 1.4
    for name, (low, high) in results[0].intervals.items():
        assert low <= getattr(results[0], name) <= high


def test_intervals_do_not_depend_on_the_workers():
    with workers(1):
        alone = evaluate(*experiment(0), resamples=20)
    with workers(3):
        assert evaluate(*experiment(0), resamples=20) == alone
