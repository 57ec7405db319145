"""`sre eval`."""

import json
import os
from dataclasses import asdict, replace
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from sre.cli.options import AsJson
from sre.core.errors import SreError

if TYPE_CHECKING:
    from sre.evaluation import Metrics


def evaluate(
    scores: Annotated[
        list[Path],
        Argument(metavar="SCORES...", help="A score or RTTM file, or several to compare."),
    ],
    key: Annotated[
        Path, Argument(metavar="KEY", help="The labelled trials, or the reference RTTM.")
    ],
    cost: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="sre08, sre10, sre12, sre16, sre18, sre19, sre21, sre24, ivector-challenge, "
            "voxceleb or voxsrc. The next five options change it.",
        ),
    ] = None,
    prior: Annotated[
        list[float] | None, Option(help="Target prior. Repeat it for a mean cost. Default: 0.01.")
    ] = None,
    c_miss: Annotated[float | None, Option(help="Cost of a miss. Default: 1.")] = None,
    c_fa: Annotated[float | None, Option(help="Cost of a false alarm. Default: 1.")] = None,
    p_known: Annotated[
        float | None, Option(help="Weight of known non-targets, against unknown ones.")
    ] = None,
    equalise: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="Weigh this key column's values equally. Repeatable."),
    ] = None,
    where: Annotated[
        list[str] | None, Option(metavar="COLUMN=VALUE", help="Keep these trials. Repeatable.")
    ] = None,
    by: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Break down by a key column. Repeatable.")
    ] = None,
    intervals: Annotated[
        bool, Option("--intervals", help="Add 95% confidence intervals, by resampling speakers.")
    ] = False,
    resamples: Annotated[int, Option(min=20, max=100_000, help="Draws for --intervals.")] = 500,
    name: Annotated[
        list[str] | None, Option(help="A name for each score file, in order. Repeatable.")
    ] = None,
    report: Annotated[
        Path | None, Option(metavar="F.html", help="Write a page of plots and tables.")
    ] = None,
    plots: Annotated[
        Path | None, Option(metavar="DIR", help="Save the plots here, as PNG and PDF.")
    ] = None,
    threshold: Annotated[
        list[float] | None, Option(help="Give the error rates at this score. Repeatable.")
    ] = None,
    far: Annotated[
        list[float] | None,
        Option(metavar="RATE", help="Give a threshold for this false accept rate, such as 0.001."),
    ] = None,
    more_keys: Annotated[
        list[Path] | None, Option("--key", metavar="KEY", help="A further key. Repeatable.")
    ] = None,
    results_table: Annotated[
        Path | None,
        Option("--table", metavar="F", help="Write systems by keys, as .csv, .md or .tex."),
    ] = None,
    figure: Annotated[
        list[str] | None,
        Option(help="For --table: eer, min_dcf, act_dcf, cllr or min_cllr. Repeatable."),
    ] = None,
    collar: Annotated[
        float | None,
        Option(
            metavar="S", help="RTTM: seconds left out on each side of a boundary. Default: 0.25."
        ),
    ] = None,
    overlap: Annotated[
        bool | None,
        Option("--overlap/--no-overlap", help="RTTM: score overlapping speech. Default: no."),
    ] = None,
    uem: Annotated[Path | None, Option(metavar="F", help="RTTM: score only these spans.")] = None,
    as_json: AsJson = False,
) -> None:
    """Error rates and costs of scores, joined to a key by id; or DER of RTTM files."""
    from sre.io.tables.rttm import is_rttm

    if report and report.suffix.lower() in (".png", ".pdf"):
        raise SreError(f"--report {report}: the report is HTML; --plots DIR saves PNG and PDF")
    if is_rttm(key) or is_rttm(scores[0]):
        for_scores: dict[str, object] = {
            "cost": cost,
            "prior": prior,
            "c-miss": c_miss,
            "c-fa": c_fa,
        }
        for_scores |= {"p-known": p_known, "equalise": equalise, "where": where, "by": by}
        for_scores |= {"threshold": threshold, "far": far, "key": more_keys, "table": results_table}
        _refuse_options(for_scores | {"intervals": intervals or None, "plots": plots}, "scores")
        hypotheses = {it: own[""] for it, own in _systems(scores, name, [""]).items()}
        _evaluate_turns(hypotheses, key, collar, bool(overlap), uem, report, as_json)
        return
    _refuse_options({"collar": collar, "overlap": overlap, "uem": uem}, "RTTM files")

    from sre.evaluation.comparison import join_to_keys
    from sre.evaluation.costs import find_cost

    changes: dict[str, Any] = {"miss": c_miss, "false_alarm": c_fa, "known": p_known}
    changes["priors"] = tuple(prior) if prior else None
    changes["partitions"] = tuple(equalise) if equalise else None
    chosen = replace(find_cost(cost), **{k: it for k, it in changes.items() if it is not None})
    keys = dict(
        zip(_short_names([key, *(more_keys or [])]), [key, *(more_keys or [])], strict=True)
    )
    if more_keys and (report or plots):
        raise SreError("a report and plots are of one key: leave out --key, or use --table")
    if results_table:
        from sre.evaluation.results_table import check_table

        check_table(results_table, figure or [])
    else:
        _refuse_options({"figure": figure}, "--table")
    systems = _systems(scores, name, list(keys))
    results = {}
    for title, joined in join_to_keys(systems, keys, cost=chosen, where=_conditions(where or [])):
        results[title] = {
            it: joined.metrics(
                it,
                by=by or [],
                resamples=resamples * intervals,
                thresholds=threshold or [],
                false_alarm_rates=far or [],
            )
            for it in systems
        }

    if as_json:
        records = {title: _records(each) for title, each in results.items()}
        print(json.dumps(records if more_keys else records[title], indent=2))
    else:
        for number, (title, each) in enumerate(results.items()):
            print(("\n" * bool(number) + f"On {title}\n") * (len(results) > 1), end="")
            _print_results(each)
    if results_table:
        from sre.evaluation.results_table import write_results

        write_results(results_table, results, figure or [])
    if report or plots:
        from sre.evaluation.report import publish

        publish(joined, results[title], page=report, folder=plots)


def _evaluate_turns(
    hypotheses: dict[str, Path],
    reference: Path,
    collar: float | None,
    overlap: bool,
    uem: Path | None,
    report: Path | None,
    as_json: bool,
) -> None:
    from sre.evaluation.diarization import COLLAR, measure_recordings, pair_recordings
    from sre.evaluation.summary import describe_scoring, diarization_table, recordings_table

    collar = COLLAR if collar is None else collar
    paired = {name: pair_recordings(path, reference, uem) for name, path in hypotheses.items()}
    results = {name: measure_recordings(it, collar, overlap) for name, it in paired.items()}
    first = next(iter(results.values()))
    if as_json:
        print(json.dumps(_records(results), indent=2))
    else:
        if len(first.recordings) > 1:
            _print_table(recordings_table(results))
            print()
        _print_table(diarization_table("System", results))
        print(f"Scored with {describe_scoring(first)}")
    if report:
        from sre.evaluation.diarization_report import publish

        publish(paired, results, report)


def _refuse_options(options: dict[str, object], purpose: str) -> None:
    if given := [f"--{name}" for name, value in options.items() if value not in (None, [])]:
        raise SreError(f"{', '.join(given)}: only for {purpose}, so leave that out")


def _records(results: dict[str, Any]) -> dict[str, Any]:
    """One system's figures stand alone."""
    records = {name: asdict(metrics) for name, metrics in results.items()}
    return records if len(records) > 1 else records.popitem()[1]


def print_metrics(metrics: Metrics) -> None:
    from sre.evaluation.summary import TITLES, describe_cost, figure_text

    print(f"Trials    {metrics.targets:,} target, {metrics.nontargets:,} non-target")
    for figure, title in TITLES.items():
        print(f"{title:<10}{figure_text(metrics, figure)}".expandtabs(10))
    print(f"Cost      {describe_cost(metrics.cost)}")


def _print_results(results: dict[str, Metrics]) -> None:
    from sre.evaluation.summary import (
        breakdown_tables,
        describe_cost,
        metrics_table,
        points_table,
        thresholds_table,
    )

    first = next(iter(results.values()))
    if len(results) == 1:
        print_metrics(first)
    else:
        _print_table(metrics_table("System", results))
        print(f"Cost: {describe_cost(first.cost)}")
    points = [points_table(results)] * (len(first.points) > 1)
    for table in [*points, thresholds_table(results), *breakdown_tables(results)]:
        print()
        _print_table(table)


def _print_table(table: list[list[str]]) -> None:
    table = [[cell.replace("\t", " ") for cell in row] for row in table]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for name, *cells in table:
        print(name.ljust(widths[0]), *map(str.rjust, cells, widths[1:], strict=True), sep="  ")


def _systems(
    paths: list[Path], given: list[str] | None, keys: list[str]
) -> dict[str, dict[str, Path]]:
    """Each system's file for each key. Files of one name are one system's, in the keys' order."""
    names = given or _short_names(paths)
    files: dict[str, list[Path]] = {}
    for name, path in zip(names, paths, strict=False):
        files.setdefault(name, []).append(path)
    if len(names) != len(paths) or any(len(own) not in (1, len(keys)) for own in files.values()):
        shared = f", or one name to a file for each of the {len(keys)} keys" * (len(keys) > 1)
        raise SreError(f"give each of the {len(paths)} files a --name of its own{shared}")
    return {name: dict(zip(keys, cycle(own))) for name, own in files.items()}


def _short_names(paths: list[Path]) -> list[str]:
    """The paths without the folder that they share."""
    folder = os.path.commonpath([path.absolute().parent for path in paths])
    return [str(path.absolute().relative_to(folder)) for path in paths]


def _conditions(where: list[str]) -> dict[str, str]:
    pairs = [condition.partition("=") for condition in where]
    conditions = {column.strip(): value.strip() for column, sign, value in pairs if sign}
    if len(conditions) != len(where):
        raise SreError(f"--where takes COLUMN=VALUE, once for a column, not {' '.join(where)}")
    return conditions
