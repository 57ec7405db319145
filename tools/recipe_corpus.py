"""Rewrite the benchmark corpus as SRE12's SPHERE files and lists, or in VoxCeleb's layout.

The recipes can then be run end to end without NIST's audio or VoxCeleb's.
"""

import argparse
import zlib
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import soundfile

from sre.core.segment import Segment
from sre.io.audio import load_audio
from sre.io.data import read_segments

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


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("layout", choices=["sre12", "voxceleb"])
    parser.add_argument("benchmark", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--cuts", type=int, help="the most training cuts of a session")
    arguments = parser.parse_args()
    rewrite = sre12 if arguments.layout == "sre12" else voxceleb
    rewrite(arguments.benchmark, arguments.out, arguments.cuts)
