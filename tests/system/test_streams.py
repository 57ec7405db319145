import gzip
import json
import shutil
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

import sre
from sre import BadCuts, SreError, Trials, Vectors
from sre.core import parallel, scratch
from sre.core.linalg import unit_rows
from sre.io.tables.scores import FORMATS
from sre.system import extraction, recognition, sources, trial_scores
from tests.backends.population import enroll_and_test, sample, without

ENROLL, TEST = enroll_and_test(12)
SETTINGS = {
    "plda": {},
    "as-norm": {"normalisation.method": "as", "normalisation.top": 20},
    "gender": {"backend.gender_dependent": True},
    "multiclass": {"backend.plda.mmi": "multiclass"},
    "known": {"known_speakers.out_of_set": 0.3},
}


@pytest.fixture
def small_blocks(monkeypatch):
    """Call it to make every block a few cuts, and to send all vectors through scratch files."""

    def shrink():
        monkeypatch.setattr(trial_scores, "MODEL_NUMBERS", 100)
        monkeypatch.setattr(trial_scores, "TEST_NUMBERS", 100)
        monkeypatch.setattr(recognition, "TESTS_AT_ONCE", 5)
        monkeypatch.setattr(sources, "FILE_ROWS", 7)
        monkeypatch.setattr(sources, "LARGE_FILE", 0)
        monkeypatch.setattr(sources, "LARGE_INDEX", 0)
        monkeypatch.setattr(scratch, "BYTES_IN_MEMORY", 1)

    return shrink


@pytest.fixture(scope="module")
def system(fused_model):
    return sre.load(fused_model)


@pytest.mark.parametrize("name", SETTINGS)
def test_scores_do_not_depend_on_the_blocks(name, small_blocks, tmp_path):
    system = sre.train(sample(60, 4), settings=SETTINGS[name])
    random, models = np.random.default_rng(0), sorted(set(ENROLL.label("speaker").tolist()))
    names = random.permutation([*models, *ENROLL.ids[::4]]).tolist()
    pairs = random.integers(len(names), size=90), random.integers(len(TEST), size=90)
    lists = None, Trials(names, TEST.ids, pairs), Trials(names, TEST.ids[::-2])
    whole = [system.score(ENROLL, TEST, trials).values for trials in lists]
    answers = system.identify(ENROLL, TEST)

    small_blocks()
    sre.write_vectors(enroll := tmp_path / "enroll.npz", ENROLL)
    sre.write_vectors(tmp_path / "test.ark", TEST)
    for trials, expected in zip(lists, whole, strict=True):
        scores = system.score(enroll, tmp_path / "test.scp", trials)
        np.testing.assert_allclose(scores.values, expected, atol=1e-3)
    blocks = list(system.score_blocks(enroll, TEST, most=5 * len(TEST)))
    assert [it.trials.models for it in blocks] == [models[:5], models[5:10], models[10:]]
    np.testing.assert_allclose(np.concatenate([it.values for it in blocks]), whole[0], atol=1e-3)
    for answer, expected in zip(
        system.identify(enroll, tmp_path / "test.ark"), answers, strict=True
    ):
        assert (answer.test, answer.speaker) == (expected.test, expected.speaker)


@pytest.mark.parametrize("form", FORMATS)
def test_blocks_of_scores_make_the_same_file(system, form, tmp_path):
    blocks = list(system.score_blocks(ENROLL, TEST, backend="cosine", most=5 * len(TEST)))
    trials = Trials([name for it in blocks for name in it.trials.models], TEST.ids)
    whole = sre.Scores(trials, np.concatenate([it.values for it in blocks]))
    sre.write_scores(tmp_path / "whole", whole, form)
    sre.write_score_blocks(tmp_path / "blocks.gz", blocks, form)
    unpacked = gzip.decompress((tmp_path / "blocks.gz").read_bytes())
    assert len(blocks) == 3 and unpacked == (tmp_path / "whole").read_bytes()


def test_audio_on_both_sides_is_extracted_once(system, tiny, small_blocks, monkeypatch):
    ids = [cut.id for cut in sre.read_data(tiny.test)]
    trials = Trials(ids, ids, (np.arange(12), np.arange(12)[::-1]))
    vectors = system.extract(tiny.test, part="all")
    expected = system.score(vectors, vectors, trials).values
    small_blocks()
    heard, extract = [], extraction._extract
    monkeypatch.setattr(extraction, "_extract", lambda *it: heard.extend(it[-1]) or extract(*it))
    np.testing.assert_allclose(
        system.score(tiny.test, tiny.test, trials).values, expected, atol=5e-3
    )
    assert len(heard) == 12


def test_a_sparse_list_over_one_large_file_holds_neither_side(tmp_path, monkeypatch):
    random, count = np.random.default_rng(0), 4000
    ids, array = list(map(str, range(count))), random.normal(size=(count, 2000)).astype("f")
    sre.write_vectors(path := tmp_path / "all.npz", Vectors(ids, array))
    pairs = tuple(random.integers(count, size=(2, 3 * count)))
    for module, name in (sources, "LARGE_FILE"), (scratch, "BYTES_IN_MEMORY"):
        monkeypatch.setattr(module, name, 1 << 20)
    for name in "MODEL_NUMBERS", "TEST_NUMBERS":
        monkeypatch.setattr(trial_scores, name, 1 << 18)
    monkeypatch.setattr(sources, "FILE_ROWS", 100)
    system = sre.train(sample(20, 3), settings={"calibration.method": "none"})
    tracemalloc.start()
    scores = system.score(path, path, Trials(ids, ids, pairs), backend="cosine", jobs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < array.nbytes / 2
    rows = unit_rows(array)
    np.testing.assert_allclose(
        scores.values[:99], np.vecdot(*(rows[it[:99]] for it in pairs)), atol=1e-5
    )


def test_answers_come_before_the_later_tests_are_read(system, tiny, monkeypatch):
    enrolled, heard, extract = system.extract(tiny.enroll, part="all"), [], extraction._extract
    monkeypatch.setattr(extraction, "_extract", lambda *it: heard.extend(it[-1]) or extract(*it))
    outside = parallel._threads.get()
    for blocks in (
        system.identify_each(enrolled, tiny.test, jobs=1),
        system.extract_blocks(tiny.test, jobs=1),
    ):
        heard.clear()
        next(blocks)
        assert 0 < len(heard) < 12 and parallel._threads.get() is outside
        blocks.close()


def test_a_cut_that_enrols_two_models_gets_one_vector(system, tiny):
    cuts = sre.read_data(tiny.test)
    vectors = system.extract([*cuts, replace(cuts[0], labels={"speaker": "other"})])
    assert vectors.label("speaker")[[0, -1]].tolist() == ["speaker100", "other"]
    np.testing.assert_allclose(vectors.array[0], vectors.array[-1], atol=1e-5)  # in other batches


def test_bad_cuts_fail_a_stream_after_its_last_block(cli, system, tiny, fused_model, tmp_path):
    tests = shutil.copytree(tiny.test, tmp_path / "test")
    min(tests.rglob("*.wav")).write_bytes(b"RIFF")
    answers = []
    with pytest.raises(BadCuts, match="the rest is done"):
        answers.extend(system.identify_each(tiny.enroll, tests))
    assert len(answers) == 11
    printed = cli("identify", tiny.enroll, tests, "--json", "--model", fused_model, status=2).out
    assert [it["test"] for it in json.loads(printed)] == [it.test for it in answers]
    for command in ("extract", tests), ("score", tiny.enroll, tests):
        out = tmp_path / f"{command[0]}.csv"
        cli(*command, "--out", out, "--model", fused_model, status=2)
        assert len(out.read_text().splitlines()) == (12 if command[0] == "extract" else 66)
    cli("extract", min(tests.rglob("*.wav")), "--out", tmp_path / "no.ark", status=2)
    assert not list(tmp_path.glob("no.*"))


def test_a_warning_is_given_once_for_all_the_blocks(system, tiny, small_blocks, caplog):
    enroll, test = (replace(system.extract(it), quality={}) for it in (tiny.enroll, tiny.test))
    small_blocks()
    system.score(enroll, test)
    assert caplog.text.count("alone") == caplog.text.count("duration is unknown") == 1


def test_several_test_arguments(cli, tiny, fused_model, tmp_path):
    tests = tiny.cut(0, 1, 0), tiny.cut(1, 1, 1)
    lines = cli("identify", tiny.enroll, *tests, "--model", fused_model).out.splitlines()
    assert [line.split()[0] for line in lines] == ["cut0", "cut1"]
    cli("score", tiny.enroll, *tests, "--model", fused_model, "--out", tmp_path / "scores")
    assert sre.read_scores(tmp_path / "scores").trials.tests == ["cut0", "cut1"]


class TestUntrained:
    cuts, cohort = without(ENROLL, "speaker"), sample(50, 1)

    def cosines(self, first, second):
        return unit_rows(first.array) @ unit_rows(second.array).T

    def test_a_cosine_needs_no_model_of_the_vectors(self, cli, tmp_path):
        for name, vectors in ("a.npz", self.cuts), ("b.ark", TEST), ("c.csv", self.cohort):
            sre.write_vectors(tmp_path / name, vectors)
        score = "score", tmp_path / "a.npz", tmp_path / "b.ark", "--out", tmp_path / "scores"
        order, raw = np.argsort(self.cuts.ids), self.cosines(self.cuts, TEST)
        assert "not likelihood ratios" in cli(*score, "--backend", "cosine").err
        np.testing.assert_allclose(sre.read_scores(score[-1]).values, raw[order].ravel(), atol=1e-4)

        cli(*score, "--backend", "cosine", "--cohort", tmp_path / "c.csv", "--cohort-top", 10)
        z, t = (np.sort(self.cosines(it, self.cohort))[:, -10:] for it in (self.cuts, TEST))
        by_model = (raw - z.mean(axis=1, keepdims=True)) / z.std(axis=1, keepdims=True)
        expected = (by_model + (raw - t.mean(axis=1)) / t.std(axis=1)) / 2
        np.testing.assert_allclose(
            sre.read_scores(score[-1]).values, expected[order].ravel(), atol=2e-3
        )

    def test_audio_gives_the_cosine_of_its_extracted_vectors(self, system, tiny):
        enroll, test = system.extract(tiny.enroll), system.extract(tiny.test)
        expected = system.score(enroll, test, backend="cosine", cohort=system.extract(tiny.enroll))
        for first in tiny.enroll, system.extract(tiny.enroll, part="all"):
            scores = system.score(first, tiny.test, backend="cosine", cohort=tiny.enroll)
            np.testing.assert_allclose(scores.values, expected.values, atol=5e-3)

    def test_a_cohort_normalises_a_trained_back_end_and_voids_its_calibration(self):
        training, settings = sample(60, 4), {"calibration.method": "none"}
        scores = sre.train(training).score(ENROLL, TEST, cohort=training)
        built_in = sre.train(training, settings=settings | {"normalisation.method": "as"})
        assert not scores.calibrated
        np.testing.assert_allclose(scores.values, built_in.score(ENROLL, TEST).values, atol=1e-3)

    def test_what_cannot_be_compared(self, system):
        with pytest.raises(SreError, match="dimension 11 and 12"):
            system.score(ENROLL, TEST.with_array(TEST.array[:, 1:]), backend="cosine")
        with pytest.raises(SreError, match="another extractor"):
            system.score(*(replace(TEST, fingerprint=it) for it in "ab"), backend="cosine")
        with pytest.raises(SreError, match="only the cosine"):
            system.score(ENROLL, TEST, backend="plda")
        with pytest.raises(SreError, match="can be neutral"):
            system.score(ENROLL, TEST, backend="cosine", on_bad="neutral")
