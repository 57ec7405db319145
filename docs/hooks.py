"""MkDocs's hooks: the site gets the repository's layout, and a reference made from the code."""

import ast
import inspect
import re
import sys
from html import escape
from pathlib import Path
from textwrap import dedent

import typer
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT))  # describe this checkout, whichever version is installed

PUBLISHED = (
    "*.md",
    "LICENSE",
    "docs/**/*.md",
    "docs/*.css",
    "docs/*.png",
    "models/*.md",
    "recipes/**/*.md",
    "recipes/**/*.toml",
    "sre/system/default.toml",
    "tools/*.md",
)


def on_config(config):
    """Headings get the anchors that a repository's viewer gives them."""
    config.mdx_configs["toc"]["slugify"] = lambda title, _: re.sub(
        r"[^\w-]", "", title.lower().replace(" ", "-")
    )


def on_files(files, config):
    """Each file keeps its path from the root, so a relative link works here and in a clone."""
    theme = [it for it in files if it.src_dir != config.docs_dir]
    paths = sorted({path for pattern in PUBLISHED for path in ROOT.glob(pattern)})
    ours = [
        File(it.relative_to(ROOT).as_posix(), str(ROOT), config.site_dir, config.use_directory_urls)
        for it in paths
    ]
    return Files([*ours, *theme])


def on_page_markdown(markdown, **_):
    writers = {"commands": commands, "python": python}
    return re.sub(r"<!-- generated: (\w+) -->", lambda it: "\n".join(writers[it[1]]()), markdown)


def commands():
    """What `sre COMMAND --help` prints, with the options as a table."""
    from sre.cli import build_app

    for name, command in typer.main.get_command(build_app()).commands.items():
        context = command.make_context(f"sre {name}", [], resilient_parsing=True)
        yield f"## sre {name}\n\n{command.help}\n\n```text\n{command.get_usage(context)}\n```\n"
        yield "| Argument | Meaning |\n|---|---|"
        for spelling, meaning in (it.get_help_record(context) for it in command.params):
            yield f"| `{spelling}` | {escape(meaning, quote=False)} |"
        yield ""


def python():
    import sre
    from sre.evaluation import Cost, Metrics
    from sre.evaluation.diarization import DiarizationMetrics
    from sre.frontend.sad.voice import VoiceDetector
    from sre.system.decisions import Identification, Match, Verdict
    from sre.system.find import Finding, Presence

    records = Verdict, Identification, Match, Finding, Presence, Cost, Metrics, DiarizationMetrics
    sections = {
        "The package": {f"sre.{name}": getattr(sre, name) for name in sre.__all__},
        "Building blocks": {
            f"sre.blocks.{it}": getattr(sre.blocks, it) for it in sre.blocks.__all__
        },
        "Other types": {it.__name__: it for it in (*records, VoiceDetector)},
    }
    for title, members in sections.items():
        yield f"## {title}\n"
        for name, member in members.items():
            yield f"### {name}\n"
            if inspect.isclass(member):  # the blocks' models are only passed between the blocks
                yield from described_class(member, with_methods=".blocks." not in name)
            else:
                yield from [signature(member, member.__name__), prose(member)]


def described_class(kind, with_methods):
    if kind.__doc__ and not kind.__doc__.startswith(f"{kind.__name__}("):  # a dataclass's default
        yield prose(kind)
    if fields := inspect.get_annotations(kind):
        # From the source, since the comments there say what each field holds.
        lines = re.findall(rf"^    ((?:{'|'.join(fields)}): .*)$", inspect.getsource(kind), re.M)
        yield "```python\n" + "\n".join(lines) + "\n```\n"
    elif "__init__" in vars(kind):
        yield signature(kind.__init__, kind.__name__)
    for name, member in vars(kind).items() if with_methods else ():
        is_method = inspect.isfunction(member)
        if name[0] != "_" and (is_method or isinstance(member, property)) and member.__doc__:
            yield f"#### {kind.__name__}.{name}\n"
            yield from [signature(member, name), prose(member)] if is_method else [prose(member)]


def signature(function, name):
    """As the source spells it, and with the keywords that a method passes on as `**options`."""
    node = definition(function)
    given = node.args
    given.args = [it for it in given.args if it.arg != "self"]
    if receiver := receivers().get(function.__qualname__):
        passed = definition(receiver).args
        given.kwonlyargs, given.kw_defaults, given.kwarg = (
            passed.kwonlyargs,
            passed.kw_defaults,
            None,
        )
    result = "" if node.name == "__init__" else f" -> {ast.unparse(node.returns)}"
    text = f"{name}({ast.unparse(given).replace('=', ' = ')}){result}"
    return "```python\n" + "\n    ".join(wrapped(text)) + "\n```\n"


def definition(function):
    return ast.parse(dedent(inspect.getsource(function))).body[0]


def receivers():
    from sre.system.adaptation import adapt_parts
    from sre.system.diarize import diarize_each
    from sre.system.find import find_each
    from sre.system.grouping import cluster_each

    return {
        "System.adapt": adapt_parts,
        "System.cluster": cluster_each,
        "System.diarize": diarize_each,
        "System.find": find_each,
    }


def wrapped(text, width=80):
    """Breaks a signature only between its parameters."""
    lines = []
    for piece in re.split(r"(?<=,) (?=\**\w+:|\*,)", text):
        if lines and len(lines[-1]) + len(piece) < width:
            lines[-1] += f" {piece}"
        else:
            lines.append(piece)
    return lines


def prose(member):
    """A docstring as Markdown. Doctests, and lines that are set in columns, stay as they are."""
    paragraphs = (inspect.getdoc(member) or "").split("\n\n")
    kept = (re.match(r">>>|\S.*\S  +\S", it) for it in paragraphs)
    marked = (f"```text\n{it}\n```" if k else it for it, k in zip(paragraphs, kept, strict=True))
    return "\n\n".join(marked) + "\n"
