"""The recipes' settings. Their scripts need a corpus, which tools/accuracy/recipe_data.py makes."""

import os
import runpy
import subprocess
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

import sre
from sre.system.settings import read_settings

RECIPES = Path(__file__).parents[1] / "recipes"


def sizes(settings):
    mitll, csail, svm = (settings.parts[name] for name in ("mitll", "csail", "svm-lpcc"))
    return (
        [part.ubm.components for part in (mitll, csail, svm)],
        [mitll.ivector.rank, mitll.backend.plda.lda_dimension, csail.ivector.rank, svm.ipdf.corank],
    )


def test_sre12_has_the_sizes_of_the_paper():
    settings = read_settings(RECIPES / "sre12/fusion.toml")
    assert sizes(settings) == ([2048, 2048, 512], [600, 200, 800, 64])
    assert [part.frontend.dimension for part in settings.parts.values()] == [40, 40, 60, 60, 57]
    assert settings.calibration.methods(5)[-2:] == ("mlp", "mlp")


@pytest.mark.parametrize("system", ["mitll", "hltcoe", "csail", "svm", "graph"])
def test_single_systems_can_reuse_the_vectors_of_the_fusion(system):
    fusion = read_settings(RECIPES / "sre12/fusion.toml")
    single = read_settings(RECIPES / f"sre12/{system}.toml", base=fusion)
    assert len(single.calibration.methods(len(single.parts))) == 1 + (system == "svm")
    for name, part in single.parts.items():
        same = fusion.parts[name]
        assert (part.frontend, part.ubm) == (same.frontend, same.ubm)
        assert part.extractor_settings == same.extractor_settings


def test_one_option_scales_sre12_down(tmp_path):
    for name, echo in ("sre", '"$@"'), ("python", "submit"):
        (tmp_path / name).write_text(f"#!/bin/sh\necho {echo}\n")
        (tmp_path / name).chmod(0o755)
    commands = subprocess.run(
        [RECIPES / "sre12/run.sh", "--stage", "2", "--scale", "2", "corpus", "out"],
        env={**os.environ, "PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"},
        capture_output=True,
        text=True,
        check=True,
    ).stdout.splitlines()
    steps = [line.split()[0] for line in commands]
    assert steps == ["train"] * 6 + ["extract"] * 6 + ["submit"] * 6
    overrides = [words.split()[0] for words in commands[0].split("--set ")[1:]]
    settings = read_settings(RECIPES / "sre12/fusion.toml", overrides)
    assert sizes(settings) == ([512, 512, 128], [300, 100, 400, 32])


def test_sre12_submits_from_vectors_the_scores_of_the_audio(tiny, fused_model, tmp_path):
    fusion = sre.load(fused_model)
    fusion.save(tmp_path / "fusion.sre")
    (tmp_path / "vectors").mkdir()
    enroll, test = sre.read_data(tiny.enroll)[:4], sre.read_data(tiny.test)[:4]
    for name, part, lost in ("mitll", 0, 0), ("svm", 2, 2):  # each has failed on another test
        single = replace(fusion, parts=[fusion.parts[part]], calibrator=None)
        single.save(tmp_path / f"{name}.sre")
        for side, cuts in ("enroll", enroll), ("test", test[:lost] + test[lost + 1 :]):
            sre.write_vectors(tmp_path / f"vectors/{name}-{side}.npy", single.extract(cuts))
    index = tmp_path / "test.ndx"
    models = "speaker100", "speaker101"
    index.write_text("".join(f"{model} {cut.id}\n" for model in models for cut in test))

    submit = runpy.run_path(RECIPES / "sre12/submit.py")["submit"]
    submit.__globals__["EXTRACTED"] = "mitll", "svm"
    submit(tmp_path, "fusion", index)
    expected = fusion.score(enroll, test, index).values * np.tile([0, 1], 4)
    assert sre.read_scores(tmp_path / "fusion.csv").values == pytest.approx(expected, abs=1e-3)


def test_voxceleb_is_wide_band_and_calibrated():
    settings = read_settings(RECIPES / "voxceleb/voxceleb.toml")
    assert settings.first_part.frontend.rate == 16000
    assert settings.calibration.method == "logistic"
