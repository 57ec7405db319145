"""The look that every plot shares."""

import io

from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"]
GREY = "#57606a"
STYLE = {
    "text.parse_math": False,  # a name with dollar signs is no formula
    "text.usetex": False,
    "font.size": 9.5,
    "axes.edgecolor": "#afb8c1",
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": "#e8ebef",
    "xtick.color": GREY,
    "ytick.color": GREY,
    "legend.edgecolor": "none",
    "legend.fontsize": 8.5,
    "lines.linewidth": 1.7,
    "figure.constrained_layout.use": True,
    "pdf.fonttype": 42,
}


def shortened(name: str) -> str:
    return name if len(name) <= 40 else "…" + name[-39:]


def render(figure: Figure, kind: str) -> bytes:
    file = io.BytesIO()
    undated = {"CreationDate": None} if kind == "pdf" else None
    figure.savefig(file, format=kind, dpi=180, metadata=undated)
    figure.set_layout_engine("none")  # the first file's layout serves the next
    return file.getvalue()
