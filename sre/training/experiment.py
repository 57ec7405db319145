"""A whole experiment on one labelled data set."""

import logging
from pathlib import Path
from typing import Any

import numpy as np

from sre.core.errors import SreError
from sre.core.job import is_forced, job
from sre.core.segment import Segment
from sre.core.trials import Trials
from sre.core.vectors import Vectors
from sre.datasets.protocol import hold_out, make_trials, stand_ins
from sre.evaluation import Metrics, evaluate
from sre.evaluation.report import write_report
from sre.io.atomic import require_writable
from sre.io.data import Data, read_data
from sre.io.kinds import Kind
from sre.io.tables.scores import write_scores
from sre.io.tables.trials import write_trials
from sre.training.train import train

log = logging.getLogger(__name__)

OUTPUTS = {
    "model.sre": Kind.SYSTEM,
    "trials": Kind.TRIALS,
    "scores": Kind.SCORES,
    "report.html": Kind.PAGE,
}


@job()
def run_experiment(
    data: Any,
    out: str | Path,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    allow_pipes: bool = False,
    **training: Any,
) -> Metrics:
    """Trains as `train` does, and measures on speakers that training never saw."""
    out = Path(out)
    for name, kind in OUTPUTS.items():
        require_writable(out / name, kinds=[kind])
    if not ((out / "model.sre").exists() or is_forced()):
        for name in filter(lambda name: (out / name).exists(), ("trials", "scores")):
            raise SreError(f"{out / name} is not from an earlier run: choose another --out")
    cuts, enroll, test, key = _divide(read_data(data, allow_pipes=allow_pipes))
    system = train(cuts, jobs=jobs, scheduler=scheduler, **training)
    system.save(out / "model.sre")

    scores = system.score(enroll, test, key, on_bad="skip", jobs=jobs, scheduler=scheduler)
    write_trials(out / "trials", scores.trials)
    write_scores(out / "scores", scores)
    write_report(out / "report.html", {"sre": scores}, scores.trials)
    return evaluate(scores, scores.trials)


def _divide(data: Data) -> tuple[Data, Data, Data, Trials]:
    """The training, enrolment and test cuts, and the key."""
    training, held_out = hold_out(stand_ins(data) if isinstance(data, Vectors) else data)
    log.info("training on %d cuts, and keeping %d for the trials", len(training), len(held_out))
    enroll, test, key = make_trials(held_out)

    def taken(cuts: list[Segment]) -> Data:
        ids = [cut.id for cut in cuts]
        return data.take(np.isin(data.ids, ids)) if isinstance(data, Vectors) else cuts

    return taken(training), taken(enroll), taken(test), key
