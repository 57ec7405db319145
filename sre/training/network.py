"""Training a network embedder from the audio of labelled speakers."""

import logging
from collections.abc import Collection
from importlib.util import find_spec

from sre.augment.copies import is_original
from sre.augment.settings import possible_effects
from sre.core.errors import SreError
from sre.embedders.network.embedder import Network
from sre.embedders.network.graph import Graph
from sre.embedders.network.settings import NetworkSettings
from sre.training.crops import prepare_crops
from sre.training.data import TrainingSet, audio_key
from sre.training.workspace import Workspace

log = logging.getLogger(__name__)


def require_pytorch() -> None:
    if not (find_spec("torch") and find_spec("onnx")):
        raise SreError("training a network needs PyTorch: install sre with its extra [network]")


def train_network(
    settings: NetworkSettings, data: TrainingSet, spared: Collection[str], workspace: Workspace
) -> Network:
    """It hears the labelled originals, except those of the `spared` speakers."""
    left_out = {"", *spared}
    cuts = [
        it
        for it in sorted(data.segments, key=lambda segment: segment.id)
        if is_original(it) and it.labels.get("speaker", "") not in left_out
    ]
    inputs = audio_key(cuts, possible_effects(settings.effects))

    def train() -> Network:
        from sre.embedders.network.layers import REACH, STRIDE
        from sre.embedders.network.learning import export, learn

        speech = workspace.path("speech", inputs, settings.rate)
        crops = prepare_crops(settings, cuts, speech)
        log.info("network: %d speakers, and %d kept to calibrate", len(crops.speakers), len(spared))
        checkpoint = workspace.path("checkpoint", inputs, settings)
        learner = learn(settings, crops.batches, crops.classes, checkpoint)
        workspace.release(speech)
        frames, head = map(Graph.of, export(learner, settings))
        return Network(crops.bank, frames, head, settings.dimension, STRIDE, REACH)

    return workspace.model(workspace.path("network", inputs, settings), Network, train)
