"""The figures of docs/accuracy.md: `diarize`, `find`, `cluster`, and notices of talkers.

FIELD and CORPUS are the unpacked benchmarks. MEETINGS is a folder of audio with a reference.rttm.
"""

import argparse
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from sklearn.metrics import adjusted_rand_score
from table import print_head, print_row

import sre
from sre.core.turns import by_recording
from sre.evaluation.metrics import measure
from sre.io.audio import load_audio
from sre.system.cluster import computing
from sre.system.several_talkers import crowded

PILES = "real/arabic", "real/digits", "simulated/plain", "simulated/noise", "real/actors"
RATE = 16000


def print_table(columns, rows):
    print_head(*columns)
    for row in rows:
        print_row(*map(str, row))
    print()


def seconds_by_speaker(turns):
    seconds = defaultdict(float)
    for turn in turns:
        seconds[turn.speaker] += turn.end - turn.start
    return seconds


def der_rows(system, name, cuts, reference, groups):
    truth = by_recording(reference)
    counts = {key: len(seconds_by_speaker(turns)) for key, turns in truth.items()}
    started = time.process_time()
    counted = system.diarize(cuts, jobs=1)
    spent = time.process_time() - started
    seconds = sum(len(load_audio(cut, RATE).samples) for cut in cuts) / RATE
    print(f"{name}: {seconds / spent:,.0f} times real time\n")
    given = [it for cut in cuts for it in system.diarize(cut, speakers=counts[cut.id], jobs=1)]
    for group in groups:
        keys = [key for key in truth if key.startswith(group)]
        for number, turns in ("counted", counted), ("given", given):
            found = by_recording(turns)
            sides = ([it for key in keys for it in side.get(key, [])] for side in (found, truth))
            it = sre.evaluate_diarization(*sides)
            right = sum(len(seconds_by_speaker(found.get(key, []))) == counts[key] for key in keys)
            rates = (f"{rate:.1%}" for rate in (it.der, it.missed, it.false_alarm, it.confusion))
            yield group or name, number, *rates, f"{right} of {len(keys)}"


def diarization(system, options):
    rows = []
    for name, folder, groups in [
        ("conversations", options.field / "conversations", ["", "readers", "actors"]),
        ("meetings", options.meetings, [""]),
    ]:
        reference = sre.read_rttm(folder / "reference.rttm")
        rows += der_rows(system, name, sre.read_data(folder), reference, groups)
    print_table(["Set", "Number", "DER", "Missed", "False alarm", "Confusion", "Right"], rows)


def finding(system, options):
    """Only the readers have speech outside the conversations."""
    folder = options.field / "conversations"
    truth = by_recording(sre.read_rttm(folder / "reference.rttm"))
    cuts = [cut for cut in sre.read_data(folder) if cut.id.startswith("readers")]
    chapters = defaultdict(list)
    for cut in sre.read_data(options.corpus / "enroll"):
        chapters[cut.id.split("-")[0]].append(cut)
    enrolled = system.extract({name: own[:5] for name, own in chapters.items()}, part="all")
    found, cut_out, blended = ([], []), ([], []), ([], [])  # non-targets and targets
    for cut in cuts:
        samples, turns = load_audio(cut, RATE).samples, truth[cut.id]
        seconds = seconds_by_speaker(turns)
        for voice in system.find(enrolled, cut)[0].voices:
            if not 0 < seconds.get(voice.speaker, 0) < 10:
                found[voice.speaker in seconds].append(voice.llr)
        scores = system.score(enrolled, cut)
        for model, llr in zip(scores.trials.models, scores.values, strict=True):
            blended[model in seconds].append(llr)
        for name in (name for name in seconds if seconds[name] >= 10):
            own = [(it.start, it.end) for it in turns if it.speaker == name]
            pieces = [samples[round(start * RATE) : round(end * RATE)] for start, end in own]
            scores = system.score(enrolled, (np.concatenate(pieces), RATE))
            for model, llr in zip(scores.trials.models, scores.values, strict=True):
                if model == name or model not in seconds:
                    cut_out[model == name].append(llr)
    rows = []
    for name, (others, targets) in [
        ("`find`", found),
        ("`score`, turns cut out", cut_out),
        ("`score`, whole recordings", blended),
    ]:
        it = measure(np.r_[targets, others], np.arange(len(targets) + len(others)) < len(targets))
        figures = f"{it.eer:.1%}", f"{it.cllr:.2f}", f"{it.min_cllr:.2f}"
        rows.append((name, *figures, len(targets), len(others)))
    print_table(["Method", "EER", "Cllr", "min Cllr", "Targets", "Non-targets"], rows)


def piles(system, options):
    rows = []
    for name in PILES:
        vectors = system.extract(options.field / name, part="all", on_bad="skip")
        truth = vectors.label("speaker")
        found = [[*system.cluster(vectors, speakers=it).values()] for it in (None, len(set(truth)))]
        indices = (f"{adjusted_rand_score(truth, it):.2f}" for it in found)
        rows.append((name, len(truth), len(set(truth)), len(set(found[0])), *indices))
    print_table(["Pile", "Files", "Speakers", "Found", "Rand index", "Number given"], rows)


def notices(system, options):
    folder = options.field / "conversations"
    truth = by_recording(sre.read_rttm(folder / "reference.rttm"))
    several, alone = [], []
    for cut in sre.read_data(folder):
        samples, turns = load_audio(cut, RATE).samples, truth[cut.id]
        if len(seconds_by_speaker(turns)) > 1:
            several.append((samples[: 60 * RATE], RATE))
        own = [(it.start + 0.2, it.end - 0.2) for it in turns if it.speaker == turns[0].speaker]
        pieces = [samples[round(start * RATE) : round(end * RATE)] for start, end in own]
        alone.append((np.concatenate(pieces), RATE))
    for name, audio in ("first minutes with several talkers", several), ("single talkers", alone):
        with computing(1):
            flagged = len(list(crowded(system, sre.read_data(audio))))
        print(f"Plainly several: {flagged} of {len(audio)} {name}")


def main():
    measures = {it.__name__: it for it in (diarization, finding, piles, notices)}
    parser = argparse.ArgumentParser(description=__doc__)
    for name in "field", "corpus", "meetings":
        parser.add_argument(name, type=Path)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--only", choices=measures, nargs="+", default=list(measures))
    options = parser.parse_args()
    system = sre.load(options.model)
    for name in options.only:
        measures[name](system, options)


if __name__ == "__main__":
    main()
