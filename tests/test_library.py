"""The examples of docs/library.md, run from the page, and the library's building blocks."""

import doctest
import pickle
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import sre
from sre import blocks
from sre.datasets.synthetic import synthesise
from tests.manual import ROOT, code_blocks, run_python, text_of

PLDA = ROOT / "tests/released/plda.sre"


def example(heading, most_lines=5, **given):
    """Runs the first Python under a heading, and gives its variables."""
    code = code_blocks(text_of("docs/library.md").split(f"# {heading}")[1], "python")[0]
    assert len(code.splitlines()) <= most_lines
    return run_python([code], **given)


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def cuts(tiny):
    return sre.read_data(tiny.train)


def files_and_speakers(cuts):
    return [it.audio for it in cuts], [it.labels["speaker"] for it in cuts]


def voices(speakers, each, seed=0):
    random, owners = np.random.default_rng(seed), np.repeat(np.arange(speakers), each)
    return 2 * random.normal(size=(speakers, 12))[owners] + random.normal(
        size=(len(owners), 12)
    ), owners


def test_an_upload_is_checked_against_a_named_speaker(tiny):
    for number in (0, 1):
        shutil.copy(tiny.cut(0, 0, number), f"ann{number + 1}.wav")
    ann, other = (
        example("Check an upload", upload=tiny.cut(speaker, 1).read_bytes())["verdict"]
        for speaker in (0, 1)
    )
    assert ann.same_speaker and ann.llr > other.llr


def test_scikit_learn_tells_a_trait_of_new_voices(cuts):
    files, speakers = files_and_speakers(cuts[::4])
    pitches = [int(name[-1]) % 2 for name in speakers]
    found = example("Recognise emotions", files=files, emotions=pitches, speakers=speakers)
    assert found["accuracy"].mean() > 0.7


def test_a_table_comes_from_a_folder_of_embeddings():
    for seed, folder in enumerate(("cohort", "embeddings")):
        vectors, owners = voices(10, 3, seed)
        Path(folder).mkdir()
        for at, vector in enumerate(vectors):
            np.save(f"{folder}/u{at}.npy", vector)
    pairs = [(a, b) for a in range(30) for b in range(a)]
    Path("key.txt").write_text(
        "".join(f"{int(owners[a] == owners[b])} u{a} u{b}\n" for a, b in pairs)
    )
    plain = example("Make a paper's table")["plain"]
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    assert plain.values == pytest.approx([units[a] @ units[b] for a, b in pairs], abs=1e-5)
    rows = re.findall(r"^(Cosine|AS-norm) & (\d+)\.\d+\\%", Path("table.tex").read_text(), re.M)
    assert [name for name, eer in rows if int(eer) < 15] == ["Cosine", "AS-norm"]


def test_features_and_vectors_in_memory_train_systems():
    array, speakers = voices(20, 6)
    matrices = list(array[:, None] + np.random.default_rng(1).normal(0, 3, (120, 80, 12)))
    ids = [f"u{at}" for at in range(120)]
    found = example("Train on features", matrices=matrices, array=array, ids=ids, speakers=speakers)
    for name, data in {"on_features": matrices, "on_vectors": sre.Vectors(ids, array)}.items():
        scores = found[name].score(data, data)
        models, tests = (
            speakers[[int(re.sub(r"\D", "", it)) for it in side]]
            for side in (scores.trials.models, scores.trials.tests)
        )
        assert sre.evaluate(scores.values, models[:, None] == tests).eer < 0.2


def test_the_blocks_give_the_commands_vectors_and_scores(cli, cuts, tiny):
    files, speakers = files_and_speakers(cuts)
    recordings = [soundfile.read(it) for it in files]
    found = example("An i-vector system", 11, recordings=recordings, speakers=speakers)
    cli("extract", tiny.train, "--model", "mine.sre", "--out", "v.npz")
    np.testing.assert_allclose(sre.read_vectors("v.npz").array, found["vectors"], atol=2e-3)
    scores = sre.load("mine.sre").score(recordings[0], "v.npz").values
    np.testing.assert_allclose(scores, found["scores"][0], atol=0.05)
    assert sre.evaluate(scores[1:], np.equal(speakers, speakers[0])[1:]).eer < 0.3


def test_a_trained_models_own_blocks_give_its_vectors():
    system, samples = sre.load(PLDA), synthesise(1, 0, 0, 2, 16000)
    own = system.parts[0].embedder
    stats = blocks.statistics(own.ubm, [blocks.features(samples, 16000, own.frontend)])
    expected = system.extract((samples, 16000)).array
    np.testing.assert_allclose(blocks.ivectors(own.extractor, stats), expected, atol=1e-4)


def test_speech_is_found_in_its_place():
    samples = np.concatenate([np.zeros(16000), synthesise(1, 0, 0, 3), np.zeros(16000)])
    regions = blocks.find_speech(samples, 8000)
    assert 1.7 < regions.min() < 2.6 and 4.4 < regions.max() < 5.3


@pytest.mark.parametrize("name", ["cosine", "plda", "mvdr", "lcmv", "svm", "graph"])
def test_every_back_end_takes_arrays(name):
    backend, (vectors, owners) = blocks.train_backend(name, *voices(60, 4)), voices(12, 4, seed=1)
    scores = blocks.score(backend, vectors[::2], vectors[1::2], owners[::2])
    assert sre.evaluate(scores, np.arange(12)[:, None] == owners[1::2]).eer < 0.2


def test_calibration_fuses_a_leading_axis():
    targets = np.arange(6000).reshape(60, 100) % 2 == 0
    scores = np.random.default_rng(0).normal(2.0 * targets, size=(2, 60, 100))
    calibrator = blocks.train_calibration(scores, targets)
    assert blocks.calibrate(calibrator, scores).shape == targets.shape
    assert blocks.calibrate(calibrator, [[1, 2], [1, 1]]) == pytest.approx([0, 2], abs=0.3)


def test_the_blocks_refuse_what_does_not_fit():
    own, frames = sre.load(PLDA).parts[0].embedder, np.ones((50, 3))
    stats = blocks.Stats(np.ones((4, 2)), np.ones((4, 2, 3)))
    for call, message in [
        (lambda: blocks.frontend(cepstrums=3), "unknown field `cepstrums`"),
        (lambda: blocks.features(np.zeros(8000), 8000), "silent"),
        (lambda: blocks.features(np.zeros(8000), 8000, speech=[[2, 1]]), "a later end"),
        (lambda: blocks.train_ubm(frames, 2), r"cuts\[0\] must be a matrix"),
        (lambda: blocks.train_ubm([frames], 64), "too few"),
        (lambda: blocks.train_ubm([frames * np.nan], 2), "NaN"),
        (lambda: blocks.statistics(own.ubm, [frames]), "not 3"),
        (lambda: blocks.ivectors(own.extractor, stats), "stats must have"),
        (lambda: blocks.train_total_variability(own.ubm, stats, 2), "stats must have"),
        (lambda: blocks.train_backend("lda", frames), "lda"),
        (lambda: blocks.train_backend("plda", frames, [1, 2]), "each of the 50 rows"),
        (lambda: blocks.train_calibration([1, 2, 3], [0, 1]), "do not go with"),
    ]:
        with pytest.raises(sre.SreError, match=message):
            call()


def test_the_vectorizer_takes_each_form_of_recording(cuts):
    files = [cuts[0].audio, cuts[7].audio, cuts[0].audio]
    expected = np.vstack([sre.load(PLDA).extract(it).array for it in files])
    vectorizer = clone(sre.AudioVectorizer(sre.load(PLDA), rate=8000, n_jobs=2)).fit(files)
    vectorizer, pairs = pickle.loads(pickle.dumps(vectorizer)), list(map(soundfile.read, files))
    column = np.array(list(map(str, files)))[:, None]
    bare = np.stack([samples for samples, _ in pairs])
    for rows in (files, column, column[:, 0], pairs, bare, [it.read_bytes() for it in files]):
        np.testing.assert_allclose(vectorizer.transform(rows), expected, atol=1e-3)
    assert len(vectorizer.get_feature_names_out()) == expected.shape[1]


def test_the_vectorizer_never_shifts_its_rows(cuts, tiny):
    vectorizer = sre.AudioVectorizer(PLDA).fit()
    for rows, message in [
        ([cuts[0].audio, (np.zeros(8000), 8000)], r"X\[1\]: silent"),
        ([tiny.test], "12 recordings"),
        (np.zeros((2, 8000)), "rate="),
        (cuts[0].audio, "a list"),
    ]:
        with pytest.raises(sre.SreError, match=message):
            vectorizer.transform(rows)


def test_folds_in_other_processes_score_the_same(cuts):
    files, speakers = files_and_speakers(cuts[:12])
    model = make_pipeline(sre.AudioVectorizer(PLDA), LogisticRegression())
    here, there = (cross_val_score(model, files, speakers, cv=2, n_jobs=it) for it in (1, 2))
    assert here.tolist() == there.tolist()


@pytest.mark.parametrize("name", [it for it in blocks.__all__ if it.islower()])
def test_each_block_has_an_example_that_holds(name):
    (test,) = doctest.DocTestFinder().find(getattr(blocks, name))
    failed, attempted = doctest.DocTestRunner().run(test)
    assert attempted and not failed
