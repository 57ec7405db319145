import csv
import struct
import tracemalloc
from contextlib import suppress
from dataclasses import replace

import kaldi_native_io as kaldi
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from sre.core.errors import SreError
from sre.core.vectors import Vectors
from sre.io.data import read_data
from sre.io.kaldi.archive import read_archive, write_archive
from sre.io.vectors import read_vector_blocks, read_vectors, vector_writer, write_vectors

MATRIX = np.random.default_rng(0).normal(size=(40, 5)).astype(np.float32)
VECTORS = Vectors(
    ["a", "b", "c"],
    MATRIX[:3],
    {"speaker": np.array(["ann", "", "bob"])},
    {"duration": np.array([1.5, 2, np.nan])},
    "f00d",
)


def assert_same(found, expected):
    np.testing.assert_equal(vars(found), vars(expected))


@pytest.mark.parametrize("mode", ["ark", "ark,t"])
@pytest.mark.parametrize("kind", ["FloatMatrix", "DoubleMatrix", "FloatVector", "DoubleVector"])
def test_we_read_what_kaldi_writes(tmp_path, mode, kind):
    array = (MATRIX if "Matrix" in kind else MATRIX[0]).astype("f" if "Float" in kind else "d")
    with getattr(kaldi, f"{kind}Writer")(f"{mode},scp:{tmp_path}/a.ark,{tmp_path}/a.scp") as writer:
        writer.write("one", array)
        writer.write("two", -array)
    for name in ("a.ark", "a.scp"):
        found = dict(read_archive(tmp_path / name))
        np.testing.assert_allclose([found["one"], found["two"]], [array, -array], atol=1e-5)


def test_every_compression_in_one_archive(tmp_path):
    methods = ["kSpeechFeature", "kTwoByteAuto", "kOneByteAuto"]
    with kaldi.CompressedMatrixWriter(f"ark:{tmp_path}/a.ark") as writer:
        for method in methods:
            writer.write(method, MATRIX, getattr(kaldi.CompressionMethod, method))
    found = dict(read_archive(tmp_path / "a.ark"))
    assert list(found) == methods
    with kaldi.SequentialFloatMatrixReader(f"ark:{tmp_path}/a.ark") as reader:
        for key, expected in reader:
            assert found[key].dtype == np.float32
            np.testing.assert_allclose(found[key], expected, atol=2e-6)


@pytest.mark.parametrize(("kind", "array"), [("Matrix", MATRIX), ("Vector", MATRIX[0])])
def test_kaldi_reads_what_we_write(tmp_path, kind, array):
    write_archive(tmp_path / "a b.ark", [("é", array), ("x,y", array.astype(float))])
    for spec in (f"ark:{tmp_path}/a b.ark", f"scp:{tmp_path}/a b.scp"):
        with getattr(kaldi, f"SequentialFloat{kind}Reader")(spec) as reader:
            np.testing.assert_equal({k: v.copy() for k, v in reader}, {"é": array, "x,y": array})


def test_ranges_are_inclusive(tmp_path):
    write_archive(tmp_path / "a.ark", [("k", MATRIX)])
    scp = tmp_path / "b.scp"
    scp.write_text("a a.ark:2[3:5]\nb a.ark:2[0:1,2:4]\nc a.ark:2[:,0:0]\nd a.ark:2[38:41]\n")
    expected = {"a": MATRIX[3:6], "b": MATRIX[:2, 2:], "c": MATRIX[:, :1], "d": MATRIX[38:]}
    np.testing.assert_equal(dict(read_archive(scp)), expected)
    scp.write_text("a a.ark:2[0:99]\n")
    with pytest.raises(SreError, match="range 0:99"):
        dict(read_archive(scp))


@pytest.mark.parametrize(
    "entry",
    [
        b"\0BFM " + struct.pack("<bibi", 4, 2**31 - 1, 4, 2**31 - 1),
        b"\0BFV " + struct.pack("<bi", 4, -5),
        b"\0BCM " + struct.pack("<ffii", 0, 1, 2**30, 0),
        b"\0BXX ",
        b"[ 1 2",
        b"[\n 1 2\n 3 ]",
    ],
)
def test_a_damaged_archive_says_so(tmp_path, entry):
    (tmp_path / "a.ark").write_bytes(b"key " + entry)
    with pytest.raises(SreError, match=r"a\.ark is damaged"):
        read_data(tmp_path / "a.ark")


@pytest.mark.parametrize("suffix", [".ark", ".npz", ".csv", ".npy"])
def test_labels_quality_and_fingerprint_travel_along(tmp_path, suffix):
    write_vectors(tmp_path / f"v{suffix}", VECTORS)
    assert_same(read_data(tmp_path / f"v{suffix}"), VECTORS)


@pytest.mark.parametrize("suffix", [".ark", ".npz", ".csv", ".npy"])
@given(
    st.lists(st.text("aé01=-',;\".#e", min_size=1), min_size=1, max_size=4, unique=True),
    arrays(np.float32, (4, 4), elements=st.floats(-1e6, 1e6, width=32)),
    st.integers(1, 4),
)
def test_any_ids_and_values_round_trip(tmp_path_factory, suffix, ids, array, dimension):
    path = tmp_path_factory.mktemp("round") / f"v{suffix}"
    vectors = Vectors(ids, array[: len(ids), :dimension])
    write_vectors(path, vectors)
    assert_same(read_data(path), vectors)


def test_csv_ids_stay_text_in_a_spreadsheet(tmp_path):
    risky = ["=1+1", "@x", "-a", "007", "1e5", "3-4", "MAR1", "'quoted"]
    write_vectors(tmp_path / "v.csv", Vectors([*risky, "19-198-0001"], MATRIX[:9]))
    shown = [row[0] for row in csv.reader((tmp_path / "v.csv").read_text().splitlines())]
    assert shown == ["id", *(f"'{name}" for name in risky), "19-198-0001"]


def test_a_thinned_and_moved_scp_keeps_its_notes(tmp_path):
    write_vectors(tmp_path / "old" / "v.ark", VECTORS)
    scp = (tmp_path / "old").rename(tmp_path / "new") / "v.scp"
    scp.write_text("\n".join(scp.read_text().splitlines()[::-2]))
    assert_same(read_data(scp), VECTORS.take(np.array([2, 0])))


def test_notes_on_other_vectors_are_ignored(tmp_path):
    write_vectors(tmp_path / "v.ark", VECTORS)
    write_archive(tmp_path / "v.ark", zip(VECTORS.ids, MATRIX[3:6], strict=True))
    assert_same(read_vectors(tmp_path / "v.ark"), Vectors(VECTORS.ids, MATRIX[3:6]))


@pytest.mark.parametrize(
    "text",
    [
        "a,1.5,2,-3\nb,4,5e-1,6\n",
        "\ufeffId;x;y;z\r\n\r\na;1,5;2;-3;\r\nb;4;0,5;6;\r\n",
        ",0,1,2\na,1.5,2,-3\nb,4,.5,6",
        "x,y,z,Utterance\n1.5,2,-3,a\n4,0.5,6,b\n",
        'a,"1,5",2,-3\nb,4,"0,5",6\n',
        "a 1,5 2,0 -3\nb 4,0 0,5 6\n",
        "a 1.5 2 -3\nb  4 0.5 6\n",
        'id,vector\na,"[1.5, 2, -3]"\nb,"[4, 0.5, 6]"\n',
        "a  [ 1.5 2 -3 ]\r\nb  [ 4 0.5 6 ]\r\n",
    ],
)
def test_vectors_as_other_programs_save_them(tmp_path, text):
    (tmp_path / "v.txt").write_bytes(text.encode())
    assert_same(
        read_data(tmp_path / "v.txt"), Vectors(["a", "b"], np.array([[1.5, 2, -3], [4, 0.5, 6]]))
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,1,2\nb,1\n", "line 2"),
        ("a,1,x\nb,1,2\n", "line 1"),
        ("a,1,2\nb,1,nan\n", "NaN.* b"),
        ("a,1,2\na,1,3\n", "two different vectors have the id a"),
        ("0.5,1.5,2.5\n0.25,1.5,2.5\n", "ids"),
    ],
)
def test_faults_of_a_csv(tmp_path, text, message):
    (tmp_path / "v.csv").write_text(text)
    with pytest.raises(SreError, match=message):
        read_data(tmp_path / "v.csv")


def test_columns_of_text_are_labels(tmp_path):
    (tmp_path / "v.csv").write_text("Speaker,id,v0,v1,room\n,,(m),(m),\n7,a,1,2,hall\n8,b,3,4,\n")
    labels = {"speaker": np.array(["7", "8"]), "room": np.array(["hall", ""])}
    assert_same(
        read_data(tmp_path / "v.csv"), Vectors(["a", "b"], np.array([[1, 2], [3, 4]]), labels)
    )


def test_other_programs_npz_files_but_no_pickles(tmp_path):
    path, plain = tmp_path / "v.npz", Vectors(["a", "b"], MATRIX[:2])
    for contents in ({"a": MATRIX[0], "b": MATRIX[1]}, {"ids": [b"a", b"b"], "x": MATRIX[:2]}):
        np.savez_compressed(path, **contents)
        assert_same(read_data(path), plain)
    np.savez(path, ids=np.array(["a", "b"], object), vectors=MATRIX[:2])
    with pytest.raises(SreError, match=r"pickle.*list_of_strings"):
        read_data(path)


def test_the_challenges_files(tmp_path):
    rows = "a,10.5,1 2 3\nb,20,4 5 6\nc,30,7 8 9\n"
    for name in ("model", "test"):
        (tmp_path / f"{name}_ivectors.csv").write_text("ivectorid,duration_secs,values[3]\n" + rows)
    models = tmp_path / "target_speaker_models.csv"
    models.write_text("target_speaker_modelid,model_ivectorids[2]\nm1,c a\nm2,b a\n")
    test = read_data(tmp_path / "test_ivectors.csv")
    durations = {"duration": np.array([10.5, 20, 30])}
    assert_same(test, Vectors(list("abc"), np.arange(1, 10).reshape(3, 3), {}, durations))
    speakers = {"speaker": np.array(["m1", "m1", "m2", "m2"])}
    for path in (models, tmp_path / "model_ivectors.csv"):
        assert_same(read_data(path), replace(test.take(np.array([2, 0, 1, 0])), labels=speakers))


def test_a_failed_write_leaves_nothing(tmp_path):
    with pytest.raises(SreError, match="no spaces"):
        write_vectors(tmp_path / "v.ark", replace(VECTORS, ids=["a", "b c", "d"]))
    with pytest.raises(SreError, match=r"\.ark, \.npz, \.csv"):
        write_vectors(tmp_path / "v.mat", VECTORS)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["v.ark", "v.scp", "v.ark.json", "v.npz", "v.csv", "v.npy"])
@given(st.dictionaries(st.floats(0, 0.999), st.integers(0, 255), max_size=3), st.floats(0.5, 2))
def test_a_damaged_file_gives_vectors_or_a_message(tmp_path_factory, name, damage, kept):
    folder = tmp_path_factory.mktemp("damaged")
    write_vectors(folder / name.replace("scp", "ark").removesuffix(".json"), VECTORS)
    data = bytearray((folder / name).read_bytes())
    for place, byte in damage.items():
        data[int(place * len(data))] = byte
    (folder / name).write_bytes(data[: int(kept * len(data))])
    with suppress(SreError):
        assert np.isfinite(read_vectors(folder / name.removesuffix(".json")).array).all()


@pytest.mark.parametrize("suffix", [".ark", ".npz", ".csv", ".npy"])
def test_windows_are_written_and_read_in_blocks(tmp_path, suffix):
    starts = 14400 + 0.01 * np.arange(40)
    blocks = [
        Vectors([f"w{n}" for n in range(40)][rows], MATRIX[rows], labels, quality, "f00d")
        for rows, labels in [
            (slice(0), {}),
            (slice(9), {}),
            (slice(9, 10), {"speaker": np.array(["Zoë"])}),
            (slice(10, 40), {"speaker": np.full(30, "a-longer-name")}),
        ]
        for quality in [{"start": starts[rows], "end": starts[rows] + 1.5}]
    ]
    with vector_writer(path := tmp_path / f"v{suffix}") as write:
        for block in blocks:
            write(block)
        assert not path.exists()
    assert_same(read_vectors(path), Vectors.concatenate(blocks))
    found = list(read_vector_blocks(path, 16))
    assert list(map(len, found)) == [16, 16, 8]
    assert_same(Vectors.concatenate(found), Vectors.concatenate(blocks))
    if suffix in (".npy", ".npz"):
        loaded = np.load(path)
        np.testing.assert_equal(loaded if suffix == ".npy" else loaded["vectors"], MATRIX)


@pytest.mark.parametrize("suffix", [".ark", ".npz", ".npy"])
def test_blocks_take_less_memory_than_their_file(tmp_path, suffix, monkeypatch):
    monkeypatch.setattr("sre.io.vectors.writing.SPOOLED_BYTES", 2**16)
    array = np.ones((20, 5000), np.float32)
    tracemalloc.start()
    with vector_writer(path := tmp_path / f"v{suffix}") as write:
        for number in range(50):
            write(Vectors([f"{number}-{row}" for row in range(20)], array))
    count = sum(map(len, read_vector_blocks(path, 20)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 1000
    assert peak < path.stat().st_size / 4


def test_a_fault_in_a_late_block_is_found_first(tmp_path):
    write_archive(tmp_path / "v.ark", [("a", MATRIX[0]), ("b", MATRIX[1]), ("a", -MATRIX[0])])
    with pytest.raises(SreError, match="two different vectors have the id a"):
        next(read_vector_blocks(tmp_path / "v.ark", 1))
    with pytest.raises(SreError, match="different extractors"):  # noqa: SIM117
        with vector_writer(tmp_path / "mixed.npz") as write:
            write(VECTORS)
            write(replace(VECTORS, fingerprint="beef"))
    assert not (tmp_path / "mixed.npz").exists()


ABC = Vectors(["a", "b", "c"], np.array([[1.5, 2, -3], [4, 0.5, 6], [0.5, 0.5, 3]]))


@pytest.mark.parametrize(
    "last",
    ["Total,6,3,6", "TOTAL:,6.0,3.0,6.0\nAverage,2,1,2", "Sum,,,6", "Summe,6,3,6", "Grand Total"],
)
def test_a_row_of_totals_is_no_vector(tmp_path, last):
    (tmp_path / "v.csv").write_text(f"id,v0,v1,v2\na,1.5,2,-3\nb,4,.5,6\nc,.5,.5,3\n{last}\n")
    assert_same(read_vectors(tmp_path / "v.csv"), ABC)


def test_a_cut_may_be_called_total(tmp_path):
    path, vectors = tmp_path / "v.csv", replace(ABC, ids=["mean", "sum", "total"])
    write_vectors(path, vectors)
    assert_same(read_vectors(path), vectors)
    path.write_text(path.read_text().replace("'", ""))
    with pytest.raises(SreError, match="line 4: is total a vector or a summary"):
        read_vectors(path)


@pytest.mark.parametrize("name", ["v{}", "{}", "emb_{}", "x[{}]"])
@pytest.mark.parametrize("id_name", ["id", "name"])
@given(st.permutations(range(13)))
def test_columns_may_stand_in_any_order(tmp_path_factory, name, id_name, order):
    array = MATRIX.reshape(-1)[:33].reshape(3, 11)
    columns = [[name.format(at), *map(str, array[:, at])] for at in range(11)]
    columns += [[id_name, "a", "b", "c"], ["speaker", "7", "7", "8"]]
    path = tmp_path_factory.getbasetemp() / "shuffled.csv"
    path.write_text("\n".join(map(",".join, zip(*(columns[at] for at in order), strict=True))))
    labels = {"speaker": np.array(["7", "7", "8"])}
    assert_same(read_vectors(path), Vectors(["a", "b", "c"], array, labels))


def test_an_index_and_other_numbers_are_no_values(tmp_path):
    header = ",id,age,v0,v1,v2\n"
    (tmp_path / "v.csv").write_text(
        f"{header}0,a,31,1.5,2,-3\n1,b,40,4,.5,6\n{header}0,c,52,.5,.5,3\n"
    )
    ages = {"age": np.array(["31", "40", "52"])}
    assert_same(read_vectors(tmp_path / "v.csv"), replace(ABC, labels=ages))
