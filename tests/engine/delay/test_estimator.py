"""The delay estimator's kernels against plain NumPy statements of their maths."""

import numba
import numpy as np
import pytest
from helpers import as_field, compiled, from_field, gaussian
from numpy.testing import assert_allclose

from echocancel.compiled.lanes import WIDTH
from echocancel.compiled.records import new_records, zeros
from echocancel.dsp import stft
from echocancel.engine.delay import correlator, envelope, estimator, feedback, history, weights
from echocancel.engine.delay.estimate import CHANCE_SCORE, SEARCH_LAGS, DelayEstimate, Evidence, pick_peak
from echocancel.engine.delay.history import FAR_HOPS, FIRST_BAND, MIC_HOPS, TILES

BANDS = TILES * WIDTH


def tiled(spectra):
    return as_field(spectra.reshape(*spectra.shape[:-1], TILES, WIDTH))


def untiled(field):
    return from_field(field).reshape(*field.shape[:-3], BANDS)


def whitened(spectra, floor):
    mean = 0
    for frame in spectra:
        power = abs(frame) ** 2
        cap = history.MAX_MEAN_OVER_TILE * power.reshape(TILES, WIDTH).sum(axis=1).repeat(WIDTH)
        mean = np.minimum(mean + history.MEAN_POWER_RATE * (power - mean), cap)
        yield frame / np.sqrt(power + floor * mean)


def test_the_history_holds_whitened_frames_with_the_newest_first():
    state, frames, spectra = new_records(history.History)[0], stft.new_frames(40), gaussian(FAR_HOPS + 30, 2, 80)
    spectra[-50] *= 1e4  # a bang, which the mean must forget
    for frame in spectra:
        frames.spectra[[stft.MIC, stft.FAR_NOW], :80] = frame
        compiled(history.store)(state, frames)
    mic, far = spectra[..., FIRST_BAND : FIRST_BAND + BANDS].transpose(1, 0, 2)
    mic, far = (np.array(list(whitened(*x)))[::-1] for x in ((mic, history.MIC_FLOOR), (far, history.FAR_FLOOR)))
    ages = state.far.newest + np.arange(FAR_HOPS)
    assert_allclose(untiled(state.mic)[ages[:MIC_HOPS] % MIC_HOPS], mic[:MIC_HOPS], atol=2e-3)
    assert_allclose(untiled(state.far.frames)[ages % FAR_HOPS], far[:FAR_HOPS], atol=2e-3)
    assert_allclose(state.far.energy[ages % FAR_HOPS], np.mean(abs(far[:FAR_HOPS]) ** 2, axis=1), atol=2e-3)


def test_the_correlator_scores_each_lag_against_chance():
    state, past, scores = new_records(correlator.Correlator)[0], new_records(history.Past)[0], zeros(SEARCH_LAGS)
    far, memory, min_chance, unit = gaussian(FAR_HOPS, BANDS) * np.linspace(0.2, 1, BANDS), 0.9, 0.3, 1.2
    far[:, 5] = 1  # a steady tone
    past.frames[:], past.energy[:] = tiled(far), np.mean(abs(far) ** 2, axis=1)
    cross = chance = band_weight = 0
    for step, noise in enumerate(gaussian(12, BANDS, seed=1)):
        past.newest = (20 - 4 * step) % FAR_HOPS
        delayed = np.roll(far, -past.newest, axis=0)[:SEARCH_LAGS]
        mic = delayed[37] + 0.3 * noise
        compiled(correlator.correlate)(state, tiled(mic), past, memory, min_chance, unit, scores)
        cross = memory * cross + mic * delayed.conj()
        chance = memory**2 * chance + np.mean(abs(mic) ** 2) * np.mean(abs(delayed) ** 2, axis=1)
        floor = correlator.RELATIVE_CHANCE_FLOOR * chance.mean() + min_chance
        assert_allclose(untiled(state.cross), cross, atol=1e-4)
        assert_allclose(scores, np.mean(abs(cross) ** 2 * band_weight, axis=1) / (unit * (chance + floor)), rtol=1e-3)
        band_share = np.maximum(np.sum(abs(cross) ** 2, axis=0) / chance.sum(), correlator.MIN_BAND_SUM)
        band_weight = 1 / (band_share + correlator.BAND_WEIGHT_FLOOR)
    assert scores.argmax() == 37
    assert np.sort(scores)[-2] < 1 < scores[37]
    compiled(correlator.reset)(state)
    assert (state.cross.any(), state.chance.any()) == (False, False)


def envelope_changes(powers):
    mean = 0
    for logs in np.log2(powers):
        mean += envelope.MEAN_RATE * (logs - mean)
        changes = (logs - mean).clip(-envelope.MAX_CHANGE, envelope.MAX_CHANGE)
        yield changes - envelope.COMMON_SHARE * changes.mean()


def test_the_envelopes_are_correlated_in_standard_deviations():
    state, scores, steps, memory = new_records(envelope.Envelopes)[0], zeros(SEARCH_LAGS), envelope.STEPS + 20, 0.95
    far, other = np.exp(2 * gaussian(2, steps, BANDS).real)
    mic = np.roll(far, 11, axis=0) * other
    for both in np.stack([mic, far], axis=1).reshape(-1, 2, TILES, WIDTH).astype("f4"):
        compiled(envelope.store)(state, *both)
        compiled(envelope.correlate)(state, memory, scores)
    mic, far = (np.array(list(envelope_changes(x)))[::-1] for x in (mic, far))
    wanted = []
    for lag in range(envelope.STEPS):
        recent, keep = mic[: steps - lag], memory ** np.arange(steps - lag)
        summed = keep @ np.sum(recent * far[lag:], axis=1)
        variance = keep**2 @ (np.mean(recent**2, axis=1) * np.sum(far[lag:] ** 2, axis=1))
        wanted.append(max(summed, 0) / np.sqrt(variance + envelope.MIN_VARIANCE) / envelope.CLEAR_DEVIATIONS)
    assert_allclose(scores, np.repeat(wanted, envelope.STEP_HOPS), atol=0.01)  # the kernel's log2 is rough
    assert scores.argmax() == 11 * envelope.STEP_HOPS
    assert scores.max() > 1


@pytest.mark.parametrize("echo_hops", [12, 60, MIC_HOPS])
def test_the_onset_is_where_the_cumulative_fit_peaks(echo_hops):
    past, far, cross, lag = new_records(history.History)[0], gaussian(FAR_HOPS, BANDS), gaussian(BANDS, seed=1), 70
    echo = cross * far[lag : lag + MIC_HOPS]
    mic = gaussian(MIC_HOPS, BANDS, seed=2) + 0.5 * echo * (np.arange(MIC_HOPS) < echo_hops)[:, None]
    past.far.newest = newest = FAR_HOPS - 9
    past.far.frames[:], past.mic[:] = (tiled(np.roll(x, newest, axis=0)) for x in (far, mic))
    fit, expected = (np.cumsum(np.sum(x * echo.conj(), axis=1).real) for x in (mic, echo))
    first = 2 * estimator.STRIDE_HOPS
    gain = fit - estimator.ONSET_FIT_SHARE * fit[first] / expected[first] * expected
    found = compiled(estimator.find_onset)(past, tiled(cross), lag)
    assert found == first + gain[first:].argmax()
    assert found == pytest.approx(echo_hops, abs=3)


@numba.njit
def _watch(state, frames, spectra, is_paused):
    for frame in spectra:
        frames.spectra[stft.MIC, :80], frames.spectra[stft.FAR_NOW, :80] = frame[0], frame[1]
        frames.spectra[stft.SPARE, :80] = frame[2]
        estimator.update(state[0], frames, stft.SPARE, False, is_paused)


def watch(left_share, is_paused=False):
    """The mic has echoes at lags 10 and 50, and the filter has left that share of the second."""
    state, far = new_records(estimator.Estimator), gaussian(300, 80)
    first, second = np.roll(far, 10, axis=0), 0.3 * np.roll(far, 50, axis=0)
    state[0].hint_lag = -1
    _watch(state, stft.new_frames(40), np.stack([first + second, far, left_share * second], 1).astype("c8"), is_paused)
    return state[0]


def test_the_long_memory_watches_the_mic_and_the_others_what_the_filter_leaves():
    estimate = watch(1).estimate
    assert (estimate.long.peak_lag, estimate.short.peak_lag, estimate.envelope.peak_lag) == (10, 50, 50)
    assert min(estimate.long.peak_repeats, estimate.short.peak_repeats) > 10


def test_the_short_memory_rests_while_next_to_nothing_is_left_and_all_rest_while_paused():
    resting, paused = watch(1e-3), watch(1, is_paused=True)
    assert resting.long.cross.any()
    assert not any(x.any() for x in (resting.short.cross, resting.estimate.short.scores, paused.long.cross))
    assert paused.history.far.frames.any()


def test_a_shifted_far_end_drops_its_history_and_the_evidence():
    state = watch(1)
    estimator.forget_far_end(state)
    sums = state.history.far.frames, state.long.cross, state.short.chance, state.envelopes.far, state.envelopes.sums
    assert not any(field.any() for field in sums)
    assert state.estimate.long.peak_repeats == state.estimate.short.peak_repeats == 0
    assert state.history.mic.any()


def pick(evidence, peaks):
    evidence.scores[:] = 0
    evidence.scores[list(peaks)] = list(peaks.values())
    compiled(pick_peak)(evidence)
    return evidence.peak_lag, evidence.peak_repeats


@pytest.mark.parametrize(("peaks", "lag"), [({20: 9, 70: 10}, 20), ({20: 8, 70: 10}, 70), ({20: 9, 21: 10}, 21)])
def test_the_earliest_of_the_highest_peaks_is_the_echo(peaks, lag):
    assert pick(new_records(Evidence)[0], peaks) == (lag, 1)


def test_only_clear_peaks_in_one_place_count_as_repeats():
    evidence = new_records(Evidence)[0]
    peaks = {20: 2}, {20: 2}, {22: 2}, {25: 2}, {25: 0.99}
    assert [pick(evidence, peak)[1] for peak in peaks] == [1, 2, 3, 1, 0]


@pytest.mark.parametrize("highest", [0.5, 0.72, 1.5])
@pytest.mark.parametrize(("expected_lag", "span_hops"), [(-1, 6), (2, 6), (200, 0)])
def test_a_lag_weighs_by_its_score_over_chance_and_by_being_expected(highest, expected_lag, span_hops):
    estimate, found = new_records(DelayEstimate)[0], zeros(SEARCH_LAGS)
    scores = highest * np.random.default_rng(0).random((2, SEARCH_LAGS))
    estimate.short.scores[:], estimate.envelope.scores[:] = scores
    compiled(weights.weigh_lags)(estimate, expected_lag, span_hops, found)
    is_expected = (abs(np.arange(SEARCH_LAGS) - expected_lag) <= span_hops) & (expected_lag >= 0)
    prior = np.where(is_expected, weights.EXPECTED_LAG_WEIGHT, weights.ANY_LAG_WEIGHT)
    wanted = (scores.max(axis=0) - CHANCE_SCORE).clip(0) ** 2 + prior
    wanted[wanted <= weights.MIN_SHARE * wanted.max()] = 0
    assert_allclose(found, wanted / wanted.sum(), rtol=1e-4)


@pytest.mark.parametrize("hint_lag", [-1, 0, 100, SEARCH_LAGS - 1])
def test_a_hint_raises_only_the_scores_near_it(hint_lag):
    scores = np.ones(SEARCH_LAGS, "f4")
    compiled(weights.favour_hint)(scores, hint_lag)
    is_near = (abs(np.arange(SEARCH_LAGS) - hint_lag) <= weights.HINT_SPAN_HOPS) & (hint_lag >= 0)
    assert_allclose(scores, np.where(is_near, weights.HINT_SCORE_BOOST, 1))


@pytest.mark.parametrize(
    "cross", [np.eye(BANDS)[20] + 0j, np.exp(1j * np.arange(BANDS)), 30 * gaussian(BANDS)], ids=["one", "all", "some"]
)
def test_the_band_count_is_the_participation_ratio(cross):
    wanted = np.sum(abs(cross) ** 2) ** 2 / np.sum(abs(cross) ** 4)
    assert compiled(feedback.band_count)(tiled(cross)) == pytest.approx(wanted, rel=1e-4)
