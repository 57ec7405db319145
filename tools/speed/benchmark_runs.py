"""For `benchmark.py`: timed commands, the cache of measurements, and the data that they run on.

This process never loads NumPy, since Linux counts a parent's memory in its child's peak.
"""

import json
import os
import shutil
import subprocess
import sys
import time
import wave
from argparse import Namespace
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cache, wraps
from itertools import cycle
from pathlib import Path

CONDITIONS = ("test-clean", "test-short", "test-noisy", "test-phone")
CORES = len(os.sched_getaffinity(0))
RATE = 8000

options = Namespace()  # the command line, and `root`, the folder of all measurements


class Failed(Exception):
    pass


@dataclass(frozen=True)
class Cost:
    seconds: float = 0.0
    gigabytes: float = 0.0  # the peak resident memory of the largest process
    scaled: bool = False
    figures: dict[str, float] = field(default_factory=dict)
    folder: Path | None = None  # holds the log and the outputs

    def __add__(self, other: Cost) -> Cost:
        peak = max(self.gigabytes, other.gigabytes)
        return Cost(self.seconds + other.seconds, peak, self.scaled or other.scaled)

    def times(self, factor: float, fixed: float = 0.0) -> Cost:
        """The cost of `factor` times the work, of which `fixed` seconds are paid only once."""
        seconds = fixed + factor * (self.seconds - fixed)
        return Cost(seconds, self.gigabytes, self.scaled or factor != 1)

    def stage(self, *names: str) -> Cost:
        return Cost(sum(self.figures[name] for name in names))


def run(folder: Path, command: Sequence[object], **environment: object) -> Cost:
    """Run in `folder`. Its `log` then holds the output, each line led by the second it came."""
    words = [str(word) for word in command]
    variables = os.environ | {name: str(value) for name, value in environment.items()}
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "errors": "replace"}
    with (folder / "log").open("w") as log:
        start = time.perf_counter()
        with subprocess.Popen(words, cwd=folder, env=variables, **streams) as process:
            for line in process.stdout:
                log.write(f"{time.perf_counter() - start:.3f} {line}")
            _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
    if status:
        raise Failed(f"see {folder / 'log'}")
    return Cost(seconds, usage.ru_maxrss * 1024 / 1e9)


def logged(folder: Path) -> list[tuple[float, str]]:
    """The lines that the last command in `folder` printed, with their times."""
    pairs = (line.split(" ", 1) for line in (folder / "log").read_text().split("\n") if line)
    return [(float(second), text) for second, text in pairs]


def quickest(measure: Callable[[], Cost], runs: int = 3) -> Cost:
    return min((measure() for _ in range(runs)), key=lambda cost: cost.seconds)


def measurement(side: str, before: Callable[[], object] = lambda: None) -> Callable:
    """Gives a function a folder of its own, as its first argument, and keeps its result there."""

    def decorate(function: Callable[..., Cost | None]) -> Callable[..., Cost]:
        def place(*arguments: object) -> Path:
            return options.root / side / "-".join(map(str, (function.__name__, *arguments)))

        @wraps(function)
        def cached(*arguments: object) -> Cost:
            folder = place(*arguments)
            if not cached.done(*arguments):
                before()
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir(parents=True)
                print(f"  {side}/{folder.name}", file=sys.stderr, flush=True)
                cost = replace(function(folder, *arguments) or Cost(), folder=None)
                (folder / "partial").write_text(json.dumps(asdict(cost)))
                (folder / "partial").rename(folder / "cost.json")
            return replace(Cost(**json.loads((folder / "cost.json").read_text())), folder=folder)

        cached.done = lambda *arguments: (place(*arguments) / "cost.json").exists()
        return cached

    return decorate


def inside(folder: Path, *arguments: object, **environment: object) -> Cost:
    """Call a function of `benchmark_inside.py` in a process of its own."""
    script = Path(__file__).resolve().with_name("benchmark_inside.py")
    cost = run(folder, [sys.executable, script, *arguments], **environment)
    figures = json.loads((folder / "figures.json").read_text())
    return Cost(figures.pop("seconds", cost.seconds), cost.gigabytes, figures=figures)


def read_pairs(path: Path) -> dict[str, str]:
    return dict(line.split(maxsplit=1) for line in path.read_text().splitlines())


def write_pairs(path: Path, pairs: dict[str, str]) -> None:
    path.write_text("".join(f"{key} {value}\n" for key, value in sorted(pairs.items())))


def spread(pairs: dict[str, str], most: int) -> dict[str, str]:
    """Evenly spaced entries."""
    items, count = sorted(pairs.items()), min(most, len(pairs))
    return dict(items[at * len(items) // count] for at in range(count))


def data(name: str) -> Path:
    """A data directory: one of the corpus, `cuts`, `few`, `sides`, `pair` or `tenfold`."""
    return corpus(name).folder


def conditions() -> list[str]:
    """The corpus's sets of tests. Only the first is needed."""
    return [name for name in CONDITIONS if (options.corpus / name).is_dir()]


def count(name: str) -> int:
    return len(read_pairs(data(name) / "wav.scp"))


def hours(name: str) -> float:
    paths = read_pairs(data(name) / "wav.scp").values()
    return sum(map(os.path.getsize, paths)) / 2 / RATE / 3600


@measurement("data")
def corpus(folder: Path, name: str) -> None:
    source = options.corpus / name if name in ("train", "enroll", *CONDITIONS) else data("train")
    wavs = read_pairs(source / "wav.scp")
    labels = {path.name: read_pairs(path) for path in source.glob("utt2*")}
    if name in ("train", "enroll"):
        kept = set(sorted(set(labels["utt2spk"].values()))[:: options.thin])
        wavs = {cut: path for cut, path in wavs.items() if labels["utt2spk"][cut] in kept}
    elif name in CONDITIONS:
        wavs = spread(wavs, len(wavs) // options.thin)
        models = set(read_pairs(data("enroll") / "utt2spk").values())
        lines = [line.split() for line in (options.corpus / "trials").read_text().splitlines()]
        trials = [" ".join(it) + "\n" for it in lines if it[0] in models and it[1] in wavs]
        (folder / "trials").write_text("".join(trials))
    elif name == "cuts":
        wavs = spread(wavs, options.cuts)
    elif name == "few":
        wavs = spread(wavs, options.cuts // 15)
    elif name == "sides":
        wavs, labels = _joined(folder, wavs, options.sides, seconds=300), {}
    elif name == "pair":
        wavs, labels = _joined(folder, wavs, 2, seconds=10), {}
    elif name == "tenfold":
        wavs = {f"{k}-{cut}": path for k in range(10) for cut, path in wavs.items()}
        labels = {
            label: {f"{k}-{cut}": f"{k}-{value}" for k in range(10) for cut, value in pairs.items()}
            for label, pairs in labels.items()
        }
    write_pairs(folder / "wav.scp", wavs)
    for label, pairs in labels.items():
        write_pairs(folder / label, {cut: pairs[cut] for cut in wavs})
    if labels and name != "tenfold" and (source / "spk2gender").exists():
        genders = read_pairs(source / "spk2gender")
        speakers = {labels["utt2spk"][cut] for cut in wavs}
        write_pairs(folder / "spk2gender", {speaker: genders[speaker] for speaker in speakers})


@cache
def warm_page_cache() -> None:
    for name in ("train", "enroll", *conditions()):
        for path in read_pairs(data(name) / "wav.scp").values():
            Path(path).read_bytes()


def _joined(folder: Path, wavs: dict[str, str], files: int, *, seconds: int) -> dict[str, str]:
    """Recordings of this length, each made of consecutive cuts."""
    cuts, made = cycle(wavs.values()), {}
    for number in range(files):
        samples = b""
        while len(samples) < 2 * RATE * seconds:
            with wave.open(next(cuts)) as cut:
                samples += cut.readframes(cut.getnframes())
        made[f"{number:04d}"] = path = str(folder / f"{number:04d}.wav")
        with wave.open(path, "wb") as joined:
            joined.setparams((1, 2, RATE, 0, "NONE", ""))
            joined.writeframes(samples[: 2 * RATE * seconds])
    return made
