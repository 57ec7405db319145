import pickle
import zipfile

import numpy as np
import pytest
import safetensors.numpy

from sre.core.errors import SreError
from sre.io.data import read_data
from sre.io.vectors import read_vector_blocks, read_vectors

MATRIX = np.array([[1.5, 2, -3, 0], [4, 0.5, 6, 1], [0.5, 0.5, 3, 2]], np.float32)


def check(path, ids=("a", "b", "c"), **labels):
    vectors = read_data(path)
    assert vectors.ids == list(ids)
    assert vectors.array.dtype == np.float32
    np.testing.assert_equal(vectors.array, MATRIX[: len(ids)])
    assert {name: it.tolist() for name, it in vectors.labels.items()} == labels
    assert next(read_vector_blocks(path, 2)).ids == list(ids[:2])


@pytest.mark.parametrize(
    "array",
    [MATRIX, MATRIX[:, None], MATRIX[None], MATRIX.astype(">f8"), np.asfortranarray(MATRIX, "f2")],
)
def test_an_npy_of_any_layout(tmp_path, array):
    np.save(tmp_path / "v.npy", array)
    (tmp_path / "v.txt").write_text("a\nb\nc\n")
    check(tmp_path / "v.npy")


@pytest.mark.parametrize(
    ("name", "text", "labels"),
    [
        ("ids.txt", "\ufeffa.wav\r\nb.wav\r\n\r\nc.wav", {}),
        ("v.ids", "a 1\nb 1\nc 2\n", {"speaker": ["1", "1", "2"]}),
        ("v.csv", "speaker,path\nx,a.wav\nx,b.wav\ny,c.wav\n", {"speaker": ["x", "x", "y"]}),
    ],
)
def test_lists_of_ids(tmp_path, name, text, labels):
    np.save(tmp_path / "v.npy", MATRIX)
    with pytest.raises(SreError, match=r"no ids: list them in .*v\.ids"):
        read_data(tmp_path / "v.npy")
    (tmp_path / name).write_text(text, encoding="utf-8")
    check(tmp_path / "v.npy", **labels)
    np.save(tmp_path / "v.npy", MATRIX[:2])
    with pytest.raises(SreError, match=r"3 ids .* 2 vectors"):
        read_data(tmp_path / "v.npy")


def test_a_folder_of_npy_files(tmp_path):
    names = ["ann/1.wav.npy", "ann/2.npy", "bob/1.npy"]
    for name, row, shape in zip(names, MATRIX, [(1, 1, 4), (4,), (1, 4)], strict=True):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        np.save(tmp_path / name, row.reshape(shape))
    check(tmp_path, ["ann/1", "ann/2", "bob/1"], speaker=["ann", "ann", "bob"])
    check(tmp_path / "ann" / "1.wav.npy", ["1"])
    np.save(tmp_path / "bob" / "2.npy", MATRIX)
    with pytest.raises(SreError, match=r"bob/2 has the shape \(3, 4\)"):
        read_data(tmp_path)


def test_safetensors(tmp_path):
    path = tmp_path / "v.safetensors"
    each = dict(zip("abc", MATRIX[:, None, None].astype("f2"), strict=True))
    safetensors.numpy.save_file(each, path, {"format": "pt"})
    check(path)
    (tmp_path / "v.ids").write_text("a\nb\nc\n")
    safetensors.numpy.save_file({"embeddings": MATRIX}, path)
    check(path)
    header = b'{"x":{"dtype":"BF16","shape":[3,4],"data_offsets":[0,24]}}'
    whole = len(header).to_bytes(8, "little") + header + MATRIX.view("u2")[:, 1::2].tobytes()
    path.write_bytes(whole)
    check(path)
    path.write_bytes(whole[:-2])
    with pytest.raises(SreError, match="truncated"):
        read_data(path)


@pytest.mark.parametrize("matrix", ["vectors", "embeddings"])
@pytest.mark.parametrize("name", ["speakers", "speaker", "spk_ids", "Speakers"])
@pytest.mark.parametrize(
    "speakers", [["7", "7", "8"], [7, 7, 8], [7.0, 7.0, 8.0], [b"7", b"7", b"8"]]
)
def test_an_npz_keeps_its_speakers(tmp_path, matrix, name, speakers):
    arrays = {matrix: MATRIX, name: speakers, "room": ["x", "y", "z"], "durations": [1, 2, 3.5]}
    np.savez(tmp_path / "v.npz", ids=["a", "b", "c"], **arrays)
    check(tmp_path / "v.npz", speaker=["7", "7", "8"], room=["x", "y", "z"])
    assert read_vectors(tmp_path / "v.npz").quality["duration"].tolist() == [1, 2, 3.5]


def test_speakers_that_do_not_fit_are_refused(tmp_path):
    np.savez(tmp_path / "v.npz", ids=["a", "b", "c"], vectors=MATRIX, speakers=["x", "y"])
    with pytest.raises(SreError, match="speakers must have an item for each of 3"):
        read_data(tmp_path / "v.npz")


def test_pickles_get_a_way_to_convert_them(tmp_path):
    np.save(tmp_path / "v.npy", {"a": MATRIX[0]})
    for protocol in range(2, 6):
        (tmp_path / f"{protocol}.pkl").write_bytes(pickle.dumps({"a": MATRIX[0]}, protocol))
    with zipfile.ZipFile(tmp_path / "v.pt", "w") as file:
        file.writestr("v/data.pkl", pickle.dumps({}))
    for path in tmp_path.iterdir():
        with pytest.raises(SreError, match=r"is a pickle.*numpy\.savez"):
            read_data(path)
