"""The meters of ERLE and of leaks, as plain Python."""

import numpy as np
import pytest
from helpers import gaussian

from echocancel.compiled.records import new_records
from echocancel.engine.reports import DelayReport, FilterReport
from echocancel.engine.suppress import erle


@pytest.fixture
def meter():
    return new_records(erle.ErleMeter)[0]


def watch(meter, hops, mic=1.0, out=0.5, noise=1e-4, output_has_echo=True):
    delay = new_records(DelayReport)[0]
    delay.output_has_echo = output_has_echo
    for _ in range(hops):
        erle.watch_leaks(meter, mic, out, noise, delay)
    return meter.leak_hops > 0


def count(meter, mic, out, presence=0, error_share=0.1, has_echo=True):
    delay, filter = new_records(DelayReport)[0], new_records(FilterReport)[0]
    delay.has_echo, filter.mic_power, filter.error_power = has_echo, mic, error_share * mic
    erle.update_erle(meter, mic, out, presence, delay, filter)
    return erle.reading_db(meter)


@pytest.mark.parametrize("margin", [0.9, 1.1])
@pytest.mark.parametrize(("name", "share"), [("mic", erle.LEAK_OVER_MIC), ("noise", erle.LEAK_OVER_NOISE)])
def test_a_leak_is_over_its_share_of_the_mic_and_of_the_noise(meter, name, share, margin):
    assert watch(meter, 200, **{name: 0.5 / (share * margin)}) == (margin > 1)


def test_a_voice_that_passes_is_no_leak(meter):
    assert not watch(meter, 200, output_has_echo=False)


def test_a_leak_is_held_over_a_gap(meter):
    assert watch(meter, 50)
    assert watch(meter, erle.LEAK_HOLD_HOPS - 1, output_has_echo=False)
    assert not watch(meter, 1, output_has_echo=False)


def test_the_erle_is_a_ratio_of_decaying_energies_in_single_talk(meter):
    random, (mic, out) = np.random.default_rng(0), np.exp(2 * gaussian(2, 900).real) * [[100], [1]]
    presence, shares = random.integers(0, 2, 900) / 2, 2 * erle.MAX_ERROR_OVER_MIC * random.random(900)
    assert erle.reading_db(meter) is None
    readings = [count(meter, *hop) for hop in zip(mic, out, presence, shares, strict=True)]
    counts = (presence == 0) & (shares < erle.MAX_ERROR_OVER_MIC)
    decay = erle.ENERGY_DECAY ** np.arange(counts.sum())[::-1]
    assert readings[-1] == pytest.approx(10 * np.log10((decay @ mic[counts]) / (decay @ out[counts])))


def test_a_leak_counts_although_it_looks_like_a_voice_but_its_hold_does_not(meter):
    watch(meter, 50)
    assert count(meter, 1, 0.1, presence=1, error_share=1) == pytest.approx(10)
    watch(meter, 1, output_has_echo=False)
    assert count(meter, 1, 1, presence=1, error_share=1) == pytest.approx(10)


def test_the_erle_goes_with_its_echo(meter):
    assert count(meter, 1, 1e-4) == pytest.approx(40)
    assert count(meter, 1, 1, has_echo=False) is None
    assert count(meter, 1, 0.1) == pytest.approx(10)
