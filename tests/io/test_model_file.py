import io
import json
import zipfile

import numpy as np
import pytest

from sre import SreError
from sre.gmm.mixture import Gmm
from sre.gmm.ubm import Ubm
from sre.io.model_file import HEADER, digest, is_model_file, load_model, save_model

GMM = Gmm(np.array([0.25, 0.75]), np.arange(6.0).reshape(3, 2).T, np.ones((2, 3), np.float16))


@pytest.fixture
def path(tmp_path):
    save_model(tmp_path / "gmm", GMM)
    return tmp_path / "gmm"


def rewrite(path, name, change, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path) as archive:
        members = {it: archive.read(it) for it in archive.namelist()}
    with zipfile.ZipFile(path, "w", compression) as archive:
        for it, content in members.items():
            archive.writestr(it, change(content) if it == name else content)


def test_a_model_comes_back_exactly_and_saves_to_the_same_bytes(path, tmp_path):
    loaded = load_model(path, Gmm)
    assert digest(loaded) == digest(GMM) != digest(Gmm(GMM.weights, GMM.means + 1, GMM.variances))
    assert loaded.variances.dtype == np.float16
    save_model(tmp_path / "again", loaded)
    assert (tmp_path / "again").read_bytes() == path.read_bytes()
    assert is_model_file(path) and not is_model_file(__file__)


def test_any_damage_is_reported_or_harmless(path):
    whole, reported = path.read_bytes(), 0
    places = range(0, len(whole), 3)
    flipped = [whole[:at] + bytes([whole[at] ^ 0x41]) + whole[at + 1 :] for at in places]
    for damaged in flipped + [whole[:at] for at in range(0, len(whole), 37)]:
        path.write_bytes(damaged)
        try:
            assert digest(load_model(path, Gmm)) == digest(GMM)
        except SreError as error:
            reported += str(path) in str(error)
    assert reported > len(places) / 2


def test_newer_files_ask_for_an_upgrade(path):
    rewrite(path, HEADER, lambda _: json.dumps({"format_version": 99, "layout": "new"}))
    with pytest.raises(SreError, match=r"newer format 99.*upgrade"):
        load_model(path, Gmm)


def test_another_kind_and_a_missing_file_say_so(path):
    with pytest.raises(SreError, match="holds a Gmm and not a Ubm"):
        load_model(path, Ubm)
    with pytest.raises(SreError, match="no such model file"):
        load_model(path.with_name("none"), Gmm)


def test_pickles_false_sizes_and_compression_are_refused(path):
    pickled, huge = io.BytesIO(), io.BytesIO()
    np.save(pickled, np.array([{}, {}]), allow_pickle=True)
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**12,)}
    np.lib.format.write_array_header_1_0(huge, header)
    for arguments in (
        ("0.npy", lambda _: pickled.getvalue()),
        ("0.npy", lambda _: huge.getvalue()),
        (None, None, zipfile.ZIP_DEFLATED),
    ):
        save_model(path, GMM)
        rewrite(path, *arguments)
        with pytest.raises(SreError, match="damaged"):
            load_model(path, Gmm)
