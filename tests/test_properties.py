"""What holds for every filter, on any input. CI also runs these with bounds checks on."""

import os
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from inspect import isabstract

import numpy as np
import pytest
from helpers import make_call
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays, scalar_dtypes

from echocancel import EchoCancelError, EchoCanceller, filters
from echocancel.compiled.jit import entry_point
from echocancel.compiled.records import zeros
from echocancel.dsp import stft
from echocancel.filters.names import NAMES
from echocancel.limits import MAX_DELAY_MS

STANDALONE = [kind() for name in filters.__all__[:-1] if not isabstract(kind := getattr(filters, name))]
SMALL = {"rls": "rls:taps=64", "plain-tlms": "plain-tlms:taps=64", "spline": "spline:taps=64"}
FINITE = st.floats(width=32, allow_nan=False, allow_infinity=False) | st.floats(-1, 1, width=32)
STRETCH = st.builds(lambda start, length: (start / 10, (start + length) / 10), st.integers(0, 35), st.integers(1, 15))


@st.composite
def signals(draw, channels, frames=3000):
    """Steps of any size, held for any time, and often repeating."""
    steps = np.repeat(draw(arrays(np.float32, (30, channels), elements=FINITE)), draw(st.integers(1, 100)), axis=0)
    return np.resize(steps, (frames, channels))


def check_contract(filter, mic, far, cut):
    filter.reset()
    whole = filter.process(mic, far)
    assert np.isfinite(whole).all()
    filter.reset()
    parts = [filter.process(mic[part], far[part]) for part in (slice(cut), slice(cut, None))]
    np.testing.assert_array_equal(np.concatenate(parts), whole)


@pytest.mark.parametrize("filter", STANDALONE, ids=lambda filter: type(filter).__name__)
@given(both=signals(2), cut=st.integers(0, 3000))
def test_a_standalone_filter_stays_finite_however_its_input_is_cut_and_resets(filter, both, cut):
    check_contract(replace(filter), *both.T, cut)


@pytest.mark.parametrize("name", NAMES)
@given(
    three=signals(3, 6000),
    cut=st.integers(0, 6000),
    rate=st.sampled_from([8000, 11025, 16000, 44100, 48000]),
    options=st.sampled_from([{}, {"suppress": False}, {"denoise": True}]),
    far_channels=st.integers(1, 2),
)
def test_so_does_the_pipeline(name, three, cut, rate, options, far_channels):
    canceller = EchoCanceller(rate, SMALL.get(name, name), far_channels=far_channels, **options)
    check_contract(canceller, three[:, 0], three[:, 1 : 1 + far_channels], cut)


@pytest.mark.parametrize("name", ["subband", "tlms"])
@pytest.mark.parametrize("rate", [8000, 11025, 40000, 44100, 192000])
def test_a_call_with_every_event_stays_finite(name, rate):
    events = {"jumps": ((2, 700),), "drift_ppm": 900, "far_pauses": ((4, 6),), "mic_gain_db": 24, "delay_ms": 300}
    call = make_call(rate=rate, seconds=7, right_path="laptop", right_db=-20, **events)
    assert np.isfinite(call.run(filter=name)).all()


@pytest.mark.parametrize("name", ["subband", "tlms"])
@settings(max_examples=8)
@given(
    seed=st.integers(0, 99),
    rate=st.sampled_from([8000, 11025, 16000]),
    delays_ms=st.tuples(st.integers(0, 600), st.integers(0, 2100)),
    mutes=st.tuples(STRETCH, STRETCH, STRETCH),
    hint_ms=st.none() | st.floats(0, MAX_DELAY_MS),
    cuts=st.lists(st.integers(0, 32000), min_size=1, max_size=30),
)
def test_mutes_second_echoes_and_hints_keep_the_contract(name, seed, rate, delays_ms, mutes, hint_ms, cuts):
    echoes = {"delay_ms": delays_ms[0], "second_path": "laptop", "second_delay_ms": delays_ms[1]}
    call = make_call(seconds=4, seed=seed, rate=rate, speaker_off=mutes[:1], second_off=mutes[1:2], **echoes)
    mic = call.mic.copy()
    mic[slice(*map(call.scene.frame, mutes[2]))] = 0
    whole, in_parts = (EchoCanceller(rate, name, delay_hint_ms=hint_ms) for _ in range(2))
    out = whole.process(mic, call.far)
    assert np.isfinite(out).all()
    blocks = zip(np.split(mic, sorted(cuts)), np.split(call.far, sorted(cuts)), strict=True)
    np.testing.assert_array_equal(np.concatenate([in_parts.process(*block) for block in blocks]), out)
    assert in_parts.stats == whole.stats


@given(arrays(scalar_dtypes(), array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=20)), st.booleans())
@pytest.mark.filterwarnings("ignore:.* encountered in cast")
def test_any_array_works_as_its_plain_copy_does_or_is_refused_by_name(mic, is_reversed):
    mic = mic[::-1] if is_reversed and mic.ndim else mic.T
    canceller, far = EchoCanceller(8000, "nlms", suppress=False), np.zeros(mic.shape[:1], np.float32)
    try:
        out = canceller.process(mic, far)
    except EchoCancelError as error:
        assert str(error).startswith("mic ")  # noqa: PT017
    else:
        assert (out.shape, out.dtype) == (mic.shape, mic.dtype)
        np.testing.assert_array_equal(out, EchoCanceller(8000, "nlms", suppress=False).process(mic.copy(), far))


def test_cancellers_on_threads_share_nothing():
    calls = [make_call(seconds=4, seed=seed, rate=(16000, 48000)[seed % 2]) for seed in range(6)]
    with ThreadPoolExecutor(6) as pool:
        together = list(pool.map(lambda call: call.run(), calls))
    for call, out in zip(calls, together, strict=True):
        np.testing.assert_array_equal(out, call.run())


def test_a_canceller_takes_under_6_mb():
    EchoCanceller(16000)
    tracemalloc.start()
    canceller = EchoCanceller(16000)
    size, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert canceller.state.control.nbytes < size < 6e6


@pytest.mark.skipif(not os.environ.get("NUMBA_BOUNDSCHECK"), reason="needs NUMBA_BOUNDSCHECK=1")
def test_bounds_checks_cover_the_last_lane():
    frames = stft.new_frames(40)
    frames = frames._replace(twiddles=zeros((1, 79), np.complex64))
    with pytest.raises(IndexError):
        entry_point(stft.invert, frames, 0)(frames, 0)
