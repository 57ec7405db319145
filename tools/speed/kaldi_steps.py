"""Kaldi's i-vector system from wav to PLDA scores, with the time of each stage.

    python tools/speed/kaldi_steps.py KALDI CORPUS EXP --sizes 512 200

CORPUS is what `benchmark_corpus.py` writes. The programs and options are those of Kaldi's sre10/v1
recipe, with LDA before PLDA. Frames are aligned by the diagonal UBM. Features and posteriors are
stored once and no objective is logged, all of which favours Kaldi.
"""

import argparse
import os
import sys
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from benchmark_runs import CORES, Cost, Failed, inside, read_pairs, run, spread, write_pairs

MFCC = (
    "--sample-frequency=8000 --frame-length=25 --low-freq=20 --high-freq=3700 --num-ceps=20 "
    "--snip-edges=false"
)
VAD = "--vad-energy-threshold=5.5 --vad-energy-mean-scale=0.5"
INIT_FRAMES = 500_000
UBM_CUTS = 16_000
EM_ITERATIONS = 5

# Kaldi's threads share one copy of the extractor, where its jobs would each load their own.
ACCUMULATE = f"ivector-extractor-acc-stats --num-threads={CORES} --compute-auxf=false"
ESTIMATE = f"ivector-extractor-est --num-threads={CORES}"
EXTRACT = f"ivector-extract --num-threads={CORES} --compute-objf-change=false"
NORMALISE = "ivector-normalize-length ark:- ark:-"


def shell(folder: Path, script: str, prefix: Path, jobs: int = CORES) -> Cost:
    """In the script, `each 'COMMANDS'` runs them at once for every job `$j`."""
    each = f"""each() {{
        local pids=() j pid
        for j in {{1..{jobs}}}; do eval "$1" & pids+=($!); done
        for pid in "${{pids[@]}}"; do wait "$pid"; done
    }}"""
    return run(
        folder,
        ["bash", "-euo", "pipefail", "-c", f"{each}\n{script}"],
        PATH=f"{prefix / 'bin'}{os.pathsep}{os.environ['PATH']}",
        LC_ALL="C",
        OPENBLAS_NUM_THREADS=1,
    )


def deal(folder: Path, name: str, pairs: dict[str, str], jobs: int = CORES) -> None:
    """`name.$j` for each job."""
    for job in range(jobs):
        write_pairs(folder / f"{name}.{job + 1}", dict(sorted(pairs.items())[job::jobs]))


def features_script(dither: int) -> str:
    """From `wav.$j` to `feats.scp`."""
    return f"""each '
        compute-mfcc-feats {MFCC} --dither={dither} scp:wav.$j ark:mfcc.$j
        compute-vad {VAD} ark:mfcc.$j ark:vad.$j
        add-deltas --delta-window=3 --delta-order=2 ark:mfcc.$j ark:- |
          apply-cmvn-sliding --cmn-window=300 --center=true --norm-vars=false ark:- ark:- |
          select-voiced-frames ark:- ark,s,cs:vad.$j ark,scp:$PWD/feats.$j.ark,feats.$j.scp'
        rm mfcc.[0-9]*; sort feats.*.scp >feats.scp"""


def ubm_script(components: int, frames: int, *, drop_starved: bool) -> str:
    """From `feats.scp` and `feats.$j` to `ubm`, and the same with full matrices in `ubm.full`."""
    return f"""
        gmm-global-init-from-feats --num-threads={CORES} --num-iters=20 --num-gauss={components} \
          --num-frames={frames} --num-gauss-init={components // 2} \
          --min-gaussian-weight=1e-4 scp:feats.scp ubm
        each 'subsample-feats --n=5 scp:feats.$j ark:sub.$j
          gmm-gselect --n=30 ubm ark:sub.$j ark:shortlist.$j'
        for drop in false false false {str(drop_starved).lower()}; do
          each 'gmm-global-acc-stats --gselect=ark,s,cs:shortlist.$j ubm ark:sub.$j counts.$j'
          gmm-global-sum-accs counts counts.*
          gmm-global-est --min-gaussian-weight=1e-4 --remove-low-count-gaussians=$drop \
            ubm counts ubm
        done
        gmm-global-to-fgmm ubm ubm.full; rm sub.* shortlist.*"""


def posteriors_script(ubm: Path) -> str:
    """From `feats.$j.scp` to `post.scp`."""
    return f"""each '
        gmm-global-get-post --n=20 --min-post=0.025 {ubm} scp:feats.$j.scp \
          ark,scp:$PWD/post.$j.ark,post.$j.scp'
        sort post.*.scp >post.scp"""


def untrained_extractor_script(rank: int, ubm: object, model: str) -> str:
    return f"ivector-extractor-init --ivector-dim={rank} --use-weights=false {ubm} {model}"


def _projected(vectors: str) -> str:
    """A pipeline from an archive of unit vectors to what PLDA takes."""
    centred = f"ivector-subtract-global-mean centre ark:{vectors} ark:-"
    return f"{centred} | ivector-transform lda ark:- ark:- | {NORMALISE}"


@dataclass(frozen=True)
class Recipe:
    """Each stage works in `exp`, where `train`, `enroll` and `test` get a folder each."""

    kaldi: Path
    data: dict[str, Path]  # of those three sets: 8 kHz wav.scp, and utt2spk of the first two
    trials: Path
    exp: Path
    components: int
    rank: int
    init_frames: int = INIT_FRAMES

    def run(self) -> Cost:
        """The figures are each stage's seconds, and the `eer`."""
        self.exp.mkdir(parents=True)
        stages = self.features, self.ubm, self.posteriors, self.tmatrix, self.extract
        costs = {it.__name__: it() for it in (*stages, self.backend, self.score)}
        figures = {name: cost.seconds for name, cost in costs.items()}
        figures |= inside(self.exp, "error_rate", "scores.plda", "key").figures
        return replace(sum(costs.values(), Cost()), figures=figures)

    def features(self) -> Cost:
        total = Cost()
        for name, source in self.data.items():
            (folder := self.exp / name).mkdir()
            deal(folder, "wav", read_pairs(source / "wav.scp"), self._jobs(name))
            total += shell(folder, features_script(dither=1), self.kaldi, self._jobs(name))
            self._label(name)
        return total

    def ubm(self) -> Cost:
        feats = spread(read_pairs(self.exp / "train/feats.scp"), UBM_CUTS)
        write_pairs(self.exp / "feats.scp", feats)
        deal(self.exp, "feats", feats, jobs := min(CORES, len(feats)))
        script = ubm_script(self.components, self.init_frames, drop_starved=True)
        return shell(self.exp, f"{script}; mv ubm ubm.diag", self.kaldi, jobs)

    def posteriors(self) -> Cost:
        script = posteriors_script(Path("../ubm.diag"))
        costs = (shell(self.exp / it, script, self.kaldi, self._jobs(it)) for it in self.data)
        return sum(costs, Cost())

    def tmatrix(self) -> Cost:
        iteration = f"""
            {ACCUMULATE} extractor scp:train/feats.scp scp:train/post.scp counts
            {ESTIMATE} extractor counts extractor; rm counts"""
        start = untrained_extractor_script(self.rank, "ubm.full", "extractor")
        return shell(self.exp, start + iteration * EM_ITERATIONS, self.kaldi)

    def extract(self) -> Cost:
        """All three sets at once, as `SET:CUT`, since Kaldi is slow to load an extractor."""
        for table in "feats.scp", "post.scp":
            rows = {name: read_pairs(self.exp / name / table).items() for name in self.data}
            joined = {f"{name}:{cut}": place for name in rows for cut, place in rows[name]}
            write_pairs(self.exp / f"all.{table}", joined)
        script = f"""
            {EXTRACT} extractor scp:all.feats.scp scp:all.post.scp \
              ark,scp:$PWD/ivectors.ark,ivectors.scp
            for name in {" ".join(self.data)}; do
              grep "^$name:" ivectors.scp | cut -d : -f 2- | copy-vector scp:- ark:- |
                {NORMALISE} >$name.ark
            done"""
        return shell(self.exp, script, self.kaldi)

    def backend(self) -> Cost:
        script = f"""
            ivector-mean ark:train.ark centre
            ivector-subtract-global-mean centre ark:train.ark ark:- |
              ivector-compute-lda --dim={self.rank * 3 // 4} ark:- ark:train/utt2spk lda
            {_projected("train.ark")} | ivector-compute-plda ark:train/spk2utt ark:- plda"""
        return shell(self.exp, script, self.kaldi)

    def score(self) -> Cost:
        """Only the trials whose two sides have speech, which are left in `key`."""
        models = read_pairs(self.exp / "enroll/spk2utt")
        tests = read_pairs(self.exp / "test/feats.scp")
        rows = [line.split() for line in self.trials.read_text().splitlines()]
        kept = [row for row in rows if row[0] in models and row[1] in tests]
        if len(kept) < len(rows):
            print(f"Kaldi has no vectors for {len(rows) - len(kept)} trials", file=sys.stderr)
        (self.exp / "key").write_text("".join(" ".join(row) + "\n" for row in kept))
        script = f"""
            ivector-mean ark:enroll/spk2utt ark:enroll.ark ark:- ark,t:sizes | {NORMALISE} |
              {_projected("-")} >models.ark
            {_projected("test.ark")} >tests.ark
            cut -d ' ' -f 1,2 key >pairs
            each 'split -n l/$j/{(jobs := min(CORES, len(kept) // 100 + 1))} pairs |
              ivector-plda-scoring --num-utts=ark:sizes plda ark:models.ark ark:tests.ark - part.$j'
            cat part.* >scores.plda; rm part.*"""
        return shell(self.exp, script, self.kaldi, jobs)

    def _jobs(self, name: str) -> int:
        """Kaldi's programs fail when they are given no cut."""
        return min(CORES, len(read_pairs(self.data[name] / "wav.scp")))

    def _label(self, name: str) -> None:
        """The cuts in which Kaldi found speech. One with no speaker is its own."""
        given = self.data[name] / "utt2spk"
        known = read_pairs(given) if given.exists() else {}
        speakers = {it: known.get(it, it) for it in read_pairs(self.exp / name / "feats.scp")}
        cuts = defaultdict(list)
        for cut, speaker in speakers.items():
            cuts[speaker].append(cut)
        write_pairs(self.exp / name / "utt2spk", speakers)
        write_pairs(self.exp / name / "spk2utt", {it: " ".join(own) for it, own in cuts.items()})


def require_usable(parser: argparse.ArgumentParser, kaldi: Path, corpus: Path, work: Path) -> None:
    for needed in kaldi / "bin/ivector-extract", corpus / "trials":
        if not needed.is_file():
            parser.error(f"{needed} is missing: see tools/README.md")
    if not all(letter.isalnum() or letter in "/._-" for letter in str(work)):
        parser.error(f"Kaldi cannot work in {work}: use only letters, digits and / . _ -")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for name in "kaldi", "corpus", "exp":
        parser.add_argument(name, type=lambda name: Path(name).resolve())
    parser.add_argument("--sizes", nargs=2, type=int, default=[512, 200], metavar="N")
    parser.add_argument("--test", default="test-clean", help="the corpus's folder of tests")
    o = parser.parse_args()
    require_usable(parser, o.kaldi, o.corpus, o.exp)
    if o.exp.exists():
        parser.error(f"{o.exp} exists: name a new folder")
    sets = {"train": o.corpus / "train", "enroll": o.corpus / "enroll", "test": o.corpus / o.test}
    try:
        cost = Recipe(o.kaldi, sets, o.corpus / "trials", o.exp, *o.sizes).run()
    except Failed as failure:
        sys.exit(f"Kaldi failed: {failure}")
    eer = cost.figures.pop("eer")
    print("| Stage | Seconds |\n|---|---|")
    for stage, seconds in (cost.figures | {"all": cost.seconds}).items():
        print(f"| {stage} | {seconds:.2f} |")
    print(f"\nEER {eer:.2%}, peak memory {cost.gigabytes:.2f} GB")


if __name__ == "__main__":
    main()
