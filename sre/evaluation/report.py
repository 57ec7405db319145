"""One self-contained HTML page of plots and tables. It holds no script and fetches nothing."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from html import escape
from importlib.resources import files
from pathlib import Path

import numpy as np

from sre.evaluation.comparison import Comparison, KeySource, ScoreSource, join_to_key
from sre.evaluation.costs import Cost
from sre.evaluation.metrics import Metrics
from sre.evaluation.plots import FILE_TYPES, draw_plots
from sre.evaluation.summary import (
    Table,
    breakdown_tables,
    describe_cost,
    metrics_table,
    points_table,
)
from sre.io.atomic import atomic_path

WORST = 10
CAPTIONS = {
    "det": ("DET curves", "Lower left is better. A point beyond the axes is marked on their edge."),
    "bayes-error": ("Bayes error", "The gap between actual and minimum is lost to calibration."),
    "histograms": ("Scores", "Each class has the same area. Dotted lines are Bayes' thresholds."),
}
PAGE = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>Speaker recognition report</title>
<style>{style}</style>
<main>
<header><h1>Speaker recognition report</h1><p>{trials:,} trials. Cost: {cost}.</p></header>
{body}
</main>
</html>
"""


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
    outputs = {Path(page): _page(joined, results, plots).encode(errors="replace")} if page else {}
    for name, kinds in plots.items() if folder else ():
        outputs |= {Path(folder or "", f"{name}.{kind}"): data for kind, data in kinds.items()}
    for path, data in outputs.items():
        with atomic_path(path) as temporary:
            temporary.write_bytes(data)


def _page(
    joined: Comparison, results: dict[str, Metrics], plots: dict[str, dict[str, bytes]]
) -> str:
    note = "actDCF and Cllr take the scores for natural log likelihood ratios."
    if any(metrics.intervals for metrics in results.values()):
        note += " Ranges are 95% intervals, from resampling speakers."
    body = [
        _section("Results", note, _table(metrics_table("System", results))),
        _pair(_plot("det", plots), _plot("bayes-error", plots)),
        _plot("histograms", plots),
        _section(
            "Operating points",
            "The error rates are those at Bayes' threshold.",
            _table(points_table(results)),
        ),
        *(_section(f"By {it[0][0]}", "", _table(it)) for it in breakdown_tables(results)),
        *(_pair(_worst(joined, name, True), _worst(joined, name, False)) for name in results),
    ]
    return PAGE.format(
        style=files(__package__).joinpath("report.css").read_text(encoding="utf-8"),
        trials=len(joined.key),
        cost=escape(describe_cost(joined.cost)),
        body="\n".join(body),
    )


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
    return _section(title, system, f'<div class="trials">{_table(table)}</div>')


def _plot(name: str, plots: dict[str, dict[str, bytes]]) -> str:
    title, caption = CAPTIONS[name]
    uris = {
        kind: f"data:{FILE_TYPES[kind]};base64,{b64encode(data).decode()}"
        for kind, data in plots[name].items()
    }
    links = (f'<a download="{name}.{it}" href="{uri}">{it.upper()}</a>' for it, uri in uris.items())
    corner = f'<span class="files">{" · ".join(links)}</span>'
    return _section(title, caption, f'<img alt="{title}" src="{uris["png"]}">', corner)


def _section(title: str, note: str, html: str, corner: str = "") -> str:
    return f"<section>{corner}<h2>{escape(title)}</h2><p>{escape(note)}</p>{html}</section>"


def _pair(left: str, right: str) -> str:
    return f'<div class="pair">{left}{right}</div>'


def _cell(text: str) -> str:
    figure, _, interval = text.partition("\t")
    return f"<td>{escape(figure)}{f'<small>{escape(interval)}</small>' if interval else ''}</td>"


def _table(table: Table) -> str:
    header = "".join(f"<th>{escape(cell)}</th>" for cell in table[0])
    rows = "\n".join("<tr>" + "".join(map(_cell, row)) + "</tr>" for row in table[1:])
    return f"<table><thead><tr>{header}</tr></thead><tbody>{rows}</tbody></table>"
