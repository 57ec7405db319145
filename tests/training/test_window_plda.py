import numpy as np

import sre
from sre.io.model_file import load_model, save_model
from sre.system.part import Part
from sre.training.window_plda import with_window_plda


def test_it_is_stored_and_changes_nothing_else(tiny, plain_model, tmp_path):
    plain = sre.load(plain_model).parts[0]
    save_model(tmp_path / "part", with_window_plda(plain, sre.read_data(tiny.train)))
    part = load_model(tmp_path / "part", Part)
    assert part.fingerprint == plain.fingerprint and plain.windows is None
    assert np.max(part.windows.backends["all"].between) > 1


def test_one_speaker_or_none_teaches_nothing(tiny, plain_model):
    plain = sre.load(plain_model).parts[0]
    cuts = sre.read_data(tiny.train)
    assert with_window_plda(plain, cuts[:4]) is plain
    assert with_window_plda(plain, sre.read_data(tiny.cut(0, 0))) is plain
