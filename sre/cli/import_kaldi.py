"""`sre import-kaldi`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option


def import_kaldi(
    out: Annotated[Path, Option(help="The model file to write.")],
    ubm: Annotated[Path | None, Option(help="final.ubm (full) or final.dubm (diagonal).")] = None,
    extractor: Annotated[Path | None, Option(help="final.ie.")] = None,
    mfcc_config: Annotated[Path | None, Option(help="mfcc.conf, for compute-mfcc-feats.")] = None,
    vad_config: Annotated[Path | None, Option(help="vad.conf, for compute-vad.")] = None,
    mean: Annotated[Path | None, Option(help="mean.vec, subtracted from the vectors.")] = None,
    lda: Annotated[
        Path | None, Option("--lda", "--transform", help="transform.mat, applied after the mean.")
    ] = None,
    plda: Annotated[Path | None, Option(help="The PLDA model. Default: cosine scores.")] = None,
    dimension: Annotated[
        int | None, Option(help="Of the vectors, for a PLDA alone with an LDA and no mean.")
    ] = None,
    normalise_first: Annotated[
        bool | None,
        Option(
            "--normalise-first/--no-normalise-first",
            help="Whether vectors are length-normalised before the mean and LDA. They are in "
            "Kaldi's sre10 recipe, but not in voxceleb and sre16. Default: only with --extractor.",
        ),
    ] = None,
    normalize_length: Annotated[bool, Option(help="As for ivector-plda-scoring.")] = True,
    simple_length_normalization: Annotated[
        bool, Option(help="As for ivector-plda-scoring.")
    ] = False,
    apply_cmn: Annotated[
        Literal["true", "false"], Option(help="As for sid/extract_ivectors.sh.")
    ] = "true",
    delta_window: Annotated[int, Option(help="As for add-deltas.")] = 3,
    delta_order: Annotated[int, Option(help="As for add-deltas.")] = 2,
    cmn_window: Annotated[int, Option(help="As for apply-cmvn-sliding --center=true.")] = 300,
    norm_vars: Annotated[bool, Option(help="As for apply-cmvn-sliding.")] = False,
    num_gselect: Annotated[int, Option(help="Components selected for each frame.")] = 20,
    min_post: Annotated[float, Option(help="Smaller posteriors are dropped.")] = 0.025,
    posterior_scale: Annotated[float, Option(help="As for scale-post.")] = 1.0,
) -> None:
    """Turn a trained Kaldi i-vector system, or a PLDA alone, into a model file."""
    from sre.system import kaldi_import

    system = kaldi_import.import_kaldi(
        ubm,
        extractor,
        mfcc_config=mfcc_config,
        vad_config=vad_config,
        mean=mean,
        lda=lda,
        plda=plda,
        dimension=dimension,
        normalise_first=normalise_first,
        normalize_length=normalize_length,
        simple_length_normalization=simple_length_normalization,
        apply_cmn=apply_cmn == "true",
        delta_window=delta_window,
        delta_order=delta_order,
        cmn_window=cmn_window,
        norm_vars=norm_vars,
        num_gselect=num_gselect,
        min_post=min_post,
        posterior_scale=posterior_scale,
    )
    system.save(out)
