"""How well the streaming canceller does on simulated calls."""

import numpy as np
import pytest
from helpers import erle_db, make_call, ratio_db, stream, voice_db

from echocancel import EchoCanceller
from echocancel.simulate import PathChange


@pytest.mark.parametrize("rate", [8000, 11025, 16000, 44100, 48000, 192000])
def test_it_cancels_at_any_rate(rate):
    call = make_call(rate=rate, seconds=6)
    assert erle_db(call, stream(call.mic, call.far, rate), 3) > 40
    assert erle_db(call, stream(call.mic, call.far, rate, suppress=False), 3) > 28


@pytest.mark.parametrize(
    ("settings", "start_s", "least_db"),
    [
        ({"delay_ms": 0}, 4, 20),
        ({"delay_ms": 1000}, 4, 28),
        ({"jumps": ((4, 333.3),)}, 4.5, 28),
        ({"delay_ms": 500, "jumps": ((4, -421.7),)}, 4.5, 28),
        ({"delay_ms": 100, "drop_every_s": 1.5}, 2, 10),
        ({"drift_ppm": 500}, 4, 26),
        ({"drift_ppm": -500, "rate": 48000}, 4, 26),
        ({"path_change": PathChange(4, "laptop")}, 5, 22),
        ({"volume": ((4, 12),)}, 4.3, 26),
        ({"volume": ((3, -200), (5, 0))}, 6, 18),
        ({"distortion": 1}, 4, 22),
        ({"mic_gain_db": 22}, 4, 26),
        ({"far": "white"}, 4, 26),
    ],
    ids=str,
)
def test_the_linear_filter_copes(settings, start_s, least_db):
    call = make_call(**settings)
    assert erle_db(call, stream(call.mic, call.far, call.rate, suppress=False), start_s) > least_db


@pytest.mark.parametrize(("mic_db", "far_db"), [(-60, 0), (0, -60), (-60, -60), (80, 80), (-40, 40)])
def test_levels_do_not_matter(mic_db, far_db):
    call = make_call(talk=((5, 8),))
    gain = 10 ** (mic_db / 20)
    out = stream(call.mic * gain, call.far * 10 ** (far_db / 20), 16000) / gain
    assert erle_db(call, out, 2, 5) > 40
    assert voice_db(call, out, 5) > 18


@pytest.mark.parametrize("room", ["living-room", "meeting-room"])
def test_reverberation_beyond_the_filter_is_not_taken_for_a_voice(room):
    call = make_call(path=room, seconds=12)
    assert erle_db(call, stream(call.mic, call.far, 16000), 5) > 38


@pytest.mark.parametrize("right", ["talker", "speech"])
@pytest.mark.parametrize("rate", [16000, 48000])
def test_two_loudspeakers_are_cancelled(rate, right):
    call = make_call(rate=rate, path="laptop", right_path="office", right=right)
    assert erle_db(call, stream(call.mic, call.far, rate, suppress=False), 4) > 27


def test_a_panning_that_moves_is_followed():
    voice, share = make_call(seconds=12).far, np.repeat([0.8, 0.2, 0.5, 0.9], 48000)
    call = make_call(seconds=12, far=voice * share, right=voice * (1 - share), right_path="laptop")
    assert erle_db(call, stream(call.mic, call.far, 16000, suppress=False), 6) > 28


def test_drift_is_followed_through_a_long_silence():
    call = make_call(seconds=42, far_pauses=((10, 40),), drift_ppm=100)
    assert erle_db(call, stream(call.mic, call.far, 16000, suppress=False), 40, 41) > 25


@pytest.mark.parametrize("filter", ["subband", ("tlms")])
def test_the_highest_bands_are_cleaned_too(filter):
    call = make_call(rate=48000, far="white", path="laptop", talk=((6, 8),))
    out = stream(call.mic, call.far, 48000, filter=filter)
    assert erle_db(call, out, 3, 6) > 35
    assert voice_db(call, out, 6) > 15


def test_a_tone_is_cancelled_although_it_shows_no_delay():
    far = 0.1 * np.sin(2 * np.pi * 1004 * np.arange(160000) / 16000)
    mic = 0.5 * np.roll(far, 700) + 1e-4 * np.random.default_rng(0).standard_normal(len(far))
    assert ratio_db(mic, stream(mic, far, 16000), 16000, 5, 9.9) > 30


def test_the_path_survives_a_muted_mic():
    call = make_call()
    mic = call.mic.copy()
    mic[48000:96000] = 0
    out = stream(mic, call.far, 16000)
    assert not out[49000:95000].any()
    assert erle_db(call, out, 6.1) > 35


@pytest.mark.parametrize("steps", [0, -1, 8], ids=["zeros", "one step under", "A-law"])
def test_a_mute_is_not_taken_for_a_quiet_room(steps):
    call = make_call(far="ar1", noise_db=-25)
    mic = call.mic.copy()
    mic[:3000] = mic[30000:34000] = steps / 32768
    unmuted = stream(call.mic, call.far, 16000)
    assert ratio_db(unmuted, call.noise, 16000, 3) == pytest.approx(0, abs=3)
    assert ratio_db(stream(mic, call.far, 16000), unmuted, 16000, 3) == pytest.approx(0, abs=3)


def test_with_headphones_the_mic_soon_passes_untouched():
    call, canceller = make_call(talk=((0, 8),)), EchoCanceller(16000)
    out = stream(call.near, call.far, 16000, canceller)
    np.testing.assert_allclose(out[48000:], call.near[48000:], rtol=0, atol=1e-11)
    assert not canceller.stats.echo_found


@pytest.mark.parametrize("suppress", [False, True])
@pytest.mark.parametrize("settings", [{"volume": ((4, -200),)}, {"jumps": ((4, 90),)}, {"gate": True}], ids=str)
def test_the_output_is_never_audibly_louder_than_the_mic(settings, suppress):
    call = make_call(**settings)
    out = stream(call.mic, call.far, 16000, suppress=suppress)
    inaudible = 1e-4 * np.mean(call.mic**2)
    out_power, mic_power = (np.mean(x.reshape(-1, 1600) ** 2, axis=1) for x in (out, call.mic))
    assert max(out_power / (mic_power + inaudible)) < 1.5


def test_the_noise_stays_steady_unless_asked_to_go():
    call = make_call(noise_db=-25)
    tenths = (x[48000:].reshape(-1, 1600) for x in (stream(call.mic, call.far, 16000), call.noise))
    assert np.percentile([abs(ratio_db(*tenth)) for tenth in zip(*tenths, strict=True)], 90) < 2.5
    assert ratio_db(call.noise, stream(call.mic, call.far, 16000, denoise=True), 16000, 3) > 10


@pytest.mark.parametrize("rate", [8000, 44100])
def test_the_stats_tell_the_truth(rate):
    call, canceller = make_call(rate=rate, path="laptop", delay_ms=237, drift_ppm=-150), EchoCanceller(rate)
    out = canceller.process(call.mic, call.far)
    stats = canceller.stats
    assert stats.echo_found
    assert stats.delay_ms == pytest.approx(237 + 0.5 - 150e-3 * 8, abs=0.5)
    assert stats.drift_ppm == pytest.approx(-150, abs=15)
    assert stats.erle_db == pytest.approx(erle_db(call, out, 3), abs=6)


def test_a_far_end_that_repeats_is_placed_at_its_first_echo():
    call = make_call(path="laptop", far="css", drift_ppm=-150, jumps=((4, 77),))
    canceller = EchoCanceller(call.rate)
    assert erle_db(call, stream(call.mic, call.far, call.rate, canceller), 5) > 40
    assert canceller.stats.delay_ms == pytest.approx(117, abs=3)


@pytest.mark.parametrize("filter", ["subband", "tlms"])
def test_a_long_hiss_does_not_cost_the_path(filter):
    call, random = make_call(path="g168-d2", delay_ms=0), np.random.default_rng(0)
    far = np.concatenate([call.far, 5e-5 * random.standard_normal(30 * 8000), call.far])
    mic = np.convolve(far, np.pad(call.path, (100, 0)))[: len(far)] + 8e-5 * random.standard_normal(len(far))
    assert ratio_db(mic, stream(mic, far, 8000, filter=filter, suppress=False), 8000, 38, 39) > 31


@pytest.mark.parametrize("ask", [lambda c: c.near_talks, lambda c: c.talk_evidence(0)], ids=["near_talks", "evidence"])
def test_without_the_suppressor_the_network_runs_only_once_it_is_asked_who_talks(ask):
    call = make_call(talk=((4, 7),))
    asked, unasked = (EchoCanceller(16000, suppress=False) for _ in range(2))
    ask(asked)
    np.testing.assert_array_equal(asked.process(call.mic, call.far), unasked.process(call.mic, call.far))
    assert [c.state.suppressor.common[0].network.outputs.any() for c in (asked, unasked)] == [True, False]
    assert unasked.stats.erle_db == pytest.approx(asked.stats.erle_db, abs=3)


def test_the_fade_in_after_a_mute_is_not_taken_for_a_quiet_room():
    call = make_call(far="ar1", noise_db=-25)
    gain = np.interp(np.arange(len(call.mic)), [29999, 30000, 34000, 34800, 35000], [1, 0, 0, 1e-3, 1]).astype("f4")
    outs = (stream(mic, call.far, 16000) for mic in (gain * call.mic, call.mic))
    assert ratio_db(*outs, 16000, 3) == pytest.approx(0, abs=3)
