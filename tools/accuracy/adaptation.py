"""EER and Cllr before and after `sre adapt`, with and without labels.

Each domain has labelled data to adapt on and labelled data to test on, as audio or vectors, with
no speaker in common. Both sides of the trials are drawn from the test data, across sessions. Where
the two are the same, each half of its speakers is tested after adapting on the other half.
"""

import argparse
import logging
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

import sre
from sre.datasets.protocol import write_protocol


def vectors_of(system, path):
    data = sre.read_data(path)
    return (
        data if isinstance(data, sre.Vectors) else system.extract(data, part="all", on_bad="skip")
    )


def splits(system, adapt, test):
    if adapt != test:
        return [(vectors_of(system, adapt), vectors_of(system, test))]
    vectors = vectors_of(system, test)
    speakers = vectors.label("speaker")
    first = np.isin(speakers, np.unique(speakers)[::2])
    return [(vectors.take(half), vectors.take(~half)) for half in (first, ~first)]


def measure(system, adapt, test):
    """(3, 3): EER, Cllr and min Cllr; before, without labels and with them."""
    if set(adapt.label("speaker")) & set(test.label("speaker")):
        raise SystemExit("the two sets share speakers")
    systems = system, system.adapt(replace(adapt, labels={})), system.adapt(adapt)
    with tempfile.TemporaryDirectory() as folder:
        enroll, tests, key = write_protocol(Path(folder), test, cuts=3)
        results = [sre.evaluate(it.score(enroll, tests, key), key) for it in systems]
    return [(it.eer, it.cllr, it.min_cllr) for it in results]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="default: the bundled model")
    parser.add_argument(
        "--domain", nargs=3, action="append", required=True, metavar=("NAME", "ADAPT", "TEST")
    )
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    system = sre.load(arguments.model)
    print("EER / Cllr (min Cllr)\n")
    print("| Domain | Speakers to adapt on | Before | Without labels | With labels |")
    print("|---|---|---|---|---|")
    for name, adapt, test in arguments.domain:
        pairs = splits(system, adapt, test)
        figures = np.mean([measure(system, *pair) for pair in pairs], axis=0)
        cells = [f"{eer:.1%} / {cllr:.2f} ({least:.2f})" for eer, cllr, least in figures]
        print("|", " | ".join([name, str(len(set(pairs[0][0].label("speaker")))), *cells]), "|")


if __name__ == "__main__":
    main()
