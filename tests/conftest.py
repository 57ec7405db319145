import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

import sre
from sre.cli import run
from sre.datasets.synthetic import write_voices

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared():
    """Real speech and other toolkits' files, which are not part of the project."""
    path = Path(__file__).parents[2] / "shared"
    if not path.is_dir():
        pytest.skip("needs the folder ../shared")
    return path


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Runs `sre` with these arguments, and checks the exit status."""

    def call(*arguments, status=0):
        capsys.readouterr()
        outcome = Outcome(run([str(argument) for argument in arguments]), *capsys.readouterr())
        assert outcome.status == status, outcome.err
        return outcome

    return call


PLAIN = "ubm.components = 16\nivector.rank = 20\n"
FUSED = f"""{PLAIN}
[[augment.copies]]
name = "noisy"
effects = [{{ effect = "babble", talkers = 3, snr = 15 }}]

[parts.mfcc]
[parts.cosine]
backend = "cosine"
[parts.lpcc]
frontend.features = "lpcc"
ivector.rank = 12
"""


@dataclass(frozen=True)
class Tiny:
    """Synthetic voices in folders, and the settings of two very small systems."""

    train: Path  # speakers 0 to 23
    enroll: Path  # the first session of speakers 100 to 105
    test: Path  # their second
    key: Path
    plain: Path
    fused: Path

    def cut(self, speaker, session, number=0):
        folder = (self.enroll, self.test)[session]
        return folder / f"speaker{100 + speaker}/session{session}/cut{number}.wav"


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    root = tmp_path_factory.mktemp("tiny")
    it = Tiny(*(root / name for name in ("train", "enroll", "test", "key", "a.toml", "b.toml")))
    write_voices(it.train, speakers=24, sessions=3, cuts=2, seconds=3)
    write_voices(it.enroll, speakers=6, sessions=2, cuts=2, seconds=3, first_speaker=100)
    for session in sorted(it.enroll.glob("*/session1")):
        shutil.move(session, it.test / session.relative_to(it.enroll))
    it.key.write_text(
        "".join(
            f"{model.name} {cut.id} {'non' * (cut.labels['speaker'] != model.name)}target\n"
            for model in sorted(it.enroll.iterdir())
            for cut in sre.read_data(it.test)
        )
    )
    it.plain.write_text(PLAIN)
    it.fused.write_text(FUSED)
    return it


@pytest.fixture(scope="session")
def plain_model(tiny):
    """The file of a calibrated system with one part."""
    sre.train(tiny.train, config=tiny.plain).save(path := tiny.key.with_name("plain.sre"))
    return path


@pytest.fixture(scope="session")
def fused_model(tiny):
    """Three parts, of which the first two share an extractor."""
    sre.train(tiny.train, config=tiny.fused).save(path := tiny.key.with_name("fused.sre"))
    return path


@pytest.fixture(scope="session")
def uncalibrated_model(tiny, plain_model):
    system = sre.train(tiny.train, start=plain_model, until="backend")
    system.save(path := tiny.key.with_name("uncalibrated.sre"))
    return path
