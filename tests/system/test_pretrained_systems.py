"""A pretrained network as `--model`, and the systems that are made from it."""

import json
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import sre
from sre.datasets.synthetic import synthesise
from sre.evaluation.metrics import measure
from sre.io.audio import write_audio
from tests.embedders.onnx_networks import METADATA, write_network

FUSION = Path(__file__).parents[2] / "recipes/pretrained/fusion.toml"
FEW_DOMAINS = "--set", "augment.domains.count=2"


@pytest.fixture
def network(tmp_path):
    """The mean stays in its features, so even random weights tell the synthetic voices apart."""
    return write_network(tmp_path / "a.onnx", "wespeaker", METADATA["wespeaker"])


def metrics(model, tiny):
    key = sre.read_trials(tiny.key)
    return measure(sre.load(model).score(tiny.enroll, tiny.test, key).values, key.targets)


def test_a_bare_network_gives_cosines_and_says_so(cli, tiny, network, tmp_path):
    a, b, model = tiny.cut(0, 0), tiny.cut(1, 1), ("--model", network)
    vectors = sre.load(network).extract([a, b]).array
    cosine = vectors[0] @ vectors[1] / np.linalg.norm(vectors, axis=1).prod()
    verdict = sre.load(network).verify(a, b)
    assert verdict.llr == pytest.approx(cosine, abs=1e-5) and verdict.same_speaker is None
    assert "uncalibrated" in cli("verify", a, b, *model).out
    assert "uncalibrated" in cli("score", a, b, *model, "--out", tmp_path / "scores").err
    assert "uncalibrated" in cli("identify", tiny.enroll, b, *model).out
    facts = json.loads(cli("info", network, "--json").out)
    assert not facts["calibrated"] and facts["parts"]["main"]["features"]["window"] == "povey"
    cli("extract", a, *model, "--out", network, "--force", status=2)


def test_a_bare_network_clusters_and_diarizes(cli, tiny, network, tmp_path):
    cli("cluster", tiny.enroll, "--model", network, "--speakers", 6, "--out", tmp_path / "groups")
    assert len({it.split()[1] for it in (tmp_path / "groups").read_text().splitlines()}) == 6
    write_audio(
        tmp_path / "talk.wav", np.concatenate([synthesise(it, 0, 0, 6) for it in (1, 2)]), 8000
    )
    cli(
        "diarize",
        tmp_path / "talk.wav",
        "--model",
        network,
        "--speakers",
        2,
        "--out",
        tmp_path / "a.rttm",
    )
    turns = sre.read_rttm(tmp_path / "a.rttm")
    assert turns[0].speaker != turns[-1].speaker


@pytest.mark.parametrize("command", [("adapt", "--model"), ("train", "--from")])
def test_one_command_calibrates_it_in_a_file_that_holds_it(cli, tiny, network, tmp_path, command):
    bare, model = sre.load(network).parts[0], tmp_path / "fitted.sre"
    cli(command[0], tiny.train, command[1], network, *FEW_DOMAINS, "--out", model)
    network.unlink()
    system = sre.load(model)
    assert system.calibrator and system.speech.detector
    assert system.parts[0].fingerprint == bare.fingerprint
    assert metrics(model, tiny).cllr < 0.95  # its weights are random, and its EER 30%


def test_it_is_fitted_on_its_own_vectors_with_any_back_end(tiny, network):
    bare = sre.load(network)
    vectors = bare.extract(tiny.train)
    for system in (
        bare.adapt(vectors, settings={"backend.name": "plda"}),
        sre.train(vectors, start=network, backend="plda"),
    ):
        assert system.verify(tiny.cut(0, 0), tiny.cut(0, 1)).calibrated
        assert system.speech.detector is None and system.adapt(vectors).calibrator
    for few in (np.arange(0, 144, 12), np.arange(24)):
        with pytest.raises(sre.SreError, match="20 or more cuts, of 5 or more speakers"):
            bare.adapt(vectors.take(few))
    assert bare.adapt(sre.Vectors(vectors.ids, vectors.array)).calibrator is None


def test_the_recipe_fuses_it_with_ivectors(cli, tiny, network, tmp_path):
    changes = f"parts.network.pretrained.model={network}#wespeaker", "ubm.components=8"
    options = [word for it in (*changes, "ivector.rank=12") for word in ("--set", it)]
    model = tmp_path / "fused.sre"
    cli("train", tiny.train, "--config", FUSION, *options, *FEW_DOMAINS, "--out", model)
    network.unlink()
    assert len(sre.load(model).calibrator.curves) == 3 and metrics(model, tiny).cllr < 0.9
    again = sre.train(tiny.train, start=model, until="extractor")
    assert again.parts[0].fingerprint == sre.load(model).parts[0].fingerprint
    assert (
        "pretrained.model"
        in cli("train", tiny.train, "--config", FUSION, "--out", model, status=2).err
    )


@pytest.fixture
def hub(monkeypatch, network, tmp_path):
    """In place of the client: one repository, and a list of the files that were asked for."""
    monkeypatch.chdir(tmp_path)
    it = SimpleNamespace(files=["README.md", "net.onnx"], asked=[], online=True)

    def list_repo_files(repository):
        if not it.online or repository != "lab/net":
            raise OSError("404 Not Found\nand more")
        return it.files

    def snapshot_download(repository, local_files_only):
        assert local_files_only
        if not it.asked or repository != "lab/net":
            raise FileNotFoundError
        Path("cache").mkdir()
        return Path(shutil.copy(network, "cache/net.onnx")).parent

    it.list_repo_files, it.snapshot_download = list_repo_files, snapshot_download
    it.hf_hub_download = lambda *place: it.asked.append(place) or str(network)
    monkeypatch.setitem(sys.modules, "huggingface_hub", it)
    return it


def test_a_network_is_downloaded_only_by_its_hub_name(cli, tiny, hub):
    for name in ("lab/net", "lab/net.onnx", "lab/net/net.onnx"):
        with pytest.raises(sre.SreError, match=f"no such .*write hf:{name}"):
            sre.load(name)
    assert not hub.asked
    cli("extract", tiny.cut(0, 0), "--model", "hf://lab/net#wespeaker", "--out", "a.npz")
    hub.online = False
    assert sre.load("hf:lab/net").origin == "hf:lab/net"
    sre.load("hf:lab/net/inner/b.onnx")
    assert hub.asked == [("lab/net", it) for it in ("net.onnx", "net.onnx", "inner/b.onnx")]
    chosen = sre.read_settings(None, {"pretrained.model": "hf:lab/net"})
    assert chosen.first_part.pretrained.model == "hf:lab/net"


def test_what_goes_wrong_with_the_hub_is_one_line(hub, monkeypatch):
    hub.files.append("other.onnx")
    for name, message in {
        "hf:lab/net": "several networks.*hf:lab/net/net.onnx",
        "hf:lab/typo": r"Hugging Face \(404 Not Found\)",
        "hf:lab": "OWNER/REPOSITORY",
    }.items():
        with pytest.raises(sre.SreError, match=message):
            sre.load(name)
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(sre.SreError, match="pip install huggingface_hub"):
        sre.load("hf:lab/net")
