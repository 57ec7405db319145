"""Metrics in words and tables, for the terminal and the report alike."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from sre.evaluation.costs import Cost
from sre.evaluation.metrics import FIGURES, Metrics

if TYPE_CHECKING:
    from sre.evaluation.diarization import DiarizationMetrics

TITLES = dict(zip(FIGURES, ["EER", "minDCF", "actDCF", "Cllr", "min Cllr"], strict=True))

Table = list[list[str]]  # the first row is the header


def describe_cost(cost: Cost) -> str:
    priors = " and ".join(f"{prior:.4g}" for prior in cost.priors)
    parts = [f"mean over target priors {priors}" if cost.priors[1:] else f"target prior {priors}"]
    if (cost.miss, cost.false_alarm) != (1, 1):
        parts.append(f"a miss costs {cost.miss:g} and a false alarm {cost.false_alarm:g}")
    if cost.known is not None:
        parts.append(f"known non-targets weigh {cost.known:g}")
    if not cost.same_phone_nontargets:
        parts.append("no non-targets from the same phone number")
    if cost.partitions:
        parts.append(f"equalised over {', '.join(cost.partitions)}")
    return "; ".join(parts)


def figure_text(metrics: Metrics, name: str) -> str:
    """`5.621%`, and after a tab any interval: `(4.80 to 6.51)`."""
    scale, digits, unit = (100, 3, "%") if name == "eer" else (1, 4, "")
    text = f"{scale * getattr(metrics, name):.{digits}f}{unit}"
    if name in metrics.intervals:
        low, high = (f"{scale * end:.{digits - 1}f}" for end in metrics.intervals[name])
        text += f"\t({low} to {high})"
    return text


def metrics_table(title: str, rows: Mapping[str, Metrics]) -> Table:
    return [[title, *TITLES.values(), "Targets", "Non-targets"]] + [
        [
            name,
            *(figure_text(metrics, figure) for figure in FIGURES),
            f"{metrics.targets:,}",
            f"{metrics.nontargets:,}",
        ]
        for name, metrics in rows.items()
    ]


def breakdown_tables(systems: Mapping[str, Metrics]) -> list[Table]:
    """A table for each column, in which the systems stand together under each value."""
    first = next(iter(systems.values()))
    return [
        metrics_table(
            column,
            {
                f"{value}: {name}" if len(systems) > 1 else value: metrics.breakdown[column][value]
                for value in values
                for name, metrics in systems.items()
            },
        )
        for column, values in first.breakdown.items()
    ]


def points_table(systems: Mapping[str, Metrics]) -> Table:
    return [["System", "Prior", "minDCF", "actDCF", "Threshold", "Misses", "False alarms"]] + [
        [
            name,
            f"{point.prior:.4g}",
            f"{point.min_dcf:.4f}",
            f"{point.act_dcf:.4f}",
            f"{point.threshold:.3f}",
            f"{point.miss_rate:.2%}",
            f"{point.false_alarm_rate:.3%}",
        ]
        for name, metrics in systems.items()
        for point in metrics.points
    ]


def thresholds_table(systems: Mapping[str, Metrics]) -> Table:
    table = [["Threshold for", "At or above", "Misses", "False alarms"]]
    for name, metrics in systems.items():
        decisions = [
            ("equal errors", metrics.at_eer),
            *((f"least cost at prior {it.prior:.4g}", it.best) for it in metrics.points),
            *(
                (f"false alarms of {100 * rate:g}%", it)
                for rate, it in metrics.at_false_alarm_rates.items()
            ),
            *(("your choice", it) for it in metrics.at_thresholds),
        ]
        table += [
            [
                f"{purpose}: {name}" if len(systems) > 1 else purpose,
                f"{it.threshold:.7g}",
                f"{it.miss_rate:.3%}",
                f"{it.false_alarm_rate:.3%}",
            ]
            for purpose, it in decisions
        ]
    return table


def describe_scoring(metrics: DiarizationMetrics) -> str:
    collar = f"a collar of {metrics.collar:g} s on each side" if metrics.collar else "no collar"
    return f"{collar}, overlapping speech {'scored' if metrics.overlap else 'left out'}"


def diarization_table(title: str, rows: Mapping[str, DiarizationMetrics]) -> Table:
    figures = ["DER", "Missed", "False alarm", "Confusion", "JER"]
    return [[title, *figures, "Speech (s)", "Speakers", "Found"]] + [
        [
            name,
            *(f"{rate:.2%}" for rate in (it.der, it.missed, it.false_alarm, it.confusion, it.jer)),
            f"{it.speech:,.1f}",
            str(it.reference_speakers),
            str(it.hypothesis_speakers),
        ]
        for name, it in rows.items()
    ]


def recordings_table(systems: Mapping[str, DiarizationMetrics]) -> Table:
    rows = {
        f"{recording}: {name}" if len(systems) > 1 else recording: metrics.recordings[recording]
        for recording in next(iter(systems.values())).recordings
        for name, metrics in systems.items()
    }
    return diarization_table("Recording", rows)
