import struct
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sre.core.errors import SreError
from sre.io.kaldi import model as kaldi_model
from tests.io.kaldi_models import OFFSET, KaldiSystem, Packed, serialise

READERS = {
    "final.dubm": kaldi_model.read_ubm,
    "final.ubm": kaldi_model.read_ubm,
    "final.ie": kaldi_model.read_extractor,
    "whole.plda": kaldi_model.read_plda,
    "mean.vec": kaldi_model.read_vector,
    "linear.mat": kaldi_model.read_matrix,
}
FILES = KaldiSystem(components=2, features=2, rank=3, reduced=2).files()
sizes = st.integers(1, 4)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("kaldi")


def read(folder, name, content):
    (folder / name).write_bytes(content)
    return READERS[name](folder / name)


@given(seed=st.integers(0, 99), components=sizes, features=sizes, rank=sizes, binary=st.booleans())
def test_any_shape_is_read_back(folder, seed, components, features, rank, binary):
    system = KaldiSystem(seed, components, features, rank, reduced=rank + 1)
    system.write(folder, binary=binary)
    diagonal, full, extractor, plda, mean, lda = (
        reader(folder / name) for name, reader in READERS.items()
    )
    assert diagonal.whiteners is None
    pairs = [
        *((ubm.weights, system.weights) for ubm in (diagonal, full)),
        *((ubm.means, system.means) for ubm in (diagonal, full)),
        *((ubm.variances, system.variances) for ubm in (diagonal, full)),
        (np.linalg.inv(full.whiteners.mT @ full.whiteners), system.covariances),
        (np.linalg.inv(extractor.whiteners.mT @ extractor.whiteners), system.residuals),
        (extractor.loadings, system.projections),
        (extractor.means, OFFSET * system.projections[:, :, 0]),
        *zip((plda.mean, plda.transform, plda.between), system.plda[rank], strict=True),
        (mean, system.centre),
        (lda, system.lda[:, :rank]),
    ]
    for found, expected in pairs:
        assert np.shape(found) == expected.shape
        np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("name", READERS)
class TestDamage:
    def test_every_truncation_is_refused(self, folder, name, binary):
        content = serialise(*FILES[name], binary=binary)
        for length in range(len(content) - 1):  # the last byte may be a space
            with pytest.raises(SreError, match=name):
                read(folder, name, content[:length])

    @given(at=st.integers(0, 999), removed=st.integers(0, 8), patch=st.binary(max_size=8))
    def test_any_change_gives_a_result_or_one_line(self, folder, name, binary, at, removed, patch):
        content = bytearray(serialise(*FILES[name], binary=binary))
        at %= len(content)
        content[at : at + removed] = patch
        try:
            result = read(folder, name, content)
        except SreError as error:
            assert name in str(error) and str(error).isprintable()
        else:
            arrays = [result] if isinstance(result, np.ndarray) else vars(result).values()
            assert all(np.isfinite(array).all() for array in arrays if array is not None)

    def test_another_kind_of_file_is_refused(self, folder, name, binary):
        for other in READERS:
            if READERS[other] is not READERS[name] and (binary or other != "mean.vec"):
                with pytest.raises(SreError, match="is not a Kaldi"):
                    read(folder, name, serialise(*FILES[other], binary=binary))


@pytest.mark.parametrize("shape", [(2**31 - 1, 2**31 - 1), (-1, 3), (2**31 - 1, 0)])
def test_a_claimed_size_is_checked_first(folder, shape):
    with pytest.raises(SreError, match=r"stops early|no valid size"):
        read(folder, "linear.mat", b"\0BDM " + struct.pack("<bibi", 4, shape[0], 4, shape[1]))


@pytest.mark.parametrize(
    ("name", "place", "item", "message"),
    [
        ("final.ie", 2, np.ones((2, 3)), "--use-weights=true"),
        ("final.ie", 6, 2**31 - 1, "damaged"),
        ("final.ie", 7, np.ones((2, 4)), "differ in size"),
        ("final.ie", 10, Packed(-np.eye(2)), "not positive definite"),
        ("final.ubm", 8, Packed(np.eye(3)), "not 2 by 2"),
        ("final.dubm", 4, np.ones(3), "one positive weight"),
        ("final.dubm", 8, np.zeros((2, 2)), "one positive variance"),
        ("whole.plda", 3, -np.ones(3), "negative variance"),
        ("mean.vec", 0, np.array([1, np.nan]), "NaN"),
    ],
)
def test_impossible_contents_are_named(folder, name, place, item, message):
    items = [*FILES[name][:place], item, *FILES[name][place + 1 :]]
    with pytest.raises(SreError, match=message):
        read(folder, name, serialise(*items))


def test_a_text_model_saved_on_windows_is_the_same(folder):
    content = serialise(*FILES["final.ubm"], binary=False)
    saved = read(folder, "final.ubm", b"\xef\xbb\xbf" + content.replace(b"\n", b"\r\n"))
    np.testing.assert_array_equal(saved.means, read(folder, "final.ubm", content).means)


def test_options_as_people_write_them(folder):
    text = "\ufeff# telephone\r\n--num-ceps=20 # more than usual\r\n\r\n  --use-energy\r\n--a = 1"
    (folder / "mfcc.conf").write_text(text, encoding="utf-8")
    options = kaldi_model.read_options(folder / "mfcc.conf")
    assert options == {"num-ceps": "20", "use-energy": "", "a": "1"}


@pytest.mark.parametrize("line", ["num-ceps=20", "--num-ceps 20", "--a=1 --b=2"])
def test_a_bad_option_line_is_named(folder, line):
    (folder / "mfcc.conf").write_text(f"--dither=0\n{line}\n")
    with pytest.raises(SreError, match=r"mfcc\.conf, line 2"):
        kaldi_model.read_options(folder / "mfcc.conf")


@given(st.binary(max_size=40) | st.text("-=# \na1").map(str.encode))
def test_any_option_file_gives_options_or_an_error(folder, content):
    (folder / "any.conf").write_bytes(content)
    with suppress(SreError):
        assert not any("#" in name for name in kaldi_model.read_options(folder / "any.conf"))
