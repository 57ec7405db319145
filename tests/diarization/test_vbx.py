from itertools import product

import numpy as np
import pytest

from sre.diarization.vbx import forward_backward, vbx


def test_forward_backward_equals_a_sum_over_all_paths():
    rng = np.random.default_rng(0)
    fits, priors, stays = rng.normal(size=(4, 3)), np.array([0.5, 0.3, 0.2]), rng.random(4)
    posteriors, draws, total = np.zeros((4, 3)), np.zeros(3), 0.0
    for path, drawn in product(product(range(3), repeat=4), product((False, True), repeat=3)):
        chance = priors[path[0]] * np.exp(fits[range(4), path].sum())
        for t, anew in enumerate(drawn, 1):
            same = path[t] == path[t - 1]
            chance *= (1 - stays[t]) * priors[path[t]] if anew else stays[t] * same
        posteriors[range(4), path] += chance
        np.add.at(draws, np.array(path)[[True, *drawn]], chance)
        total += chance
    found = forward_backward(fits, priors, stays)
    for own, wanted in zip(found, (posteriors / total, draws / total, np.log(total)), strict=True):
        assert own == pytest.approx(wanted)


def test_vbx_recovers_its_own_model_and_drops_spare_talkers():
    rng = np.random.default_rng(0)
    between, truth = np.linspace(4, 1, 20), np.tile(np.repeat([0, 1, 2], 40), 3)
    rows = (rng.normal(size=(3, 20)) * np.sqrt(between))[truth] + rng.normal(size=(360, 20))
    start = np.eye(9)[np.arange(360) // 40]
    bounds = [vbx(rows, between, start, fb=2, iterations=count)[1] for count in (1, 2, 4, 40)]
    found = vbx(rows, between, start, fb=2)[0].argmax(axis=1)
    assert len(set(found)) == len(set(zip(found, truth, strict=True))) == 3
    assert bounds == sorted(bounds)
