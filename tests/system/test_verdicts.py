import json

import numpy as np
import pytest
import soundfile

import sre
from sre.system.decisions import Verdict


@pytest.mark.parametrize(
    ("llr", "seconds", "decision", "reason"),
    [
        (3.2, (1.0, None), "same speaker", ""),
        (3.0, (5, 5), "cannot tell", "factor of 3"),
        (1.0, (5, 5), "cannot tell", "factor of 3"),
        (0.8, (5, 5), "different speakers", ""),
        (9.0, (5, 0.99), "cannot tell", "test is too short: it has 0.99 s"),
        (-9.0, (0.4, 5), "cannot tell", "enrolment is too short: it has 0.40 s"),
    ],
)
def test_a_decision_needs_a_margin_and_enough_speech(llr, seconds, decision, reason):
    verdict = Verdict.of(llr, True, 2.0, seconds)
    assert (verdict.decision, verdict.same_speaker) == (decision, llr > 2)
    assert bool(verdict) == (decision == "same speaker")
    assert [reason in note for note in verdict.notes] == [True] * bool(reason)


def test_a_remark_changes_no_decision():
    verdict = Verdict.of(5, True, 0, remarks=["It rained."])
    assert verdict and verdict.notes == ["It rained."]


def test_an_uncalibrated_model_cannot_tell():
    verdict = Verdict.of(50, False, 0)
    assert verdict.decision == "cannot tell" and "uncalibrated" in verdict.notes[0]


def test_the_same_vector_is_the_same_recording(plain_model, tiny):
    system, cuts = sre.load(plain_model), [tiny.cut(0, 0), tiny.cut(0, 0, 1)]
    gallery = sre.Gallery(system=system)
    gallery.enroll(cuts, "Ann")
    gallery.enroll(tiny.cut(0, 1), "Bo")
    vector = system.extract(cuts[1])
    for verdict in system.verify(vector, vector), gallery.verify("Ann", cuts[1]):
        assert verdict.same_speaker and not verdict and "same recording" in verdict.notes[0]
    assert "same recording" not in str(gallery.verify("Ann", tiny.cut(0, 1)).notes)


def test_the_command_gives_its_reason(cli, plain_model, tiny, tmp_path):
    samples, rate = soundfile.read(tiny.cut(0, 1))
    peak = np.abs(samples).argmax()
    soundfile.write(word := tmp_path / "word.wav", samples[max(peak - 3000, 0) : peak + 3000], rate)
    arguments = "verify", tiny.cut(0, 0), word, "--model", plain_model
    answer, shown = json.loads(cli(*arguments, "--json").out), cli(*arguments).out
    assert answer["decision"] == "cannot tell" and "too short" in answer["notes"][0]
    assert "Decision  cannot tell" in shown and answer["notes"][0] in shown
