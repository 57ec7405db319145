import numpy as np
import pytest

import sre
from sre import SreError, Vectors
from sre.core.filed_rows import FiledRows
from sre.io.model_file import digest
from sre.training import stages
from sre.training.packed_frames import HEADER_ROWS, pack_frames, pick_frames, unpack_frames

RNG = np.random.default_rng(0)


def test_packed_frames_are_within_half_a_level_and_can_be_picked_singly():
    scales = np.float32([1, 1e-6, 1e30, 0, 300])
    cuts = [(RNG.normal(2, 1, (n, 5)) * scales).astype(np.float32) for n in (40, 1, 7)]
    packed = [pack_frames(cut) for cut in cuts]
    for cut, own in zip(cuts, packed, strict=True):
        assert own.nbytes == (HEADER_ROWS + len(cut)) * 5
        assert (abs(unpack_frames(own) - cut) <= np.ptp(cut, axis=0) / 509).all()
    starts = np.cumsum([0, *map(len, packed[:-1])])
    picked = pick_frames(np.vstack(packed), starts, np.array([2, 0]), np.array([6, 3]))
    expected = [unpack_frames(packed[2])[6], unpack_frames(packed[0])[3]]
    np.testing.assert_array_equal(picked, expected)


def test_filed_rows_are_picked_and_joined_as_an_array_is(tmp_path):
    array, paths = RNG.random((9, 3), np.float32), [tmp_path / "a", tmp_path / "b"]
    array[:4].tofile(paths[0]), array[4:].tofile(paths[1])
    filed = Vectors(list("abcdefghi"), FiledRows.of(paths, [4, 5], 3))
    joined = Vectors.concatenate([filed.take(np.array([8, 0, 8])), filed.take(slice(3, 5))])
    assert isinstance(joined.array, FiledRows)
    np.testing.assert_array_equal(joined.array, array[[8, 0, 8, 3, 4]])
    np.testing.assert_array_equal(filed.array[2:, 1:], array[2:, 1:])
    paths[1].write_bytes(b"")
    with pytest.raises(SreError, match="delete its folder"):
        np.asarray(joined.array)


def test_vectors_that_stay_on_disk_give_the_same_model(tiny, monkeypatch, tmp_path):
    options = {"config": tiny.plain, "backend": "cosine", "work": tmp_path}
    options["settings"] = {"ubm.components": 4, "ivector.rank": 4, "ivector.iterations": 0}
    in_memory = sre.train(tiny.train, **options)
    kept = {it.name.partition("-")[0] for it in tmp_path.iterdir()}
    assert kept == {"features", "ubm", "extractor", "vectors"}
    monkeypatch.setattr(stages, "LONGEST_IN_MEMORY", 0)
    assert in_memory.calibrator and digest(sre.train(tiny.train, **options)) == digest(in_memory)


def test_sparing_speakers_leaves_each_vector_with_its_cut(tiny, monkeypatch):
    found = []
    original = stages.vectors_stage
    monkeypatch.setattr(stages, "_not_calibrating", lambda it: np.arange(len(it.cuts)) % 3 > 0)
    monkeypatch.setattr(
        "sre.training.embedders.vectors_stage",
        lambda *given, **options: found.append(original(*given, **options)) or found[-1],
    )
    settings = {"ubm.components": 4, "ivector.rank": 4, "ivector.spare_speakers": True}
    system = sre.train(tiny.train, config=tiny.plain, settings=settings, until="backend")
    extracted = system.extract(tiny.train)
    assert found[0].ids == extracted.ids
    assert abs(found[0].array - extracted.array).max() < 0.05 * extracted.array.std()
