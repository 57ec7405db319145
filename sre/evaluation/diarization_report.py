"""The page of a diarization's figures, with a timeline of each recording."""

from collections.abc import Mapping
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from sre.evaluation import page as html
from sre.evaluation.diarization import (
    COLLAR,
    DiarizationMetrics,
    Recording,
    TurnSource,
    UemSource,
    measure_recordings,
    pair_recordings,
)
from sre.evaluation.style import STYLE, render
from sre.evaluation.summary import describe_scoring, diarization_table, recordings_table
from sre.evaluation.timeline import MOST_NAMED, draw_turns, speaker_colours

MOST_TIMELINES = 20

Systems = Mapping[str, Mapping[str, Recording]]


def write_diarization_report(
    path: str | Path,
    systems: Mapping[str, TurnSource],
    reference: TurnSource,
    *,
    collar: float = COLLAR,
    overlap: bool = False,
    uem: UemSource | None = None,
) -> dict[str, DiarizationMetrics]:
    """One page for the named hypotheses. Options are as for `evaluate_diarization`."""
    paired = {name: pair_recordings(turns, reference, uem) for name, turns in systems.items()}
    results = {name: measure_recordings(it, collar, overlap) for name, it in paired.items()}
    publish(paired, results, path)
    return results


def publish(systems: Systems, results: Mapping[str, DiarizationMetrics], path: str | Path) -> None:
    first = next(iter(results.values()))
    note = "DER is the sum of missed speech, false alarms and confusion."
    body = [
        html.section("Results", note, html.table(diarization_table("System", results))),
        html.section("By recording", "", html.table(recordings_table(results))),
    ]
    worst = sorted(first.recordings, key=lambda name: -first.recordings[name].der)
    for name in worst[:MOST_TIMELINES]:
        with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
            picture = render(_timeline(name, systems, results), "png")
        rates = ", ".join(f"{it.recordings[name].der:.2%}" for it in results.values())
        caption = f"DER {rates}. Speakers who were paired have one colour."
        body.append(html.section(name, caption, html.image("Timeline", picture)))
    summary = f"{len(worst):,} recording{'s' * (len(worst) > 1)}; {describe_scoring(first)}."
    if len(worst) > MOST_TIMELINES:
        summary += f" The {MOST_TIMELINES} worst have a timeline."
    html.write_page(path, "Diarization report", summary, body)


def _timeline(name: str, systems: Systems, results: Mapping[str, DiarizationMetrics]) -> Figure:
    shared = next(iter(systems.values()))[name]
    panels = [shared.reference, *(system[name].hypothesis for system in systems.values())]
    lanes = [min(len({turn.speaker for turn in turns}), MOST_NAMED) + 1 for turns in panels]
    figure = Figure(figsize=(11, 0.4 + 0.2 * sum(lanes) + 0.25 * len(panels)))
    top, *below = figure.subplots(len(panels), sharex=True, height_ratios=lanes)
    true = draw_turns(top, shared.reference)
    for axes, turns, metrics in zip(below, panels[1:], results.values(), strict=True):
        partners = {own: found for found, own in metrics.recordings[name].mapping.items()}
        colours = {partners[own]: colour for own, colour in true.items() if own in partners}
        unpaired = list(dict.fromkeys(it.speaker for it in turns if it.speaker not in colours))
        fresh = list(speaker_colours([*true, *(f" {it}" for it in unpaired)]).values())[len(true) :]
        draw_turns(axes, turns, colours | dict(zip(unpaired, fresh, strict=True)))
    for axes, title in zip([top, *below], ["Reference", *systems], strict=True):
        axes.set_title(title, loc="left", fontsize=9.5)
    for start, end in [] if shared.uem is None else shared.uem:
        top.axvspan(start, end, color="#f0f3f6", zorder=0)
    below[-1].set(xlabel="Seconds", xlim=(0, None))
    return figure
