"""Second echoes, odd stereo, the network, and processing ahead of the canceller."""

import numpy as np
import pytest
from helpers import make_call, ratio_db

RATE = 16000
WIRE = {"path": np.ones(1), "delay_ms": 0, "erl_db": 0, "seconds": 4}  # the echo is what the loudspeaker plays


def tone(hertz, seconds=4):
    return np.sin(2 * np.pi * hertz * np.arange(seconds * RATE) / RATE)


def test_a_second_echo_has_its_own_path_delay_level_and_clock():
    both = make_call(second_path="laptop", second_delay_ms=500, second_db=-10, second_drift_ppm=90, drift_ppm=-30)
    first, second = make_call(drift_ppm=-30), make_call(path="laptop", delay_ms=500, erl_db=16, drift_ppm=90)
    np.testing.assert_allclose(both.echo, first.echo + second.echo, atol=1e-6)


def test_a_call_moves_to_headphones_then_another_loudspeaker_and_back():
    moved = make_call(speaker_off=((2, 6),), second_path="laptop", second_off=((0, 4), (6, 8))).echo
    first, second = make_call().echo, make_call(path="laptop", delay_ms=300, erl_db=12).echo
    for start_s, echo in (0, first), (2, 0 * first), (4, second), (6, first):
        middle = slice(start_s * RATE + 200, (start_s + 2) * RATE - 200)
        np.testing.assert_allclose(moved[middle], echo[middle], atol=1e-6)


@pytest.mark.parametrize("multiple", [-1, 0.5])
def test_the_right_channel_is_a_multiple_of_the_left(multiple):
    call = make_call(right_path="laptop", right_multiple=multiple)
    np.testing.assert_array_equal(call.far[:, 1], multiple * call.far[:, 0])
    np.testing.assert_allclose(call.echo, make_call().echo + multiple * make_call(path="laptop").echo, atol=1e-6)


def test_a_missing_channel_still_plays():
    whole, lacking = (make_call(right_path="laptop", right_missing=missing) for missing in (False, True))
    np.testing.assert_array_equal(lacking.far, whole.far[:, 0])
    np.testing.assert_array_equal(lacking.mic, whole.mic)


def test_whole_packets_are_lost_from_the_far_end():
    whole, call = (
        make_call(far="white", lost_share=share, packet_ms=10, concealment="recovered") for share in (0, 0.2)
    )
    is_lost = ~call.far.reshape(-1, 160).any(axis=1)
    assert is_lost.mean() == pytest.approx(0.2, abs=0.04)
    np.testing.assert_array_equal(call.far, whole.far * np.repeat(~is_lost, 160))
    np.testing.assert_array_equal(call.echo, whole.echo)


def test_a_repeat_plays_the_last_packet_fading():
    call = make_call(**WIRE, far="white", lost_share=0.2, concealment="repeat")
    given, played = call.far.reshape(-1, 320), call.echo.reshape(-1, 320)
    expected = np.where(given[1:].any(axis=1)[:, None], given[1:], played[:-1] * np.linspace(1, 0.7, 320))
    np.testing.assert_allclose(played[1:], expected, atol=1e-6)


def test_pitch_concealment_carries_a_tone_on():
    whole, call = (make_call(**WIRE, far=tone(125), lost_share=share) for share in (0, 0.1))
    assert ratio_db(whole.far - call.far, whole.echo - call.echo) > 8


@pytest.mark.parametrize(("codec", "low_db", "high_db"), [("gsm", 8, 18), ("opus", 6, 20), ("mulaw", 33, 39)])
def test_a_codec_adds_its_usual_error_and_no_delay(codec, low_db, high_db):
    plain, played, heard = (
        make_call(**WIRE, rate=8000, **codecs) for codecs in ({}, {"far_codec": codec}, {"mic_codec": codec})
    )
    np.testing.assert_array_equal(played.far, plain.far)
    assert low_db < ratio_db(plain.echo, played.echo - plain.echo) < high_db
    assert low_db < ratio_db(plain.mic, heard.mic - plain.mic) < high_db


def test_opus_is_better_at_a_higher_rate():
    low, high = (make_call(**WIRE, far_codec="opus", opus_kbps=kbps) for kbps in (6, 32))
    assert ratio_db(low.echo - low.far, high.echo - high.far) > 5


def test_a_mics_codec_leaves_each_part_its_own():
    settings = {**WIRE, "far": tone(500), "near": tone(2000) + tone(6000), "talk": ((2, 4),)}
    plain, call = make_call(**settings), make_call(**settings, mic_codec="gsm")
    assert not call.near[: RATE * 19 // 10].any()
    echo, near, plain_near = (abs(np.fft.rfft(x[-RATE:])) for x in (call.echo, call.near, plain.near))
    assert near[2000] == pytest.approx(plain_near[2000], rel=0.3)
    assert max(near[500], near[6000], echo[2000], echo[6000]) < 0.01 * near[2000]


@pytest.mark.parametrize("seed", range(3))
def test_the_compressor_holds_down_only_the_band_that_grows_loud(seed):
    far = tone(100) * np.repeat([0.1, 1], 2 * RATE) + 0.1 * tone(6000)
    played = make_call(**WIRE, far=far, compressor=10, seed=seed).echo
    growth_db = 20 * np.log10(abs(np.fft.rfft(played[40000:56000])) / abs(np.fft.rfft(played[8000:24000]) + 1e-12))
    assert 1.9 < growth_db[100] < 10.1  # 20 dB, at a ratio from 10:1 to 2:1
    assert growth_db[6000] == pytest.approx(0, abs=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_the_systems_canceller_removes_echo_except_in_its_lapses(seed):
    settings = {"far": "white", "seconds": 20, "seed": seed}
    plain = make_call(**settings).echo.reshape(-1, 800).std(axis=1)
    steady, lapsing = (
        make_call(**settings, mic_canceller_db=30, mic_canceller_lapses=share).echo.reshape(-1, 800).std(axis=1)
        for share in (0, 0.4)
    )
    assert ratio_db(plain, steady) == pytest.approx(30, abs=3)
    assert np.mean(lapsing > 0.15 * plain) == pytest.approx(0.4, abs=0.17)
    assert np.max(lapsing / plain) == pytest.approx(1, abs=0.02)


def test_the_systems_canceller_leaves_a_lone_talker_alone():
    settings = {"far_pauses": ((2, 8),), "talk": ((4, 8),)}
    np.testing.assert_allclose(make_call(**settings, mic_canceller_db=30).near, make_call(**settings).near, atol=1e-5)
