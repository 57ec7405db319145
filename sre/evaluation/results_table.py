"""A paper's table, of systems by keys, as csv, Markdown or LaTeX."""

import re
import string
from collections.abc import Mapping, Sequence
from pathlib import Path

from sre.core.errors import SreError
from sre.evaluation.comparison import KeySource, ScoreSource, join_to_keys
from sre.evaluation.costs import Cost
from sre.evaluation.metrics import FIGURES, Metrics
from sre.evaluation.summary import TITLES, Table, figure_text
from sre.io.atomic import atomic_path
from sre.io.tables.vector_csv import csv_cell

Results = Mapping[str, Mapping[str, Metrics]]  # by key, then by system

_LATEX = {mark: f"\\{mark}" for mark in "&%$#_{}"} | {mark: f"{{{mark}}}" for mark in "[]*"}
_LATEX |= {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\`{}"}


def write_results_table(
    path: str | Path,
    systems: Mapping[str, ScoreSource | Mapping[str, ScoreSource]],
    keys: KeySource | Mapping[str, KeySource],
    *,
    cost: str | Cost | None = None,
    where: Mapping[str, str] | None = None,
    by: Sequence[str] = (),
    resamples: int = 0,
    figures: Sequence[str] = (),
) -> dict[str, dict[str, Metrics]]:
    """Evaluates each system on each key, writes .csv, .md or .tex, and returns the metrics by key.

    A system is one set of scores, or a mapping from the keys' names to its scores on each.
    `figures` are names such as "eer". The other options are as for `evaluate`.
    """
    check_table(path, figures)
    named = keys if isinstance(keys, Mapping) else {"key": keys}
    results = {
        key: {name: joined.metrics(name, by=by, resamples=resamples) for name in systems}
        for key, joined in join_to_keys(systems, named, cost=cost, where=where)
    }
    write_results(path, results, figures)
    return results


def check_table(path: str | Path, figures: Sequence[str]) -> None:
    """For refusing a table before the work is done."""
    if Path(path).suffix.lower() not in (".csv", ".md", ".tex"):
        raise SreError(f"cannot write a table to {path}: end its name with .csv, .md or .tex")
    if unknown := [name for name in figures if name not in FIGURES]:
        raise SreError(f"there is no figure {unknown[0]!r}: choose from {', '.join(FIGURES)}")


def write_results(path: str | Path, results: Results, figures: Sequence[str] = ()) -> None:
    """Each value of a breakdown counts as a key of its own."""
    groups: dict[str, Mapping[str, Metrics]] = {}
    for key, systems in results.items():
        groups[key] = systems
        for column, values in next(iter(systems.values())).breakdown.items():
            for value in values:
                title = f"{key}: " * (len(results) > 1) + f"{column}={value}"
                groups[title] = {name: it.breakdown[column][value] for name, it in systems.items()}
    suffix = Path(path).suffix.lower()
    if suffix == ".csv":
        lines = _csv(groups, figures or FIGURES)
    else:
        shown = figures or (FIGURES if len(groups) == 1 else FIGURES[:2])
        lines = (_markdown if suffix == ".md" else _latex)(list(groups), _cells(groups, shown))
    with atomic_path(path) as temporary:
        temporary.write_text("\n".join([*lines, ""]), encoding="utf-8", errors="replace")


def _csv(groups: Results, figures: Sequence[str]) -> list[str]:
    """A row for each system and key, with every digit."""
    rows = [(name, key, it) for key, systems in groups.items() for name, it in systems.items()]
    ranged = [name for name in figures if any(it.intervals for *_, it in rows)]
    ends = [f"{name}_{end}" for name in ranged for end in ("low", "high")]
    lines = [",".join(["system", "key", "targets", "nontargets", *figures, *ends])]
    for system, key, metrics in rows:
        numbers = [getattr(metrics, name) for name in ("targets", "nontargets", *figures)]
        numbers += [end for name in ranged for end in metrics.intervals.get(name, ("", ""))]
        lines.append(",".join([csv_cell(system), csv_cell(key), *map(str, numbers)]))
    return lines


def _cells(groups: Results, figures: Sequence[str]) -> Table:
    """A row for each system, with the figures of each key in turn."""
    header = [TITLES[name] for _ in groups for name in figures]
    return [["System", *header]] + [
        [system, *(figure_text(it[system], name) for it in groups.values() for name in figures)]
        for system in next(iter(groups.values()))
    ]


def _markdown(keys: list[str], table: Table) -> list[str]:
    def text(name: str) -> str:
        return re.sub(f"([{re.escape(string.punctuation)}])", r"\\\1", _one_line(name))

    each = (len(table[0]) - 1) // len(keys)
    over = [f"{text(key)} " * (len(keys) > 1) for key in keys for _ in range(each)]
    rows = [
        ["System", *map(str.__add__, over, table[0][1:], strict=True)],
        [":--", *["--:"] * len(over)],
    ]
    rows += [[text(system), *map(_one_line, cells)] for system, *cells in table[1:]]
    return [f"| {' | '.join(row)} |" for row in rows]


def _latex(keys: list[str], table: Table) -> list[str]:
    """A `tabular` that needs no package."""

    def text(cell: str) -> str:
        return "".join(_LATEX.get(mark, mark) for mark in _one_line(cell)).replace("--", "-{}-")

    width = len(table[0]) - 1
    over = ["", *(rf"\multicolumn{{{width // len(keys)}}}{{c}}{{{text(key)}}}" for key in keys)]
    rows = [over] * (len(keys) > 1) + [list(map(text, row)) for row in table]
    lines = [" & ".join(row) + r" \\" for row in rows]
    lines.insert(len(lines) - len(table) + 1, r"\hline")
    return [rf"\begin{{tabular}}{{l{'r' * width}}}", r"\hline", *lines, r"\hline", r"\end{tabular}"]


def _one_line(text: str) -> str:
    return " ".join(text.split())
