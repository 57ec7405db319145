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
        list[Path], Argument(metavar="SCORES...", help="A score file, or several to compare.")
    ],
    key: Annotated[Path, Argument(metavar="KEY", help="The trials, with their labels.")],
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
    as_json: AsJson = False,
) -> None:
    """Error rates and costs of scores, joined to a key by id."""
    from sre.evaluation.comparison import join_to_key
    from sre.evaluation.costs import find_cost

    changes: dict[str, Any] = {"miss": c_miss, "false_alarm": c_fa, "known": p_known}
    changes["priors"] = tuple(prior) if prior else None
    changes["partitions"] = tuple(equalise) if equalise else None
    chosen = replace(find_cost(cost), **{k: it for k, it in changes.items() if it is not None})
    if report and report.suffix.lower() in (".png", ".pdf"):
        raise SreError(f"--report {report}: the report is HTML; --plots DIR saves PNG and PDF")
    systems = dict(zip(_system_names(scores, name), scores, strict=True))
    joined = join_to_key(systems, key, cost=chosen, where=_conditions(where or []))
    results = {
        it: joined.metrics(it, by=by or [], resamples=resamples * intervals) for it in systems
    }

    if as_json:
        records = {it: asdict(metrics) for it, metrics in results.items()}
        print(json.dumps(records if len(records) > 1 else records.popitem()[1], indent=2))
    else:
        _print_results(results)
    if report or plots:
        from sre.evaluation.report import publish

        publish(joined, results, page=report, folder=plots)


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
