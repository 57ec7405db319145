"""Fuzz every file reader with atheris: each must give a result or an SreError.

    pip install atheris
    python tools/robustness/fuzz_readers.py WORK [--seconds 10] [READER ...]

Each reader runs in a process of its own, under caps on time and memory, from valid files as seeds.
An input that fails is kept in WORK/READER, with the log. Coverage guides the Python code only.
"""

import argparse
import logging
import re
import subprocess
import sys
from functools import partial
from importlib import import_module
from pathlib import Path

ROOT = Path(__file__).parents[2]
SECONDS_AN_INPUT = 10
MEGABYTES = 3000

DIRECTORY = {
    "wav.scp": b"r 1.wav\ns sph2pipe -f wav -p -c 1 -t 0:1 '1.wav' |\n",
    "segments": b"a r 0 0.05\nb s 0.02 -1 0\n",
    "utt2spk": b"utterance,speaker\na,ann\nb,bob\n",
    "spk2gender": b"ann f\nbob m\n",
}
LISTS = [
    b"11 m 1.wav:A,x/1.sph:B\n",
    b"11,1.wav,a,target,Y,N\n",
    b"modelid\tsegmentid\tside\ttargettype\n11\t1\ta\ttarget\n",
]
TRIALS = [*LISTS[1:], b"m t target\nm u nontarget\n", b"1 a/1.wav b/2.wav\n", b"11 f x.sph:A\n"]
SCORES = [
    b"m t 1.5\nm u -2\n",
    b"m,t.sph,a,0.5\n",
    b"modelid\tsegmentid\tLLR\nm\tt\t1\n",
    b"1\n2\n",
]
RTTM = b"SPEAKER r 1 0.50 1.25 <NA> <NA> speech <NA> <NA>\n"
BINARY_ONE = b"\4\1\0\0\0"  # the size 1
BINARY_VECTOR = b"FV " + BINARY_ONE + b"\0\0\x80\x3f"
BINARY_MATRIX = b"FM " + 2 * BINARY_ONE + b"\0\0\x80\x3f"
KALDI_MODELS = {
    "ubm": [
        b"<DiagGMM> <WEIGHTS> [ 1 ] <MEANS_INVVARS> [ 0 1 ] <INV_VARS> [ 1 2 ] </DiagGMM>",
        b"<FullGMM> <WEIGHTS> [ 1 ] <MEANS_INVCOVARS> [ 0 1 ] <INV_COVARS> [ 1 0 1 ] </FullGMM>",
    ],
    "extractor": [
        b"<IvectorExtractor> <w> [ ] <w_vec> [ 1 ] <M> 1 [ 1 2\n3 4 ] <SigmaInv> [ 1 0 1 ] "
        b"<IvectorOffset> 100 </IvectorExtractor>"
    ],
    "plda": [b"\0B<Plda> " + BINARY_VECTOR + BINARY_MATRIX + BINARY_VECTOR + b"</Plda> "],
    "options": [b"--num-ceps=20 # comment\n"],
}


def call(place, *arguments):
    module, name = place.split(":")
    return getattr(import_module(f"sre.{module}"), name)(*arguments)


def audio_seeds(folder):
    from tests.io.samples import KINDS, encode

    return [encode(kind, 0.06) for kind in KINDS]


def read_audio(path):
    from sre.core.segment import Segment

    for start in (0, 0.01):
        call("io.audio:load_audio", Segment("cut", path, start=start), 8000)


def vector_seeds(name, folder):
    import numpy as np

    from sre.core.vectors import Vectors

    labels, quality = {"speaker": np.array(["x", "y"])}, {"duration": np.ones(2)}
    for suffix in ("ark", "csv", "npz"):
        vectors = Vectors(["a", "b"], np.eye(2, 3, dtype="f"), labels, quality, "f00d")
        call("io.vectors:write_vectors", folder / f"v.{suffix}", vectors)
    return [(folder / name).read_bytes()]


def archive_seeds(folder):
    import kaldi_native_io as kaldi
    import numpy as np

    with kaldi.CompressedMatrixWriter(f"ark:{folder}/a.ark") as writer:
        for method in ("kSpeechFeature", "kTwoByteAuto", "kOneByteAuto"):
            writer.write("k", np.eye(3, dtype="f"), getattr(kaldi.CompressionMethod, method))
    return [(folder / "a.ark").read_bytes(), b"a [\n 1 2\n 3 4 ]\n", *vector_seeds("v.ark", folder)]


def scp_seeds(folder):
    return [*vector_seeds("v.scp", folder), b"a v.ark:2[0:1]\nb v.ark:2[:,0:0]\n"]


def model_seeds(folder):
    import numpy as np

    gmm = call("gmm.mixture:Gmm", np.ones(1), np.zeros((1, 2)), np.ones((1, 2)))
    call("io.model_file:save_model", folder / "m.sre", gmm)
    return [(folder / "m.sre").read_bytes()]


def read_model(path):
    call("io.model_file:load_model", path, import_module("sre.gmm.mixture").Gmm)


def read_directory(path):
    call("io.data:read_data", path.parent)


def read_archive(path):
    list(call("io.kaldi.archive:read_archive", path))


def read_speech_labels(path):
    cut = call("core.segment:Segment", "cut", Path("r.wav"))
    call("io.speech_labels:attach_speech_labels", [cut], path)


def read_settings(path):
    call("system.settings:read_settings", path, None)


read_data = partial(call, "io.data:read_data")

# name: (file to write, what reads it, the seeds or what makes them)
READERS = {
    "audio": ("a.wav", read_audio, audio_seeds),
    **{name: (name, read_directory, [text]) for name, text in DIRECTORY.items()},
    "list": ("list.txt", read_data, LISTS),
    "ark": ("a.ark", read_archive, archive_seeds),
    "scp": ("v.scp", read_data, scp_seeds),
    "npz": ("v.npz", read_data, partial(vector_seeds, "v.npz")),
    "csv": (
        "w.csv",
        read_data,
        [b"id,speaker,v0,v1\na,x,1,2\n", b"id,duration_secs,v[2]\na,3,1 2\n"],
    ),
    "notes": (
        "v.csv.json",
        lambda path: read_data(path.with_suffix("")),
        partial(vector_seeds, "v.csv.json"),
    ),
    "trials": ("trials", partial(call, "io.tables.trials:read_trials"), TRIALS),
    "scores": ("scores", partial(call, "io.tables.scores:read_scores"), SCORES),
    "rttm": ("a.rttm", partial(call, "io.tables.rttm:read_rttm"), [RTTM]),
    "model": ("m.sre", read_model, model_seeds),
    "speech": ("vad.ark", read_speech_labels, [b"cut [ 0 1 1 0 ]\n", RTTM]),
    **{
        f"kaldi-{name}": ("model", partial(call, f"io.kaldi.model:read_{name}"), seeds)
        for name, seeds in KALDI_MODELS.items()
    },
    "settings": ("a.toml", read_settings, [(ROOT / "recipes/kaldi-shape.toml").read_bytes()]),
}


def fuzz(name, home, seconds):
    import atheris

    sys.path.insert(0, str(ROOT))
    logging.disable()
    with atheris.instrument_imports(include=["sre"], exclude=["sre.io.audio.shorten"]):
        from sre.core.errors import SreError

        file, read, seeds = READERS[name]
        # Deep enough that a list which looks for its audio nearby stays inside `home`.
        folder, corpus = home / "a/b/files", home / "corpus"
        for path in (folder, corpus):
            path.mkdir(parents=True, exist_ok=True)
        for other, text in (DIRECTORY | {"1.wav": b""}).items():
            (folder / other).write_bytes(text)

        def try_input(data):
            (folder / file).write_bytes(data)
            try:
                read(folder / file)
            except SreError as error:
                assert "\n" not in str(error), "a message has several lines"

        for number, seed in enumerate(seeds(folder) if callable(seeds) else seeds):
            (corpus / f"seed{number}").write_bytes(seed)
            try_input(seed)  # imports and compiles, before the clock starts

    caps = f"-max_total_time={seconds} -timeout={SECONDS_AN_INPUT} -rss_limit_mb={MEGABYTES}"
    options = [*caps.split(), "-seed=1", "-print_final_stats=1", f"-artifact_prefix={home}/"]
    atheris.Setup([sys.argv[0], str(corpus), *options], try_input)
    atheris.Fuzz()


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("work", type=Path)
    parser.add_argument("readers", nargs="*", help=f"default: {' '.join(READERS)}")
    parser.add_argument("--seconds", type=int, default=10, help="for each reader")
    parser.add_argument("--here", action="store_true", help="fuzz one reader in this process")
    arguments = parser.parse_intermixed_args()
    work = arguments.work.absolute()
    if arguments.here:
        fuzz(arguments.readers[0], work / arguments.readers[0], arguments.seconds)
    print("| Reader | Inputs | Result |\n|---|---|---|")
    failed = False
    for name in arguments.readers or READERS:
        command = [sys.executable, __file__, work, name, "--here", f"--seconds={arguments.seconds}"]
        run = subprocess.run(command, capture_output=True, text=True, errors="replace")
        log = work / name / "log"
        log.write_text(run.stdout + run.stderr)
        inputs = re.findall(r"number_of_executed_units: (\d+)", run.stderr) or ["?"]
        result = f"failed: see {log}" if run.returncode else "clean"
        print(f"| {name} | {inputs[0]} | {result} |", flush=True)
        failed |= bool(run.returncode)
    sys.exit(failed)


if __name__ == "__main__":
    main()
