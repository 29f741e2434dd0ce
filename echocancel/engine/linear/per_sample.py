"""The adapter that gives any per-sample filter the pipeline's `Filter` interface.

In: the delay lines of the mic and the far end. Out: the echo estimate sample by sample, `Bands` on each hop, and the
drift and bulk delay in the `Link`.

The filter runs at 16 kHz at most, on samples read from the lines through one windowed sinc. That one
reader lowers the rate and follows a fractional delay, which a second-order phase-locked loop adjusts. A frame of its
echo estimate is as long as the pipeline's, so it has the same bands, and those above are left to the suppressor.
"""

from typing import NamedTuple

import numpy as np

from ...compiled.jit import TINY, kernel
from ...compiled.lanes import LANE_NUMBERS, WIDTH, get, inner, larger, pair, power, put, read, spread, total, write
from ...compiled.records import Record, Records, new_records, zeros
from ...dsp.delay_line import cut, frame_start, store
from ...dsp.sinc import HALF_WIDTH, PHASES, sinc_table
from ...dsp.stft import (
    FAR,
    HOPS_PER_S,
    MIC,
    OVERLAP,
    SIDE,
    SPARE,
    SPEECH_TILES,
    Frames,
    analyse,
    new_frames,
    played_power,
    tile_count,
)
from ...filters.base import FilterState, SampleFilter, advance, copy, dot
from ...filters.step_control import StepControl
from ...limits import MAX_DRIFT
from ...samples import Audio, Floats
from ..delay.placing import LEAD_HOPS
from .interface import SLOTS, Bands, DelayLines, Link, flow
from .monitor import MAX_POWER_GAIN

INNER_HOP = 80  # 16 kHz
TAPS_AHEAD_HOPS = 1.4  # of taps ahead of the peak, which the delay estimator places to half a hop
RING_HOPS = 64  # of far-end power kept
SIDE_POWER_RATIO = 4  # the filter follows the difference of two loudspeakers if that is this many times their mean
CHANNEL_POWER_RATE = 0.01  # per hop: 0.5 s
LIMITER_SMOOTHING = 0.01  # of the limiter's powers: 100 of the filter's samples
DIVERGED_ECHO = 1e9  # beyond any audio, and its powers still fit float32

# These filters have no covariance to give a residual echo power, so it is a multiple of the path's echo power.
MAX_COUPLING = 1e10  # mic over far end, in power; it keeps the results within float32
ECHO_SPAN_S = 0.04  # the path's echo power is the far end's largest over this time, times the coupling
WARM_UP_S, WARM_UP_RESIDUAL = 0.5, 30  # after a restart, the multiple falls from 30 over this time
SETTLED_RESIDUAL = 0.001  # the multiple from then on: 30 dB of cancellation
PASSBAND_BANDS = 136  # 6.8 kHz; above that, a filter at a lowered rate cancels nothing
DISTORTION_SHARE = 0.03  # of the echo estimate's power, with the far end at its peak level
MAX_LOUDNESS = 2  # the far end's power over that level, beyond which the share grows no more

# The phase-locked loop. Higher gains lock sooner, and jitter more.
PROPORTIONAL_GAIN, INTEGRAL_GAIN = 0.1, 0.002  # of the delay's error, a hop: into the delay, and into the drift
NARROWING_S = 2.0  # of cancelling, after which the integral gain is down to a quarter
MIN_BANDWIDTH = 0.1  # of the first; a settled drift is then sure enough to bridge a long silence
ERROR_FLOOR = 0.03  # of the echo estimate's power, which limits the weight of a well cancelled band
DETECTOR_REGULARISATION = 100  # over a squared sample at 16 kHz; a hop with little echo then moves the delay little
MIN_DRIFT = 3e-6  # less is more likely the loop's own noise

ECHO_SPAN_HOPS, WARM_UP_HOPS = round(ECHO_SPAN_S * HOPS_PER_S), round(WARM_UP_S * HOPS_PER_S)
NARROWING_HOPS = round(NARROWING_S * HOPS_PER_S)


class Adapter(Record):
    hop: int  # samples, at the pipeline's rate
    inner_hop: int  # and at the filter's
    lags: int  # the filter's length, in hops
    position: int  # on the lines, in the filter's samples
    uses_side: bool  # the loudspeakers are out of phase
    extra_delay: int  # samples on top of the bulk delay
    fractional_delay: float  # and a part of one more
    drift: float  # seconds of delay gained a second
    age_hops: int  # since the restart
    mean_power: float  # of the far end's channels' mean, smoothed
    side_power: float  # and of their difference
    locked_hops: int  # all those with cancelling since the restart
    newest: int  # the index into `far_powers`
    mic_power: float  # the limiter's
    error_power: float


class Sampled(NamedTuple):
    adapter: Records[Adapter]
    state: FilterState
    control: Records[StepControl]
    kept: Records[Adapter]  # by slot
    blocks: Audio  # all of the filter's memory: by slot, and then as it started
    block: Audio
    start: Audio  # the block as it began, without the step control
    sincs: Floats  # [phase, tap]
    echo_line: Floats
    echo_frames: Frames
    far_powers: Floats  # [hop, band], a ring

    def flow(self, link: Link, lines: DelayLines, end: int) -> None:
        adapter, control = self.adapter[0], self.control[0]
        ring = (len(lines.mic) // adapter.hop - OVERLAP) * adapter.inner_hop
        last = end * adapter.inner_hop // adapter.hop % ring
        if (last - adapter.position) % ring > adapter.inner_hop:  # the pipeline has gone back, to replay
            adapter.position = (last - adapter.inner_hop) % ring
        if adapter.age_hops == 0:
            adapter.extra_delay = max(link.peak_offset - int(TAPS_AHEAD_HOPS * adapter.hop), 0)
            adapter.uses_side = adapter.side_power > SIDE_POWER_RATIO * adapter.mean_power
        far_line = lines.side if adapter.uses_side else lines.far
        control.is_frozen = link.is_frozen or not link.learns
        drift_samples = (
            adapter.drift * (link.learns and abs(adapter.drift) > MIN_DRIFT) * adapter.hop / adapter.inner_hop
        )
        while adapter.position != last:
            now = adapter.position * adapter.hop / adapter.inner_hop
            lowered = adapter.hop > adapter.inner_hop
            mic = sample_at(lines.mic, now, self.sincs, adapter.hop, lowered)
            delay = link.delay + adapter.extra_delay + adapter.fractional_delay
            far = sample_at(far_line, now - delay, self.sincs, adapter.hop, lowered or delay > HALF_WIDTH + 1)
            echo = self.echo_frames.samples[1, :1]
            echo[0] = mic - advance(self.state, control, self.start, self.block, mic, far)
            if not abs(echo[0]) < DIVERGED_ECHO:  # which a filter with no guards can do
                echo[0] = 0
                copy(self.blocks[SLOTS], self.block)
            span = OVERLAP * adapter.inner_hop
            store(echo, self.echo_line, adapter.position, span)
            lines.echo[adapter.position % adapter.inner_hop] = safe_echo(adapter, mic, self.echo_line[adapter.position])
            adapter.position = (adapter.position + 1) % ring
            adapter.fractional_delay += drift_samples

    def step(self, link: Link, lines: DelayLines, end: int, frames: Frames, bands: Records[Bands]) -> None:
        adapter = self.adapter[0]
        flow(self, link, lines, end)
        analyse(frames, MIC, SPARE)
        adapter.newest = (adapter.newest - 1) % RING_HOPS
        for t in range(len(bands)):
            write(self.far_powers, adapter.newest, t * WIDTH, played_power(frames, t))
        compare_channels(adapter, frames)
        if link.learns:
            cut(self.echo_line, adapter.position, self.echo_frames.window, self.echo_frames.samples[0])
            analyse(self.echo_frames, 0, 1)
            fill_bands(adapter, self.control[0], frames, self.echo_frames.spectra, self.far_powers, bands)
            follow_drift(adapter, link, bands)
            adapter.age_hops += 1

    def restart(self) -> None:
        adapter = self.adapter[0]
        adapter.age_hops = adapter.locked_hops = 0
        adapter.fractional_delay = adapter.drift = 0
        copy(self.blocks[SLOTS], self.block)

    def keep(self, slot: int) -> None:
        copy(self.block, self.blocks[slot])
        copy_path(self.adapter[0], self.kept[slot])

    def recall(self, slot: int) -> None:
        copy(self.blocks[slot], self.block)
        copy_path(self.kept[slot], self.adapter[0])


def new_sampled(hop: int, line_hops: int, filter: SampleFilter) -> Sampled:
    inner_hop, adapter, (state, control, block, start) = min(hop, INNER_HOP), new_records(Adapter), filter.build()
    adapter[0].hop, adapter[0].inner_hop, adapter[0].lags = hop, inner_hop, filter.length // inner_hop
    control[0].is_enabled |= not control[0].is_scaled  # the papers have no step control
    ratio, frames, window = hop / inner_hop, new_frames(inner_hop), new_frames(hop).window
    frames.window[:] = ratio * np.interp(np.arange(len(frames.window)) * ratio, np.arange(len(window)), window)
    blocks, echo_line = np.stack([block] * (SLOTS + 1)), zeros((line_hops + OVERLAP) * inner_hop)
    far_powers = zeros((RING_HOPS, tile_count(hop) * WIDTH))
    kept, sincs = new_records(Adapter, SLOTS), sinc_table(ratio)
    return Sampled(adapter, state, control, kept, blocks, block, start, sincs, echo_line, frames, far_powers)


@kernel
def copy_path(source: Adapter, target: Adapter) -> None:
    """What belongs with the filter's own memory."""
    target.uses_side, target.extra_delay, target.drift = source.uses_side, source.extra_delay, source.drift
    target.age_hops, target.locked_hops = source.age_hops, source.locked_hops


@kernel
def compare_channels(adapter: Adapter, frames: Frames) -> None:
    mean_power = side_power = spread(TINY)
    for t in range(SPEECH_TILES):
        mean_power += power(read(frames.spectra, FAR, t * WIDTH))
        side_power += power(read(frames.spectra, SIDE, t * WIDTH))
    adapter.mean_power += CHANNEL_POWER_RATE * (total(mean_power) - adapter.mean_power)
    adapter.side_power += CHANNEL_POWER_RATE * (total(side_power) - adapter.side_power)


@kernel
def safe_echo(adapter: Adapter, mic: float, echo: float) -> float:
    """Scale the estimate back while it makes the mic louder. The monitor's limiter would act a hop too late."""
    adapter.mic_power += LIMITER_SMOOTHING * (mic * mic + TINY - adapter.mic_power)
    adapter.error_power += LIMITER_SMOOTHING * ((mic - echo) ** 2 + TINY - adapter.error_power)
    return echo * float(min(MAX_POWER_GAIN * adapter.mic_power / adapter.error_power, 1)) ** 2


@kernel
def sample_at(line: Floats, place: float, sincs: Floats, hop: int, between: bool) -> float:
    """The signal at a fractional place. Reading `between` samples looks a little ahead."""
    whole, length = int(np.floor(place)), OVERLAP * hop
    if not between:
        return np.float64(line[frame_start(line, whole + length, length)])
    first = frame_start(line, whole + 1 - sincs.shape[1] // 2 + length, length)
    return dot(sincs[int((place - whole) * PHASES + 0.5)], line[first:])


@kernel
def fill_bands(
    adapter: Adapter, control: StepControl, frames: Frames, echoes: Audio, far_powers: Floats, bands: Records[Bands]
) -> None:
    coupling = min(control.mic_level / control.far_level, MAX_COUPLING)
    warm_up_gain = WARM_UP_RESIDUAL * max(1 - adapter.age_hops / WARM_UP_HOPS, 0)
    # Loudspeakers distort far more near their peaks, which a linear filter cannot follow.
    loudness = 0.0
    for t in range(SPEECH_TILES):
        loudness += total(read(far_powers, (adapter.newest + LEAD_HOPS) % RING_HOPS, t * WIDTH)) / (2 * adapter.hop)
    distortion = DISTORTION_SHARE * min(loudness / control.far_level, MAX_LOUDNESS) ** 2
    for t, band in enumerate(bands):
        at, mic = t * WIDTH, read(frames.spectra, MIC, t * WIDTH)
        error = mic - read(echoes, 0, at) if at < echoes.shape[1] else mic
        path_power = spread(0)
        for lag in range(ECHO_SPAN_HOPS):
            path_power = larger(path_power, coupling * read(far_powers, (adapter.newest + lag) % RING_HOPS, at))
        last_lag = min(adapter.extra_delay // adapter.hop + adapter.lags, RING_HOPS - 1)
        is_left_out = adapter.hop > adapter.inner_hop and at + WIDTH > PASSBAND_BANDS
        put(band.mic, mic)
        put(band.error, error)
        put(band.steady_error, error)
        put(band.path_echo_power, path_power)
        put(band.tail_echo_power, coupling * read(far_powers, (adapter.newest + last_lag) % RING_HOPS, at))
        put(band.residual_echo_power, (warm_up_gain + is_left_out + SETTLED_RESIDUAL) * path_power)
        put(band.clipped_power, distortion * power(mic - error))


@kernel
def follow_drift(adapter: Adapter, link: Link, bands: Records[Bands]) -> None:
    """A phase-locked loop: an error that leads or lags the echo estimate says by how much the delay is wrong."""
    correlation = slope_power = spread(0)
    for t in range(SPEECH_TILES):
        error = get(bands[t].error)
        echo = get(bands[t].mic) - error
        slope = echo * pair(0, (get(LANE_NUMBERS) + t * WIDTH) * (-2 * np.pi / (OVERLAP * adapter.hop)))
        weight = 1 / (power(error) + ERROR_FLOOR * power(echo) + TINY)
        correlation += weight * inner(error, slope)
        slope_power += weight * power(slope)
    regularisation = DETECTOR_REGULARISATION * (INNER_HOP / adapter.hop) ** 2
    delay_error = total(correlation) / (total(slope_power) + regularisation) * link.is_cancelling
    delay_error *= 1 - link.is_frozen
    adapter.locked_hops += link.is_cancelling
    bandwidth = max(NARROWING_HOPS / (NARROWING_HOPS + adapter.locked_hops), MIN_BANDWIDTH)
    adapter.fractional_delay += PROPORTIONAL_GAIN * delay_error
    drift = adapter.drift + INTEGRAL_GAIN * bandwidth**2 * delay_error / adapter.hop
    adapter.drift = link.drift = min(max(drift, -MAX_DRIFT), MAX_DRIFT)
    hand_over(adapter, link)


@kernel
def hand_over(adapter: Adapter, link: Link) -> None:
    """Move whole samples to the bulk delay. Where that would go below zero, they come from the extra delay."""
    whole = max(int(np.floor(adapter.fractional_delay)), -link.delay - adapter.extra_delay)
    adapter.fractional_delay = max(adapter.fractional_delay - whole, 0)
    adapter.extra_delay += min(link.delay + whole, 0)
    link.delay = max(link.delay + whole, 0)
