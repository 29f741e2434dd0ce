"""The delay estimator: watch every delay from 0 to 2 s, in three ways.

In: the spectra of the mic, of what the filter leaves of it, and of the far end as it is played. Out: the three kinds of
`Evidence` in a `DelayEstimate`.

The short memory and the envelopes look at what the filter leaves, so they show a second echo as plainly as a first.
They rest while it leaves next to nothing.
"""

from typing import Annotated

from ...compiled.jit import TINY, kernel
from ...compiled.lanes import complex_field, get, inner, power, put, read, real_field, spread, total
from ...compiled.records import Record
from ...dsp.stft import FAR_NOW, HOPS_PER_S, Frames
from ...samples import Floats
from . import correlator, envelope, history
from .correlator import Correlator, correlate, mean_power
from .envelope import Envelopes
from .estimate import SUSPECT_SCORE, DelayEstimate, clear, peak_score, pick_peak
from .history import MIC_FLOOR, MIC_HOPS, TILES, History, band_of, frame_at, mic_at, whiten
from .weights import favour_hint

STRIDE_S = 0.02  # between estimates: frames overlap, so skipping some loses little
# While the filter has the echo, these strides save work.
SETTLED_SHORT_STRIDE_S, SETTLED_LONG_STRIDE_S = 0.04, 0.16

# Memories are for each stride. Longer finds fainter echoes, and follows a change later.
LONG_MEMORY, SHORT_MEMORY, ENVELOPE_MEMORY = 0.975, 0.87, 0.96  # about 0.8 s, 0.15 s and 0.5 s
LONG_MIN_CHANCE, SHORT_MIN_CHANCE = 0.3, 0.06  # in products of two whitened frames' energies
# Eq. (2) of the correlator that counts as a score of 1. Unrelated sounds reach the short one about once in ten minutes.
LONG_CLEAR_RATIO, SHORT_CLEAR_RATIO = 1.2, 1.18

SILENT_ENERGY = 1e-6  # of a whitened frame, whose most is 1; below it there is nothing to correlate
UNEXPLAINED_ENERGY = 0.2  # the same of what the filter leaves; below it, that is over 30 dB under the mic's level
ONSET_FIT_SHARE = 0.25  # of the best fit, below which a frame is taken to be from before the echo began

STRIDE_HOPS = round(STRIDE_S * HOPS_PER_S)
SETTLED_SHORT_STRIDE_HOPS = round(SETTLED_SHORT_STRIDE_S * HOPS_PER_S)
SETTLED_LONG_STRIDE_HOPS = round(SETTLED_LONG_STRIDE_S * HOPS_PER_S)


class Estimator(Record):
    history: History
    long: Correlator
    short: Correlator
    envelopes: Envelopes
    estimate: DelayEstimate
    error: Annotated[Floats, complex_field(TILES)]  # scratch: whitened
    error_powers: Annotated[Floats, real_field(TILES)]  # scratch
    far_powers: Annotated[Floats, real_field(TILES)]  # scratch
    hint_lag: int  # below zero if there is no hint
    has_looked: bool  # at the error, on this hop
    since_short_hops: int  # since the short memory last took in a frame


@kernel
def update(estimator: Estimator, frames: Frames, error_row: int, is_settled: bool, is_paused: bool) -> None:
    """Take in a hop, and renew the evidence that is due. The long and the short memory take different hops."""
    past, estimate = estimator.history, estimator.estimate
    estimate.long.is_new = estimate.short.is_new = estimate.envelope.is_new = estimate.match.is_new = False
    estimator.has_looked = False
    history.store(past, frames)
    estimator.since_short_hops += 1
    if past.far.newest % envelope.STEP_HOPS == 0:
        take_error(estimator, frames, error_row)
    if is_paused:
        return
    long_hops = SETTLED_LONG_STRIDE_HOPS if is_settled else STRIDE_HOPS
    mic = past.mic[past.far.newest % MIC_HOPS]
    if past.far.newest % long_hops == STRIDE_HOPS // 2 and mean_power(mic) > SILENT_ENERGY:
        memory = LONG_MEMORY ** (long_hops // STRIDE_HOPS)
        correlate(estimator.long, mic, past.far, memory, LONG_MIN_CHANCE, LONG_CLEAR_RATIO, estimate.long.scores)
        pick_peak(estimate.long)
    is_calm = is_settled and peak_score(estimate.short) < SUSPECT_SCORE
    if past.far.newest % (SETTLED_SHORT_STRIDE_HOPS if is_calm else STRIDE_HOPS) == 0:
        estimator.has_looked = True
        watch_error(estimator)


@kernel
def take_error(estimator: Estimator, frames: Frames, error_row: int) -> None:
    """The error's floors are the mic's, so that what is well cancelled counts for little."""
    past = estimator.history
    for tile in range(TILES):
        error, far = read(frames.spectra, error_row, band_of(tile)), read(frames.spectra, FAR_NOW, band_of(tile))
        put(estimator.error, whiten(error, MIC_FLOOR * get(past.mean_mic_power, tile)), tile)
        put(estimator.error_powers, envelope.floored(power(error), get(past.mean_mic_power, tile)), tile)
        put(estimator.far_powers, envelope.floored(power(far), get(past.far.mean_power, tile)), tile)
    envelope.store(estimator.envelopes, estimator.error_powers, estimator.far_powers)


@kernel
def watch_error(estimator: Estimator) -> None:
    estimate, strides = estimator.estimate, estimator.since_short_hops / STRIDE_HOPS
    if mean_power(estimator.error) < UNEXPLAINED_ENERGY:
        clear(estimate.short)
        clear(estimate.envelope)
        return
    estimator.since_short_hops, memory, scores = 0, SHORT_MEMORY**strides + TINY**0.25, estimate.short.scores
    correlate(
        estimator.short, estimator.error, estimator.history.far, memory, SHORT_MIN_CHANCE, SHORT_CLEAR_RATIO, scores
    )
    envelope.correlate(estimator.envelopes, ENVELOPE_MEMORY**strides + TINY**0.25, estimate.envelope.scores)
    favour_hint(scores, estimator.hint_lag)
    pick_peak(estimate.short)
    pick_peak(estimate.envelope)
    if estimate.short.peak_repeats:
        lag = estimate.short.peak_lag
        estimate.onset_hops = find_onset(estimator.history, estimator.short.cross[lag], lag)


@kernel
def find_onset(past: History, cross: Floats, lag: int) -> int:
    """For how many hops the mic has held the echo with that cross-spectrum. This is a cumulative sum test (Page, 1954).

    A filter that learned from earlier audio would become sure that there is no echo.
    """
    fit = expected = best_share = best_gain = 0.0
    onset_hops = 0
    for age in range(MIC_HOPS):
        product = energy = spread(0)
        for tile in range(TILES):
            echo = get(cross, tile) * frame_at(past.far, age + lag, tile)
            product += inner(mic_at(past, age, tile), echo)
            energy += power(echo)
        fit, expected = fit + total(product), expected + total(energy)
        if age == 2 * STRIDE_HOPS:
            best_share = fit / (expected + TINY)
        if age >= 2 * STRIDE_HOPS and fit - ONSET_FIT_SHARE * best_share * expected >= best_gain:
            best_gain, onset_hops = fit - ONSET_FIT_SHARE * best_share * expected, age
    return onset_hops


@kernel
def forget_long(estimator: Estimator) -> None:
    """Drop the evidence for a delay that no longer holds."""
    correlator.reset(estimator.long)
    clear(estimator.estimate.long)


@kernel
def forget_error(estimator: Estimator) -> None:
    """The filter has been sent after what it had left, so that evidence is used up."""
    correlator.reset(estimator.short)
    envelope.reset(estimator.envelopes)
    estimate = estimator.estimate
    estimate.long.peak_repeats = estimate.short.peak_repeats = estimate.envelope.peak_repeats = 0


def forget_far_end(estimator: Estimator) -> None:
    """For Python to call when the far end's timing changes: neither its history nor the evidence holds any longer."""
    envelopes, estimate = estimator.envelopes, estimator.estimate
    for field in estimator.history.far.frames, envelopes.far, envelopes.sums, envelopes.variances:
        field.fill(0)
    for sums in estimator.long, estimator.short:
        sums.cross.fill(0)
        sums.chance.fill(0)
    estimate.long.peak_repeats = estimate.short.peak_repeats = estimate.envelope.peak_repeats = 0
