"""Holds an imported Kaldi system against Kaldi's own programs.

    python tools/speed/benchmark_import.py KALDI CORPUS EXP SCRATCH

EXP is the output of `kaldi_steps.py` on the same corpus.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import numpy as np
from benchmark_runs import CONDITIONS, read_pairs, spread, write_pairs
from benchmark_sre import command, import_system
from kaldi_steps import NORMALISE, deal, features_script, posteriors_script, shell

from sre.core.linalg import unit_rows
from sre.evaluation.join import align
from sre.io.kaldi.archive import read_archive
from sre.io.tables.scores import read_scores

TEXT_COPIES = """
    gmm-global-copy --binary=false exp/ubm.diag ubm.txt
    ivector-extractor-copy --binary=false exp/extractor extractor.txt
    ivector-copy-plda --binary=false exp/plda plda.txt"""

CENTRE = "ivector-subtract-global-mean mean ark:- ark:-"


def compare_ivectors(folder: Path, kaldi: Path, wavs: dict[str, str]) -> None:
    (folder / "wavs").mkdir()
    write_pairs(folder / "wavs/wav.scp", wavs)
    deal(folder, "wav", wavs)
    extract = "ivector-extract exp/extractor scp:feats.scp scp:post.scp ark:theirs.ark"
    steps = features_script(dither=0), posteriors_script(Path("exp/ubm.diag")), extract
    shell(folder, "\n".join([*steps, TEXT_COPIES]), kaldi)
    theirs = dict(read_archive(folder / "theirs.ark"))
    models = {
        "binary files": ("exp/ubm.diag", "exp/extractor"),
        "text files": ("ubm.txt", "extractor.txt"),
        "the UBM in full-covariance form": ("exp/ubm.full", "exp/extractor"),
    }
    print(f"| I-vectors of {len(theirs)} wav files | Lowest cosine | Median |\n|---|---|---|")
    for title, files in models.items():
        import_system(folder, *files)
        command(folder, "extract", "wavs", "--model", "model", "--out", "ours.ark")
        ours = dict(read_archive(folder / "ours.ark"))
        cosines = [unit_rows(ours[cut]) @ unit_rows(vector) for cut, vector in theirs.items()]
        print(f"| {title} | {min(cosines):.6f} | {np.median(cosines):.6f} |", flush=True)


def scoring_script(*, normalise_first: bool, lda: bool) -> str:
    """Trains `mean`, `lda` and `plda` on Kaldi's i-vectors, and scores with them."""
    first = NORMALISE if normalise_first else "cat"
    project = " | ".join([CENTRE, *["ivector-transform lda ark:- ark:-"] * lda, NORMALISE])
    dimension = "$(($(ivector-mean --binary=false scp:train/ivector.scp - | wc -w) * 3 / 4 - 1))"
    return f"""
        for s in train enroll test; do copy-vector scp:$s/ivector.scp ark:- | {first} >$s.ark; done
        ivector-mean ark:train.ark mean
        {CENTRE} <train.ark | ivector-compute-lda --dim={dimension} ark:- ark:exp/train/utt2spk lda
        cat train.ark | {project} | ivector-compute-plda ark:exp/train/spk2utt ark:- plda
        ivector-mean ark:exp/enroll/spk2utt ark:enroll.ark ark:- ark,t:counts | {first} |
          {project} >models.ark
        cat test.ark | {project} >tests.ark
        ivector-plda-scoring --num-utts=ark:counts plda ark:models.ark ark:tests.ark pairs theirs"""


def compare_scores(folder: Path, kaldi: Path) -> None:
    places = read_pairs(folder / "exp/ivectors.scp")
    for name in ("train", "enroll", "test"):
        speakers = read_pairs(folder / "exp" / name / "utt2spk")
        (folder / name).mkdir()
        write_pairs(folder / name / "utt2spk", speakers)
        write_pairs(folder / name / "ivector.scp", {c: places[f"{name}:{c}"] for c in speakers})
    shell(folder, "cut -d ' ' -f 1,2 exp/scores.plda >pairs", kaldi)

    def compare(title: str, theirs: str, *backend: str) -> None:
        import_system(folder, "exp/ubm.diag", "exp/extractor", *backend)
        arguments = "enroll", "test", "--trials", "pairs", "--model", "model", "--out", "ours"
        command(folder, "score", *arguments)
        expected = read_scores(folder / theirs)
        errors = np.abs(align(read_scores(folder / "ours"), expected.trials) - expected.values)
        print(f"| {title} | {len(errors):,} | {errors.max():.5f} |", flush=True)

    print("\n| PLDA scores of Kaldi's i-vectors | Trials | Largest difference |\n|---|---|---|")
    own = "--mean", "exp/centre", "--lda", "exp/lda", "--plda"
    compare("the script's own scores", "exp/scores.plda", *own, "exp/plda")
    compare("the same, from a text PLDA", "exp/scores.plda", *own, "plda.txt")
    for recipe, first, lda in [("sre10", True, False), ("voxceleb", False, True)]:
        shell(folder, scoring_script(normalise_first=first, lda=lda), kaldi)
        backend = ["--mean", "mean", "--plda", "plda", *["--lda", "lda"] * lda]
        backend += [] if first else ["--no-normalise-first"]
        compare(f"the steps of `{recipe}/v1`, {'with' if lda else 'no'} LDA", "theirs", *backend)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for name in ("kaldi", "corpus", "exp", "scratch"):
        parser.add_argument(name, type=lambda name: Path(name).resolve())
    parser.add_argument("--files", type=int, default=50, help="of each test condition")
    options = parser.parse_args()
    wavs = {
        f"{condition}-{cut}": path
        for condition in CONDITIONS
        if (options.corpus / condition).is_dir()
        for cut, path in spread(
            read_pairs(options.corpus / condition / "wav.scp"), options.files
        ).items()
    }
    options.scratch.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix="import-", dir=options.scratch))
    (folder / "exp").symlink_to(options.exp)
    compare_ivectors(folder, options.kaldi, wavs)
    compare_scores(folder, options.kaldi)
    shutil.rmtree(folder)  # after a failure it stays, with its log


if __name__ == "__main__":
    main()
