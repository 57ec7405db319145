"""A whole experiment on one labelled data set."""

import logging
from pathlib import Path
from typing import Any

from sre.evaluation import Metrics, evaluate
from sre.evaluation.report import write_report
from sre.io.atomic import require_writable
from sre.io.data import read_segments
from sre.io.scores import write_scores
from sre.io.trials import write_trials
from sre.pipeline.protocol import hold_out, make_trials
from sre.pipeline.training import train

log = logging.getLogger(__name__)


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
    require_writable(out / "model.sre")
    segments, held_out = hold_out(read_segments(data, allow_pipes=allow_pipes))
    enroll, test, key = make_trials(held_out)
    log.info("training on %d cuts, and keeping %d for the trials", len(segments), len(held_out))
    system = train(segments, jobs=jobs, scheduler=scheduler, **training)
    system.save(out / "model.sre")

    scores = system.score(enroll, test, key, on_bad="skip", jobs=jobs, scheduler=scheduler)
    write_trials(out / "trials", scores.trials)
    write_scores(out / "scores", scores)
    write_report(out / "report.html", {"sre": scores}, scores.trials)
    return evaluate(scores, scores.trials)
