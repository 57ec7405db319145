import pickle
from dataclasses import replace
from pathlib import Path
from typing import get_args

import msgspec
import numpy as np
import pytest
import soundfile
from scipy.signal import welch

from sre.augment.channels import convolve, room_response
from sre.augment.copies import build_augmenter, plan_copies
from sre.augment.noises import activity, speech_power
from sre.augment.settings import AugmentSettings, CodecName, NoiseKind
from sre.core.errors import SreError
from sre.core.parallel import parallel_map
from sre.core.segment import Samples, Segment, StoredFeatures
from sre.datasets.synthetic import synthesise
from sre.io.audio import Audio

RATE = 8000
SPEECH = synthesise(0, 0, 0, 4)
ADDITIVE = [
    *({"effect": "noise", "kind": kind} for kind in get_args(NoiseKind)),
    *({"effect": name} for name in ("babble", "tones", "distortion")),
]
CODECS = [{"effect": "codec", "kind": kind} for kind in get_args(CodecName)]
OTHERS = [{"effect": name} for name in ("reverb", "handset", "speed")]
EFFECTS = [*ADDITIVE, *CODECS, *OTHERS, {"effect": "cut", "seconds": 1}]


def name(effect):
    return effect.get("kind", effect["effect"])


def cut(number, samples=SPEECH):
    labels = {"speaker": f"s{number}", "session": "monday"}
    return Segment(f"c{number}", Samples(samples, RATE), labels=labels)


CUTS = [cut(number, synthesise(number, 0, 0, 4)) for number in range(4)]


def settings_for(*effects, seed=0, **copy):
    table = {"copies": [{"name": "x", "effects": effects, **copy}], "seed": seed}
    return msgspec.convert(table, AugmentSettings)


def degrade(*effects, samples=SPEECH, rate=RATE, other=None, cuts=CUTS, seed=0):
    settings = settings_for(*effects, seed=seed)
    return build_augmenter(settings, cuts)(
        plan_copies(cuts, settings)[1], Audio(samples, rate, other)
    )


def snr_of(noisy):
    return 10 * np.log10(speech_power(SPEECH, RATE) / np.mean((noisy - SPEECH) ** 2))


def sine(hertz):
    return (0.1 * np.sin(np.arange(2 * RATE) * 2 * np.pi * hertz / RATE)).astype(np.float32)


def pitch(samples):
    return np.abs(np.fft.rfft(samples)).argmax() * RATE / len(samples)


def test_originals_come_first_and_copies_keep_speaker_and_session():
    planned = plan_copies(CUTS[:2], settings_for({"effect": "noise"}, repeat=2))
    assert [s.id for s in planned] == ["c0", "c0-x-1", "c0-x-2", "c1", "c1-x-1", "c1-x-2"]
    assert planned[0].labels == {**CUTS[0].labels, "source": "c0", "condition": "clean"}
    assert planned[2].labels == {**CUTS[0].labels, "source": "c0", "condition": "x"}


def test_share_probability_and_one_of_thin_out_the_copies():
    choices = [{"effect": "tones"}, {"effect": "reverb"}]
    settings = settings_for({"effect": "one-of", "effects": choices, "probability": 0.5}, share=0.6)
    planned = plan_copies([cut(number) for number in range(1000)], settings)
    kinds = [type(e).__name__ for s in planned for e in getattr(s, "effects", ())]
    assert len(kinds) == len(planned) - 1000
    assert [kinds.count("Tones"), kinds.count("Reverb")] == pytest.approx([150, 150], abs=35)


def test_per_speaker_thins_out_only_the_speakers_with_many_cuts():
    talkative = [replace(cut(0), id=f"many{number}") for number in range(200)]
    planned = plan_copies(talkative + CUTS[1:], settings_for({"effect": "noise"}, per_speaker=20))
    owners = [s.labels["speaker"] for s in planned if s.labels["condition"] == "x"]
    assert 10 <= owners.count("s0") <= 30 and owners[-3:] == ["s1", "s2", "s3"]


def test_copies_made_earlier_are_neither_copied_nor_degraded_again():
    settings = settings_for({"effect": "noise"})
    stored = [Segment(s.id, s.audio, labels=s.labels) for s in plan_copies(CUTS, settings)]
    planned = plan_copies(stored, settings)
    assert planned == stored
    audio, augmenter = Audio(SPEECH, RATE, None), build_augmenter(settings, planned)
    assert all(augmenter(segment, audio) is audio for segment in planned)


def test_a_copy_may_not_take_the_id_of_another_cut():
    with pytest.raises(SreError, match="c0-x"):
        plan_copies([CUTS[0], replace(CUTS[1], id="c0-x")], settings_for({"effect": "noise"}))


@pytest.mark.parametrize(("effect", "kept"), [("noise", True), ("speed", False), ("cut", False)])
def test_speech_regions_pass_only_to_copies_with_the_same_timing(effect, kept):
    marked = replace(CUTS[0], labels={"speech": "0.5-2"})
    assert ("speech" in plan_copies([marked], settings_for({"effect": effect}))[1].labels) == kept


def test_stored_features_get_no_copies():
    stored = [Segment("a", StoredFeatures(Path("feats.ark"), 0))]
    assert len(plan_copies(stored, settings_for({"effect": "babble"}))) == 1


def test_a_copy_depends_on_its_id_and_the_seed_alone():
    settings = settings_for({"effect": "babble"}, {"effect": "noise"}, repeat=2)
    audio, planned = Audio(SPEECH, RATE, None), plan_copies(CUTS, settings)
    augmenter = build_augmenter(settings, planned)
    first = list(parallel_map(lambda segment: augmenter(segment, audio).samples, planned))
    sent = pickle.loads(pickle.dumps(build_augmenter(settings, CUTS[::-1])))
    assert np.array_equal(sent(pickle.loads(pickle.dumps(planned[2])), audio).samples, first[2])
    assert not np.array_equal(first[1], first[2])
    assert not np.array_equal(*(degrade({"effect": "noise"}, seed=n).samples for n in (0, 1)))


@pytest.mark.parametrize("effect", ADDITIVE, ids=name)
def test_noise_is_added_at_the_set_snr(effect):
    assert snr_of(degrade({**effect, "snr": 12}).samples) == pytest.approx(12, abs=0.01)


def test_values_are_drawn_from_lists_and_ranges():
    def drawn(snr):
        copies = [degrade({"effect": "noise", "snr": snr}, seed=seed) for seed in range(12)]
        return {round(float(snr_of(copy.samples)), 1) for copy in copies}

    assert drawn([10, 15]) == {10, 15}
    spread = drawn({"low": 10, "high": 15})
    assert len(spread) > 6 and min(spread) >= 10 and max(spread) <= 15


def test_babble_never_holds_the_speakers_own_voice():
    cuts = [cut(0, sine(500)), replace(cut(0, sine(500)), id="d"), cut(1, sine(1500))]
    speed = {"effect": "speed", "factor": 1.1, "new_speaker": True}
    mixed = degrade(speed, {"effect": "babble", "snr": -10}, samples=sine(3000), cuts=cuts)
    hertz, power = welch(mixed.samples, RATE)
    assert power[hertz == 500] < 1e-3 * power[hertz == 1500]
    with pytest.raises(SreError, match="only one"):
        degrade({"effect": "babble"}, cuts=cuts[:2])


def test_the_users_noises_and_rooms_at_any_rate(tmp_path):
    for folder in "noises", "rooms":
        (tmp_path / folder).mkdir()
    soundfile.write(tmp_path / "noises/whine.flac", np.stack([sine(500)] * 2, axis=1), 2 * RATE)
    noisy = degrade({"effect": "noise", "folder": str(tmp_path / "noises"), "snr": 10}).samples
    assert snr_of(noisy) == pytest.approx(10, abs=0.01)
    assert pitch(noisy - SPEECH) == pytest.approx(1000, abs=2)

    response = np.zeros(400)
    response[[50, 250]] = 0.5, 0.25
    soundfile.write(tmp_path / "rooms/hall.wav", response, RATE)
    echoed = degrade({"effect": "reverb", "folder": str(tmp_path / "rooms")}).samples
    assert np.corrcoef(echoed, SPEECH + np.pad(SPEECH, (200, 0))[:-200] / 2)[0, 1] > 0.9999


def test_a_missing_folder_or_broken_noise_is_not_blamed_on_the_cut(tmp_path):
    with pytest.raises(SreError, match="nowhere"):
        build_augmenter(settings_for({"effect": "noise", "folder": "nowhere"}), CUTS)
    (tmp_path / "broken.wav").write_text("not audio")
    with pytest.raises(SreError, match="broken") as caught:
        degrade({"effect": "noise", "folder": str(tmp_path)})
    assert caught.type is SreError


@pytest.mark.parametrize("taps", [1, 300, 40000])
def test_convolution_equals_the_direct_sum(taps):
    response = np.random.default_rng(0).standard_normal(taps)
    direct = np.convolve(SPEECH[:5000], response)[np.abs(response).argmax() :][:5000]
    direct *= np.linalg.norm(SPEECH[:5000]) / np.linalg.norm(direct)
    assert convolve(SPEECH[:5000], response) == pytest.approx(direct, abs=1e-5)


def test_a_room_decays_at_its_rt60():
    response = room_response(RATE, np.random.default_rng(0), rt60=0.5, direct=0)
    remaining = 10 * np.log10(np.cumsum(response[::-1] ** 2)[::-1])
    assert 60 * 0.2 / (remaining[400] - remaining[2000]) == pytest.approx(0.5, rel=0.15)


def test_a_handset_limits_the_band():
    hiss = np.random.default_rng(0).normal(0, 0.1, 80000).astype(np.float32)
    handset = {"effect": "handset", "low_cut": 400, "high_cut": 3000, "ripple": 0}
    hertz, power = welch(degrade(handset, samples=hiss).samples, RATE)
    assert max(power[hertz == 125], power[hertz == 3750]) < power[hertz == 1500] / 30


@pytest.mark.parametrize("rate", [8000, 22050])
@pytest.mark.parametrize("effect", CODECS, ids=name)
def test_codecs_distort_but_keep_time(effect, rate):
    speech = synthesise(0, 0, 0, 1, rate)
    coded = degrade(effect, samples=speech, rate=rate).samples
    assert 0.7 < np.corrcoef(coded, speech)[0, 1] < 0.99999


def test_speed_moves_pitch_and_may_make_new_speakers():
    faster = degrade({"effect": "speed", "factor": 1.25}, samples=sine(400), other=sine(400))
    assert (len(faster.samples), pitch(faster.samples)) == (12800, 500)
    assert np.array_equal(faster.other, faster.samples)
    copy = plan_copies(CUTS, settings_for({"effect": "speed", "factor": 0.9, "new_speaker": True}))[
        1
    ]
    assert (copy.id, copy.labels["speaker"]) == ("sp0.9-c0-x", "sp0.9-s0")


@pytest.mark.parametrize("seconds", [1.5, [1.5, 30, 60], {"low": 1.5, "high": 1.5}])
def test_a_cut_holds_the_set_duration_of_speech_and_keeps_both_sides_aligned(seconds):
    clock = np.arange(len(SPEECH), dtype=np.float32)
    short = degrade({"effect": "cut", "seconds": seconds}, other=clock)
    positions = short.other.astype(int)
    assert np.array_equal(short.samples, SPEECH[positions])
    assert activity(SPEECH, RATE)[1][positions[::80] // 80].sum() == 150


@pytest.mark.parametrize("effect", EFFECTS, ids=name)
def test_awkward_audio_gives_finite_samples_within_full_scale(effect):
    clipped = np.clip(SPEECH[:4000] * 50, -1, 1)
    for samples in SPEECH[:0], SPEECH[:1], SPEECH[:5], 0 * clipped, clipped, 0 * clipped + 0.5:
        copy = degrade(effect, samples=samples, other=samples)
        assert copy.samples.dtype == np.float32
        assert copy.other.shape == copy.samples.shape
        assert np.all(np.abs(copy.samples) <= 1)


@pytest.mark.parametrize(
    "effect",
    [
        {"effect": "thunder"},
        {"effect": "noise", "snr": []},
        {"effect": "noise", "snr": float("nan")},
        {"effect": "noise", "snr": {"low": 9, "high": 3}},
        {"effect": "reverb", "rt60": {"low": 0.2, "high": 900}},
        {"effect": "speed", "factor": {"low": 0.9, "high": 1.1}, "new_speaker": True},
        {"effect": "codec", "probability": 30},
        {"effect": "cut", "second": 3},
    ],
)
def test_bad_settings_are_refused(effect):
    with pytest.raises(msgspec.ValidationError):
        settings_for(effect)


def test_settings_survive_storage():
    settings = settings_for(*EFFECTS, {"effect": "one-of", "effects": OTHERS})
    assert msgspec.json.decode(msgspec.json.encode(settings), type=AugmentSettings) == settings
