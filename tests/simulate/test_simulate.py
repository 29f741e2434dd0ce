"""The simulator does what its settings say."""

import tracemalloc

import numpy as np
import pytest
import soundfile as sf
from helpers import make_call, ratio_db
from hypothesis import given
from hypothesis import strategies as st

from echocancel import EchoCancelError
from echocancel.io.session import open_session
from echocancel.simulate import PathChange, Scene, simulate, tape
from echocancel.simulate.call import TapedCall
from echocancel.simulate.sources import PATHS, convolve, echo_path


def lag_at(call, time_s):
    """Of the echo's peak, in samples."""
    start = round(time_s * call.rate)
    heard = call.echo[start : start + 2000]
    return 4000 - np.correlate(call.far[start - 4000 : start + 2000], heard).argmax() - abs(call.path).argmax()


@given(st.integers(1, 40000), st.integers(1, 5000))
def test_convolve_is_convolution(frames, taps):
    signal, path = (np.random.default_rng(n).standard_normal(n, np.float32) for n in (frames, taps))
    np.testing.assert_allclose(convolve(signal, path), np.convolve(signal, path)[:frames], atol=2e-3)


@given(
    st.builds(
        Scene,
        path=st.sampled_from(PATHS),
        seconds=st.just(2),
        rate=st.sampled_from([8000, 44100]),
        seed=st.integers(0, 99),
        far=st.sampled_from(["speech", "white", "ar1", "css"]),
        near=st.sampled_from(["talker", "css-double"]),
        delay_ms=st.floats(-3000, 3000),
        drift_ppm=st.integers(-500, 500),
        mic_gain_db=st.floats(0, 40),
        distortion=st.sampled_from([0, 1]),
        right_path=st.sampled_from([None, "laptop"]),
        limiter=st.sampled_from([0, 2]),
        rattle=st.sampled_from([0, 1]),
        movement=st.sampled_from([0, 1]),
        mic_denoiser=st.sampled_from([0, 1]),
        agc=st.booleans(),
        gate=st.booleans(),
        compressor=st.sampled_from([0, 2]),
        right_multiple=st.sampled_from([None, -1, 0]),
        second_path=st.sampled_from([None, "laptop"]),
        lost_share=st.sampled_from([0, 0.2, 1]),
        far_codec=st.sampled_from([None, "gsm"]),
        mic_codec=st.sampled_from([None, "opus", "mulaw"]),
        mic_canceller_db=st.sampled_from([0, 30]),
    )
)
def test_a_call_is_repeatable_and_the_sum_of_its_parts(scene):
    call = simulate(scene)
    assert len(call.mic) == len(call.far) == scene.frames
    np.testing.assert_allclose(call.mic, call.echo + call.near + call.noise, atol=1e-5)
    np.testing.assert_array_equal(call.mic, simulate(scene).mic)


@pytest.mark.parametrize("fault", ["limiter", "compressor", "rattle", "movement", "mic_denoiser"])
def test_more_of_a_fault_takes_the_echo_further_from_a_linear_one(fault):
    plain, mild, strong = (make_call(seconds=4, **{fault: amount}).echo for amount in (0, 0.5, 2))
    assert 0 < ratio_db(plain, strong - plain) < ratio_db(plain, mild - plain) - 2 < 40


def test_arrays_serve_as_sources_and_are_described_in_the_session(tmp_path):
    far, path = np.sin(np.arange(999) ** 2), np.array([0, 0, 2.0])
    call = make_call(seconds=1, far=far, path=path, delay_ms=0, erl_db=0, right_path=path, right=far, right_db=-6)
    np.testing.assert_allclose(call.echo[2:], call.far[:-2].sum(axis=1), atol=1e-6)
    assert ratio_db(*call.far.T) == pytest.approx(6, abs=0.01)
    call.save(tmp_path)
    assert open_session(tmp_path).scene["far"] == "999 samples"


EVERY_FAULT = {
    "far_pauses": ((1, 2),), "talk": ((0.5, 2.5),), "noise": "ar1", "distortion": 1, "limiter": 2, "compressor": 2,
    "rattle": 1, "movement": 1, "volume": ((2, -9), (1, 3)), "path_change": PathChange(1, "laptop", 1),
    "right_path": "laptop", "right": np.sin(np.arange(999) ** 2), "jumps": ((1, 50), (2, -80)), "drift_ppm": 120,
    "speaker_off": ((2, 2.5),), "returned_db": -10, "second_path": "laptop", "lost_share": 0.1, "far_codec": "mulaw",
    "mic_codec": "mulaw", "mic_canceller_db": 10, "mic_denoiser": 1, "agc": True, "gate": True, "mic_gain_db": 30,
    "far_cuts": ((0, 1), (0.5, 1.7)), "mic_cuts": ((1, 1.5),),
}  # fmt: skip


def test_a_call_on_tape_is_the_same_as_one_in_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(tape, "PIECE_FRAMES", 5003)
    scene = Scene(seconds=3, **EVERY_FAULT)
    TapedCall(scene, tmp_path / "tape").save(tmp_path / "tape")
    simulate(scene).save(tmp_path / "memory")
    taped, held = (open_session(tmp_path / name).tracks for name in ("tape", "memory"))
    for name, track in held.items():
        np.testing.assert_allclose(taped[name].read(), track.read(), atol=1e-4, err_msg=name)
    assert sorted(one.name for one in tmp_path.iterdir()) == ["memory", "tape"]


def test_a_call_on_tape_never_holds_a_whole_part(tmp_path, monkeypatch):
    monkeypatch.setattr(tape, "PIECE_FRAMES", 1 << 14)
    scene = Scene(path="laptop", seconds=100)
    tracemalloc.start()
    TapedCall(scene, tmp_path)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 4 * scene.frames


def test_the_default_call():
    call = simulate(Scene())
    assert len(call.mic) == 20 * 16000
    assert ratio_db(call.echo, call.noise) == pytest.approx(50, abs=0.1)
    assert np.mean(call.near != 0) == pytest.approx(0.25, abs=0.02)
    np.testing.assert_allclose(call.echo[640:9000], np.convolve(call.far[:8360], call.path)[:8360], atol=1e-5)
    assert not np.array_equal(call.far, simulate(Scene(seed=1)).far)


def test_a_g168_path_has_the_standards_taps_and_the_loss_asked_for():
    call = make_call(path="g168-d2", erl_db=20)
    assert (call.rate, len(call.path)) == (8000, 64)
    np.testing.assert_allclose(call.path[6:8], 0.1 * 1.39e-5 * np.array([46150, 34480]), rtol=1e-6)
    gains = [abs(np.fft.rfft(echo_path("g168-d5", rate), rate)[1000]) for rate in (8000, 48000)]
    assert gains[1] == pytest.approx(gains[0], rel=0.02)


def test_the_composite_source_inverts_after_350_ms():
    far = make_call(far="css", rate=44100).far
    np.testing.assert_allclose(far[:15435], -far[15435:30870], atol=1e-6)
    assert abs(far[11000:15400]).max() < 1e-6


def test_the_delay_follows_jumps_drops_and_drift():
    call = make_call(far="white", delay_ms=100, jumps=((2, 50),), drop_every_s=5)
    assert [lag_at(call, time_s) for time_s in (1, 3, 6)] == [1600, 2400, 2240]
    assert lag_at(make_call(far="white", drift_ppm=200), 5) == pytest.approx(640 + 16, abs=1)


def test_the_path_and_the_volume_change_when_told():
    office, laptop = (make_call(path=name).echo for name in ("office", "laptop"))
    faded = make_call(path_change=PathChange(2, "laptop", 2), delay_ms=40).echo
    np.testing.assert_allclose(faded[:32000], office[:32000], atol=1e-6)
    assert faded[48640] == pytest.approx((office[48640] + laptop[48640]) / 2, abs=1e-6)
    np.testing.assert_allclose(faded[65000:], laptop[65000:], atol=1e-6)
    assert ratio_db(make_call(volume=((3, -9),)).echo, office, 16000, 4) == pytest.approx(-9, abs=0.01)


def test_the_mics_own_processing():
    plain = make_call(far_pauses=((4, 6),), volume=((6, 12),), noise_db=-35)
    gated, levelled = (simulate(Scene(**{**vars(plain.scene), name: True})) for name in ("gate", "agc"))
    assert ratio_db(gated.mic, plain.mic, 16000, 5, 6) < -30
    assert ratio_db(levelled.mic, plain.mic, 16000, 7) < ratio_db(levelled.mic, plain.mic, 16000, 1, 4) - 4


def test_the_users_own_files_at_any_rate(tmp_path):
    sf.write(tmp_path / "path.wav", np.eye(1, 480, 240)[0], 48000)
    sf.write(tmp_path / "far.flac", np.sin(2 * np.pi * 500 * np.arange(44100) / 44100) / 2, 44100)
    call = make_call(path=tmp_path / "path.wav", far=str(tmp_path / "far.flac"))
    assert abs(call.path).argmax() == 80
    assert abs(np.fft.rfft(call.far, 16000)).argmax() == 500


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"seconds": 1e9}, "seconds is 1e"),
        ({"rate": 1}, "1 Hz"),
        ({"erl_db": np.nan}, "erl_db is nan"),
        ({"talk": ((5, 2),)}, "an end in talk"),
        ({"jumps": ((99, 2),)}, "a time in jumps"),
        ({"lost_share": 20}, "lost_share is 20"),
        ({"packet_ms": 0}, "packet_ms is 0"),
        ({"second_off": ((5, 2),)}, "an end in second_off"),
        ({"far_codec": "mp3"}, "far_codec is 'mp3'"),
        ({"concealment": None}, "concealment is None"),
        ({"path": "ofice"}, "ofice is neither"),
        ({"far": "gone.wav"}, "gone.wav"),
    ],
)
def test_bad_settings_are_refused_by_name(settings, cause):
    with pytest.raises(EchoCancelError, match=cause):
        make_call(**settings)


def test_a_cut_takes_time_out_of_one_recording():
    whole, cut = (simulate(Scene(seconds=4, **cuts)) for cuts in ({}, {"far_cuts": ((1, 2),), "mic_cuts": ((0, 3),)}))
    np.testing.assert_array_equal(cut.far, np.r_[whole.far[:16000], whole.far[32000:], np.zeros(16000)])
    np.testing.assert_array_equal(cut.mic, np.r_[whole.mic[48000:], np.zeros(48000)])


@pytest.mark.parametrize("plays", [True, False])
def test_a_returned_voice_is_in_the_far_end_and_echoes_only_if_it_is_played(plays):
    plain = simulate(Scene(seconds=4))
    call = simulate(Scene(seconds=4, returned_db=-20, returned_ms=100, returned_path=None, returned_plays=plays))
    np.testing.assert_allclose((call.far - plain.far)[1600:], 0.1 * call.near[:-1600], rtol=0.02, atol=1e-6)
    assert np.array_equal(call.echo, plain.echo) != plays
