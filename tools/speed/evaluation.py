"""Times `sre eval`, and the reading and writing around `sre score`, beside Kaldi's compute-eer.

    python tools/speed/evaluation.py SCRATCH --compute-eer KALDI/bin/compute-eer
    python tools/speed/evaluation.py SCRATCH --models 6228      # 60 million trials

The trials are synthetic: every model against every test, with one target for each test. Each
command runs in a process of its own, start-up included, and the quickest run counts.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MAKE = """
import sys
import numpy as np
from sre.core.trials import Column, Scores, Trials
from sre.io.tables.scores import write_scores
from sre.io.tables.columns import write_columns
from sre.io.tables.trials import write_trials

model_count, test_count = map(int, sys.argv[1:3])
grid = Trials(
    [f"spk{n:04d}-{n * 37:06d}" for n in range(model_count)],
    [f"spk{n % model_count:04d}-{n * 41:06d}-{n % 50:04d}" for n in range(test_count)],
)
models, tests = grid.indices()
key = Trials(grid.models, grid.tests, (models, tests), tests % model_count == models)
random = np.random.default_rng(0)
values = random.standard_normal(len(key), dtype=np.float32) * 4 - 8
values[key.targets] += 16
write_trials("key", key)
write_scores("scores", Scores(key, values))
write_columns("labelled", [values, Column(["nontarget", "target"], key.targets.view("u1"))], " ")
order = random.permutation(len(key))
write_scores("shuffled", Scores(key.take(order), values[order]))
"""

AROUND_SCORING = """
import numpy as np
from sre.core.trials import Scores
from sre.io.tables.scores import write_scores
from sre.io.tables.trials import read_trials

trials = read_trials("key")
write_scores("written", Scores(trials, np.random.default_rng(0).random(len(trials), "f4")))
"""


def timed(command: list[str], folder: str) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds and peak gigabytes."""
    Path(folder, "written").unlink(missing_ok=True)
    start = time.perf_counter()
    quiet = subprocess.DEVNULL
    process = subprocess.Popen(command, cwd=folder, stdout=quiet, stderr=quiet)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(command)}")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("scratch", type=Path, help="a folder with 200 bytes free for each trial")
    parser.add_argument("--compute-eer", type=Path, help="Kaldi's program")
    parser.add_argument("--models", type=int, default=1306)
    parser.add_argument("--tests", type=int, default=9634)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()

    sre = [sys.executable, "-c", "from sre.cli import main; main()"]
    commands = {
        "`sre eval`": [*sre, "eval", "scores", "key"],
        "`sre eval`, scores shuffled": [*sre, "eval", "shuffled", "key"],
        "`read_trials` and `write_scores`": [sys.executable, "-c", AROUND_SCORING],
    }
    if options.compute_eer:
        commands["`compute-eer`, already joined"] = [str(options.compute_eer.resolve()), "labelled"]

    options.scratch.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=options.scratch) as folder:
        sizes = [str(options.models), str(options.tests)]
        subprocess.run([sys.executable, "-c", MAKE, *sizes], cwd=folder, check=True)
        print(f"| {options.models * options.tests:,} trials | Wall, s | CPU, s | Peak, GB |")
        print("|---|---|---|---|")
        for title, command in commands.items():
            wall, cpu, peak = min(timed(command, folder) for _ in range(options.runs))
            print(f"| {title} | {wall:.2f} | {cpu:.2f} | {peak:.2f} |", flush=True)


if __name__ == "__main__":
    main()
