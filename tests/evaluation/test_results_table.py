import csv

import pytest

from sre import SreError, write_results_table

SYSTEMS = {"good": [3, -1, -2, 1], "poor": {"O": [3, -1, 2, 1], "H": [3, 1, 2, 0]}}
KEYS = {"O": [1, 0, 0, 1], "H": [1, 0, 0, 0]}
MARKUP = "=a_b|<i>&\\x{$}\n*"


def table(path, systems=SYSTEMS, keys=KEYS, **options):
    for _ in range(2):  # a table replaces its like
        write_results_table(path, {"earlier": [1, 0]}, [1, 0])
        write_results_table(path, systems, keys, **options)
    return path.read_text(encoding="utf-8").splitlines()


def test_each_format(tmp_path):
    assert table(tmp_path / "t.md") == [
        "| System | O EER | O minDCF | H EER | H minDCF |",
        "| :-- | --: | --: | --: | --: |",
        "| good | 0.000% | 0.0000 | 0.000% | 0.0000 |",
        "| poor | 25.000% | 0.5000 | 0.000% | 0.0000 |",
    ]
    assert table(tmp_path / "t.tex", figures=["eer"]) == [
        r"\begin{tabular}{lrr}",
        r"\hline",
        r" & \multicolumn{1}{c}{O} & \multicolumn{1}{c}{H} \\",
        r"System & EER & EER \\",
        r"\hline",
        r"good & 0.000\% & 0.000\% \\",
        r"poor & 25.000\% & 0.000\% \\",
        r"\hline",
        r"\end{tabular}",
    ]
    row = list(csv.DictReader(table(tmp_path / "t.csv")))[1]
    assert [row[it] for it in ("system", "key", "targets", "eer")] == ["poor", "O", "2", "0.25"]


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("t.csv", '"\'=a_b|<i>&\\x{$}\n*"'),
        ("t.md", r"\=a\_b\|\<i\>\&\\x\{\$\} \*"),
        ("t.tex", r"=a\_b\textbar{}\textless{}i\textgreater{}\&\textbackslash{}x\{\$\} {*}"),
    ],
)
def test_names_stay_text(tmp_path, name, shown):
    lines = table(tmp_path / name, {MARKUP: [1, 0]}, {MARKUP: [1, 0], "other": [1, 0]})
    assert "\n".join(lines).count(shown) >= 2


def test_a_users_own_text_is_not_replaced(tmp_path):
    (tmp_path / "README.md").write_text("# My notes\n\nThey took a long time.\n")
    with pytest.raises(SreError, match="would be lost"):
        table(tmp_path / "README.md")
