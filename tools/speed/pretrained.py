"""Vectors and CPU time of pretrained networks, beside sherpa-onnx and wespeakerruntime.

The networks are the tests' own, of random weights, unless `--model` names a file. WAVS is a folder
of mono files at 16 kHz. wespeakerruntime is used if it can be imported.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import sherpa_onnx
import soundfile

import sre

sys.path.append(str(Path(__file__).parents[2]))
from tests.embedders.onnx_networks import METADATA, write_network

UNITS = 48, 4096  # where the features take most of the time, and where the network does
REPEATS = 3


def sherpa(model):
    config = sherpa_onnx.SpeakerEmbeddingExtractorConfig(model=str(model), num_threads=1)
    extractor = sherpa_onnx.SpeakerEmbeddingExtractor(config)

    def vector(path):
        samples, rate = soundfile.read(path, dtype="float32")
        stream = extractor.create_stream()
        stream.accept_waveform(rate, samples)
        stream.input_finished()
        return extractor.compute(stream)

    return lambda paths: np.array([vector(it) for it in paths])


def wespeaker(model):
    import torch
    import torchaudio
    import wespeakerruntime

    def load(path):  # torchaudio's own needs TorchCodec and FFmpeg
        samples, rate = soundfile.read(path, dtype="float32")
        return torch.from_numpy(samples[None]), rate

    torch.set_num_threads(1)
    torchaudio.load = load
    speaker = wespeakerruntime.Speaker(onnx_path=str(model))
    return lambda paths: np.concatenate([speaker.extract_embedding(str(it)) for it in paths])


def timed(extract, paths):
    """The vectors, and the least CPU time."""
    seconds = []
    for _ in range(REPEATS):
        start = time.process_time()
        vectors = extract(paths)
        seconds.append(time.process_time() - start)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True), min(seconds)


def compare(name, model, peer, paths):
    try:
        theirs, their_time = timed(peer(model), paths)
    except ImportError as error:
        print(f"| {name} | {peer.__name__}: {error} | | | |")
        return
    system, audio = sre.load(model), sum(soundfile.info(it).duration for it in paths)
    ours, our_time = timed(lambda paths: system.extract(paths, jobs=1).array, paths)
    cosine, speeds = np.sum(ours * theirs, axis=1).min(), (audio / our_time, audio / their_time)
    print(f"| {name} | {peer.__name__} | {cosine:.6f} | {speeds[0]:.0f} | {speeds[1]:.0f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wavs", type=Path)
    parser.add_argument("--files", type=int, default=24)
    parser.add_argument("--model", type=Path, help="one of sherpa-onnx's, or of WeSpeaker's")
    args = parser.parse_args()
    paths = sorted(args.wavs.glob("*.wav"))[: args.files]
    print("| Network | Peer | Lowest cosine | sre, times real time | Peer |\n|---|---|---|---|---|")
    if args.model:
        session = sre.load(args.model).parts[0].embedder.graph.session
        peer = sherpa if "framework" in session.get_modelmeta().custom_metadata_map else wespeaker
        compare(args.model.name, args.model, peer, paths)
        return
    cases = [*((it, METADATA[it], sherpa) for it in METADATA), ("wespeaker", None, wespeaker)]
    with tempfile.TemporaryDirectory() as folder:
        for units in UNITS:
            for kind, metadata, peer in cases:
                model = write_network(Path(folder, "a.onnx"), kind, metadata, units=units)
                compare(f"{kind}, {units} units", model, peer, paths)


if __name__ == "__main__":
    main()
