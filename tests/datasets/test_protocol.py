from pathlib import Path

import pytest

from sre.core.errors import SreError
from sre.core.segment import Segment
from sre.datasets.protocol import hold_out, make_trials


def corpus(speakers, sessions, cuts, prefix="s"):
    """With no `sessions`, they are unknown."""
    return [
        Segment(
            f"{prefix}{speaker}-{session}-{cut}",
            Path(),
            labels={"speaker": f"{prefix}{speaker}", "gender": "mf"[speaker % 2]}
            | ({"session": f"{prefix}{speaker}-{session}"} if sessions else {}),
        )
        for speaker in range(speakers)
        for session in range(sessions or 1)
        for cut in range(cuts)
    ]


def compared(segments, **options):
    """The labels of each enrolment cut and test cut that a trial brings together."""
    enroll, test, trials = make_trials(segments, **options)
    assert not {it.id for it in enroll} & {it.id for it in test}
    assert trials.tests == [it.id for it in test]
    assert trials.targets.any() and not trials.targets.all()
    for model, row, is_target in zip(*trials.pairs, trials.targets, strict=True):
        assert is_target == (trials.models[model] == test[row].labels["speaker"])
        for cut in enroll:
            if cut.labels["speaker"] == trials.models[model]:
                yield cut.labels, test[row].labels


def test_trials_cross_sessions_and_keep_to_one_gender():
    pairs = list(compared(corpus(6, 3, 7) + corpus(2, 1, 4, "lone")))
    assert all(a["session"] != b["session"] and a["gender"] == b["gender"] for a, b in pairs)
    assert {a["speaker"] for a, _ in pairs} == {f"s{n}" for n in range(6)}
    assert "lone0" in {b["speaker"] for _, b in pairs}


@pytest.mark.parametrize(("speakers", "sessions", "cuts"), [(4, 1, 6), (2, 0, 2), (5, 0, 30)])
def test_one_session_or_few_cuts_still_enrol_everyone(speakers, sessions, cuts):
    assert len({a["speaker"] for a, _ in compared(corpus(speakers, sessions, cuts))}) == speakers


def test_sampling_keeps_every_target_and_ignores_the_order():
    segments = corpus(40, 2, 3)
    _, test, trials = make_trials(segments, max_trials=500)
    assert 400 < len(trials) <= 500
    assert trials.targets.sum() == len(test) == 120
    again = make_trials(segments[::-1], max_trials=500)[2]
    assert (again.pairs[1] == trials.pairs[1]).all()


def test_holding_out_parts_the_speakers_with_several_sessions():
    segments = corpus(20, 2, 2) + corpus(60, 1, 3, "lone")
    train, held = ({it.labels["speaker"] for it in part} for part in hold_out(segments))
    assert (len(train), len(held)) == (70, 10)
    assert all(name.startswith("s") for name in held)


@pytest.mark.parametrize("function", [hold_out, make_trials])
def test_too_little_is_explained(function):
    with pytest.raises(SreError, match="two or more cuts"):
        function(corpus(10, 0, 1))
    with pytest.raises(SreError, match="no speaker is known for a"):
        function([Segment("a", Path())])
