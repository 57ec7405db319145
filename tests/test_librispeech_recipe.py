import os
import shutil
import subprocess
import sys
import tarfile
from itertools import product
from pathlib import Path

import pytest

from sre.datasets.synthetic import synthesise
from sre.io.audio import write_audio
from sre.io.tables.scores import read_scores

RECIPES = Path(__file__).parents[1] / "recipes"


@pytest.mark.skipif(not shutil.which("curl"), reason="the recipe downloads with curl")
def test_from_archives_to_error_rates(tmp_path):
    for part, readers in [("train-clean-100", range(6)), ("test-clean", range(6, 9))]:
        for reader, chapter, cut in product(readers, range(2), range(2)):
            path = tmp_path / part / f"{reader}/{chapter}/{reader}-{chapter}-000{cut}.flac"
            write_audio(path, synthesise(reader, chapter, cut, 1.5), 8000)
        with tarfile.open(tmp_path / f"{part}.tar.gz", "w:gz") as archive:
            archive.add(tmp_path / part, f"LibriSpeech/{part}")
    programs = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    settings = ["--config", RECIPES / "kaldi-shape.toml", "--set", "ubm.components=4"]
    run = subprocess.run(
        [RECIPES / "librispeech" / "run.sh", *settings, tmp_path / "out"],
        env=os.environ | {"PATH": programs, "LIBRISPEECH_URL": tmp_path.as_uri()},
        capture_output=True,
        text=True,
    )
    assert "EER" in run.stdout, run.stderr
    trials = read_scores(tmp_path / "out" / "test-clean" / "scores").trials
    assert len(trials) == 18
    assert all(test.split("-")[1] == "1" for test in trials.tests)  # chapter 0 enrols
