"""`NAME:printed`: the papers' algorithms with none of our guards, at any level."""

from dataclasses import replace

import equations
import numpy as np
import pytest
from helpers import erle_db, make_call, stream

from echocancel import EchoCancelError, filters
from echocancel.filters.names import sample_filter

LINE = make_call(path="g168-d2", delay_ms=2, seconds=3, far="ar1")


def test_a_scaled_filter_is_the_textbook_one_from_its_last_start():
    far, noise = np.random.default_rng(0).uniform(-1, 1, (2, 300)) * 1e-3
    far[:50], far[50], far[100] = 0, 1e-3, 0.02  # silence, a first scale, and a sample far beyond it
    mic = np.where(np.arange(300) < 100, noise, np.convolve(far, [0.5, -0.2])[:300])
    errors, gain = filters.Rls(4, 20, delta=2, scaled=True).process(mic, far), 4 / (1.5 * 0.02)
    np.testing.assert_allclose(errors[:50], mic[:50], rtol=1e-6)
    expected = equations.rls(gain * mic[100:], gain * far[100:], 4, 20, 2) / gain
    np.testing.assert_allclose(errors[100:], expected, atol=1e-7)


@pytest.mark.parametrize(("name", "least_db"), [("rls-tot", 40), ("rls-nkp", 40), ("rls", 40), ("tlms", 10)])
def test_the_level_does_not_matter(name, least_db):
    filter = sample_filter(f"{name}:printed", 8000)
    quiet, loud = (replace(filter).process(gain * LINE.mic, gain * LINE.far) / gain for gain in (2**-12, 2**8))
    np.testing.assert_array_equal(quiet, loud)
    assert erle_db(LINE, quiet, 2) > least_db


@pytest.mark.parametrize("far_dbfs", [-55, -20])
def test_printed_rls_tot_cancels_speech_in_the_pipeline(far_dbfs):
    call = make_call(path="g168-d2", seconds=8, far_dbfs=far_dbfs)
    assert erle_db(call, stream(call.mic, call.far, 8000, filter="rls-tot:printed", suppress=False), 5) > 35


def test_a_filter_that_blows_up_leaves_the_pipeline_finite():
    wild = "tlms:printed,taps=64,normalised=false,taps_step=100"
    assert not np.isfinite(sample_filter(wild, 8000).process(LINE.mic, LINE.far)).all()
    assert abs(stream(LINE.mic, LINE.far, 8000, filter=wild, suppress=False)).max() < 1


def test_other_settings_go_on_top_of_the_printed_ones():
    chosen = sample_filter("rls-tot:rank=2,printed", 8000)
    assert (chosen.rank, chosen.start, chosen.variable, chosen.memory_2) == (2, "printed", None, 45)
    with pytest.raises(EchoCancelError, match="apa has no printed form"):
        sample_filter("apa:printed", 8000)
