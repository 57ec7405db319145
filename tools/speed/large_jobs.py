"""Peak memory and time of large jobs, and the size of a stored cut.

The tests are the corpus's short cuts, each listed under many ids, so every one is extracted. The
enrolled speakers are the corpus's vectors with noise added. Each job runs in a process of its own.
"""

import argparse
import random
import sys
import time
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmark_runs import Failed, logged, run

ROWS = ("identify", "score", "verify", "gallery", "loaded")
TRIALS_A_TEST = 4  # as in VoxCeleb1-E
VOXCELEB_SPEAKERS = 1251


def write_listing(folder, files, count, speakers=None):
    folder.mkdir()
    pairs = list(enumerate(islice(cycle(files), count)))
    (folder / "wav.scp").write_text("".join(f"cut{n:06} {path}\n" for n, path in pairs))
    if speakers:
        (folder / "utt2spk").write_text("".join(f"cut{n:06} s{n % speakers}\n" for n, _ in pairs))
    return folder


def write_long_audio(path, seconds, corpus):
    import numpy as np
    import soundfile
    import soxr

    with soundfile.SoundFile(path, "w", 44100, 2, "PCM_16") as out:
        for file in cycle(sorted(Path(corpus, "enroll").rglob("*.wav"))):
            if out.frames >= float(seconds) * 44100:
                break
            samples = soxr.resample(*soundfile.read(file), 44100)
            out.write(np.column_stack([samples, 0.8 * samples]))


def write_speakers(path, count, source, model=None):
    import numpy as np

    import sre

    gallery, noise = sre.Gallery(path, model), np.random.default_rng(0)
    real = gallery.system.extract(sre.read_data(source)[:50], part="all", on_bad="skip")
    for start in range(0, int(count), 250):
        rows = np.arange(start, min(start + 250, int(count)))
        some = real.take(rows % len(real))
        array = some.array + real.array.std(axis=0) * noise.normal(size=some.array.shape)
        ids = [f"speaker{row}" for row in rows]
        gallery.enroll(sre.Vectors(ids, array.astype("f"), {}, some.quality, real.fingerprint))


def time_search(path, test, model=None):
    import sre

    gallery, seconds = sre.Gallery(path, model), []
    for _ in range(6):
        start = time.perf_counter()
        gallery.identify(test)
        seconds.append(time.perf_counter() - start)
    print(sorted(seconds[1:])[2])


def measure(args, folder):
    """Yields each row's title and cost."""
    model = [args.model.resolve()] if args.model else []
    files = sorted((args.corpus / "test-short").resolve().rglob("*.wav"))

    def sized(count):
        return max(round(count * args.scale), 2)

    def sre(*words):
        options = ["--model", *model] if model else []
        return run(folder, [sys.executable, "-m", "sre", *words, *options])

    def step(function, *words):
        return run(folder, [sys.executable, Path(__file__).resolve(), function.__name__, *words])

    enroll = args.corpus.resolve() / "enroll"
    if "identify" in args.rows:
        tests = write_listing(folder / "tests", files, count := sized(6000))
        yield f"`identify`, {count:,} short tests", sre("identify", enroll, tests, "--on-bad=skip")
    if "score" in args.rows:
        count, draw = sized(150_000), random.Random(0).randrange
        cuts = write_listing(folder / "cuts", files, count, sized(VOXCELEB_SPEAKERS))
        pairs = {(n % count, draw(count)): None for n in range(TRIALS_A_TEST * count)}
        (folder / "trials").write_text("".join(f"cut{a:06} cut{b:06}\n" for a, b in pairs))
        cost = sre("score", cuts, cuts, "--trials=trials", "--out=scores", "--on-bad=skip")
        yield f"`score`, {count:,} cuts on both sides, {len(pairs):,} trials", cost
    if "verify" in args.rows:
        step(write_long_audio, "long.wav", seconds := sized(3600), args.corpus.resolve())
        yield f"`verify`, {seconds:,} s of 44.1 kHz stereo", sre("verify", files[0], "long.wav")
    if "gallery" in args.rows:
        step(write_speakers, "few", count := sized(3000), enroll, *model)
        each = (folder / "few").stat().st_size / count / 1000
        yield f"One test against {count:,} speakers", sre("identify", "few", files[0])
        cost = sre("enroll", files[0], "--speaker=new", "--out=few")
        yield f"Adding one more, at {each:.1f} kB a stored cut", cost
    if "loaded" in args.rows:
        step(write_speakers, "many", count := sized(10_000), enroll, *model)
        cost = step(time_search, "many", files[0], *model)
        median = float(logged(folder)[-1][1])
        yield f"One test against {count:,} speakers, loaded", cost.times(median / cost.seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="the benchmark, with enroll and test-short")
    parser.add_argument("--model", type=Path, help="default: the bundled one")
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS)
    parser.add_argument("--scale", type=float, default=1, help="of every size, for a quick try")
    args = parser.parse_args()
    print("| Job | Seconds | Peak, GB |\n|---|---|---|")
    with TemporaryDirectory() as folder:
        try:
            for title, cost in measure(args, Path(folder)):
                print(f"| {title} | {cost.seconds:.3g} | {cost.gigabytes:.2f} |", flush=True)
        except Failed:
            sys.exit(Path(folder, "log").read_text()[-2000:])


if __name__ == "__main__":
    steps = {it.__name__: it for it in (write_long_audio, write_speakers, time_search)}
    if sys.argv[1:] and sys.argv[1] in steps:
        steps[sys.argv[1]](*sys.argv[2:])
    else:
        main()
