"""The pieces of a report: one HTML page, which holds no script and fetches nothing."""

from base64 import b64encode
from collections.abc import Iterable
from html import escape
from importlib.resources import files
from pathlib import Path

from sre.evaluation.summary import Table
from sre.io.atomic import atomic_path

FILE_TYPES = {"png": "image/png", "pdf": "application/pdf"}
PAGE = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title>
<style>{style}</style>
<main>
<header><h1>{title}</h1><p>{summary}</p></header>
{body}
</main>
</html>
"""


def write_page(path: str | Path, title: str, summary: str, sections: Iterable[str]) -> None:
    text = PAGE.format(
        title=escape(title),
        style=files(__package__).joinpath("report.css").read_text(encoding="utf-8"),
        summary=escape(summary),
        body="\n".join(sections),
    )
    with atomic_path(path) as temporary:
        temporary.write_bytes(text.encode(errors="replace"))


def section(title: str, note: str, html: str, corner: str = "") -> str:
    return f"<section>{corner}<h2>{escape(title)}</h2><p>{escape(note)}</p>{html}</section>"


def pair(left: str, right: str) -> str:
    return f'<div class="pair">{left}{right}</div>'


def data_uri(kind: str, data: bytes) -> str:
    return f"data:{FILE_TYPES[kind]};base64,{b64encode(data).decode()}"


def image(title: str, png: bytes) -> str:
    return f'<img alt="{escape(title)}" src="{data_uri("png", png)}">'


def table(rows: Table) -> str:
    header = "".join(f"<th>{escape(cell)}</th>" for cell in rows[0])
    body = "\n".join("<tr>" + "".join(map(_cell, row)) + "</tr>" for row in rows[1:])
    return f"<table><thead><tr>{header}</tr></thead><tbody>{body}</tbody></table>"


def _cell(text: str) -> str:
    figure, _, interval = text.partition("\t")
    return f"<td>{escape(figure)}{f'<small>{escape(interval)}</small>' if interval else ''}</td>"
