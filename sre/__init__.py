"""Speaker recognition, from audio to calibrated scores.

Names are imported on first use, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sre.core.errors import BadCuts as BadCuts
    from sre.core.errors import SreError as SreError
    from sre.core.trials import Scores as Scores
    from sre.core.trials import Trials as Trials
    from sre.core.vectors import Vectors as Vectors
    from sre.evaluation import evaluate as evaluate
    from sre.io.data import read_data as read_data
    from sre.io.scores import read_scores as read_scores
    from sre.io.scores import write_scores as write_scores
    from sre.io.trials import read_trials as read_trials
    from sre.io.vectors import read_vectors as read_vectors
    from sre.io.vectors import write_vectors as write_vectors
    from sre.pipeline.experiment import run_experiment as run_experiment
    from sre.pipeline.kaldi_import import import_kaldi as import_kaldi
    from sre.pipeline.speakers import enroll as enroll
    from sre.pipeline.system import System as System
    from sre.pipeline.system import load as load
    from sre.pipeline.training import train as train

__version__ = "0.1.0"

_MODULES = {
    "core.errors": ("BadCuts", "SreError"),
    "core.trials": ("Scores", "Trials"),
    "core.vectors": ("Vectors",),
    "evaluation": ("evaluate",),
    "io.data": ("read_data",),
    "io.scores": ("read_scores", "write_scores"),
    "io.trials": ("read_trials",),
    "io.vectors": ("read_vectors", "write_vectors"),
    "pipeline.experiment": ("run_experiment",),
    "pipeline.kaldi_import": ("import_kaldi",),
    "pipeline.speakers": ("enroll",),
    "pipeline.system": ("System", "load"),
    "pipeline.training": ("train",),
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'sre' has no attribute {name!r}")
    return getattr(import_module(f"sre.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
