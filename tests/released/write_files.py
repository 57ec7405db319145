"""Wrote the files in this folder, with the code of commit 6086f64 on the path. Never run it again
with other code: the files stand for what users have stored.

    PYTHONPATH=RELEASED_TREE python write_files.py OUT
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from sre.pipeline.voices import synthesise, write_voices

import sre
from sre.cli import run
from sre.frontend.recording import Recording
from sre.frontend.sad import trained
from sre.frontend.sad.cascade import standard_analysis
from sre.io.audio import write_audio
from sre.io.model_file import save_model
from tests.io.kaldi_models import KaldiSystem

RATE = 8000
SMALL = "frontend = { cepstra = 6, deltas = 1 }\nubm.components = 4\nivector.rank = 6\n"
MODELS = {
    "plda": "",
    "cosine": """backend = { name = "cosine", cosine = { s_norm = true, lda.dimension = 4 } }
        calibration = { method = "mlp", measures = ["duration", "snr", "gender", "language"] }""",
    "lcmv": 'backend = "lcmv"\ncalibration.method = "none"',
    "mvdr": 'backend = "mvdr"\nknown_speakers.out_of_set = 0.5',
    "svm": """extractor = "ipdf"\nipdf.corank = 2\nbackend = { name = "svm", svm.background = 30 }
        normalisation = { method = "zt", cohort_size = 20 }""",
    "graph": 'backend = { name = "graph", graph.background = 40 }',
    "gender": """backend.gender_dependent = true
        normalisation = { method = "as", cohort_size = 30, top = 10 }
        calibration = { measures = ["duration", "gender"], estimated = [] }""",
    "fusion": """[[augment.copies]]
        name = "noisy"
        effects = [{ effect = "noise", snr = 15 }]
        [parts.mfcc]
        frontend = { root = 0.15, sad = { measure_voice = true, model = "sad.sre" } }
        [parts.twin]
        frontend = { root = 0.15, sad = { measure_voice = true, model = "sad.sre" } }
        backend = "cosine"
        [parts.lpcc]
        frontend = { features = "lpcc", normalise = "warp", rasta = "all-frames", sad.pad_ms = 50 }
        [parts.residual]
        extractor = "residual"
        residual.rank = 3
        frontend = { normalise = "c0", wiener = true, tones = true, sad.method = "iterated-gmm" }
        backend = { name = "cosine", cosine = { whiten = false, wccn = false } }""",
    "wideband": """[parts.wide]
        frontend = { rate = 16000, sad = { method = "gmm+mlp", model = "sad.sre" } }
        [parts.narrow]
        ubm.components = 64
        frontend = { cepstra = 3, deltas = 0 }
        ivector = { rank = 3, half_precision = true }""",
}


def sre_command(*words):
    assert run([str(word) for word in words]) == 0


def bursts(seconds, seed):
    """Noise that comes and goes, which an energy detector takes for speech."""
    times = np.arange(int(seconds * RATE)) / RATE
    noise = np.random.default_rng(seed).standard_normal(len(times))
    return (0.05 * noise * (0.02 + (times % 0.5 < 0.4))).astype("f4")


def write_cuts(out):
    for speaker in (100, 101):
        for cut in (0, 1)[: 102 - speaker]:
            voice = synthesise(speaker, 0, cut, 1.2)
            write_audio(out / f"enroll/speaker{speaker}/cut{cut}.flac", voice, RATE)
    write_audio(out / "test/clean.flac", synthesise(100, 1, 0, 1.5), RATE)
    for name, voiced, rest in (("half-voice", 1.0, 1.0), ("little-voice", 0.8, 3.8)):
        samples = np.concatenate([synthesise(100, 0, 2, voiced), bursts(rest, 0)])
        write_audio(out / f"test/{name}.flac", samples, RATE)


def write_detector(path):
    trained.HIDDEN, trained.GMM_FEATURES, trained.GMM_COMPONENTS = (3,), 2, 2
    sounds = [synthesise(n, 0, 0, 4) for n in range(30)] + [bursts(4, n) for n in range(1, 31)]
    bands = [standard_analysis(Recording(it, RATE)).bands for it in sounds]
    rows = [np.vstack(list(trained.describe(it))) for it in bands]
    speech = np.concatenate([np.full(len(it), at < 30) for at, it in enumerate(rows)])
    save_model(path, trained.fit_sad(np.vstack(rows), speech, epochs=40))


def labelled(folder):
    from dataclasses import replace

    def labels(cut):
        number = int(cut.labels["speaker"][-3:])
        return {**cut.labels, "gender": "fm"[number % 2], "language": "xyz"[number % 3]}

    return [replace(cut, labels=labels(cut)) for cut in sre.read_data(folder)]


def main(out, work):
    write_cuts(out)
    write_detector(work / "sad.sre")
    shutil.copy(work / "sad.sre", out / "detector.sre")
    voices = labelled(write_voices(work / "train", speakers=24, sessions=2, cuts=2, seconds=2))
    other = write_voices(work / "new", speakers=12, sessions=2, cuts=2, seconds=2, first_speaker=50)
    systems = {}
    for name, text in MODELS.items():
        Path(f"{name}.toml").write_text(SMALL + text)
        systems[name] = sre.train(voices, config=f"{name}.toml", jobs=1)
    systems["adapted"] = systems["plda"].adapt(other, jobs=1)
    systems["adapted-cosine"] = systems["cosine"].adapt(other, jobs=1)
    systems["backend-only"] = sre.train(systems["plda"].extract(voices), jobs=1)
    KaldiSystem().write(work)
    Path("mfcc.conf").write_text("--sample-frequency=8000\n--num-ceps=2\n")
    Path("vad.conf").write_text("--vad-energy-threshold=5.5\n")
    files = {"mean": "mean.vec", "lda": "affine.mat", "plda": "reduced.plda"}
    systems["kaldi"] = sre.import_kaldi(
        "final.ubm", "final.ie", mfcc_config="mfcc.conf", vad_config="vad.conf", **files
    )
    sre.train(voices, config="plda.toml", until="ubm").save(out / "ubm-only.sre")

    enroll, test = labelled(out / "enroll"), out / "test"
    for name, data in (("enroll", enroll), ("test", test)):
        sre.write_vectors(out / f"{name}.npz", systems["plda"].extract(data))
    sre.write_vectors(out / "test.ark", systems["plda"].extract(test))
    sre.write_vectors(out / "fusion-test.npz", systems["fusion"].extract(test, part="all"))
    print(systems["fusion"].extract(test).quality)
    sre.enroll(out / "speakers", enroll, system=systems["fusion"])
    sre.enroll(out / "adapted-speakers", enroll, system=systems["adapted"])

    expected = {}
    for name, system in systems.items():
        system.save(out / f"{name}.sre")
        sides = (out / "enroll.npz", out / "test.npz") if name == "backend-only" else (enroll, test)
        expected[name] = {
            "fingerprints": [part.fingerprint for part in system.parts],
            "scores": system.score(*sides).values.tolist(),
        }

    scores = systems["lcmv"].score(other, voices[:8] + sre.read_data(other))
    sre.write_scores("scores", scores)
    trials = [line.split()[:2] for line in Path("scores").read_text().splitlines()]
    Path("key").write_text("".join(f"{m} {t} {'non' * (m not in t)}target\n" for m, t in trials))
    sre_command("calibrate", "scores", "--key", "key", "--out", out / "calibrator.sre")
    sre.write_scores(out / "raw.scores", systems["lcmv"].score(enroll, test))
    sre_command("calibrate", out / "raw.scores", "--model", out / "calibrator.sre", "--out", "llrs")
    expected["calibrator"] = {"scores": sre.read_scores("llrs").values.tolist()}
    (out / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    from contextlib import chdir

    target = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        main(target, Path(folder))
