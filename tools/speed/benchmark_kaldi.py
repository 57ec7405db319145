"""Kaldi's side of `benchmark.py`: all of `kaldi_steps.py`, and its stages on parts of the work."""

from dataclasses import replace
from pathlib import Path

import kaldi_steps as steps
from benchmark_runs import (
    CORES,
    Cost,
    count,
    data,
    hours,
    inside,
    logged,
    measurement,
    options,
    quickest,
    read_pairs,
    spread,
    warm_page_cache,
    write_pairs,
)
from kaldi_steps import (
    EM_ITERATIONS,
    INIT_FRAMES,
    deal,
    features_script,
    posteriors_script,
    ubm_script,
)

UBM_SHARE = 10  # a scaled UBM training sees one in so many frames
M_STEP_SHARES = 32, 8  # the M step is timed on these fractions of the components

kaldi = measurement("kaldi", before=warm_page_cache)


def shell(folder: Path, script: str) -> Cost:
    return steps.shell(folder, script, options.kaldi)


@kaldi
def whole_recipe(folder: Path) -> Cost:
    sets = {"train": data("train"), "enroll": data("enroll"), "test": data("test-clean")}
    files = sets, sets["test"] / "trials", folder / "exp"
    return steps.Recipe(options.kaldi, *files, *options.small, INIT_FRAMES // options.thin).run()


@kaldi
def features(folder: Path, name: str, dither: int) -> Cost:
    deal(folder, "wav", read_pairs(data(name) / "wav.scp"))
    return shell(folder, features_script(dither))


@kaldi
def ubm(folder: Path, components: int, share: int) -> Cost:
    """Every iteration of the recipe's schedule, on one in `share` of its frames."""
    feats = read_pairs(features("train", 0).folder / "feats.scp")
    feats = spread(feats, len(feats) // share)
    write_pairs(folder / "feats.scp", feats)
    deal(folder, "feats", feats)
    # With few frames the last iteration would drop components, and later stages would cost less.
    script = ubm_script(components, INIT_FRAMES // options.thin // share, drop_starved=share == 1)
    return shell(folder, script).times(share)


def ubm_training() -> Cost:
    """The whole training if it has been run, and otherwise the scaled one."""
    components = options.large[0]
    return ubm(components, 1 if ubm.done(components, 1) else UBM_SHARE)


@kaldi
def posteriors(folder: Path, name: str, components: int) -> Cost:
    for path in features(name, 1).folder.glob("feats.*scp"):
        (folder / path.name).write_text(path.read_text())
    return shell(folder, posteriors_script(ubm(components, UBM_SHARE).folder / "ubm"))


@kaldi
def extractor(folder: Path, components: int) -> Cost:
    """Untrained, which costs the same to run."""
    start = ubm(components, UBM_SHARE).folder / "ubm.full"
    return shell(folder, steps.untrained_extractor_script(options.large[1], start, "model"))


@kaldi
def e_step(folder: Path) -> Cost:
    """On part of the cuts. Loading the model and writing the sums are counted once."""
    cost, cuts = _accumulate(folder, options.large[0], options.part)
    (folder / "counts").unlink()
    looping = _when(folder, "files, 1 with errors") - _when(folder, "No posteriors")
    return cost.times(count("train") / cuts, fixed=cost.seconds - looping)


@kaldi
def m_step(folder: Path, components: int) -> Cost:
    """No component is skipped for want of frames, as none is with all the data."""
    _accumulate(folder, components, max(options.part // 5, 10))
    model = extractor(components).folder / "model"
    cost = shell(folder, f"{steps.ESTIMATE} --gaussian-min-count=0.01 {model} counts new")
    (folder / "counts").unlink()
    return cost


def extractor_training() -> Cost:
    components = options.large[0]
    few, more = (
        max(components // share, least) for share, least in zip(M_STEP_SHARES, (2, 4), strict=True)
    )
    small, large = m_step(few), m_step(more)
    slope = max(large.seconds - small.seconds, 0) / (more - few)
    maximise = Cost(large.seconds + slope * (components - more), scaled=True)
    total = extractor(components) + (e_step() + maximise).times(EM_ITERATIONS)
    return replace(total, figures={"E": e_step().seconds, "M": maximise.seconds})


@kaldi
def extraction(folder: Path, name: str, most: int) -> Cost:
    components = options.large[0]
    inputs, model = posteriors(name, components).folder, extractor(components).folder / "model"
    write_pairs(folder / "feats.scp", feats := spread(read_pairs(inputs / "feats.scp"), most))
    tables = f"scp:feats.scp scp:{inputs}/post.scp ark:ivectors.ark"
    cost = shell(folder, f"{steps.EXTRACT} {model} {tables}")
    return replace(cost, figures={"loading": _when(folder, ") Done."), "files": len(feats)})


def extraction_of(name: str, files: int) -> Cost:
    """`ivector-extract` on so many files like those of `name`."""
    cost = extraction(name, options.part if name == "cuts" else max(options.part // 15, CORES))
    return cost.times(files / cost.figures["files"], fixed=cost.figures["loading"])


def wav_to_ivectors(name: str) -> Cost:
    return features(name, 1) + posteriors(name, options.large[0]) + extraction_of(name, count(name))


def large_stages() -> dict[str, Cost]:
    """The recipe's stages at the large sizes. Its back-end and scoring are left out."""
    sets = "train", "enroll", "test-clean"
    audio = sum(map(hours, sets)) / hours("cuts")
    return {
        "features": features("cuts", 1).times(audio),
        "ubm": ubm_training(),
        "posteriors": posteriors("cuts", options.large[0]).times(audio),
        "tmatrix": extractor_training(),
        "extract": extraction_of("cuts", sum(map(count, sets))),
    }


@measurement("data")
def trial_set(folder: Path, rank: int) -> None:
    inside(folder, "make_trials", rank, *options.trials, CORES)


@kaldi
def plda_scoring(folder: Path, rank: int) -> Cost:
    """A slice of the trials. Loading and transforming the vectors is counted once."""
    source = trial_set(rank).folder
    train = f"ark:{source}/spk2utt ark:{source}/train/ivector.ark"
    shell(folder, f"ivector-compute-plda --num-em-iters=2 {train} plda")
    vectors = f"ark:{source}/enroll.ark ark:{source}/test.ark"

    def score(trials: str) -> Cost:
        command = f"ivector-plda-scoring plda {vectors} {source}/{trials} scores.$j"
        return shell(folder, f"each '{command}'; cat scores.* >scores")

    fixed, sliced = quickest(lambda: score("one"), 2), score("slice.$j")
    scored = (folder / "scores").read_text().count("\n")
    return sliced.times(options.trials[0] * options.trials[1] / scored, fixed=fixed.seconds)


def _accumulate(folder: Path, components: int, most: int) -> tuple[Cost, int]:
    inputs, model = posteriors("cuts", components).folder, extractor(components).folder / "model"
    feats = spread(read_pairs(inputs / "feats.scp"), most)
    # A first entry without posteriors draws a warning, which marks the start of the loop.
    write_pairs(folder / "feats.scp", {"!": next(iter(feats.values())), **feats})
    command = f"{steps.ACCUMULATE} {model}"
    return shell(folder, f"{command} scp:feats.scp scp:{inputs}/post.scp counts"), len(feats)


def _when(folder: Path, words: str) -> float:
    return next(second for second, line in logged(folder) if words in line)
