"""Teaching the network to tell its training speakers apart, and exporting it."""

import io
import logging
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from sre.core.model import Array
from sre.core.progress import track
from sre.embedders.network.layers import Frames, Head
from sre.embedders.network.muon import Muon
from sre.embedders.network.settings import NetworkSettings
from sre.io.atomic import atomic_path

log = logging.getLogger(__name__)

Batches = Callable[[int], Iterator[tuple[Array, Array]]]  # features and classes, from a step on

CHECKPOINT_STEPS = 250
WARM_UP_STEPS = 100
MARGIN_STEPS = 1500  # over which the margin rises, at most
STEADY = 0.4  # of the steps pass before the learning rate starts to fall


class Learner(nn.Module):
    """The network under an additive-margin softmax (Wang and others, 2018)."""

    def __init__(self, settings: NetworkSettings, classes: int) -> None:
        super().__init__()
        self.frames = Frames(settings.bands, settings.channels, settings.width, settings.units)
        self.head = Head(settings.units, settings.dimension)
        self.centres = nn.Parameter(0.05 * torch.randn(classes, settings.dimension))
        self.scale, self.domain_penalty = settings.scale, settings.domain_penalty

    def forward(self, features: Tensor, classes: Tensor, margin: float, sharing: int) -> Tensor:
        """The loss. Each run of `sharing` crops is from one domain."""
        with torch.autocast(features.device.type, torch.bfloat16, _has_bfloat16(features.device)):
            moments = self.frames(features)
        vectors = self.head(*(it.sum(dim=1, dtype=torch.float32) for it in moments))
        vectors = functional.normalize(vectors)
        cosines = vectors @ functional.normalize(self.centres).T
        cosines[torch.arange(len(classes)), classes] -= margin
        loss = functional.cross_entropy(self.scale * cosines, classes)
        if sharing == 1:
            return loss
        sums = vectors.view(-1, sharing, vectors.shape[1]).sum(dim=1)
        mean_cosine = (sums.square().sum(dim=1).mean() - sharing) / (sharing * (sharing - 1))
        return loss + self.domain_penalty * mean_cosine


def learn(settings: NetworkSettings, batches: Batches, classes: int, checkpoint: Path) -> Learner:
    """Goes on from `checkpoint` if it is there, and ends as an unbroken run would."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    torch.set_num_threads(settings.threads)  # which the last bits depend on, unlike `--jobs`
    with torch.random.fork_rng([]):
        torch.manual_seed(settings.seed)
        learner = Learner(settings, classes).to(device)
    optimisers = _optimisers(settings, learner)
    stateful: list[nn.Module | torch.optim.Optimizer] = [learner, *optimisers]
    done = 0
    if checkpoint.exists():
        done, states = torch.load(checkpoint, device, weights_only=True)
        for it, state in zip(stateful, states, strict=True):
            it.load_state_dict(state)
        log.info("network: going on from step %d", done)

    steps, losses = range(done, settings.steps), []
    stream = zip(steps, batches(done), strict=True)
    for step, batch in track(stream, "Network", len(steps)):
        features, targets = (torch.from_numpy(it).to(device) for it in batch)
        loss = learner(features, targets, _margin(settings, step), settings.sharing(step))
        loss.backward()
        nn.utils.clip_grad_norm_(learner.parameters(), 5.0)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = _learning_rate(settings, step)
            optimiser.step()
            optimiser.zero_grad()
        losses.append(loss.detach())
        if (step + 1) % CHECKPOINT_STEPS == 0 or step == steps[-1]:
            log.info("network: step %d, loss %.3f", step + 1, torch.stack(losses).mean().item())
            losses.clear()
            with atomic_path(checkpoint) as temporary, temporary.open("wb") as file:
                torch.save((step + 1, [it.state_dict() for it in stateful]), file)
    return learner.cpu().eval()


def export(learner: Learner, settings: NetworkSettings) -> tuple[bytes, bytes]:
    """The ONNX graphs of the frames and of the head."""
    sums = ["weights", "first", "second"]
    return (
        _graph(learner.frames, {"features": torch.zeros(1, 64, settings.bands)}, sums, [0, 1]),
        _graph(learner.head, {it: torch.ones(2, settings.units) for it in sums}, ["vectors"], [0]),
    )


def _graph(
    module: nn.Module, inputs: dict[str, Tensor], outputs: list[str], free_axes: list[int]
) -> bytes:
    graph = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module,
            tuple(inputs.values()),
            graph,
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes=dict.fromkeys([*inputs, *outputs], free_axes),
            opset_version=17,
            dynamo=False,
        )
    return graph.getvalue()


def _optimisers(settings: NetworkSettings, learner: Learner) -> list[torch.optim.Optimizer]:
    """Muon for the hidden matrices, and AdamW for the rest."""
    layers = [*learner.frames.parameters(), *learner.head.parameters()]
    matrices = [it for it in layers if it.ndim == 2]
    others = [learner.centres, *(it for it in layers if it.ndim != 2)]
    dtype = torch.bfloat16 if _has_bfloat16(learner.centres.device) else torch.float32
    return [
        Muon(matrices, settings.weight_decay, dtype),
        torch.optim.AdamW(others, weight_decay=settings.weight_decay / 10, fused=True),
    ]


def _learning_rate(settings: NetworkSettings, step: int) -> float:
    rising = (step + 1) / min(WARM_UP_STEPS, settings.steps / 10)
    falling = (1 - step / settings.steps) / (1 - STEADY)
    return settings.learning_rate * min(rising, 1, falling)


def _margin(settings: NetworkSettings, step: int) -> float:
    return settings.margin * min(step / min(MARGIN_STEPS, settings.steps / 4), 1)


def _has_bfloat16(device: torch.device) -> bool:
    """Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()
