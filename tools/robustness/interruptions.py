"""Whether training loses anything when it is killed, interrupted, short of disk or run twice.

Every resumed run must give the bytes of an unbroken run's model. The full disk is a limit on the
size of files, or with --small-disk a real folder that is too small for the work, such as a tmpfs.
"""

import argparse
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path


class Trainer:
    def __init__(self, arguments, root):
        self.arguments, self.root = arguments, root
        self.work, self.tmp, self.out = root / "work", root / "tmp", root / "model.sre"
        self.tmp.mkdir()
        self.expected = None
        self.finishes()  # also fills Numba's cache
        self.expected = self.out.read_bytes()
        self.clear()
        start = time.perf_counter()
        assert self.finishes()
        self.seconds = time.perf_counter() - start

    def start(self, *, work=True, out=None, most_bytes=None):
        def prepare():
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            if most_bytes:
                resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))

        command = [sys.executable, "-m", "sre", "train", *self.arguments, "--out", out or self.out]
        return subprocess.Popen(
            command + (["--work", self.work if work is True else work] if work else []),
            env=os.environ | {"TMPDIR": str(self.tmp)},
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=prepare,
        )

    def finishes(self):
        run = self.start()
        run.communicate()
        return run.returncode == 0 and self.out.read_bytes() == self.expected

    def clear(self):
        shutil.rmtree(self.work, ignore_errors=True)
        self.out.unlink(missing_ok=True)

    def running_at_random(self, rng, **options):
        """A fresh run, some way through."""
        while True:
            self.clear()
            run = self.start(**options)
            try:
                run.communicate(timeout=rng.uniform(0.05, 1) * self.seconds)
            except subprocess.TimeoutExpired:
                return run

    def litter(self):
        return [*self.root.rglob(".partial*"), *self.tmp.iterdir()]


def kills(trainer, rng, count):
    same, files = 0, []
    for _ in range(count):
        run = trainer.running_at_random(rng)
        run.kill()
        run.communicate()
        files.append(sum(path.is_file() for path in trainer.work.rglob("*")))
        same += trainer.finishes()
    return f"{same} of {count} resume to the same model ({min(files)} to {max(files)} files kept)"


def interrupts(trainer, rng, count):
    waits, clean = [], 0
    for number in range(count):
        run = trainer.running_at_random(rng, work=number % 2 == 0)
        start = time.perf_counter()
        run.send_signal(signal.SIGINT)
        errors = run.communicate()[1]
        waits.append(time.perf_counter() - start)
        clean += "Traceback" not in errors and not trainer.litter()
    return f"slowest stop {max(waits):.2f} s; {clean} of {count} leave no file and no traceback"


def full_disks(trainer, small_disk):
    trainer.clear()
    trainer.finishes()
    sizes = sorted({path.stat().st_size for path in trainer.work.rglob("*") if path.is_file()})
    cases = [{"most_bytes": sizes[at] - 1} for at in (0, len(sizes) // 2, -2, -1)]
    cases += [{"work": small_disk / "work"}] if small_disk else []
    good = 0
    for options in cases:
        trainer.clear()
        run = trainer.start(**options)
        last = run.communicate()[1].splitlines()[-1]
        if "work" in options:
            shutil.move(options["work"], trainer.work)
        told = run.returncode == 2 and last.startswith("sre: cannot write")
        good += told and not trainer.litter() and trainer.finishes()
    return f"{good} of {len(cases)} stop with one line and resume to the same model"


def pairs(trainer, rng, count):
    same = 0
    for _ in range(count):
        trainer.clear()
        outs, runs = [trainer.root / name for name in ("a.sre", "b.sre")], []
        for out in outs:
            runs.append(trainer.start(out=out))
            time.sleep(rng.uniform(0, 0.3) * trainer.seconds)
        for run, out in zip(runs, outs, strict=True):
            run.communicate()
            same += run.returncode == 0 and out.read_bytes() == trainer.expected
    return f"{same} of {2 * count} give the same model"


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.usage = "%(prog)s [options] DATA [options of sre train]"
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--interrupts", type=int, default=10)
    parser.add_argument("--pairs", type=int, default=2)
    parser.add_argument("--small-disk", type=Path)
    arguments, training = parser.parse_known_args()
    rng = random.Random(0)
    with tempfile.TemporaryDirectory() as root:
        trainer = Trainer(training, Path(root))
        print(f"An unbroken run takes {trainer.seconds:.1f} s.\n\n| Event | Outcome |\n|---|---|")
        for name, count, measure in (
            ("Ctrl-C at random times", arguments.interrupts, interrupts),
            ("SIGKILL at random times", arguments.kills, kills),
            ("Two runs in one work directory", arguments.pairs, pairs),
        ):
            if count:
                print(f"| {name} | {measure(trainer, rng, count)} |", flush=True)
        print(f"| A full disk | {full_disks(trainer, arguments.small_disk)} |")


if __name__ == "__main__":
    main()
