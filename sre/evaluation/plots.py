"""The DET curve, the score histograms and the Bayes error plot."""

from collections.abc import Mapping

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D
from scipy.special import ndtri

from sre.core.model import Array
from sre.evaluation.comparison import Comparison
from sre.evaluation.costs import Cost, stratify
from sre.evaluation.metrics import Curve, detection_cost, trace
from sre.evaluation.page import FILE_TYPES
from sre.evaluation.style import COLOURS, GREY, STYLE, render, shortened

LOG_ODDS = np.linspace(-10, 5, 151)
PERCENTS = np.array([0.001, 0.01, 0.1, 0.5, 2, 5, 10, 20, 40, 60, 80, 95])


def draw_plots(joined: Comparison) -> dict[str, dict[str, bytes]]:
    """The files of the plots `det`, `bayes-error` and `histograms`, by their extension."""
    strata, also = stratify(joined.cost, joined.key), [*joined.cost.thresholds, *-LOG_ODDS]
    curves = {
        name: trace(values, joined.targets, also=also, strata=strata)[0]
        for name, values in joined.systems.items()
    }
    with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
        figures = {
            "det": det_plot(curves, joined.cost),
            "bayes-error": bayes_error_plot(curves, joined.cost),
            "histograms": histogram_plot(joined.systems, joined.targets, joined.cost),
        }
        return {
            name: {kind: render(figure, kind) for kind in FILE_TYPES}
            for name, figure in figures.items()
        }


def det_plot(curves: Mapping[str, Curve], cost: Cost) -> Figure:
    figure = Figure(figsize=(5.4, 4.8))
    axes = figure.subplots()
    marked = np.array(
        [
            [[curve.best_rates(at), curve.rates(at)] for at in cost.thresholds]
            for curve in curves.values()
        ]
    )  # (systems, priors, minimum or actual, misses or false alarms)
    # The axes reach every EER, and every marked point that has a place on a probit scale.
    shown = np.r_[marked.reshape(-1, 2), [(curve.eer, curve.eer) for curve in curves.values()]]
    shown = np.where((shown > 0) & (shown < 1), shown, 0.1).clip(2e-5, 0.9)
    low = np.minimum(ndtri(shown.min(axis=0)) - 0.25, ndtri([0.002, 0.0005]))
    high = np.maximum(ndtri(shown.max(axis=0)) + 0.25, ndtri(0.5))
    for number, curve in enumerate(curves.values()):
        points = _probit(np.c_[curve.false_alarms, curve.misses])
        visible = np.r_[True, np.diff(points.round(2), axis=0).any(axis=1)]
        axes.plot(*points[visible].T, color=_colour(number))
        for kind, marker in enumerate("ox"):
            up, across = _probit(marked[number, :, kind]).clip(low, high).T
            axes.plot(across, up, marker, c=_colour(number), mfc="white", mew=1.5, clip_on=False)
    ticks = ndtri(PERCENTS / 100), [f"{percent:g}" for percent in PERCENTS]
    axes.set_xticks(*ticks)
    axes.set_yticks(*ticks)
    axes.axline((0, 0), slope=1, color="#afb8c1", linewidth=0.8, linestyle=":")
    axes.set(xlim=(low[1], high[1]), ylim=(low[0], high[0]))
    axes.set(xlabel="False alarms (%)", ylabel="Misses (%)")
    marks = {
        title: Line2D([], [], color=GREY, linestyle="", marker=marker, markerfacecolor="white")
        for title, marker in (("minDCF", "o"), ("actDCF", "x"))
    }
    _legend(axes, list(curves), marks)
    return figure


def bayes_error_plot(curves: Mapping[str, Curve], cost: Cost) -> Figure:
    figure = Figure(figsize=(5.4, 4.8))
    axes = figure.subplots()
    for number, curve in enumerate(curves.values()):
        for rates, line, width in (curve.rates, "-", 1.7), (curve.best_rates, "--", 1.1):
            costs = [detection_cost(rates(threshold), threshold) for threshold in -LOG_ODDS]
            axes.plot(LOG_ODDS, costs, linestyle=line, linewidth=width, color=_colour(number))
    for threshold in cost.thresholds:
        axes.axvline(-threshold, color=GREY, linewidth=0.9, linestyle=":")
    axes.axhline(1, color="#afb8c1", linewidth=0.9)
    axes.set(xlim=LOG_ODDS[[0, -1]], ylim=(0, 1.2))
    axes.set(xlabel="Prior log odds of a target", ylabel="Normalised cost")
    marks = {
        "actual": Line2D([], [], color=GREY),
        "minimum": Line2D([], [], color=GREY, linestyle="--", linewidth=1.1),
    }
    _legend(axes, list(curves), marks)
    return figure


def histogram_plot(systems: Mapping[str, Array], targets: Array, cost: Cost) -> Figure:
    columns = min(len(systems), 3) if len(systems) != 4 else 2
    rows = -(-len(systems) // columns)
    figure = Figure(figsize=(11, 2.5 * rows), layout=ConstrainedLayoutEngine(wspace=0.06))
    for number, (name, values) in enumerate(systems.items()):
        axes = figure.add_subplot(rows, columns, number + 1)
        classes = {"Non-target": values[~targets], "Target": values[targets]}
        ends = np.array([np.quantile(scores, [0.001, 0.999]) for scores in classes.values()])
        margin = max(0.05 * np.ptp(ends), 1e-6 * np.abs(ends).max(), 1e-9)
        span = float(ends.min() - margin), float(ends.max() + margin)
        for (title, scores), colour in zip(classes.items(), (GREY, _colour(number)), strict=True):
            counts, edges = np.histogram(scores.astype(np.float64), 80, span)
            axes.stairs(counts / len(scores), edges, fill=True, alpha=0.5, fc=colour, label=title)
        for threshold in cost.thresholds:
            axes.axvline(threshold, color=GREY, linewidth=0.9, linestyle=":")
        axes.set_title(shortened(name), loc="left", fontsize=9.5)
        axes.set(xlim=span, yticks=[], xlabel="Score")
        axes.spines["left"].set_visible(False)
        axes.set_ylim(top=1.2 * axes.get_ylim()[1])
        axes.legend(loc="upper right", ncols=2)
    return figure


def _legend(axes: Axes, systems: list[str], marks: dict[str, Line2D]) -> None:
    lines = [Line2D([], [], color=_colour(number)) for number in range(len(systems))]
    # Matplotlib hides a label that starts with an underscore, but not one set afterwards.
    legend = axes.legend([*lines, *marks.values()], ["-"] * len(lines) + list(marks), loc="best")
    for text, name in zip(legend.get_texts(), systems, strict=False):
        text.set_text(shortened(name))


def _colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


def _probit(rates: Array) -> Array:
    return ndtri(rates.clip(1e-9, 1 - 1e-9))
