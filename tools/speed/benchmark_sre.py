"""This toolkit's side of `benchmark.py`. Nothing here is scaled."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import benchmark_kaldi as kaldi
from benchmark_runs import (
    Cost,
    conditions,
    data,
    inside,
    logged,
    measurement,
    options,
    quickest,
    run,
    warm_page_cache,
)
from kaldi_steps import MFCC, VAD

KALDI_SHAPE = "--config", Path(__file__).resolve().parents[2] / "recipes/kaldi-shape.toml"
LIBRARIES = "msgspec, numba, numpy, onnxruntime, scipy.linalg, soxr, threadpoolctl, typer"
LIBRARIES += ", pydantic.type_adapter"  # which Typer loads as it parses
VARIANTS = {
    "pca": ("ivector.iterations=0",),
    "em1": ("ivector.iterations=1",),
    "exact": ("ubm.selection=false", "ivector.exact_covariances=true"),
}


def command(folder: Path, *arguments: object, **environment: object) -> Cost:
    """`sre ARGUMENTS`, from the start of its process. The figures are the stages that it logs."""
    program = sys.executable, "-c", "from sre.cli import main; main()"
    cost = run(folder, [*program, *arguments], **environment)
    stages: dict[str, float] = {}
    for _, line in logged(folder):
        if took := re.fullmatch(r"(\w+) took ([\d.]+) s", line):
            stages[took[1]] = stages.get(took[1], 0) + float(took[2])
    return replace(cost, figures=stages)


compiling = partial(command, SRE_COMPILE=1)  # or a small run would leave kernels interpreted


def shape(components: int, rank: int, *settings: str) -> list[object]:
    changes = f"ubm.components={components}", f"ivector.rank={rank}", *settings
    return [*KALDI_SHAPE, *(word for change in changes for word in ("--set", change))]


@cache
def warm_caches() -> None:
    """A small run compiles the kernels, if Numba's cache lacks them."""
    warm_page_cache()
    with tempfile.TemporaryDirectory(dir=options.root) as name:
        # Gaussian selection starts at 256 components.
        sizes = shape(min(options.large[0], 256), 8, "ivector.iterations=1")
        compiling(options.root, "train", data("enroll"), "--out", f"{name}/model", *sizes)
        files = "--model", f"{name}/model", "--out", f"{name}/scores"
        compiling(options.root, "score", data("pair"), data("enroll"), *files)


sre = measurement("sre", before=warm_caches)


@sre
def train(folder: Path, size: str, variant: str = "") -> Cost:
    """A variant starts from the plain run's work, and repeats only the stages that it changes."""
    if size == "default":
        return train_by_default(folder, "train")
    if variant:
        shutil.copytree(train(size).folder / "work", folder / "work", copy_function=os.link)
    sizes = shape(*getattr(options, size), *VARIANTS.get(variant, ()))
    cost = command(folder, "train", data("train"), "--out", "model", "--work", "work", *sizes)
    if variant:
        shutil.rmtree(folder / "work")
    return cost


def train_by_default(folder: Path, name: str) -> Cost:
    """Its figure `disk` is the most gigabytes that the work folder held, looked at each second."""
    compiling(folder, "train", data("enroll"), "--out", "warm", "--set", "ubm.components=8")
    (work := folder / "work").mkdir()
    sizes = [0]
    with ThreadPoolExecutor(1) as pool:
        training = pool.submit(command, folder, "train", data(name), "--out", "model", TMPDIR=work)
        while wait([training], timeout=1).not_done:
            listed = subprocess.run(["du", "-sk", work], capture_output=True)
            sizes.append(int(listed.stdout.split()[0]))
    cost = training.result()
    return replace(cost, figures=cost.figures | {"disk": max(sizes) * 1024 / 1e9})


@sre
def default_tenfold(folder: Path) -> Cost:
    return train_by_default(folder, "tenfold")


def model(*system: str) -> Path:
    return train(*system).folder / "model"


@sre
def train_tenfold(folder: Path) -> Cost:
    sizes = shape(*options.small)
    cost = command(folder, "train", data("tenfold"), "--out", "model", "--work", "work", *sizes)
    shutil.rmtree(folder / "work")
    return cost


@sre
def score(folder: Path, size: str) -> Cost:
    test = data("test-clean")
    arguments = data("enroll"), test, "--trials", test / "trials", "--model", model(size)
    cost = command(folder, "score", *arguments, "--out", "scores")
    return replace(cost, figures=inside(folder, "error_rate", "scores", test / "trials").figures)


@sre
def accuracy(folder: Path, *system: str) -> Cost:
    return inside(folder, "accuracy", model(*system), data("enroll"), *map(data, conditions()))


@sre
def extract(folder: Path, size: str, name: str) -> Cost:
    return command(folder, "extract", data(name), "--model", model(size), "--out", "vectors.ark")


@sre
def extract_one(folder: Path) -> Cost:
    arguments = data("pair") / "0000.wav", "--model", model("large"), "--out", "vector.ark"
    return quickest(lambda: command(folder, "extract", *arguments))


def import_system(folder: Path, ubm: object, extractor: object, *backend: str) -> None:
    """To `model`, with Kaldi's feature settings."""
    (folder / "mfcc.conf").write_text("\n".join(MFCC.split()))
    (folder / "vad.conf").write_text("\n".join(VAD.split()))
    files = "--ubm", ubm, "--extractor", extractor, *backend
    configs = "--mfcc-config", "mfcc.conf", "--vad-config", "vad.conf"
    command(folder, "import-kaldi", *files, *configs, "--out", "model")


@sre
def extract_imported(folder: Path, ubm: str) -> Cost:
    components = options.large[0]
    source = kaldi.ubm(components, kaldi.UBM_SHARE).folder / ubm
    import_system(folder, source, kaldi.extractor(components).folder / "model")
    compiling(folder, "extract", data("pair"), "--model", "model", "--out", "warm.ark")
    return command(folder, "extract", data("cuts"), "--model", "model", "--out", "vectors.ark")


@sre
def features(folder: Path) -> Cost:
    cost = command(folder, "features", data("train"), *KALDI_SHAPE, "--out", "feats.ark")
    (folder / "feats.ark").unlink()
    return cost


@sre
def mfcc(folder: Path) -> Cost:
    return inside(folder, "mfcc", data("cuts"))


@sre
def bundled(folder: Path) -> Cost:
    # Resemblyzer's weights are in a format that PyTorch no longer loads by default.
    return inside(folder, "bundled", data("few"), TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD=1, SRE_COMPILE=1)


@sre
def limits(folder: Path) -> Cost:
    return inside(folder, "limits", model("large"), data("few"), SRE_COMPILE=1)


@sre
def ubm(folder: Path, size: str) -> Cost:
    """On Kaldi's features, so that the two UBMs can be compared on the same frames."""
    source = kaldi.whole_recipe().folder / "exp/train" if size == "small" else None
    feats = (source or kaldi.features("train", 0).folder) / "feats.scp"
    arguments = feats, "--until", "ubm", "--out", "model", *shape(*getattr(options, size))
    cost = command(folder, "train", *arguments, TMPDIR=folder)
    return replace(cost, seconds=cost.figures["ubm"])


@sre
def likelihoods(folder: Path, size: str) -> Cost:
    if size == "small":
        exp = kaldi.whole_recipe().folder / "exp"
        theirs, held_out = exp / "ubm.diag", exp / "test"
    else:
        theirs = kaldi.ubm(options.large[0], 1).folder / "ubm"
        held_out = kaldi.features("test-clean", 0).folder
    return inside(folder, "likelihoods", theirs, ubm(size).folder / "model", held_out / "feats.scp")


@sre
def statistics(folder: Path) -> Cost:
    feats = kaldi.features("cuts", 1).folder / "feats.scp"
    return inside(folder, "statistics", ubm("large").folder / "model", feats)


@sre
def plda_scoring(folder: Path, rank: int) -> Cost:
    source = kaldi.trial_set(rank).folder
    whole = "--set", f"backend.plda.lda_dimension={rank}"
    command(folder, "train", source / "train", "--out", "model", *KALDI_SHAPE, *whole)
    arguments = source / "enroll.ark", source / "test.ark", "--trials", source / "trials"

    def once() -> Cost:
        cost = command(folder, "score", *arguments, "--model", "model", "--out", "scores")
        (folder / "scores").unlink()
        return cost

    return quickest(once, 2)


@sre
def latency(folder: Path) -> Cost:
    pair = [data("pair") / name for name in ("0000.wav", "0001.wav")]
    chosen = [options.model] if options.model else []
    model = [f"--model={path}" for path in chosen]
    verify = partial(command, folder, "verify", *pair, *model, NUMBA_CACHE_DIR=folder / "empty")
    imports = sys.executable, "-c", f"import {LIBRARIES}"
    costs = {
        "help": quickest(lambda: command(folder, "--help")),
        "libraries": quickest(lambda: run(folder, imports, ORT_DISABLE_TELEMETRY=1), 4),
        "cold": verify(),
        "warm": quickest(verify, 4),
    }
    compiling(folder, "verify", *pair, *model)
    costs["compiled"] = quickest(lambda: command(folder, "verify", *pair, *model), 4)
    costs["loaded"] = inside(folder, "verify", *pair, *chosen)
    figures = {name: cost.seconds for name, cost in costs.items()}
    return Cost(gigabytes=costs["warm"].gigabytes, figures=figures)
