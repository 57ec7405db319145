"""What calibration and fusion add to a real pretrained network, on the sets that `field.py` takes.

The network is Resemblyzer's, from `pip install --no-deps resemblyzer webrtcvad-wheels`. It is
exported to WORK with its front end inside the graph, which needs the network extra. Each step's
result stays in WORK, and is reused. Set TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD=1, since its weights are
in a format that PyTorch no longer loads by default.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from field import trial_figures
from librosa.filters import mel
from resemblyzer import VoiceEncoder, preprocess_wav
from table import print_head, print_row

import sre
from sre.core.groups import Groups
from sre.core.parallel import workers
from sre.io.audio import load_audio
from sre.system.part import every_part

RATE, WIDTH, HOP = 16000, 400, 160
FRAMES, STEP, LEAST = 160, 77, 120  # of its windows, between them, and of audio in the last
LEVEL = 10 ** (-30 / 20)  # to which it raises quieter audio
FUSION = Path(__file__).parents[2] / "recipes/pretrained/fusion.toml"
IVECTORS = "mfcc", "log", "brief", "lpcc"


class WithFrontEnd(torch.nn.Module):
    """Samples to the mean vector of overlapping windows, as `embed_utterance` gives it."""

    def __init__(self, encoder):
        super().__init__()
        waves = np.fft.rfft(np.diag(np.hanning(WIDTH + 1)[:-1])).T
        self.encoder = encoder
        self.waves = torch.tensor(np.vstack([waves.real, waves.imag])[:, None]).float()
        self.bank = torch.tensor(np.tile(mel(sr=RATE, n_fft=WIDTH, n_mels=40), 2))

    def forward(self, samples):
        raised = samples * (LEVEL / samples.square().mean().sqrt()).clamp(min=1)
        padded = torch.nn.functional.pad(raised, (WIDTH // 2, FRAMES * HOP))
        power = torch.conv1d(padded[None], self.waves, stride=HOP)[0].square()
        last = (samples.shape[1] // HOP - LEAST).clamp(min=0)  # a tensor while it is traced
        frames = torch.arange(0, last + 1, STEP)[:, None] + torch.arange(FRAMES)
        return self.encoder((self.bank @ power).T[frames]).mean(dim=0, keepdim=True)


def export(encoder, path):
    names = {"input_names": ["samples"], "output_names": ["embedding"]}
    axes, example = {"samples": {1: "time"}}, torch.randn(1, 3 * RATE)
    torch.onnx.export(
        WithFrontEnd(encoder), example, path, dynamic_axes=axes, dynamo=False, **names
    )


def subset(data, speakers, cuts):
    """So many of the speakers who have several cuts, each from as many sessions as there are."""
    segments, rng = sre.read_data(data), np.random.default_rng(0)
    groups = Groups.of([it.labels["speaker"] for it in segments]).members
    groups, chosen = [rows for rows in groups if len(rows) > 2], []
    for at in rng.permutation(len(groups))[:speakers]:
        sessions = Groups.of([segments[row].labels.get("session", "") for row in groups[at]])
        chosen += groups[at][sessions.in_turns(np.arange(len(groups[at])))[:cuts]].tolist()
    return [segments[row] for row in sorted(chosen)]


def own_vectors(encoder, folder):
    """As its own package makes them, with its own trimming of pauses."""
    cuts = sre.read_data(folder)
    rows = [encoder.embed_utterance(preprocess_wav(load_audio(it, RATE).samples)) for it in cuts]
    return sre.Vectors([it.id for it in cuts], np.array(rows))


def kept_model(path, make):
    if not path.exists():
        make().save(path)
    return sre.load(path)


def kept_vectors(path, make, *arguments, **options):
    if not path.exists():
        sre.write_vectors(path, make(*arguments, **options))
    return sre.read_vectors(path)


def fused_settings(work, network):
    """The recipe, with the i-vector parts of `--from` in place of its own."""
    recipe = FUSION.read_text()
    shared, copies = recipe[: recipe.index("[parts.mfcc]")], recipe[recipe.index("[[augment") :]
    parts = "".join(f"[parts.{name}]\n" for name in IVECTORS)
    (work / "fusion.toml").write_text(shared + parts + copies)
    return {"config": work / "fusion.toml", "settings": {"parts.network.pretrained.model": network}}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("field", "train", "work"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--from", dest="start", help="i-vector parts; default: the bundled model's")
    parser.add_argument("--speakers", type=int, default=120)
    parser.add_argument("--cuts", type=int, default=5, help="of each speaker")
    args = parser.parse_args()
    work, encoder = args.work, VoiceEncoder("cpu", verbose=False).eval()
    work.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    export(encoder, work / "resemblyzer.onnx")
    network = f"{work / 'resemblyzer.onnx'}#waveform,rate={RATE}"
    bare, data = sre.load(network), subset(args.train, args.speakers, args.cuts)

    ours = bare.extract(data[:10]).array
    theirs = [encoder.embed_utterance(raised(load_audio(it, RATE).samples)) for it in data[:10]]
    cosines = np.sum(ours * theirs, axis=1) / np.linalg.norm(ours, axis=1)
    print(f"{len(data)} training cuts. The export's lowest cosine: {cosines.min():.6f}\n")

    alone = kept_model(work / "alone.sre", lambda: bare.adapt(data))
    start, settings = sre.load(args.start), fused_settings(work, network)
    fused = kept_model(work / "fused.sre", lambda: sre.train(data, start=start, **settings))

    print_head("Set", "Its own EER", "Adapted EER", "Cllr", "Fused EER", "Cllr")
    rows = []
    for folder in [*sorted(args.field.glob("real/*")), *sorted(args.field.glob("simulated/*"))]:
        own = kept_vectors(work / f"{folder.name}-own.npz", own_vectors, encoder, folder)
        path = work / f"{folder.name}.npz"
        every = kept_vectors(path, fused.extract, folder, part="all", on_bad="skip")
        first = every_part(every, fused.parts)["network"]
        figures = [
            trial_figures(*it, folder) for it in ((bare, own), (alone, first), (fused, every))
        ]
        rows.append([figures[0][0], *figures[1][:2], *figures[2][:2]])
        print_row(folder.name, *cells(rows[-1]))
    print_row("Mean", *cells(np.mean(rows, axis=0)))


def raised(samples):
    return samples * max(LEVEL / np.sqrt(np.mean(samples**2)), 1)


def cells(figures):
    return [f"{it:.{digits}f}" for it, digits in zip(figures, (1, 1, 2, 1, 2), strict=True)]


if __name__ == "__main__":
    with workers(1):
        main()
