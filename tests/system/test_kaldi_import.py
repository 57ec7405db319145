import numpy as np
import pytest
from scipy.stats import norm

import sre
from sre.datasets.synthetic import synthesise, write_voices
from sre.frontend.segments import segment_features
from sre.io.audio import write_audio
from sre.io.data import read_segments
from sre.io.kaldi.archive import write_archive
from sre.io.kaldi.model import read_plda
from tests.io.kaldi_models import KaldiSystem

KALDI = KaldiSystem()
MFCC = "--sample-frequency=8000\n--num-ceps=2\n--high-freq=3700 # below the Nyquist frequency\n"


@pytest.fixture(autouse=True)
def kaldi_files(tmp_path, monkeypatch):
    monkeypatch.chdir(KALDI.write(tmp_path))
    (tmp_path / "mfcc.conf").write_text(MFCC)
    (tmp_path / "vad.conf").write_text("--vad-energy-threshold=5.5\n")


def arguments(*changes):
    files = {"--ubm": "final.ubm", "--extractor": "final.ie", "--out": "model.sre"}
    files |= {"--mfcc-config": "mfcc.conf", "--vad-config": "vad.conf"}
    files |= dict(zip(changes[::2], changes[1::2], strict=True))
    return ["import-kaldi", *(word for pair in files.items() for word in pair)]


def imported(ubm="final.ubm", **options):
    return sre.import_kaldi(
        ubm, "final.ie", mfcc_config="mfcc.conf", vad_config="vad.conf", **options
    )


def normalised(vector):
    return vector * np.sqrt(len(vector)) / np.linalg.norm(vector)


@pytest.mark.parametrize("ubm", ["final.dubm", "final.ubm"])
def test_ivectors_from_wav_follow_kaldis_formulas(cli, ubm):
    write_audio("cut.wav", synthesise(0, 0, 0, 2), 8000)
    cli(*arguments("--ubm", ubm, "--num-gselect", 4, "--min-post", 0.1, "--posterior-scale", 0.5))
    cli("extract", "cut.wav", "--model", "model.sre", "--out", "vectors.npz")
    frontend = sre.load("model.sre").parts[0].frontend
    frames = segment_features([frontend], read_segments("cut.wav")[0])[0].frames
    posteriors = KALDI.posteriors(frames, full=ubm == "final.ubm", selected=4, min_post=0.1)
    expected = KALDI.ivector(frames, 0.5 * posteriors)
    np.testing.assert_allclose(sre.read_vectors("vectors.npz").array[0], expected, atol=2e-3)


def test_the_feature_options_reach_the_front_end(cli, tmp_path):
    (tmp_path / "mfcc.conf").write_text("--num-ceps=3")
    cli(*arguments("--delta-order", 1, "--delta-window", 2, "--cmn-window", 150), "--norm-vars")
    s = sre.load("model.sre").parts[0].frontend.settings
    assert (s.rate, s.deltas, s.delta_window, s.normalise_window) == (16000, 1, 2, 150)
    assert (s.normalise, s.sad.kaldi.energy_threshold) == ("mean-variance", 5.5)


@pytest.mark.parametrize("normalise_first", [True, False])
@pytest.mark.parametrize("with_plda", [True, False])
@pytest.mark.parametrize("lda", [None, "linear.mat", "affine.mat"])
def test_scores_of_kaldis_vectors_follow_its_steps(tmp_path, lda, with_plda, normalise_first):
    vectors = np.random.default_rng(1).standard_normal((4, 5))
    (tmp_path / "enroll").mkdir()
    (tmp_path / "enroll/utt2spk").write_text("a one\nb one\nc one\n")
    write_archive("enroll/ivector.ark", zip("abc", vectors, strict=False))
    write_archive("test.ark", [("d", vectors[3])])
    plda = ("reduced.plda" if lda else "whole.plda") if with_plda else None
    system = imported(mean="mean.vec", lda=lda, plda=plda, normalise_first=normalise_first)

    def project(cuts):
        first = normalised if normalise_first else np.array
        vector = first(np.mean([first(cut) for cut in cuts], axis=0)) - KALDI.centre
        return normalised(KALDI.lda @ [*vector, lda == "affine.mat"] if lda else vector)

    model, test = project(vectors[:3]), project(vectors[3:])
    expected = KALDI.plda_score(model, 3, test) if plda else model @ test / len(test)
    assert system.score("enroll", "test.ark").values == pytest.approx([expected], abs=1e-3)


@pytest.mark.parametrize(
    ("option", "length"),
    [("--simple-length-normalization", "simple"), ("--no-normalize-length", None)],
)
def test_the_options_of_plda_scoring(cli, option, length):
    vectors = np.random.default_rng(1).standard_normal((2, 5))
    model, test = (sre.Vectors([name], row[None]) for name, row in zip("ab", vectors, strict=True))
    assert "give --plda" in cli(*arguments(), option, status=2).err
    cli(*arguments("--plda", "whole.plda"), option)
    expected = KALDI.plda_score(normalised(vectors[0]), 1, normalised(vectors[1]), length)
    assert sre.load("model.sre").score(model, test).values == pytest.approx([expected], abs=1e-3)


def test_features_can_go_without_mean_normalisation(cli):
    assert "--norm-vars" in cli(*arguments("--apply-cmn", "false"), "--norm-vars", status=2).err
    cli(*arguments("--apply-cmn", "false"))
    assert sre.load("model.sre").parts[0].frontend.settings.normalise == "none"


def test_the_channel_in_the_options_is_the_one_heard(tmp_path):
    call = np.column_stack([synthesise(speaker, 0, 0, 1) for speaker in (0, 1)])
    expected = imported().extract((call[:, 1], 8000)).array
    (tmp_path / "mfcc.conf").write_text(f"{MFCC}--channel=1\n")
    imported().save("model.sre")
    assert sre.load("model.sre").extract((call, 8000)).array == pytest.approx(expected, abs=1e-4)
    with pytest.raises(sre.SreError, match="no side B"):
        imported().extract((call[:, 0], 8000))


def test_vectors_from_other_settings_are_refused():
    vectors = imported(min_post=0.1).extract((synthesise(0, 0, 0, 1), 8000))
    with pytest.raises(sre.SreError, match="another extractor"):
        imported().score(vectors, vectors)


def test_a_new_back_end_can_be_trained_on_the_imported_extractor():
    voices = write_voices("voices", speakers=4, sessions=2, cuts=2, seconds=1)
    start = imported()
    system = sre.train(voices, start=start, backend="plda", settings={"calibration.method": "none"})
    assert system.parts[0].fingerprint == start.parts[0].fingerprint
    assert np.isfinite(system.score(voices, voices).values).all()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (("--ubm", "missing"), "missing: no such file"),
        (("--ubm", "final.ie"), "final.ie is damaged or is not a Kaldi UBM (<IvectorExtractor>"),
        (("--ubm", "larger/final.ubm"), "final.ie has 8 components of 6 features, but larger"),
        (("--ubm", "other/final.ubm"), "components of final.ie are not those of other/final.ubm"),
        (("--delta-order", 1), "final.ubm takes 6 features, but mfcc.conf"),
        (("--mfcc-config", "vad.conf"), "vad-energy-threshold"),
        (("--mfcc-config", "final.ie"), "final.ie is not UTF-8"),
        (("--mean", "larger/mean.vec"), "dimension 7, but final.ie gives 5"),
        (("--lda", "larger/linear.mat"), "dimension 7, but final.ie gives 5"),
        (("--plda", "reduced.plda"), "with its LDA"),
        (("--lda", "linear.mat", "--plda", "whole.plda"), "dimension 5, but linear.mat gives 3"),
        (("--min-post", 1), "min-post"),
        (("--out", "final.ie"), "final.ie is an input too"),
    ],
)
def test_a_mismatch_is_one_line(cli, tmp_path, changes, message):
    KaldiSystem(components=9, rank=7).write(tmp_path / "larger")
    KaldiSystem(seed=1).write(tmp_path / "other")
    error = cli(*arguments(*changes), status=2).err
    assert message in error and error.count("\n") == 1
    assert not (tmp_path / "model.sre").exists()


@pytest.mark.parametrize(
    "files",
    [{"plda": "whole.plda"}, {"plda": "reduced.plda", "mean": "mean.vec", "lda": "affine.mat"}],
)
def test_a_plda_alone_scores_as_it_does_in_a_whole_system(cli, files):
    vectors = sre.Vectors(list("abcd"), np.random.default_rng(1).standard_normal((4, 5)))
    options = [word for name, file in files.items() for word in (f"--{name}", file)]
    cli("import-kaldi", *options, "--out", "alone.sre")
    expected = imported(**files, normalise_first=False).score(vectors, vectors).values
    np.testing.assert_array_equal(sre.load("alone.sre").score(vectors, vectors).values, expected)


def test_a_plda_alone_needs_the_dimension_and_no_half_of_an_extractor(cli):
    alone = "import-kaldi", "--plda", "reduced.plda", "--transform", "affine.mat", "--out", "a.sre"
    assert "--dimension" in cli(*alone, status=2).err
    assert "--extractor" in cli(*alone, "--ubm", "final.ubm", status=2).err
    cli(*alone, "--dimension", 5)
    assert sre.load("a.sre").parts[0].dimension == 5


def test_the_plda_of_vbx_scores_its_unit_vectors_by_the_textbook_ratio(shared):
    plda = read_plda(path := shared / "fixtures/vbx/plda")
    vectors = sre.read_vectors(shared / "fixtures/vbx/xvector.ark").take(np.arange(0, 1000, 50))
    scores = sre.import_kaldi(plda=path, normalize_length=False).score(vectors, vectors).values
    rows, share = (vectors.array - plda.mean) @ plda.transform.T, plda.between / (1 + plda.between)
    same = norm.logpdf(rows, share * rows[:, None], np.sqrt(1 + share))
    expected = (same - norm.logpdf(rows, 0, np.sqrt(1 + plda.between))).sum(axis=2)
    np.testing.assert_allclose(scores, expected.ravel(), atol=0.01)
