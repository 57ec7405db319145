"""Kaldi's side of `benchmark.py`: the peer script, and its stages on parts of the work.

The stages use the script's programs and options, with a job or a thread for each core.
"""

import os
from dataclasses import replace
from pathlib import Path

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
    run,
    spread,
    warm_page_cache,
    write_pairs,
)

MFCC = (
    "--sample-frequency=8000 --frame-length=25 --low-freq=20 --high-freq=3700 --num-ceps=20 "
    "--snip-edges=false"
)
VAD = "--vad-energy-threshold=5.5 --vad-energy-mean-scale=0.5"
INIT_FRAMES = 500_000
EM_ITERATIONS = 5
UBM_SHARE = 10  # a scaled UBM training sees one in so many frames
M_STEP_SHARES = 32, 8  # the M step is timed on these fractions of the components

kaldi = measurement("kaldi", before=warm_page_cache)


def shell(folder: Path, script: str, prefix: Path | None = None) -> Cost:
    """In the script, `each 'COMMANDS'` runs them at once for every job `$j`."""
    each = f"""each() {{
        local pids=() j pid
        for j in {{1..{CORES}}}; do eval "$1" & pids+=($!); done
        for pid in "${{pids[@]}}"; do wait "$pid"; done
    }}"""
    return run(
        folder,
        ["bash", "-euo", "pipefail", "-c", f"{each}\n{script}"],
        PATH=f"{(prefix or options.kaldi) / 'bin'}{os.pathsep}{os.environ['PATH']}",
        LC_ALL="C",
        OPENBLAS_NUM_THREADS=1,
    )


def deal(folder: Path, name: str, pairs: dict[str, str]) -> None:
    """`name.$j` for each job."""
    for job in range(CORES):
        write_pairs(folder / f"{name}.{job + 1}", dict(sorted(pairs.items())[job::CORES]))


def features_script(dither: int) -> str:
    """From `wav.$j` to `feats.scp`."""
    return f"""each '
        compute-mfcc-feats {MFCC} --dither={dither} scp:wav.$j ark:mfcc.$j
        compute-vad {VAD} ark:mfcc.$j ark:vad.$j
        add-deltas --delta-window=3 --delta-order=2 ark:mfcc.$j ark:- |
          apply-cmvn-sliding --cmn-window=300 --center=true --norm-vars=false ark:- ark:- |
          select-voiced-frames ark:- ark,s,cs:vad.$j ark,scp:$PWD/feats.$j.ark,feats.$j.scp'
        rm mfcc.[0-9]*; sort feats.*.scp >feats.scp"""


def posteriors_script(ubm: Path) -> str:
    """From `feats.$j.scp` to `post.scp`."""
    return f"""each '
        gmm-global-get-post --n=20 --min-post=0.025 {ubm} scp:feats.$j.scp \
          ark,scp:$PWD/post.$j.ark,post.$j.scp'
        sort post.*.scp >post.scp"""


@kaldi
def peer_script(folder: Path) -> Cost:
    components, rank = options.small
    sets = [data(name) for name in ("train", "enroll", "test-clean")]
    cost = run(
        folder,
        ["bash", options.peer, options.kaldi, *sets, sets[-1] / "trials", "exp"],
        NUM_GAUSS=components,
        IVECTOR_DIM=rank,
        LDA_DIM=rank * 3 // 4,
        NJ=CORES,
        INIT_FRAMES=INIT_FRAMES // options.thin,
    )
    rows = [line.split("\t") for line in (folder / "exp/timing.tsv").read_text().splitlines()]
    stages = {row[0]: float(row[1]) for row in rows}
    errors = inside(folder, "error_rate", "exp/scores.plda", sets[-1] / "trials").figures
    return replace(cost, seconds=sum(stages.values()), figures=stages | errors)


@kaldi
def features(folder: Path, name: str, dither: int) -> Cost:
    deal(folder, "wav", read_pairs(data(name) / "wav.scp"))
    return shell(folder, features_script(dither))


@kaldi
def ubm(folder: Path, components: int, share: int) -> Cost:
    """Every iteration of the script's schedule, on one in `share` of its frames."""
    feats = read_pairs(features("train", 0).folder / "feats.scp")
    feats = spread(feats, len(feats) // share)
    write_pairs(folder / "feats.scp", feats)
    deal(folder, "feats", feats)
    # With few frames the last iteration would drop components, and later stages would cost less.
    script = f"""
        gmm-global-init-from-feats --num-threads={CORES} --num-iters=20 --num-gauss={components} \
          --num-frames={INIT_FRAMES // options.thin // share} --num-gauss-init={components // 2} \
          --min-gaussian-weight=1e-4 scp:feats.scp ubm
        each 'subsample-feats --n=5 scp:feats.$j ark:sub.$j
          gmm-gselect --n=30 ubm ark:sub.$j ark:shortlist.$j'
        for drop in false false false {str(share == 1).lower()}; do
          each 'gmm-global-acc-stats --gselect=ark,s,cs:shortlist.$j ubm ark:sub.$j counts.$j'
          gmm-global-sum-accs counts counts.*
          gmm-global-est --min-gaussian-weight=1e-4 --remove-low-count-gaussians=$drop \
            ubm counts ubm
        done
        gmm-global-to-fgmm ubm ubm.full; rm sub.* shortlist.*"""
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
    rank = options.large[1]
    return shell(
        folder, f"ivector-extractor-init --ivector-dim={rank} --use-weights=false {start} model"
    )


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
    estimate = f"ivector-extractor-est --num-threads={CORES} --gaussian-min-count=0.01"
    cost = shell(folder, f"{estimate} {model} counts new")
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
    cost = shell(
        folder,
        f"ivector-extract --num-threads={CORES} --compute-objf-change=false {model} "
        f"scp:feats.scp scp:{inputs}/post.scp ark:ivectors.ark",
    )
    return replace(cost, figures={"loading": _when(folder, ") Done."), "files": len(feats)})


def extraction_of(name: str, files: int) -> Cost:
    """`ivector-extract` on so many files like those of `name`."""
    cost = extraction(name, options.part if name == "cuts" else max(options.part // 15, CORES))
    return cost.times(files / cost.figures["files"], fixed=cost.figures["loading"])


def wav_to_ivectors(name: str) -> Cost:
    return features(name, 1) + posteriors(name, options.large[0]) + extraction_of(name, count(name))


def large_stages() -> dict[str, Cost]:
    """The script's stages at the large sizes. Its back-end and scoring are left out."""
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
    command = f"ivector-extractor-acc-stats --num-threads={CORES} --compute-auxf=false {model}"
    return shell(folder, f"{command} scp:feats.scp scp:{inputs}/post.scp counts"), len(feats)


def _when(folder: Path, words: str) -> float:
    return next(second for second, line in logged(folder) if words in line)
