"""Miss and false alarm rates of the speech detectors, as Markdown tables.

CORPUS has `meetings/` and `noise/test/`; SPEECH is clean speech that no detector was trained on.
With --peers, webrtcvad and silero-vad join in. They are no dependencies:

    pip install webrtcvad-wheels onnxruntime && pip install --no-deps silero-vad
"""

import argparse
import importlib.util
from functools import partial
from pathlib import Path

import numpy as np
from scipy import signal

from sre.augment.channels import transcode
from sre.augment.noises import add_noise, excerpt, speech_power, synthetic_noise
from sre.core.parallel import workers
from sre.core.segment import Segment
from sre.core.turns import by_recording
from sre.datasets.synthetic import synthesise
from sre.frontend.recording import Recording
from sre.frontend.sad.decisions import to_mask
from sre.frontend.segments import build_frontend
from sre.frontend.settings import FrontendSettings, SadSettings
from sre.io.audio import load_audio
from sre.io.data import read_segments
from sre.io.tables.rttm import read_rttm

RATE, HOP = 8000, 80
METHODS = ("voice", "energy", "gmm", "mlp", "iterated-gmm", "energy+mlp")
MIN_VOICE = (0, 0.02, 0.1, 0.25)


def frontend(method="energy", **sad):
    return build_frontend(FrontendSettings(sad=SadSettings(method=method, **sad)))


def ours(method, **sad):
    detector = frontend(method, **sad)
    return lambda samples: detector.speech(Recording(samples, RATE))


def webrtc(mode, samples):
    import webrtcvad

    detector, pcm = webrtcvad.Vad(mode), (samples.clip(-1, 1) * 32767).astype("<i2")
    frames = pcm[: len(pcm) // 240 * 240].reshape(-1, 240)
    return np.repeat([detector.is_speech(frame.tobytes(), RATE) for frame in frames], 3)


def silero(samples):
    """Its ONNX model at 8 kHz, with the threshold of 0.5 and no smoothing."""
    import onnxruntime

    folder = Path(importlib.util.find_spec("silero_vad").origin).parent
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(folder / "data" / "silero_vad.onnx", options)
    state, chances = np.zeros((2, 1, 128), np.float32), []
    for chunk in np.lib.stride_tricks.sliding_window_view(np.pad(samples, (32, 0)), 288)[::256]:
        inputs = {"input": chunk[None], "state": state, "sr": np.array(RATE)}
        chance, state = session.run(None, inputs)
        chances.append(chance.item())
    return np.take(chances, (np.arange(len(samples) // HOP) * HOP + 40) // 256, mode="clip") > 0.5


def table(title, columns, rows):
    print(f"\n{title}\n\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}")
    for name, *shares in rows:
        print(f"| {name} | {' | '.join(f'{100 * share:.1f}' for share in shares)} |")


def errors(detector, cases):
    """The share missed of the frames wanted, and the share kept of those unwanted."""
    missed, kept = [], []
    for audio, wanted, unwanted in cases:
        found = detector(audio).take(np.arange(len(wanted)), mode="clip")
        missed.append(~found[wanted])
        kept.append(found[unwanted])
    return np.concatenate(missed).mean(), np.concatenate(kept).mean()


def load(path):
    return load_audio(Segment(path.stem, path), RATE).samples


def loud(samples):
    """The frames within 15 dB of the speech's loudest fiftieth."""
    power = (samples.reshape(-1, HOP) ** 2).mean(axis=1)
    return power > np.quantile(power[power > 0], 0.98) / 10**1.5


def meetings(corpus, peers):
    cases = []
    for name, turns in by_recording(read_rttm(corpus / "meetings" / "reference.rttm")).items():
        samples = load(corpus / "meetings" / f"{name}.opus")
        speech = to_mask(
            np.array([(it.start, it.end) for it in turns]), len(samples) // HOP, HOP / RATE
        )
        cases.append((samples, speech, ~speech))
    detectors = {name: ours(name) for name in METHODS}
    detectors |= {f"{name}, `pad_ms = 200`": ours(name, pad_ms=200) for name in METHODS[1:5]}
    if peers:
        detectors |= {f"webrtcvad, mode {mode}": partial(webrtc, mode) for mode in (1, 3)}
        detectors["silero-vad"] = silero
    rows = [(name, *errors(detector, cases)) for name, detector in detectors.items()]
    table("Meetings", ["Method", "Miss %", "False alarm %"], rows)


def machines(cuts, boiler, rng):
    noises = {"boiler": lambda length: excerpt(boiler, length, rng)}
    noises["HVAC"] = lambda length: synthetic_noise("hvac", length, RATE, rng)
    cases = {name: [] for name in noises}
    for cut in cuts:
        padded = np.pad(cut, 300 * HOP)
        alone = np.pad(np.zeros(len(cut) // HOP, bool), 300, constant_values=True)
        for name, noise in noises.items():
            mixed = add_noise(padded, noise(len(padded)), RATE, snr=10)
            cases[name].append((mixed, loud(padded), alone))
    rows = [(m, *(e for it in cases.values() for e in errors(ours(m), it))) for m in METHODS]
    columns = [f"{name}: {what} %" for name in noises for what in ("loud missed", "noise kept")]
    table("Speech between 3 s stretches of noise, at 10 dB SNR", ["Method", *columns], rows)


def crosstalk(cuts, rng):
    cases = {"equal gains": [], "gains 12 dB apart": []}
    for a, b, c, d in zip(*(cuts[start::4] for start in range(4)), strict=False):
        turns = [0.03 * cut / speech_power(cut, RATE) ** 0.5 for cut in (a, b, c, d)]
        own, other = (
            np.concatenate([turn * (place % 2 == side) for place, turn in enumerate(turns)])
            for side in (0, 1)
        )
        left, right = own + other / 10**0.5, other + own / 10**0.5
        for name, gain in zip(cases, (1, rng.choice([0.25, 4])), strict=True):
            audio = Recording(left, RATE, Recording(right * gain, RATE))
            cases[name].append((audio, loud(own), loud(other)))
    rows = [
        (name, *(e for it in cases.values() for e in errors(frontend(name).speech, it)))
        for name in ("voice", "energy", "two-channel", "multi-band", "gmm+multi-band")
    ]
    columns = [f"{name}: {what} %" for name in cases for what in ("own missed", "other kept")]
    table("Two talkers in turn, with crosstalk at -10 dB", ["Method", *columns], rows)


def tune(rng, length, *, chord):
    """Plainer than the music that the detectors were trained on, and made another way."""
    times = np.arange(int(RATE * rng.uniform(0.15, 0.6))) / RATE
    wave = [np.sin, signal.sawtooth, signal.square, lambda x: np.sin(x) + np.sin(2 * x) / 2]
    wave = wave[rng.integers(4)]
    shape = [np.exp(-6 * times), np.hanning(len(times)), 1][rng.integers(3)]
    roots = 220 * 2 ** (rng.integers(-7, 15, length // len(times) + 1) / 12)
    notes = [shape * sum(wave(2 * np.pi * root * step * times) for step in chord) for root in roots]
    return np.concatenate(notes)[:length]


def other_sounds(boiler, babble, rng):
    """Makers of 8 s without one clear voice. Each ignores its argument."""
    length = 8 * RATE
    times = np.arange(length) / RATE

    def tone():
        return np.sin(2 * np.pi * rng.uniform(100, 3000) * times)

    return {
        "white noise": lambda _: rng.standard_normal(length),
        "noise in bursts": lambda _: rng.standard_normal(length) * (1.1 + np.sin(25 * times)),
        "boiler": lambda _: excerpt(boiler, length, rng),
        "babble": lambda _: excerpt(babble, length, rng),
        "steady tones": lambda _: tone() + tone(),
        "beeps": lambda _: tone() * (times % 0.5 < 0.25) + 0.01 * rng.standard_normal(length),
        "sweeps": lambda _: signal.chirp(times % rng.uniform(1, 8), 100, 8, 3500),
        "melodies": lambda _: tune(rng, length, chord=[1]),
        "chords": lambda _: tune(rng, length, chord=[1, 1.26, 1.5]),
    }


def voices(cuts, boiler, babble, rng):
    def noisy(cut, noise):
        return add_noise(cut, excerpt(noise, len(cut), rng), RATE, snr=6)

    sounds = {
        "clean speech": lambda cut: cut,
        "speech, 3 s": lambda cut: cut[: 3 * RATE],
        "speech in boiler noise, 6 dB": lambda cut: noisy(cut, boiler),
        "speech in babble, 6 dB": lambda cut: noisy(cut, babble),
        "GSM speech": lambda cut: transcode(cut, RATE, "gsm"),
        "synthetic voices": lambda _: synthesise(int(rng.integers(1000)), 0, 0, 4),
        **other_sounds(boiler, babble, rng),
    }
    detectors, rows = [frontend("voice"), *(frontend(min_voice=it) for it in MIN_VOICE)], []
    for name, make in sounds.items():
        made = [Recording(make(cut).astype(np.float32), RATE) for cut in cuts]
        rows.append((name, *(np.mean([d.speech(r).sum() >= 10 for r in made]) for d in detectors)))
    columns = ["Sound", "`voice`", *(f"`min_voice = {share}`" for share in MIN_VOICE)]
    table(
        "Percent of files in which `voice`, and `energy` with `min_voice`, find speech",
        columns,
        rows,
    )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpus", type=Path, metavar="CORPUS")
    parser.add_argument("speech", metavar="SPEECH")
    parser.add_argument("--cuts", type=int, default=100)
    parser.add_argument("--peers", action="store_true")
    arguments = parser.parse_args()

    rng, segments = np.random.default_rng(0), read_segments(arguments.speech)
    chosen = rng.permutation(len(segments))[: arguments.cuts]
    cuts = [load_audio(segments[at], RATE).samples for at in chosen]
    cuts = [cut[: len(cut) // HOP * HOP] for cut in cuts]
    boiler, babble = (load(arguments.corpus / f"noise/test/{n}.opus") for n in ("boiler", "babble"))
    with workers(1):
        meetings(arguments.corpus, arguments.peers)
        machines(cuts, boiler, rng)
        crosstalk(cuts, rng)
        voices(cuts, boiler, babble, rng)


if __name__ == "__main__":
    main()
