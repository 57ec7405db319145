"""Whether jobs that go through your queue give a local run's bytes, and leave no job behind.

It trains two tiny systems on synthetic voices, and uses the bundled model for the other commands.
Run it on a machine that can submit jobs, while you have no other job named `sre`.
"""

import argparse
import getpass
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import soundfile

from sre.datasets.synthetic import synthesise, write_voices
from sre.system.settings import read_settings

RATE = 8000
LEAVING_SECONDS = 60  # for the queue to clear a cancelled job
IVECTORS = "ubm.components = 16\nivector.rank = 20\n"
NETWORK = """
extractor = "network"
backend = "cosine"
augment.domains.count = 2
[network]
rate = 8000
bands = 24
channels = 8
width = 24
units = 32
dimension = 16
steps = 16
batch = 24
threads = 1
seconds = 0.8
last_seconds = 1.0
speeds = [1.0]
effects = [{ effect = "noise", snr = 25, probability = 0.3 }]
"""
# Each command, and the ending of its output's name. Without one, its output is what it prints.
COMMANDS = {
    "train": ("train train --config ivectors.toml", ".sre"),
    "network": ("train train --config network.toml", ".sre"),
    "extract": ("extract test --part all", ".npy"),
    "score": ("score enroll test", ".scores"),
    "diarize": ("diarize talks --enrolled enroll", ".rttm"),
    "find": ("find enroll talks --json", None),
    "cluster": ("cluster test", ".utt2spk"),
}


def write_data():
    write_voices("train", speakers=24, sessions=2, cuts=2, seconds=3)
    write_voices("enroll", speakers=3, sessions=1, cuts=2, seconds=4, first_speaker=100)
    for folder in "test", "talks", "bad":
        Path(folder).mkdir()
    for speaker in 100, 101, 102:
        for cut in 0, 1:
            soundfile.write(f"test/{speaker}-{cut}.wav", synthesise(speaker, 1, cut, 4, RATE), RATE)
        turns = [synthesise(speaker + turn % 2, 2, turn, 5, RATE) for turn in range(4)]
        soundfile.write(f"talks/{speaker}.wav", np.concatenate(turns), RATE)
        Path(f"bad/{speaker}.wav").write_bytes(b"RIFF")
    Path("ivectors.toml").write_text(IVECTORS)
    Path("network.toml").write_text(NETWORK)


def start(command, *more):
    return subprocess.Popen(
        [sys.executable, "-m", "sre", *command.split(), "--jobs", "1", *more],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def ending(process, status, words=""):
    """What the process printed, and what is wrong with the way that it ended."""
    out, err = process.communicate()
    right = process.returncode == status and words in err and "Traceback" not in err
    return out, [] if right else [f"status {process.returncode}:\n{err}"]


class Queue:
    def __init__(self, config):
        self.option = "--scheduler", str(config)
        self.is_slurm = read_settings(config).cluster.kind == "slurm"

    def jobs(self):
        """The ids of this user's jobs that are named `sre`."""
        lister = ["squeue", "--format=%i %j"] if self.is_slurm else ["qstat"]
        listing = subprocess.check_output([*lister, "-u", getpass.getuser()], text=True)
        return [line.split()[0] for line in listing.splitlines() if "sre" in line.split()]

    def left_behind(self):
        deadline = time.monotonic() + LEAVING_SECONDS
        while (jobs := self.jobs()) and time.monotonic() < deadline:
            time.sleep(1)
        return [f"{it} is left" for it in [*jobs, *Path().glob("sre-*")]]

    def same_as_local(self, name):
        command, suffix = COMMANDS[name]
        outputs, faults = [], []
        for place, options in ("local", ()), ("queue", self.option):
            out = Path(f"{name}-{place}{suffix}")
            printed, own = ending(start(command, *options, *["--out", out] * bool(suffix)), 0)
            outputs.append(out.read_bytes() if out.exists() else printed)
            faults += own
        return faults or ["the outputs differ"] * (outputs[0] != outputs[1] or not outputs[0])

    def bad_audio(self):
        return ending(start("extract bad --out bad.npy", *self.option), 2, "100.wav")[1]

    def at_work(self):
        """A training run whose first worker has started."""
        process = start(COMMANDS["train"][0], "--out", "stopped.sre", *self.option)
        any("working on a cluster" in line for line in process.stderr)
        return process

    def ctrl_c(self):
        (process := self.at_work()).send_signal(signal.SIGINT)
        return ending(process, 130)[1]

    def jobs_ended(self):
        process = self.at_work()
        subprocess.run(["scancel", *self.jobs()], check=True)
        return ending(process, 2, "have all ended")[1]


def main():
    failures = "bad_audio", "ctrl_c", "jobs_ended"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", type=Path, help="a TOML file with a [cluster] table")
    parser.add_argument("shared", type=Path, help="a folder that the workers see too")
    parser.add_argument("--only", nargs="+", choices=[*COMMANDS, *failures])
    arguments = parser.parse_args()
    queue = Queue(arguments.config.absolute())
    if queue.jobs():
        sys.exit("you have jobs named sre in the queue: run this when they have ended")
    impossible = {"network": not find_spec("torch"), "jobs_ended": not queue.is_slurm}
    folder = tempfile.mkdtemp(prefix="check-", dir=arguments.shared.absolute())
    os.chdir(folder)
    write_data()
    failed = False
    for name in arguments.only or [*COMMANDS, *failures]:
        if impossible.get(name):
            print(f"{name}: skipped")
            continue
        faults = queue.same_as_local(name) if name in COMMANDS else getattr(queue, name)()
        faults += queue.left_behind()
        print(f"{name}: {'; '.join(faults) or 'passed'}", flush=True)
        failed |= bool(faults)
    if failed:
        sys.exit(f"the outputs and the jobs' logs are in {folder}")
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
