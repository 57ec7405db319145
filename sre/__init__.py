"""Speaker recognition, from audio to calibrated scores.

Names are imported on first use, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sre import blocks as blocks
    from sre.augment.output import write_augmented as write_augmented
    from sre.core.errors import BadCuts as BadCuts
    from sre.core.errors import SreError as SreError
    from sre.core.job import job as job
    from sre.core.trials import Scores as Scores
    from sre.core.trials import Trials as Trials
    from sre.core.turns import Turn as Turn
    from sre.core.vectors import Vectors as Vectors
    from sre.evaluation import evaluate as evaluate
    from sre.evaluation.diarization import evaluate_diarization as evaluate_diarization
    from sre.evaluation.results_table import write_results_table as write_results_table
    from sre.frontend.segments import build_frontend as build_frontend
    from sre.io.data import read_data as read_data
    from sre.io.tables.rttm import read_rttm as read_rttm
    from sre.io.tables.rttm import write_rttm as write_rttm
    from sre.io.tables.score_blocks import write_score_blocks as write_score_blocks
    from sre.io.tables.scores import read_scores as read_scores
    from sre.io.tables.scores import write_scores as write_scores
    from sre.io.tables.trials import read_trials as read_trials
    from sre.io.vectors import read_vector_blocks as read_vector_blocks
    from sre.io.vectors import read_vectors as read_vectors
    from sre.io.vectors import vector_writer as vector_writer
    from sre.io.vectors import write_vectors as write_vectors
    from sre.system.gallery import Gallery as Gallery
    from sre.system.gallery import enroll as enroll
    from sre.system.kaldi_import import import_kaldi as import_kaldi
    from sre.system.live import Stream as Stream
    from sre.system.settings import read_settings as read_settings
    from sre.system.system import System as System
    from sre.system.system import load as load
    from sre.system.vectorizer import AudioVectorizer as AudioVectorizer
    from sre.training.experiment import run_experiment as run_experiment
    from sre.training.train import train as train

__version__ = "0.1.0"

_MODULES = {
    "augment.output": ("write_augmented",),
    "frontend.segments": ("build_frontend",),
    "system.settings": ("read_settings",),
    "core.errors": ("BadCuts", "SreError"),
    "core.job": ("job",),
    "core.trials": ("Scores", "Trials"),
    "core.vectors": ("Vectors",),
    "evaluation": ("evaluate",),
    "core.turns": ("Turn",),
    "evaluation.diarization": ("evaluate_diarization",),
    "io.tables.rttm": ("read_rttm", "write_rttm"),
    "evaluation.results_table": ("write_results_table",),
    "io.data": ("read_data",),
    "io.tables.score_blocks": ("write_score_blocks",),
    "io.tables.scores": ("read_scores", "write_scores"),
    "io.tables.trials": ("read_trials",),
    "io.vectors": ("read_vector_blocks", "read_vectors", "vector_writer", "write_vectors"),
    "training.experiment": ("run_experiment",),
    "system.kaldi_import": ("import_kaldi",),
    "system.gallery": ("Gallery", "enroll"),
    "system.live": ("Stream",),
    "system.system": ("System", "load"),
    "system.vectorizer": ("AudioVectorizer",),
    "training.train": ("train",),
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "blocks":
        return import_module("sre.blocks")
    if name not in _HOMES:
        raise AttributeError(f"module 'sre' has no attribute {name!r}")
    return getattr(import_module(f"sre.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
