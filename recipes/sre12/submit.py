"""Writes one system's submission from the vectors that run.sh has extracted.

    python submit.py OUT NAME TEST.ndx

A trial whose model or test has no vectors gets a score of 0, since NIST wants every trial.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

import sre
from sre.io.atomic import scratch_folder
from sre.io.ids import respelled
from sre.system.part import join_parts, split_parts

# Between them these have every part of the fusion once. Each has measured durations and noise
# behind its own speech detector, and a system is calibrated on those of its first part.
EXTRACTED = "mitll", "csail", "svm"


def gather(system, out, side, path):
    """Writes the cuts that have vectors for all of the system's parts. Returns ids and speakers."""
    wanted = {part.fingerprint for part in system.parts}
    sources = []
    for name in EXTRACTED:
        file = out / f"vectors/{name}-{side}.npy"
        parts = sre.load(out / f"{name}.sre").parts
        if any(part.fingerprint in wanted for part in parts):
            sources.append((file, parts))

    def wanted_parts(vectors, parts):
        return [it for it in split_parts(vectors, parts).values() if it.fingerprint in wanted]

    # Only the last can be supervectors, which are too long to hold for all the cuts.
    *short, (last, last_parts) = sources
    held = [it for file, parts in short for it in wanted_parts(sre.read_vectors(file), parts)]
    rows_of = [{cut: row for row, cut in enumerate(cuts_of(it))} for it in held]
    found = []
    with sre.vector_writer(path) as write:
        for block in sre.read_vector_blocks(last):
            block = block.take(np.array([all(c in it for it in rows_of) for c in cuts_of(block)]))
            cuts = cuts_of(block)
            pieces = [
                vectors.take(np.array([rows[cut] for cut in cuts], int))
                for vectors, rows in zip(held, rows_of, strict=True)
            ]
            write(join_parts(pieces + wanted_parts(block, last_parts)))
            found += cuts
    return found


def cuts_of(vectors):
    """Each one's id and speaker, since one side may enrol several speakers."""
    return list(zip(vectors.ids, vectors.label("speaker").tolist(), strict=True))


def submit(out, name, index):
    system, listed = sre.load(out / f"{name}.sre"), sre.read_trials(index)
    with scratch_folder(out) as folder:
        enroll, test = folder / "enroll.npy", folder / "test.npy"
        models = {speaker for _, speaker in gather(system, out, "enroll", enroll)}
        tests = {cut for cut, _ in gather(system, out, "test", test)}
        spelled = replace(listed, tests=respelled(listed.tests, tests))
        usable, kept = spelled.among(models, tests)
        scores = system.score(enroll, test, usable)
    if not scores.calibrated:
        raise sre.SreError(f"{name}.sre is uncalibrated: the log of its training says why")
    if not kept.all():
        print(f"{name}: {(~kept).sum()} trials have no vectors, and score 0", file=sys.stderr)
    values = np.zeros(len(listed), np.float32)
    values[kept] = scores.values
    sre.write_scores(out / f"{name}.csv", sre.Scores(listed, values, True), "sre12")


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    try:
        submit(Path(sys.argv[1]), sys.argv[2], sys.argv[3])
    except sre.SreError as error:
        print(f"submit.py: {error}", file=sys.stderr)
        sys.exit(2)
