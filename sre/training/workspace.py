"""Where training files its steps, each under a hash of its settings and inputs.

Every file appears whole or not at all, and one name always holds the same bytes. So a run can be
stopped anywhere, and runs can share a directory without locks. What is large and quickly made
again goes to a scratch folder of the run's own, where it can be removed without harm to another.
"""

import logging
import mmap
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sre import __version__
from sre.core.errors import SreError
from sre.core.model import Array, Model
from sre.core.parallel import cluster, cluster_map
from sre.io.atomic import atomic_path, scratch_folder
from sre.io.model_file import digest, load_model, save_model

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Workspace:
    root: Path
    temporary: bool
    scratch: Path

    def path(self, step: str, *inputs: object) -> Path:
        return self.root / f"{step}-{digest(__version__, *inputs)}"

    def scratch_path(self, step: str, *inputs: object) -> Path:
        return self.scratch / self.path(step, *inputs).name

    def model[M: Model](self, path: Path, kind: type[M], train: Callable[[], M]) -> M:
        if path.exists():
            log.info("reusing %s", path)
            return load_model(path, kind)
        model = train()
        if not self.temporary:
            save_model(path, model)
        return model

    def release(self, folder: Path) -> None:
        """Frees the disk early, unless this is work that the user asked to keep."""
        if self.temporary or folder.is_relative_to(self.scratch):
            shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def open_workspace(work: str | Path | None) -> Iterator[Workspace]:
    # A cluster's workers see the current directory, and not this machine's temporary one.
    pool = cluster.get()
    parent, temporary = Path.cwd() if pool else None, work is None
    with ExitStack() as folders:
        root = folders.enter_context(scratch_folder(parent)) if temporary else Path(work or "")
        root = root.absolute()
        try:
            root.mkdir(parents=True, exist_ok=True)
            scratch = root if temporary else folders.enter_context(scratch_folder(root))
        except OSError as error:
            raise SreError(f"cannot work in {root}: {error.strerror}") from error
        if pool and not all(cluster_map(os.path.isdir, [root] * 2 * pool.width)):
            raise SreError(f"the workers cannot see {root}: give --work a folder that they share")
        yield Workspace(root, temporary, scratch)


@contextmanager
def timed(stage: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    log.info("%s took %.2f s", stage, time.perf_counter() - start)


def save_array(path: Path, array: Array) -> None:
    """Bare float32. A header would take longer to parse than EM takes over a block of the file."""
    with atomic_path(path) as temporary, temporary.open("wb") as file:
        file.write(np.ascontiguousarray(array, np.float32).data)


def map_array(path: Path, shape: tuple[int, ...], row: int | slice = slice(None)) -> Array:
    """Mapped, not read, since most steps need only a part of a file at a time."""
    try:
        with path.open("rb") as file:
            memory = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
        return np.frombuffer(memory, np.float32).reshape(shape)[row]
    except (OSError, ValueError) as error:
        raise SreError(f"cannot read {path} ({error}): delete its folder and run again") from error
