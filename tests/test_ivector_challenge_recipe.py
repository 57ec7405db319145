import subprocess
import sys
from pathlib import Path

import numpy as np

import sre
from sre.core.vectors import Vectors

ROOT = Path(__file__).parents[1]
RECIPE = ROOT / "recipes" / "ivector-challenge" / "run.sh"


def commands(*arguments):
    """What the recipe would run, so that it can be run here without a process for each."""
    record = 'sre() { (IFS=$\'\\t\'; echo "sre\t$*"); }; export -f sre; bash "$@"'
    listed = subprocess.check_output(["bash", "-c", record, "-", RECIPE, *arguments], text=True)
    return [line.split("\t")[1:] for line in listed.splitlines() if line.startswith("sre\t")]


def test_from_csv_files_to_the_submission_and_the_table(tmp_path, cli):
    rng = np.random.default_rng(0)
    voices = rng.normal(size=(104, 20))
    sets = {
        "train": 4 + np.arange(400) // 4,
        "enroll": np.arange(20) // 5,
        "test": np.arange(8) % 4,
    }
    for name, who in sets.items():
        array = np.float32(voices[who] + rng.normal(0, 0.3, (len(who), 20)))
        ids = [f"{name}{row}" for row in range(len(who))]
        labels = {"speaker": np.char.add("voice", who.astype(str))}
        sre.write_vectors(tmp_path / f"{name}.npz", Vectors(ids, array, labels))
    data, out, key = tmp_path / "the data", tmp_path / "out", tmp_path / "key"
    vectors = [tmp_path / f"{name}.npz" for name in sets]
    tool = ROOT / "tools" / "accuracy" / "recipe_data.py"
    subprocess.check_call([sys.executable, tool, "challenge", *vectors, data])
    assert "train" not in (data / "dev_ivectors.csv").read_text()
    kinds = ["target", "nontarget", "nontarget", "nontarget"]
    key.write_text(
        "".join(f"voice{m} test{t} {kinds[(t - m) % 4]}\n" for t in range(8) for m in range(4))
    )

    printed = [cli(*command).out for command in commands(data, out, key)]

    submission = np.loadtxt(out / "submission.txt").reshape(4, 8)
    assert submission.argmax(axis=0).tolist() == sets["test"].tolist()
    tables = [text for text in printed if "minDCF" in text]
    assert len(tables) == 2 and all("LCMV+CMM+W+Znorm" in table for table in tables)
    assert len({path.read_text() for path in out.glob("paper/*.scores")}) == 7
    assert [it[0] for it in commands("--stage", "4", data, out, key)] == ["eval", "eval"]
    assert [it[0] for it in commands("--stage", "2", data, out)] == ["score"]
