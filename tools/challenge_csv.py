"""Writes vectors as the i-vector challenge's csv files, hiding the development set's speakers."""

import argparse
import csv
from pathlib import Path

import numpy as np

from sre.core.groups import Groups
from sre.io.atomic import atomic_path
from sre.io.vectors import read_vectors


def write_csv(path, header, rows):
    with atomic_path(path) as temporary, open(temporary, "w", newline="") as stream:
        csv.writer(stream, lineterminator="\n").writerows([header, *rows])


def write_ivectors(path, vectors):
    durations = vectors.quality.get("duration", np.zeros(len(vectors)))
    write_csv(
        path,
        ["ivectorid", "duration_secs", f"ivector[{vectors.dimension}]"],
        [
            [name, f"{duration:.2f}", " ".join(f"{value:.7g}" for value in row)]
            for name, duration, row in zip(vectors.ids, durations, vectors.array, strict=True)
        ],
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("train", "enroll", "test"):
        parser.add_argument(name, type=read_vectors, help="as `sre extract` writes them")
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    train, enroll, out = arguments.train, arguments.enroll, arguments.out

    # Ids and order would both give the speakers away.
    shuffled = train.take(np.random.default_rng(0).permutation(len(train)))
    shuffled.ids[:] = [f"dev{row:06}" for row in range(len(train))]
    write_ivectors(out / "dev_ivectors.csv", shuffled)
    write_ivectors(out / "model_ivectors.csv", enroll)
    write_ivectors(out / "test_ivectors.csv", arguments.test)
    models = Groups.of(enroll.label("speaker"))
    write_csv(
        out / "target_speaker_models.csv",
        ["target_speaker_modelid", "model_ivectorids[5]"],
        [
            [name, " ".join(enroll.ids[row] for row in rows)]
            for name, rows in zip(models.names, models.members, strict=True)
        ],
    )


if __name__ == "__main__":
    main()
