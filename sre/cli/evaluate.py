"""`sre eval`."""

import json
import os
from dataclasses import asdict, replace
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
        _refuse_options(for_scores | {"intervals": intervals or None, "plots": plots}, "scores")
        hypotheses = dict(zip(_system_names(scores, name), scores, strict=True))
        _evaluate_turns(hypotheses, key, collar, bool(overlap), uem, report, as_json)
        return
    _refuse_options({"collar": collar, "overlap": overlap, "uem": uem}, "RTTM files")

    from sre.evaluation.comparison import join_to_key
    from sre.evaluation.costs import find_cost

    changes: dict[str, Any] = {"miss": c_miss, "false_alarm": c_fa, "known": p_known}
    changes["priors"] = tuple(prior) if prior else None
    changes["partitions"] = tuple(equalise) if equalise else None
    chosen = replace(find_cost(cost), **{k: it for k, it in changes.items() if it is not None})
    systems = dict(zip(_system_names(scores, name), scores, strict=True))
    joined = join_to_key(systems, key, cost=chosen, where=_conditions(where or []))
    results = {
        it: joined.metrics(it, by=by or [], resamples=resamples * intervals) for it in systems
    }

    if as_json:
        _print_json({it: asdict(metrics) for it, metrics in results.items()})
    else:
        _print_results(results)
    if report or plots:
        from sre.evaluation.report import publish

        publish(joined, results, page=report, folder=plots)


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
        _print_json({name: asdict(metrics) for name, metrics in results.items()})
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


def _print_json(records: dict[str, Any]) -> None:
    print(json.dumps(records if len(records) > 1 else records.popitem()[1], indent=2))


def print_metrics(metrics: "Metrics") -> None:
    from sre.evaluation.summary import TITLES, describe_cost, figure_text

    print(f"Trials    {metrics.targets:,} target, {metrics.nontargets:,} non-target")
    for figure, title in TITLES.items():
        print(f"{title:<10}{figure_text(metrics, figure)}".expandtabs(10))
    print(f"Cost      {describe_cost(metrics.cost)}")


def _print_results(results: dict[str, "Metrics"]) -> None:
    from sre.evaluation.summary import breakdown_tables, describe_cost, metrics_table, points_table

    first = next(iter(results.values()))
    if len(results) == 1:
        print_metrics(first)
    else:
        _print_table(metrics_table("System", results))
        print(f"Cost: {describe_cost(first.cost)}")
    for table in [points_table(results)] * (len(first.points) > 1) + breakdown_tables(results):
        print()
        _print_table(table)


def _print_table(table: list[list[str]]) -> None:
    table = [[cell.replace("\t", " ") for cell in row] for row in table]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for name, *cells in table:
        print(name.ljust(widths[0]), *map(str.rjust, cells, widths[1:]), sep="  ")


def _system_names(paths: list[Path], given: list[str] | None) -> list[str]:
    """By default, the paths without the folder that they share."""
    folder = os.path.commonpath([path.absolute().parent for path in paths])
    names = given or [str(path.absolute().relative_to(folder)) for path in paths]
    if len(set(names)) != len(paths) or len(names) != len(paths):
        raise SreError(f"give each of the {len(paths)} score files a --name of its own")
    return names


def _conditions(where: list[str]) -> dict[str, str]:
    pairs = [condition.partition("=") for condition in where]
    conditions = {column.strip(): value.strip() for column, sign, value in pairs if sign}
    if len(conditions) != len(where):
        raise SreError(f"--where takes COLUMN=VALUE, once for a column, not {' '.join(where)}")
    return conditions
