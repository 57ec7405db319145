"""Drawing the speech that was found in some cuts."""

from collections.abc import Callable, Sequence
from pathlib import Path
from urllib.parse import quote

from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

from sre.core.errors import SreError
from sre.core.model import Array
from sre.core.progress import track
from sre.core.segment import Segment
from sre.frontend.recording import Recording
from sre.frontend.sad.plot import plot_speech
from sre.io.atomic import atomic_path
from sre.io.audio import load_audio

ONE_IMAGE = (".png", ".svg", ".jpg")


def check_plots(path: Path, cuts: int) -> None:
    if path.suffix.lower() in ONE_IMAGE and cuts > 1:
        raise SreError(f"{path} can show one cut, not {cuts}: name a .pdf file or a folder")


def write_plots(path: Path, speech: Sequence[tuple[Segment, Array]], rate: int) -> None:
    """Each cut's spectrogram with its spans of speech."""

    def draw(segment: Segment, spans: Array) -> Figure:
        recording = Recording(load_audio(segment, rate).samples, rate)
        return plot_speech(recording, spans, title=segment.id, start=segment.start)

    write_figures(path, speech, draw)


def write_figures[T](
    path: Path, findings: Sequence[tuple[Segment, T]], draw: Callable[[Segment, T], Figure]
) -> None:
    """One image, a PDF with a page for each cut, or a folder of images named by id."""
    cuts = track(findings, "Drawing", len(findings))
    if path.suffix.lower() == ".pdf":
        with atomic_path(path) as temporary, PdfPages(temporary) as pages:
            for cut in cuts:
                pages.savefig(draw(*cut))
        return
    for segment, found in cuts:
        alone = path.suffix.lower() in ONE_IMAGE
        with atomic_path(path if alone else path / f"{quote(segment.id, '')}.png") as temporary:
            draw(segment, found).savefig(temporary)
