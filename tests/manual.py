"""Reads the examples out of the manual's pages, and runs them."""

import re
import shlex
from pathlib import Path

import sre

ROOT = Path(__file__).parents[1]
PAGES = sorted(
    path.relative_to(ROOT).as_posix()
    for pattern in ("*.md", "docs/**/*.md", "recipes/*/README.md", "models/*.md", "tools/*.md")
    for path in ROOT.glob(pattern)
)


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def code_blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def command_lines(text):
    """The arguments of each line that starts with `sre`, in a fenced or an indented block."""
    lines = "".join([*code_blocks(text, "sh"), *re.findall(r"^    (.*\n)", text, re.MULTILINE)])
    found = re.findall(r"^sre (.*)", lines.replace("\\\n", " "), re.MULTILINE)
    return [shlex.split(it, comments=True) for it in found]


def run_python(blocks, **given):
    """Runs the blocks one after another, and gives their variables."""
    names = {"sre": sre, **given}
    for code in blocks:
        exec(code, names)
    return names
