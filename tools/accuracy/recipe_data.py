"""Rewrites the benchmark corpus in the layout of SRE12, VoxCeleb or the i-vector challenge.

The recipes can then be run end to end without NIST's data or VoxCeleb's.
"""

import argparse
import csv
import zlib
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import soundfile

from sre.core.groups import Groups
from sre.core.segment import Segment
from sre.io.audio import load_audio
from sre.io.data import read_segments
from sre.io.vectors import read_vectors

RATE = 8000
CROSSTALK = {"tel": 0.003, "mic": 0.03, "int": 0.2}  # of the other talker, in the speaker's side
# SRE12's common conditions 1 to 3: an interview, a call, and an interview in noise.
TESTS = {"clean": ("int", 1), "short": ("int", 1), "phone": ("tel", 2), "noisy": ("int", 3)}
COHORT_SPEAKERS = 60


def generator(name: str) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(name.encode()))


def training_cuts(benchmark: Path, most: int | None) -> list[Segment]:
    """Up to `most` cuts of each session."""
    sessions = defaultdict(list)
    for cut in read_segments(benchmark / "train"):
        sessions[cut.labels["session"]].append(cut)
    return [cut for cuts in sessions.values() for cut in cuts[:most]]


def write_lines(path: Path, lines: list[str]) -> None:
    path.write_text("".join(f"{line}\n" for line in lines))


class Sre12:
    def __init__(self, out: Path, talkers: list[Segment]) -> None:
        self.out, self.talkers = out, talkers
        self.labels: dict[str, list[str]] = defaultdict(list)

    def write_call(self, cut: Segment, name: str, channel: str) -> tuple[str, str]:
        """The cut on one side, and on the other a training speaker who answers for a second."""
        rng = generator(name)
        speech = load_audio(cut, RATE).samples
        answer = load_audio(self.talkers[rng.integers(len(self.talkers))], RATE).samples
        answer = answer[RATE // 2 :][:RATE] * speech.std() / answer.std()
        near, far = np.pad(speech, (0, len(answer))), np.pad(answer, (len(speech), 0))
        sides = np.stack([near + CROSSTALK[channel] * far, far + CROSSTALK[channel] * near], 1)
        sides += rng.normal(0, 0.003 * speech.std(), sides.shape)
        side = "AB"[rng.integers(2)]
        file = f"{channel}/{name}.sph"
        path = self.out / "data" / file
        path.parent.mkdir(parents=True, exist_ok=True)
        sides = sides[:, :: 1 if side == "A" else -1] / max(1, abs(sides).max() / 0.99)
        soundfile.write(path, sides, RATE, "ULAW" if channel == "tel" else "PCM_16", format="NIST")
        session = cut.labels.get("session", cut.labels["speaker"])
        labels = {"channel": channel, "gender": cut.labels["gender"], "session": session}
        for label, value in labels.items():
            self.labels[label].append(f"{name}_{side} {value}")
        return file, side

    def write_speakers(self, name: str, cuts: list[Segment]) -> None:
        files = defaultdict(list)
        for cut in cuts:
            channel = generator(f"channel {cut.id}").choice(list(CROSSTALK), p=[0.6, 0.2, 0.2])
            files[cut.labels["speaker"]].append(":".join(self.write_call(cut, cut.id, channel)))
        write_lines(self.out / name, [f"{who} {','.join(it)}" for who, it in files.items()])


def sre12(benchmark: Path, out: Path, most: int | None) -> None:
    """The known-speaker protocol, with each test cut in one of the four conditions."""
    cuts = training_cuts(benchmark, most)
    corpus = Sre12(out, cuts)
    sessions = {it.labels["session"]: it.labels["speaker"] for it in cuts}
    counts = Counter(sessions.values())
    once = [speaker for speaker, count in counts.items() if count == 1]
    cohort = set(generator("cohort").permutation(once)[:COHORT_SPEAKERS])
    corpus.write_speakers("train.trn", [it for it in cuts if it.labels["speaker"] not in cohort])
    corpus.write_speakers("cohort.trn", [it for it in cuts if it.labels["speaker"] in cohort])
    corpus.write_speakers("enroll.trn", read_segments(benchmark / "enroll-known"))

    trials = [line.split() for line in (benchmark / "trials-known").read_text().splitlines()]
    wanted, tests = {test for _, test, _ in trials}, {}
    for turn, (condition, (channel, common)) in enumerate(TESTS.items()):
        flags = ",".join("NY"[number == common] for number in range(1, 6))
        listed = [it for it in read_segments(benchmark / f"test-{condition}") if it.id in wanted]
        for cut in listed[turn :: len(TESTS)]:
            file, side = corpus.write_call(cut, f"{cut.id}-{condition}", channel)
            tests[cut.id] = f"{file},{side.lower()}", flags
    write_lines(out / "test.ndx", [f"{model},{tests[test][0]}" for model, test, _ in trials])
    write_lines(out / "key.csv", [f"{m},{tests[t][0]},{it},{tests[t][1]}" for m, t, it in trials])
    for label, lines in corpus.labels.items():
        write_lines(out / f"utt2{label}", lines)


def voxceleb(benchmark: Path, out: Path, most: int | None) -> None:
    """Each clean cut meets four cuts from other chapters of its speaker, and four impostors."""
    tests = read_segments(benchmark / "test-clean")
    speakers: dict[str, str] = {}
    meta, paths = {}, {}
    for part, cuts in ("dev", training_cuts(benchmark, most)), ("test", tests):
        for cut in cuts:
            speaker = speakers.setdefault(cut.labels["speaker"], f"id{10001 + len(speakers)}")
            meta[speaker] = f"{speaker}\t{cut.labels['speaker']}\t{cut.labels['gender']}\t-\t{part}"
            paths[cut.id] = f"{speaker}/{cut.labels['session']}/0{cut.id[-4:]}.wav"
            path = out / "wav" / paths[cut.id]
            path.parent.mkdir(parents=True, exist_ok=True)
            soundfile.write(path, load_audio(cut, RATE).samples, RATE, "PCM_16")
    header = "VoxCeleb1 ID\tVGGFace1 ID\tGender\tNationality\tSet"
    write_lines(out / "vox1_meta.csv", [header, *meta.values()])

    speaker, session, gender = (
        np.array([cut.labels[name] for cut in tests]) for name in ("speaker", "session", "gender")
    )
    lines = []
    for at, cut in enumerate(tests):
        same = speaker == speaker[at]
        candidates = ~same & (gender == gender[at]), same & (session != session[at])
        for label, mask in enumerate(candidates):
            others = generator(cut.id).permutation(np.flatnonzero(mask))[:4]
            lines += [f"{label} {paths[cut.id]} {paths[tests[other].id]}" for other in others]
    write_lines(out / "veri_test2.txt", lines)


def write_csv(path, header, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "w", newline="") as stream:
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


def challenge(train, enroll, test, out):
    """Vectors as the challenge's csv files, with the development set's speakers hidden."""
    # Ids and order would both give the speakers away.
    shuffled = train.take(np.random.default_rng(0).permutation(len(train)))
    shuffled.ids[:] = [f"dev{row:06}" for row in range(len(train))]
    write_ivectors(out / "dev_ivectors.csv", shuffled)
    write_ivectors(out / "model_ivectors.csv", enroll)
    write_ivectors(out / "test_ivectors.csv", test)
    models = Groups.of(enroll.label("speaker"))
    write_csv(
        out / "target_speaker_models.csv",
        ["target_speaker_modelid", "model_ivectorids[5]"],
        [
            [name, " ".join(enroll.ids[row] for row in rows)]
            for name, rows in zip(models.names, models.members, strict=True)
        ],
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    layouts = parser.add_subparsers(required=True)
    for rewrite in sre12, voxceleb, challenge:
        layout = layouts.add_parser(rewrite.__name__, help=rewrite.__doc__)
        layout.set_defaults(rewrite=rewrite)
        if rewrite is challenge:
            for name in "train", "enroll", "test":
                layout.add_argument(name, type=read_vectors, help="as `sre extract` writes them")
        else:
            layout.add_argument("benchmark", type=Path)
            layout.add_argument("--cuts", dest="most", type=int, help="training cuts of a session")
        layout.add_argument("out", type=Path)
    arguments = vars(parser.parse_args())
    arguments.pop("rewrite")(**arguments)


if __name__ == "__main__":
    main()
