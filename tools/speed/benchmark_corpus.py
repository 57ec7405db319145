"""Copies any data that `sre` reads to 8 kHz wav files, which Kaldi and `sre` then both work from.

    sre prepare librispeech LibriSpeech --out data
    sre trials data/test-clean --out key
    python tools/speed/benchmark_corpus.py data/train-clean-100 key/{enroll,test,trials} CORPUS

The copies take 58 MB for each hour.
"""

import argparse
import sys
from pathlib import Path

import sre
from sre.core.segment import Segment
from sre.frontend.segments import each_usable
from sre.io.audio import load_audio, write_audio
from sre.io.kaldi.data_dir import write_data_dir

RATE = 8000


def convert(source: str, folder: Path, *, allow_pipes: bool) -> set[str]:
    """Returns the names that a trial may use: the copied cuts and their speakers."""
    cuts = sre.read_data(source, allow_pipes=allow_pipes)
    for name in (name for cut in cuts for name in (cut.id, cut.labels.get("speaker", ""))):
        if len(name.split()) > 1:
            raise sre.SreError(f"Kaldi's names have no spaces: rename {name!r}")
    numbers = {id(cut): number for number, cut in enumerate(cuts)}
    sessions = all(cut.labels.get("session") for cut in cuts)

    def copy(cut: Segment) -> Segment:
        path = folder / f"wav/{numbers[id(cut)]}.wav"
        write_audio(path, load_audio(cut, RATE).samples, RATE)
        labels = {"speaker": cut.labels.get("speaker") or cut.id}
        labels |= {"session": cut.labels["session"]} if sessions else {}
        return Segment(cut.id, path, labels=labels)

    faults: list[str] = []
    copies = [made for _, made in each_usable(copy, cuts, "Copying", faults)]
    for fault in faults:
        print(f"left out {fault}", file=sys.stderr)
    write_data_dir(folder, copies)
    return {name for it in copies for name in (it.id, it.labels["speaker"])}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for name in "train", "enroll", "test", "trials":
        parser.add_argument(name)
    parser.add_argument("out", type=lambda name: Path(name).resolve())
    parser.add_argument("--allow-pipes", action="store_true", help="run the commands in wav.scp")
    o = parser.parse_args()
    key = sre.read_trials(o.trials)
    if key.targets is None:
        parser.error(f"{o.trials} does not say which trials are targets")
    sources = {"train": o.train, "enroll": o.enroll, "test-clean": o.test}
    names = {
        name: convert(source, o.out / name, allow_pipes=o.allow_pipes)
        for name, source in sources.items()
    }
    with (o.out / "trials").open("w") as file:
        for model, test, target in zip(*key.indices(), key.targets, strict=True):
            if key.models[model] in names["enroll"] and key.tests[test] in names["test-clean"]:
                print(
                    key.models[model],
                    key.tests[test],
                    "target" if target else "nontarget",
                    file=file,
                )


if __name__ == "__main__":
    try:
        main()
    except sre.SreError as error:
        sys.exit(str(error))
