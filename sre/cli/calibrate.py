"""`sre calibrate` and `sre fuse`, which differ only in the number of score files."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from sre.core.errors import SreError

log = logging.getLogger(__name__)

CUTS_HELP = "Vectors or a data directory with the measures of the {} cuts."


def _command(summary: str, *, several: bool) -> Callable[..., None]:
    def command(
        scores: Annotated[
            list[Path], Argument(metavar="SCORES" + "..." * several, help="From any toolkit.")
        ],
        out: Annotated[
            Path, Option(help="With --key, the fitted model. With --model, the new scores.")
        ],
        key: Annotated[Path | None, Option(help="Fit on these labelled trials.")] = None,
        model: Annotated[Path | None, Option(help="Apply this model, fitted earlier.")] = None,
        table: Annotated[
            Path | None,
            Option("--measures", metavar="TABLE", help="A row of quality measures for each cut."),
        ] = None,
        enroll: Annotated[Path | None, Option(help=CUTS_HELP.format("enrolment"))] = None,
        test: Annotated[Path | None, Option(help=CUTS_HELP.format("test"))] = None,
        use: Annotated[
            list[str] | None, Option(metavar="MEASURE", help="Fit on these only. Repeatable.")
        ] = None,
        method: Annotated[
            Literal["logistic", "mlp"] | None, Option(help="Default: logistic.")
        ] = None,
        prior: Annotated[
            float | None, Option(help="The target prior to fit for. Default: 0.1.")
        ] = None,
        format: Annotated[
            str, Option(metavar="NAME", help="Of the new scores: kaldi, sre12, sre24 and so on.")
        ] = "kaldi",
    ) -> None:
        if (key is None) == (model is None):
            raise SreError("give either --key KEY to fit, or --model FILE to apply")
        if model and (use or method or prior is not None):
            raise SreError("--use, --method and --prior go with --key: the model has fixed them")
        if table and (enroll or test):
            raise SreError("give the measures by --measures, or by --enroll and --test, not both")
        if several != (len(scores) > 1):
            raise SreError("`sre calibrate` takes one score file, and `sre fuse` two or more")

        from sre.cli.evaluate import print_metrics
        from sre.evaluation import evaluate
        from sre.io.model_file import load_model, save_model
        from sre.io.tables.scores import write_scores
        from sre.io.tables.trials import read_trials
        from sre.scoring import score_files
        from sre.scoring.calibration import CalibrationSettings, Calibrator

        cuts = score_files.read_measures(table) if table else score_files.read_cuts(enroll, test)
        if model:
            llrs = score_files.apply_to_files(load_model(model, Calibrator), scores, cuts)
            write_scores(out, llrs, format)
        elif key:
            score_files.require_measures(use or [], cuts)
            usual = CalibrationSettings()
            settings = CalibrationSettings(
                method=method or usual.method,
                measures=tuple(use or (cuts.columns if table else usual.measures)),
                prior=usual.prior if prior is None else prior,
            )
            trials = read_trials(key)
            calibrator, llrs = score_files.fit_on_files(settings, scores, trials, cuts)
            save_model(out, calibrator)
            print_metrics(evaluate(llrs, trials))
            log.info("these are the trials that were fitted; apply with --model %s", out)

    command.__doc__ = summary
    return command


calibrate = _command("Turn scores into log likelihood ratios: fit, or apply.", several=False)
fuse = _command("Fuse systems' scores into log likelihood ratios: fit, or apply.", several=True)
