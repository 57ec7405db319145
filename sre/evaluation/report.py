"""The page of plots and tables for systems' scores on a key."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from sre.evaluation import page as html
from sre.evaluation.comparison import Comparison, KeySource, ScoreSource, join_to_key
from sre.evaluation.costs import Cost
from sre.evaluation.metrics import Metrics
from sre.evaluation.plots import draw_plots
from sre.evaluation.summary import (
    breakdown_tables,
    describe_cost,
    metrics_table,
    points_table,
    thresholds_table,
)
from sre.io.atomic import atomic_path

WORST = 10
CAPTIONS = {
    "det": ("DET curves", "Lower left is better. A point beyond the axes is marked on their edge."),
    "bayes-error": ("Bayes error", "The gap between actual and minimum is lost to calibration."),
    "histograms": ("Scores", "Each class has the same area. Dotted lines are Bayes' thresholds."),
}


def write_report(
    path: str | Path,
    systems: Mapping[str, ScoreSource],
    key: KeySource,
    *,
    cost: str | Cost | None = None,
    where: Mapping[str, str] | None = None,
    by: Sequence[str] = (),
    resamples: int = 0,
    plots: str | Path | None = None,
) -> dict[str, Metrics]:
    """Options are as for `evaluate`. `plots` is a folder for the plots as PNG and PDF."""
    joined = join_to_key(systems, key, cost=cost, where=where)
    results = {name: joined.metrics(name, by=by, resamples=resamples) for name in systems}
    publish(joined, results, page=path, folder=plots)
    return results


def publish(
    joined: Comparison,
    results: dict[str, Metrics],
    *,
    page: str | Path | None,
    folder: str | Path | None,
) -> None:
    plots = draw_plots(joined)
    if page:
        summary = f"{len(joined.key):,} trials. Cost: {describe_cost(joined.cost)}."
        html.write_page(page, "Speaker recognition report", summary, _body(joined, results, plots))
    for name, kinds in plots.items() if folder else ():
        for kind, data in kinds.items():
            with atomic_path(Path(folder or "", f"{name}.{kind}")) as temporary:
                temporary.write_bytes(data)


def _body(
    joined: Comparison, results: dict[str, Metrics], plots: dict[str, dict[str, bytes]]
) -> list[str]:
    note = "actDCF and Cllr take the scores for natural log likelihood ratios."
    if any(metrics.intervals for metrics in results.values()):
        note += " Ranges are 95% intervals, from resampling speakers."
    return [
        html.section("Results", note, html.table(metrics_table("System", results))),
        html.pair(_plot("det", plots), _plot("bayes-error", plots)),
        _plot("histograms", plots),
        html.section(
            "Operating points",
            "The error rates are those at Bayes' threshold.",
            html.table(points_table(results)),
        ),
        html.section(
            "Thresholds",
            "They were chosen on these trials, so expect more errors on others.",
            html.table(thresholds_table(results)),
        ),
        *(html.section(f"By {it[0][0]}", "", html.table(it)) for it in breakdown_tables(results)),
        *(html.pair(_worst(joined, name, True), _worst(joined, name, False)) for name in results),
    ]


def _worst(joined: Comparison, system: str, is_target: bool) -> str:
    rows = np.flatnonzero(joined.targets == is_target)
    merit = joined.systems[system][rows] * (1 if is_target else -1)
    worst = np.argpartition(merit, min(WORST, len(rows)) - 1)[:WORST]
    rows = rows[worst[np.argsort(merit[worst])]]
    key, scores = joined.key, joined.systems[system][rows]
    table = [["Model", "Test", "Score"]] + [
        [key.models[model], key.tests[test], f"{score:.3f}"]
        for model, test, score in zip(*key.take(rows).indices(), scores, strict=True)
    ]
    title = "Worst trials: lowest targets" if is_target else "Worst trials: highest non-targets"
    return html.section(title, system, f'<div class="trials">{html.table(table)}</div>')


def _plot(name: str, plots: dict[str, dict[str, bytes]]) -> str:
    title, caption = CAPTIONS[name]
    uris = {kind: html.data_uri(kind, data) for kind, data in plots[name].items()}
    links = (f'<a download="{name}.{it}" href="{uri}">{it.upper()}</a>' for it, uri in uris.items())
    corner = f'<span class="files">{" · ".join(links)}</span>'
    return html.section(title, caption, html.image(title, plots[name]["png"]), corner)
