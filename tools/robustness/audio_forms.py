"""How much an i-vector changes when its audio is saved in another form.

python tools/robustness/audio_forms.py DATA [--model M] [--cuts 20]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import soundfile

import sre
from sre.io.audio import load_audio, resample
from sre.io.data import read_segments

# name: (container, coding, rate or None for the cut's own, change to the samples)
FORMS = {
    "FLAC": ("FLAC", "PCM_16", None, None),
    "SPHERE": ("NIST", "PCM_16", None, None),
    "Float WAV": ("WAV", "FLOAT", None, None),
    "Two identical channels": ("WAV", "PCM_16", None, lambda x: np.stack([x, x], 1)),
    "16 kHz": ("WAV", "PCM_16", 16000, None),
    "44.1 kHz, 24 bits": ("WAV", "PCM_24", 44100, None),
    "20 dB quieter": ("WAV", "PCM_16", None, lambda x: x / 10),
    "Half the level, DC offset 0.2": ("WAV", "PCM_16", None, lambda x: x / 2 + 0.2),
    "240,000 zeros at each end": ("WAV", "PCM_16", None, lambda x: np.pad(x, 240_000)),
    "µ-law": ("WAV", "ULAW", 8000, None),
    "8 bits, at full scale": ("WAV", "PCM_U8", None, lambda x: 0.99 * x / np.abs(x).max()),
    "GSM": ("WAV", "GSM610", 8000, None),
    "mp3, 44.1 kHz": ("MP3", "MPEG_LAYER_III", 44100, None),
    "Opus, 16 kHz": ("OGG", "OPUS", 16000, None),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data")
    parser.add_argument("--model", type=Path)
    parser.add_argument("--cuts", type=int, default=20)
    arguments = parser.parse_args()
    system, cuts = sre.load(arguments.model), read_segments(arguments.data)
    cuts = cuts[:: max(len(cuts) // arguments.cuts, 1)][: arguments.cuts]

    def directions(data):
        array = system.extract(data).array
        return array / np.linalg.norm(array, axis=1, keepdims=True)

    originals, sounds = directions(cuts), [load_audio(cut) for cut in cuts]
    print("| Form | Median cosine | Lowest |\n|---|---|---|")
    for name, (container, coding, rate, change) in FORMS.items():
        with tempfile.TemporaryDirectory() as folder:
            paths = [Path(folder) / f"{number}.wav" for number in range(len(sounds))]
            for path, audio in zip(paths, sounds, strict=True):
                samples = resample(audio.samples, audio.rate, rate or audio.rate)
                samples = change(samples) if change else samples
                soundfile.write(path, samples, rate or audio.rate, coding, format=container)
            cosines = (directions(paths) * originals).sum(axis=1)
        print(f"| {name} | {np.median(cosines):.3f} | {cosines.min():.3f} |", flush=True)


if __name__ == "__main__":
    main()
