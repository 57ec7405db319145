"""One speech finder for all the parts of a system."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from msgspec import structs

import sre
from sre.core.segment import Samples, Segment
from sre.datasets.synthetic import synthesise
from sre.frontend.pauses import Pauses
from sre.frontend.recording import Recording
from sre.frontend.speech import CutReader, SpeechSettings, build_speech_finder
from sre.frontend.timeline import Timeline
from sre.io.bundled import bundled_path
from sre.io.speech_labels import LABEL

RELEASED = Path(__file__).parents[1] / "released"
VOICE, TIME = synthesise(100, 0, 0, 4), np.arange(32000) / 8000
RING = (np.sin(2 * np.pi * 440 * TIME) + np.sin(2 * np.pi * 480 * TIME)) * (TIME < 3) * 0.45
RINGING = Segment("ringing", Samples(np.concatenate([RING, VOICE]), 8000))


def cosine(system, *sounds):
    first, second = (system.extract(it).array[0] for it in sounds)
    return first @ second / np.linalg.norm(first) / np.linalg.norm(second)


def test_kept_embedders_behind_the_detector_hear_only_the_voice(tiny, plain_model, tmp_path):
    (own := tmp_path / "sad.sre").write_bytes(bundled_path("sad.sre").read_bytes())
    old, changes = sre.load(plain_model), {"speech.detector": "voice", "speech.model": own}
    sre.train(tiny.enroll, start=old, settings=changes).save(tmp_path / "new.sre")
    own.unlink()
    new = sre.train(tiny.enroll, start=tmp_path / "new.sre", until="extractor")
    assert new.parts[0].fingerprint == old.parts[0].fingerprint
    assert cosine(old, (VOICE, 8000), [RINGING]) < 0.9 < cosine(new, (VOICE, 8000), [RINGING])
    assert new.extract([RINGING]).quality["duration"][0] <= 4
    with pytest.raises(sre.SreError, match="no speech"):
        new.extract((RING, 8000))
    with pytest.raises(sre.SreError, match=r"change \[speech\]"):
        sre.train(old.extract(tiny.enroll), start=old, settings={"speech.detector": "voice"})


def test_marked_speech_takes_the_place_of_the_detector():
    read = CutReader.of(build_speech_finder(SpeechSettings(detector="voice"), []), [])
    assert read(RINGING).timeline.regions[0, 0] > 3.5
    marked = read(replace(RINGING, labels={LABEL: "1-2+0.5-1.5"}))
    np.testing.assert_allclose(marked.voice(8000), RING[4000:16000], atol=1e-6)


def test_pauses_beside_the_voice_stay_but_no_sound_and_no_leak():
    samples = np.concatenate([RING[:8000], np.zeros(1600), VOICE[:16000], np.zeros(8000)])
    voice = np.array([[1.2, 3.2]])
    alone = Pauses().around(voice, Recording(samples, 8000))
    np.testing.assert_allclose(alone, [[1.0, 3.5]], atol=0.03)
    other = Recording(np.concatenate([np.zeros(26400), RING[:7200]]), 8000)
    in_a_call = Pauses().around(voice, Recording(samples, 8000, other))
    np.testing.assert_allclose(in_a_call, [[1.0, 3.3]], atol=0.03)


def test_quality_does_not_depend_on_the_part():
    system = sre.load(RELEASED / "fusion.sre")
    turned = structs.replace(system, parts=system.parts[::-1])
    assert turned.extract((VOICE, 8000)).quality == system.extract((VOICE, 8000)).quality
    frontends = [part.frontend for part in turned.parts]
    assert build_speech_finder(SpeechSettings(), frontends).meter.settings.sad.measure_voice


def test_times_cross_a_splice_both_ways():
    timeline = Timeline.of(np.array([[5, 9], [1, 2], [1.5, 3]]), seconds=6)
    assert timeline.seconds == pytest.approx(3)
    assert timeline.spliced_times([0, 2, 4, 5.5, 7]) == pytest.approx([0, 1, 2, 2.5, 3])
    assert timeline.cut_times([1, 2.5]) == pytest.approx([2, 5.5])
    for in_place in (False, True):
        assert timeline.splice(np.arange(6), 1, in_place=in_place).tolist() == [1, 2, 5]
