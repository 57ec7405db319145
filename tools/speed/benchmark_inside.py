"""The measurements of `benchmark.py` that go through Python. Each writes `figures.json`.

python tools/speed/benchmark_inside.py FUNCTION ARGUMENT...
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from msgspec.structs import replace

import sre
from sre.core.parallel import blocks, parallel_each, workers
from sre.core.trials import Trials
from sre.frontend.cepstra import mel_cepstra
from sre.frontend.frontend import Frontend
from sre.frontend.recording import Recording
from sre.frontend.settings import FrontendSettings
from sre.frontend.spectrum import fft_size
from sre.frontend.speech import heard_frames
from sre.gmm.batch import batch_statistics
from sre.gmm.mixture import Gmm
from sre.io.audio import load_audio
from sre.io.data import read_segments
from sre.io.kaldi.archive import load_features, read_archive, read_places, write_archive
from sre.io.kaldi.model import read_ubm
from sre.io.tables.scores import read_scores
from sre.io.tables.trials import write_trials

TRIALS_SLICE = 20  # Kaldi scores one in so many


def quickest(work: Callable[[], object], runs: int) -> float:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def error_rate(scores: str, trials: str) -> dict[str, float]:
    return {"eer": sre.evaluate(read_scores(scores), sre.read_trials(trials)).eer}


def accuracy(model: str, enroll: str, *tests: str) -> dict[str, float]:
    system, eers = sre.load(model), {}
    models = system.extract(enroll, part="all")
    for test in map(Path, tests):
        trials = sre.read_trials(test / "trials")
        scores = system.score(models, test, trials, on_bad="skip")
        eers[test.name.rpartition("-")[2]] = sre.evaluate(scores, trials).eer
    return {"mean": float(np.mean(list(eers.values()))), **eers}


def mfcc(data: str) -> dict[str, float]:
    """The default cepstra of audio in memory, on one core."""
    import librosa

    s = FrontendSettings()
    framing = Frontend(s).framing
    cuts = [load_audio(segment, s.rate).samples for segment in read_segments(data)]

    def ours() -> None:
        for cut in cuts:
            analysis = Recording(cut, s.rate).mel_bands(framing, s.filter_count, 0, s.top_hz)
            mel_cepstra(analysis.bands, s.cepstrum_count, floor=1e-10)

    def theirs() -> None:
        sizes = {"n_fft": 256, "win_length": s.width, "hop_length": s.hop, "n_mels": s.filter_count}
        for cut in cuts:
            librosa.feature.mfcc(y=cut, sr=s.rate, n_mfcc=s.cepstrum_count, **sizes)

    with workers(1):
        return {"seconds": quickest(ours, 2), "librosa": quickest(theirs, 2)}


def statistics(model: str, feats: str) -> dict[str, float]:
    """From an archive of features, as `gmm-global-get-post` works."""
    ubm, places = sre.load(model).parts[0].embedder.ubm, [place for _, place in read_places(feats)]

    def batch(at: slice) -> None:
        ubm.statistics([load_features(place) for place in places[at]])

    with workers():
        return {"seconds": quickest(lambda: parallel_each(batch, blocks(len(places), 32)), 2)}


def likelihoods(theirs: str, ours: str, feats: str) -> dict[str, float]:
    """For each frame, on average, with every component scored."""
    frames = np.concatenate([cut[::4] for _, cut in read_archive(feats)])
    ubm = read_ubm(theirs)
    gmms = {"kaldi": Gmm(ubm.weights, ubm.means, ubm.variances)}
    gmms["sre"] = sre.load(ours).parts[0].embedder.ubm.gmm
    return {name: gmm.log_likelihood(frames).mean(dtype=float) for name, gmm in gmms.items()}


def verify(first: str, second: str, *model: str) -> dict[str, float]:
    system = sre.load(*model)
    return {"seconds": quickest(lambda: system.verify(first, second), 6)}


def bundled(data: str) -> dict[str, float]:
    """Wav to vectors on one core, in turns with Resemblyzer, with and without its own trimming."""
    import torch
    from resemblyzer import VoiceEncoder, preprocess_wav

    torch.set_num_threads(1)
    encoder, system, cuts = VoiceEncoder("cpu"), sre.load(), read_segments(data)

    def theirs(prepare: Callable) -> None:
        for cut in cuts:
            encoder.embed_utterance(prepare(load_audio(cut, 16000).samples))

    works = {
        "seconds": lambda: system.extract(cuts, part="all", jobs=1),
        "network": lambda: system.extract(cuts, part="network", jobs=1),
        "ivectors": lambda: system.extract(cuts, jobs=1),
        "resemblyzer": lambda: theirs(preprocess_wav),
        "untrimmed": lambda: theirs(np.asarray),
    }
    with workers(1):
        rounds = [{name: quickest(work, 1) for name, work in works.items()} for _ in range(3)]
    return {name: min(times[name] for times in rounds) for name in works}


def limits(model: str, data: str) -> dict[str, float]:
    """Each step of extraction on one core: its seconds, and the seconds that its arithmetic would
    take at the rate of a large float32 product, which is timed in the same rounds."""
    system, cuts = sre.load(model), read_segments(data)
    embedder = system.parts[0].embedder
    (ubm, extractor), frontend = embedder.stages, embedder.frontend
    (components, features, rank), square = extractor.loadings.shape, np.ones((1500, 1500), "f4")

    def features_of_cuts() -> list:
        return [heard_frames(system.speech, frontend, cut) for cut in cuts]

    with workers(1):
        frames = features_of_cuts()
        stats = batch_statistics(ubm, frames, len(frames))
        touched, joined = np.count_nonzero(stats.counts), np.concatenate(frames)
        scored = len(joined) * components
        if lists := ubm.shortlists:
            sizes = len(lists.cells) + lists.listed.sum(axis=1)
            scored = sizes[lists.cells.best_components(joined)].sum()
        size = fft_size(frontend.framing.width)
        transforms = sum(frontend.framing.count(len(load_audio(it).samples)) for it in cuts)
        projecting, summing = 2 * touched * features * rank, touched * rank**2
        steps = {
            "product": (lambda: square @ square, 2 * len(square) ** 3),
            "table": (lambda: replace(extractor).table(), components * features * rank**2),
            "features": (features_of_cuts, transforms * 2.5 * size * np.log2(size)),
            "statistics": (
                lambda: batch_statistics(ubm, frames, len(frames)),
                4 * features * scored,
            ),
            "i-vectors": (
                lambda: extractor.extract(stats),
                projecting + summing + len(cuts) * rank**3 / 3,
            ),
        }
        rounds = [{name: quickest(it[0], 1) for name, it in steps.items()} for _ in range(4)]
    seconds = {name: min(times[name] for times in rounds) for name in steps}
    rate = steps["product"][1] / seconds.pop("product")
    least = {f"least {name}": float(steps[name][1] / rate) for name in seconds}
    return {"rate": rate, **seconds, **least}


def make_trials(*sizes: str) -> dict[str, float]:
    """Random vectors, every model against every test, and a slice of that for each job."""
    rank, models, tests, jobs = map(int, sizes)
    random = np.random.default_rng(0)

    def write(path: str, speakers: int, cuts: int) -> list[str]:
        centres = random.standard_normal((speakers, 1, rank))
        vectors = (centres + random.standard_normal((speakers, cuts, rank))).reshape(-1, rank)
        ids = [f"{path[:2]}{n // cuts:05d}-{n * 37:08d}" for n in range(len(vectors))]
        write_archive(path, zip(ids, vectors, strict=True))
        return ids

    Path("train").mkdir()
    cuts = np.reshape(write("train/ivector.ark", 2 * rank, 4), (-1, 4))
    Path("train/utt2spk").write_text("".join(f"{cut} {cut[:7]}\n" for cut in cuts.flat))
    Path("spk2utt").write_text("".join(f"{own[0][:7]} {' '.join(own)}\n" for own in cuts))
    grid = Trials(write("enroll.ark", models, 1), write("test.ark", tests, 1))
    rows, columns = grid.indices()
    write_trials("trials", Trials(grid.models, grid.tests, (rows, columns), rows == columns))
    sliced = [f"{model} {test}\n" for model in grid.models[::TRIALS_SLICE] for test in grid.tests]
    Path("one").write_text(sliced[0])
    for job in range(jobs):
        Path(f"slice.{job + 1}").write_text("".join(sliced[job::jobs]))
    return {}


if __name__ == "__main__":
    Path("figures.json").write_text(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
