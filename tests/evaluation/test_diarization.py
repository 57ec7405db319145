import json

import numpy as np
import pytest
from pyannote.core import Annotation, Segment, Timeline
from pyannote.metrics.diarization import DiarizationErrorRate, JaccardErrorRate

from sre import SreError, Turn, evaluate_diarization, write_rttm

REFERENCE = [Turn("call", 0, 10, "ann"), Turn("call", 8, 20, "bob")]
HYPOTHESIS = [Turn("call", 1, 12, "x"), Turn("call", 12, 23, "y")]


def test_a_case_worked_out_by_hand():
    metrics = evaluate_diarization(HYPOTHESIS, REFERENCE, collar=0, overlap=True)
    # Missed: 0-1, and one of two voices in 8-10. False: 20-23. Confused: 10-12.
    assert (metrics.speech, metrics.error_seconds) == (22, (3, 3, 2))
    assert metrics.der == pytest.approx(8 / 22)
    assert metrics.jer == pytest.approx((3 / 12 + 7 / 15) / 2)
    assert metrics.recordings["call"].mapping == {"x": "ann", "y": "bob"}
    usual = evaluate_diarization(HYPOTHESIS, REFERENCE)
    assert (usual.speech, usual.error_seconds) == (17, (0.75, 2.75, 1.75))


def random_turns(random, recording):
    """Speakers overlap each other, but not themselves."""
    return [
        Turn(recording, start, end, f"s{speaker}")
        for speaker in range(random.integers(1, 5))
        for start, end in np.sort(random.uniform(0, 200, 16)).round(3).reshape(-1, 2)
    ]


def annotation(turns, recording):
    marked = Annotation()
    for number, turn in enumerate(it for it in turns if it.recording == recording):
        marked[Segment(turn.start, turn.end), number] = turn.speaker
    return marked


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(("collar", "overlap"), [(0, True), (0.25, False), (1, True), (0, False)])
def test_random_cases_agree_with_pyannote(seed, collar, overlap):
    random = np.random.default_rng(seed)
    found, true = (random_turns(random, "a") + random_turns(random, "b") for _ in range(2))
    spans = [(5, 90), (100, 190)] if seed % 2 else [(-10, 210)]
    uem = dict.fromkeys("ab", np.array(spans)) if seed % 2 else None
    metrics = evaluate_diarization(found, true, collar=collar, overlap=overlap, uem=uem)

    der, jer = (it(2 * collar, not overlap) for it in (DiarizationErrorRate, JaccardErrorRate))
    scored = Timeline([Segment(*span) for span in spans])
    for name, ours in metrics.recordings.items():
        sides = annotation(true, name), annotation(found, name)
        theirs = der(*sides, uem=scored, detailed=True)
        parts = [theirs[it] for it in ("missed detection", "false alarm", "confusion", "total")]
        assert [*ours.error_seconds, ours.speech] == pytest.approx(parts, abs=1e-5)
        assert ours.jer == pytest.approx(jer(*sides, uem=scored))
    assert (metrics.der, metrics.jer) == pytest.approx((abs(der), abs(jer)))


@pytest.mark.parametrize(
    ("options", "der"), [([], 7.06), (["--overlap"], 17.27), (["--overlap", "--collar", 0], 26.28)]
)
def test_the_published_figures_of_vbx(cli, shared, options, der):
    files = (shared / "fixtures" / "vbx" / name for name in ("vbx.rttm", "reference.rttm"))
    assert round(100 * json.loads(cli("eval", *files, "--json", *options).out)["der"], 2) == der


def test_a_speaker_listed_twice_speaks_once():
    assert evaluate_diarization(REFERENCE * 2, REFERENCE, overlap=True).der == 0


def test_recordings_that_one_side_lacks(caplog):
    assert evaluate_diarization([], REFERENCE).missed == 1
    assert "all that speech is missed" in caplog.text
    found = [*(it._replace(recording="call.wav") for it in REFERENCE), Turn("music", 0, 17, "x")]
    assert evaluate_diarization(found, REFERENCE).der == 0
    assert "left out music" in caplog.text
    uem = {"call": [(0, 20)], "music": [(0, 30)]}
    assert evaluate_diarization(found, REFERENCE, uem=uem).false_alarm == 1
    with pytest.raises(SreError, match="names music, but the reference names call"):
        evaluate_diarization(found[2:], REFERENCE)


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    other = [Turn("<b>", 0, 5, "$\\broken{$")]
    write_rttm("found", HYPOTHESIS + other)
    write_rttm("true", REFERENCE + other)
    (tmp_path / "uem").write_text("call 1 2 7\n")


def test_the_command_and_its_report(cli, files, tmp_path):
    out = cli("eval", "found", "true", "true", "--report", "r.html").out
    rows = {line.split("  ")[0]: line.split() for line in out.splitlines()}
    assert rows["call: found"][2:6] == ["30.88%", "4.41%", "16.18%", "10.29%"]
    assert (rows["found"][1], rows["true"][1]) == ("24.42%", "0.00%")
    page = (tmp_path / "r.html").read_text()
    assert "<b>" not in page and "<h2>&lt;b&gt;</h2>" in page
    assert page.count('src="data:image/png') == 2
    assert json.loads(cli("eval", "found", "true", "--uem", "uem", "--json").out)["speech"] == 5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("found true --cost sre18", "--cost: only for scores"),
        ("uem uem --collar 0", "--collar: only for RTTM"),
        ("found true --collar -1", "0 seconds or more"),
        ("found true --collar 99", "no speech is left"),
        ("found uem", "uem has no SPEAKER lines"),
        ("found true --uem uem --report uem", "uem"),
    ],
)
def test_mistakes(cli, files, arguments, message):
    assert message in cli("eval", *arguments.split(), status=2).err
