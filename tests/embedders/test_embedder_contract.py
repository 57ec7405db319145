"""What holds for every kind of embedder, and for one that gives only what it must."""

from pathlib import Path

import numpy as np
import pytest

import sre
from sre.core.errors import BadAudio
from sre.core.segment import Samples, Segment
from sre.datasets.synthetic import synthesise
from sre.embedders.base import Embedder
from sre.frontend.cut import Cut
from sre.system.extraction import extract_blocks, extract_vectors
from sre.system.part import Part
from sre.system.settings import read_settings
from sre.training.data import TrainingSet
from sre.training.embedders import Materials, training_vectors
from sre.training.workspace import open_workspace
from tests.embedders.onnx_networks import write_network

RELEASED = Path(__file__).parents[1] / "released"
ANN, BOB, HUSH = synthesise(1, 0, 0, 2), synthesise(2, 0, 0, 2), np.zeros(8000, "f4")
RING = (0.9 * np.sin(np.arange(16000) * 0.35)).astype("f4")


class Moments(Embedder, frozen=True):
    """Of the samples, at another rate than the i-vectors'. It refuses cuts of under a second."""

    rate, dimension = 16000, 2

    def embed(self, cut, spans=None):
        samples = cut.voice(self.rate)
        if len(samples) < self.rate:
            raise BadAudio("too short for moments")
        rows = np.full((1 if spans is None else len(spans), 2), np.nan, np.float32)
        for row, entry in zip(rows, [(0, np.inf)] if spans is None else spans, strict=True):
            edges = cut.timeline.spliced_times(np.reshape(entry, (-1, 2))) * self.rate
            own = np.concatenate([samples[a:b] for a, b in np.rint(edges).astype(int)])
            if len(own):
                row[:] = np.abs(own).mean(), own.std()
        return rows


def released(name, part=0):
    return lambda: sre.load(RELEASED / f"{name}.sre").parts[part].embedder


KINDS = {
    "ivector": released("plda"),
    "ipdf": released("svm"),
    "residual": released("fusion", 3),
    "kaldi": released("kaldi"),
    "least": Moments,
}
NETWORKS = "wespeaker", "nemo"


@pytest.fixture(params=[*KINDS, *NETWORKS])
def embedder(request, tmp_path):
    if request.param in NETWORKS:
        path = write_network(tmp_path / "a.onnx", request.param)
        return sre.load(f"{path}#{request.param},rate=8000").parts[0].embedder
    return KINDS[request.param]()


def segment(*pieces, name="cut"):
    return Segment(name, Samples(np.concatenate(pieces), 8000))


def cut(embedder, *pieces):
    return Cut(segment(*pieces), [embedder.rate])


def assert_close(actual, expected, share=1e-3):
    assert np.linalg.norm(actual - expected) <= share * np.linalg.norm(expected)


def test_a_batch_and_a_span_over_everything_give_the_vector_of_the_cut(embedder):
    cuts, batch = [cut(embedder, it) for it in (ANN, BOB)], embedder.batch(3)
    alone = np.concatenate([embedder.embed(it) for it in cuts])
    assert alone.shape == (2, embedder.dimension) and alone.dtype == np.float32
    for it in cuts:
        batch.add(it)
    assert_close(batch.vectors(), alone)
    assert_close(embedder.embed(cuts[0], np.array([[0, 2.0]])), alone[:1])


def test_spans_pool_and_do_not_depend_on_each_other(embedder):
    both = cut(embedder, ANN, BOB)
    rows = embedder.embed(both, [[0, 2], [2, 4], [[0, 1], [1, 2]], [9, 10]])
    assert_close(rows[2], rows[0], 0.02)
    assert_close(embedder.embed(both, [[2, 4]])[0], rows[1])
    assert not np.allclose(rows[0], rows[1], rtol=0.02)
    assert np.isnan(rows[3]).all()


def test_what_lies_outside_the_voice_is_not_heard_and_times_are_kept(embedder):
    plain, ringing = cut(embedder, ANN, BOB), cut(embedder, RING, ANN, RING, BOB)
    ringing.keep(np.array([[2, 4], [6, 8]]))
    assert_close(embedder.embed(ringing), embedder.embed(plain), 0.02)
    rows = embedder.embed(ringing, [[1, 5], [6, 8], [4.5, 5.5]])
    assert_close(rows[:2], embedder.embed(plain, [[0, 2], [2, 4]]), 0.02)
    assert np.isnan(rows[2]).all()
    with pytest.raises(BadAudio, match="no speech"):
        cut(embedder, RING).keep(np.empty((0, 2)))


def test_a_cut_that_one_part_refuses_is_left_out_of_all():
    system = sre.load(RELEASED / "plda.sre")
    parts = [system.parts[0], Part("moments", Moments(), None, "moments")]
    sounds = [ANN, BOB[:6000], HUSH, BOB] * 5
    segments = [segment(it, name=f"cut{n}") for n, it in enumerate(sounds)]
    whole = extract_vectors(system.speech, parts, segments)
    assert whole.good.tolist() == [True, False, False, True] * 5
    assert whole.faults[:2] == ["cut1: too short for moments", "cut2: silent"]
    assert_close(whole.vectors[0].array[:2], system.extract(segments[:4:3]).array)
    blocks = list(extract_blocks(system.speech, parts, segments))
    for at, expected in enumerate(whole.vectors):
        joined = sre.Vectors.concatenate([block.vectors[at] for block in blocks])
        assert len(blocks) > 1 and joined.ids == expected.ids
        np.testing.assert_array_equal(joined.array, expected.array)
        np.testing.assert_array_equal(joined.quality["snr"], expected.quality["snr"])


def test_training_vectors_of_any_embedder_cover_the_same_copies(tmp_path):
    system = sre.load(RELEASED / "plda.sre")
    (tmp_path / "a.toml").write_text(
        '[[augment.copies]]\nname = "noisy"\neffects = [{ effect = "noise", snr = 15 }]\n'
        "[parts.narrow]\n[parts.wide]\nfrontend.rate = 16000"
    )
    settings = read_settings(tmp_path / "a.toml")
    data = TrainingSet([segment(ANN, name="a"), segment(BOB, name="b")], settings, system.speech)
    parts = [system.parts[0], *[Part("moments", Moments(), None, "moments")] * 2]
    with open_workspace(tmp_path / "work") as workspace:
        materials = Materials({"backend": data}, workspace, [parts[0].frontend])
        stored, extracted, reused = (
            training_vectors(it, settings.first_part, materials, "backend") for it in parts
        )
    assert stored.ids == extracted.ids == ["a", "b", "a-noisy", "b-noisy"]
    np.testing.assert_array_equal(stored.quality["snr"], reused.quality["snr"])
    np.testing.assert_array_equal(extracted.array, reused.array)
    narrow, wide = (data.read(data.planned[2]).voice(rate) for rate in (8000, 16000))
    assert np.corrcoef(narrow, wide[::2])[0, 1] > 0.95
