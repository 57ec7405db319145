"""Times Kaldi and sre side by side on the same cores, and prints a row as each finishes.

    python tools/speed/benchmark.py KALDI CORPUS SCRATCH
    python tools/speed/benchmark.py ... --rows small ubm-small default
    python tools/speed/benchmark.py ... --rows trials --again 'sre/plda*'

Finished measurements are kept in SCRATCH and shared between rows. `tools/README.md` says how each
row is measured.
"""

import argparse
import fnmatch
import shutil
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import benchmark_kaldi as kaldi
import benchmark_sre as sre
from benchmark_runs import CORES, Cost, Failed, count, hours, options
from kaldi_steps import require_usable

EER_TOLERANCE = 1.03  # of a faster extractor training


@dataclass(frozen=True)
class Row:
    title: str
    peer: Cost | None
    ours: Cost
    floor: float | None = None
    goal: float | None = None
    notes: str = ""

    def __str__(self) -> str:
        peer, ours = self.peer or Cost(), self.ours
        mark = "~" if peer.scaled else ""
        cells = [
            self.title,
            _figure(peer.seconds, mark),
            _figure(ours.seconds),
            _figure(peer.seconds / max(ours.seconds, 0.01), mark),
            *(f"{ratio:g}" if ratio else "" for ratio in (self.floor, self.goal)),
            *(_figure(cost.gigabytes) for cost in (peer, ours)),
            self.notes,
        ]
        return f"| {' | '.join(cells)} |"


def _figure(value: float, mark: str = "") -> str:
    return f"{mark}{value:.{0 if value >= 100 else 1 if value >= 10 else 2}f}" if value else ""


def _sizes(size: str) -> str:
    return "{}/{}".format(*getattr(options, size))


def _eers(cost: Cost) -> str:
    return "EER " + ", ".join(f"{name} {eer:.2%}" for name, eer in cost.figures.items())


def _stage_rows(peer: dict[str, Cost], size: str) -> Iterator[Row]:
    """Kaldi's stages take in enrolment and test too: that share is set against `sre score`."""
    sets = "train", "enroll", "test-clean"
    share = hours("train") / sum(map(hours, sets))
    train, scoring = sre.train(size), peer.get("score", Cost())
    stages = {"features": "features", "ubm": "ubm", "posteriors": "statistics"}
    stages |= {"tmatrix": "extractor", "extract": "vectors", "backend": "backend"}
    for theirs, ours in stages.items():
        cost = peer.get(theirs)
        if theirs in ("features", "posteriors", "extract"):
            cost, scoring = cost.times(share), scoring + cost.times(1 - share)
        yield Row(f"- {ours}", cost, train.stage(ours))
    yield Row("- start-up and files", None, Cost(train.seconds - sum(train.figures.values())))
    yield Row("- enrolment and test, from wav", scoring, sre.score(size))


def small() -> Iterator[Row]:
    peer, ours = kaldi.whole_recipe(), sre.train("small") + sre.score("small")
    eers = peer.figures["eer"], sre.score("small").figures["eer"]
    notes = "clean EER {:.2%} (Kaldi's PLDA) and {:.2%}".format(*eers)
    yield Row(f"Wav to scores, {_sizes('small')}", peer, ours, 18, 30, notes)
    stages = {name: peer.stage(name) for name in peer.figures}
    yield from _stage_rows(stages, "small")


def large() -> Iterator[Row]:
    stages, ours = kaldi.large_stages(), sre.train("large") + sre.score("large")
    notes = f"clean EER {sre.score('large').figures['eer']:.2%}; Kaldi's back-end is not counted"
    yield Row(
        f"Wav to scores, {_sizes('large')}", sum(stages.values(), Cost()), ours, 28, 45, notes
    )
    yield from _stage_rows(stages, "large")


def cuts() -> Iterator[Row]:
    title = (
        f"Wav to i-vectors, {count('cuts'):,} cuts of {3600 * hours('cuts') / count('cuts'):.1f} s"
    )
    yield Row(title, kaldi.wav_to_ivectors("cuts"), sre.extract("large", "cuts"), 22, 35)


def sides() -> Iterator[Row]:
    title = f"Wav to i-vectors, {count('sides')} five-minute sides"
    yield Row(title, kaldi.wav_to_ivectors("sides"), sre.extract("large", "sides"), 12, 20)


def frontend() -> Iterator[Row]:
    title = f"Whole front end, {hours('train'):.1f} hours"
    yield Row(title, kaldi.features("train", 0), sre.features(), 2.5, 5, "Kaldi's dither is off")


def mfcc() -> Iterator[Row]:
    cost, title = sre.mfcc(), f"MFCC alone, {hours('cuts'):.1f} hours"
    yield Row(title, cost.stage("librosa"), Cost(cost.seconds), 2, 3, "librosa; one core each")


def _ubm_row(size: str, peer: Cost) -> Row:
    notes = "held-out log likelihood {kaldi:.3f} (Kaldi) and {sre:.3f}"
    title = f"UBM training, {getattr(options, size)[0]}"
    return Row(title, peer, sre.ubm(size), 8, 20, notes.format(**sre.likelihoods(size).figures))


def ubm_small() -> Iterator[Row]:
    yield _ubm_row("small", kaldi.whole_recipe().stage("ubm"))


def ubm_full() -> Iterator[Row]:
    yield _ubm_row("large", kaldi.ubm(options.large[0], 1))


def ubm() -> Iterator[Row]:
    peer = kaldi.ubm(options.large[0], kaldi.UBM_SHARE)
    yield Row(f"UBM training, {options.large[0]}", peer, sre.ubm("large"), 8, 20, "time only")


def posteriors() -> Iterator[Row]:
    peer, notes = kaldi.posteriors("cuts", options.large[0]), "Kaldi computes only the posteriors"
    yield Row(
        f"Posteriors and statistics, {count('cuts'):,} cuts", peer, sre.statistics(), 2, 5, notes
    )


def _extractor_cost(*system: str) -> Cost:
    """The stage's time, with the peak memory of the whole training."""
    train = sre.train(*system)
    return Cost(train.figures["extractor"], train.gigabytes)


def extractor() -> Iterator[Row]:
    peer, reference = kaldi.extractor_training(), sre.accuracy("large")
    notes = "{}; Kaldi's E step ~{E:.0f} s, M step ~{M:.0f} s".format(
        _eers(reference), **peer.figures
    )
    yield Row("Extractor training, 5 EM iterations", peer, _extractor_cost("large"), 10, 25, notes)
    for variant, title in {"pca": "PCA alone", "em1": "1 EM iteration"}.items():
        errors = sre.accuracy("large", variant)
        close = errors.figures["mean"] <= EER_TOLERANCE * reference.figures["mean"]
        notes = f"{_eers(errors)}; {'' if close else 'not '}within 3% of the above"
        yield Row(
            f"Extractor training, {title}", peer, _extractor_cost("large", variant), 50, 150, notes
        )


def extraction() -> Iterator[Row]:
    ours = Cost(sre.train("large").figures["vectors"], sre.extract("large", "cuts").gigabytes)
    peer = kaldi.extraction_of("cuts", count("train"))
    notes = "from statistics; the memory is that of `sre extract` from wav"
    yield Row(f"Extraction, {count('train'):,} cuts", peer, ours, 15, 30, notes)


def one_file() -> Iterator[Row]:
    notes = "sre from wav, Kaldi from its posteriors"
    yield Row(
        "One file, from process start", kaldi.extraction("pair", 1), sre.extract_one(), 4, 10, notes
    )


def trials() -> Iterator[Row]:
    millions = options.trials[0] * options.trials[1] / 1e6
    for _, rank in (options.large, options.small):
        title = f"{millions:.1f} M PLDA trials, file to file, dimension {rank}"
        yield Row(title, kaldi.plda_scoring(rank), sre.plda_scoring(rank), 10, 30)


def _disk(cost: Cost, hours: float) -> str:
    return f"disk {cost.figures['disk']:.2f} GB, or {cost.figures['disk'] / hours:.2f} GB an hour"


def default() -> Iterator[Row]:
    ours = sre.train("default")
    notes = f"against Kaldi at {_sizes('small')}; {_disk(ours, hours('train'))}; "
    notes += _eers(sre.accuracy("default"))
    yield Row("`sre train` with no settings", kaldi.whole_recipe(), ours, 3, 5, notes)


def default_scale() -> Iterator[Row]:
    for name, cost in {"train": sre.train("default"), "tenfold": sre.default_tenfold()}.items():
        title = f"`sre train` with no settings, {hours(name):.1f} hours"
        yield Row(title, None, cost, notes=_disk(cost, hours(name)))


def imported() -> Iterator[Row]:
    peer, title = kaldi.wav_to_ivectors("cuts"), f"Wav to i-vectors, {count('cuts'):,} cuts"
    yield Row(f"{title}, Kaldi's model imported", peer, sre.extract_imported("ubm"))
    notes = "Kaldi's time is for the diagonal UBM"
    yield Row("- with full covariances", peer, sre.extract_imported("ubm.full"), notes=notes)


def exact() -> Iterator[Row]:
    for title, system in {"as it is": ("small",), "exact": ("small", "exact")}.items():
        ours = sre.train(*system).stage("ubm", "statistics", "extractor")
        yield Row(
            f"UBM and extractor, {_sizes('small')}, {title}",
            None,
            ours,
            notes=_eers(sre.accuracy(*system)),
        )


def latency() -> Iterator[Row]:
    cost = sre.latency()
    yield Row("`sre --help`", None, cost.stage("help"), notes="limit 0.3 s")
    warm = replace(cost, seconds=cost.figures["warm"])
    libraries = cost.figures["libraries"]
    yield Row("Importing the libraries of `verify`", None, cost.stage("libraries"))
    yield Row("`sre verify`, two files of 10 s, first", None, cost.stage("cold"), notes="limit 3 s")
    notes = "{:.1f} times the imports (limit 2)"
    yield Row("- after that", None, warm, notes=notes.format(warm.seconds / libraries))
    notes = notes.format(cost.figures["compiled"] / libraries)
    yield Row("- with every kernel compiled", None, cost.stage("compiled"), notes=notes)
    yield Row("- by a loaded system", None, cost.stage("loaded"), notes="limit 0.1 s")


def bundled() -> Iterator[Row]:
    cost = sre.bundled()
    ours, theirs = Cost(cost.seconds), cost.stage("resemblyzer")
    pairs = {
        "The bundled model, wav to vectors, one core": (theirs, ours, 3, 6),
        "- if Resemblyzer trims no pauses": (cost.stage("untrimmed"), ours),
        "- the network alone": (theirs, cost.stage("network")),
        "- the i-vectors of `sre extract`": (theirs, cost.stage("ivectors")),
    }
    for title, cells in pairs.items():
        speeds = (3600 * hours("few") / it.seconds for it in cells[:2])
        yield Row(title, *cells, notes="{:.0f} and {:.0f} times real time".format(*speeds))


def limits() -> Iterator[Row]:
    cost = sre.limits()
    for step in "table", "features", "statistics", "i-vectors":
        share = cost.figures[f"least {step}"] / cost.figures[step]
        notes = f"{share:.0%} of {cost.figures['rate'] / 1e9:.0f} GFLOP/s"
        yield Row(f"One core, {count('few')} cuts: {step}", None, cost.stage(step), notes=notes)


def scale() -> Iterator[Row]:
    pairs = {
        "Training": (sre.train("small"), sre.train_tenfold()),
        "Extraction": (sre.extract("small", "train"), sre.extract("small", "tenfold")),
    }
    for work, (once, tenfold) in pairs.items():
        notes = (
            f"{tenfold.seconds / once.seconds:.1f} times as long (limit 11), "
            f"{tenfold.gigabytes / once.gigabytes - 1:+.0%} memory (limit 25%)"
        )
        yield Row(f"{work}, {_sizes('small')}, {hours('train'):.1f} hours", None, once)
        yield Row("- ten times the corpus", None, tenfold, notes=notes)


USUAL = [small, ubm_small, large, cuts, sides, frontend, mfcc, ubm, posteriors, extractor]
USUAL += [extraction, one_file, trials]
OTHERS = [ubm_full, default, imported, exact, latency, bundled, limits, scale, default_scale]
ROWS: dict[str, Callable[[], Iterator[Row]]] = {
    rows.__name__.replace("_", "-"): rows for rows in (*USUAL, *OTHERS)
}


def parse_options() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add, path, names = parser.add_argument, lambda name: Path(name).resolve(), list(ROWS)
    add("kaldi", type=path, help="the prefix that holds bin/")
    add("corpus", type=path, help="what benchmark_corpus.py writes")
    add("scratch", type=path, help="a folder with 40 GB free, and a plain name")
    usual, listed = names[: len(USUAL)], f"of {', '.join(names)}. Default: up to trials"
    add("--rows", nargs="+", choices=names, default=usual, metavar="ROW", help=listed)
    add("--again", nargs="+", default=[], metavar="PATTERN", help="measure these anew: 'sre/*'")
    add("--model", type=path, help="for the latency rows, in place of the bundled model")
    sizes = {"nargs": 2, "type": int, "metavar": ("COMPONENTS", "RANK")}
    add("--small", default=[512, 200], **sizes)
    add("--large", default=[2048, 600], **sizes)
    add("--thin", type=int, default=1, help="use one in so many speakers and test cuts")
    add("--cuts", type=int, default=1500, help="short cuts to extract")
    add("--sides", type=int, default=80, help="five-minute sides to extract")
    add("--part", type=int, default=300, help="cuts for Kaldi's E step and extraction")
    add("--trials", nargs=2, type=int, default=[1306, 9634], metavar=("MODELS", "TESTS"))
    o = parser.parse_args(namespace=options)
    require_usable(parser, o.kaldi, o.corpus, o.scratch)
    numbers = *o.small, *o.large, o.thin, o.cuts, o.sides, o.part, *o.trials, CORES
    options.root = o.scratch / "-".join(map(str, ("benchmark", *numbers)))


def main() -> None:
    parse_options()
    for folder in options.root.glob("*/*/"):
        name = f"{folder.parent.name}/{folder.name}"
        if any(fnmatch.fnmatch(name, pattern) for pattern in options.again):
            shutil.rmtree(folder)
    print(f"{CORES} cores. A figure marked ~ is scaled from a measurement of part of the work.\n")
    print("| Row | Peer, s | sre, s | Ratio | Floor | Goal | Peer, GB | sre, GB | Notes |")
    print("|---" * 9 + "|", flush=True)
    failures = 0
    for name in options.rows:
        try:
            for row in ROWS[name]():
                print(row, flush=True)
        except Failed as failure:
            print(f"{name} failed: {failure}", file=sys.stderr)
            failures += 1
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main()
