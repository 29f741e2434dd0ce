"""Puts any per-sample filter into the pipeline's slot.

The filter runs at 16 kHz at most, on samples read from the lines through one windowed sinc. That one
reader lowers the rate and follows a fractional, drifting delay. A frame of its echo estimate is as long
as the pipeline's, so it has the same bands, and those above are left to the suppressor.
"""

from typing import Any, NamedTuple

import numpy as np

from ...compiled.jit import TINY, Record, kernel, record
from ...compiled.lanes import LANE_NUMBERS, WIDTH, get, inner, larger, pair, power, put, read, spread, total, write
from ...compiled.records import Records, zeros
from ...dsp.delay_line import cut, frame_start, store
from ...dsp.sinc import HALF_WIDTH, PHASES, sinc_table
from ...dsp.stft import FAR, MIC, OVERLAP, SPARE, SPEECH_TILES, Frames, analyse, new_frames, tile_count
from ...filters.base import SampleFilter, copy, dot
from ...limits import MAX_DRIFT
from ...samples import Audio, Floats
from ..delay.controller import LEAD_HOPS
from .interface import Bands, DelayLines, Link

INNER_HOP = 80  # 16 kHz
TAPS_AHEAD_HOPS = 1.4  # of taps ahead of the peak, which the search places to half a hop
RING_HOPS = 64
YOUTH_HOPS = 100
LEAST_DRIFT = 3e-6  # less is more likely the loop's own noise

CORE = record(
    hop=np.int64,
    inner_hop=np.int64,
    lags=np.int64,  # the filter's length, in hops
    done=np.int64,  # the filter's samples, on the lines' clock
    skip=np.int64,  # samples of delay on top of the bulk delay
    fraction=np.float64,
    drift=np.float64,
    age_hops=np.int64,
    good_hops=np.int64,
    locked_hops=np.int64,
    newest=np.int64,
    mic_power=np.float64,
    error_power=np.float64,
)


class Sampled(NamedTuple):
    core: Records
    ticker: Any
    watch: Records
    blocks: Audio  # all of the filter's memory: as it started, and as it was last kept
    block: Audio
    sincs: Floats  # [phase, tap]
    echo_tape: Floats
    echo_frames: Frames
    far_powers: Floats  # [hop, band], a ring

    def flow(self, link: Link, lines: DelayLines, end: int) -> None:
        core, watch = self.core[0], self.watch[0]
        ring = (len(lines.mic) // core.hop - OVERLAP) * core.inner_hop
        last = end * core.inner_hop // core.hop % ring
        if (last - core.done) % ring > core.inner_hop:  # the pipeline has gone back, to replay
            core.done = (last - core.inner_hop) % ring
        if core.age_hops == 0:
            core.skip = max(link.peak_offset - int(TAPS_AHEAD_HOPS * core.hop), 0)
        watch.frozen = link.is_frozen or not link.learns
        slip = core.drift * (link.learns and abs(core.drift) > LEAST_DRIFT) * core.hop / core.inner_hop
        while core.done != last:
            now = core.done * core.hop / core.inner_hop
            lowered = core.hop > core.inner_hop
            mic = sample_at(lines.mic, now, self.sincs, core.hop, lowered)
            delay = link.delay + core.skip + core.fraction
            far = sample_at(lines.far, now - delay, self.sincs, core.hop, lowered or delay > HALF_WIDTH + 1)
            echo = self.echo_frames.samples[1, :1]
            echo[0] = mic - self.ticker.tick(watch, mic, far)
            span = OVERLAP * core.inner_hop
            store(echo, self.echo_tape, core.done, span)
            lines.echo[core.done % core.inner_hop] = safe_echo(core, mic, self.echo_tape[core.done])
            core.done = (core.done + 1) % ring
            core.fraction += slip

    def step(self, link: Link, lines: DelayLines, end: int, frames: Frames, bands: Records[Bands]) -> None:
        core = self.core[0]
        self.flow(link, lines, end)
        analyse(frames, MIC, SPARE)
        core.newest = (core.newest - 1) % RING_HOPS
        for at in range(0, self.far_powers.shape[1], WIDTH):
            write(self.far_powers, core.newest, at, power(read(frames.spectra, FAR, at)))
        if link.learns:
            cut(self.echo_tape, core.done, self.echo_frames.window, self.echo_frames.samples[0])
            analyse(self.echo_frames, 0, 1)
            report(core, self.watch[0], frames, self.echo_frames.spectra, self.far_powers, bands)
            follow_drift(core, link, bands)
            core.age_hops += 1
            core.good_hops = (core.good_hops + 1) * link.is_cancelling
            if core.good_hops % 20 == 5:
                copy(self.block, self.blocks[1])

    def restart(self) -> None:
        core = self.core[0]
        core.age_hops = core.good_hops = core.locked_hops = core.fraction = core.drift = 0
        copy(self.blocks[0], self.block)

    def recall(self) -> None:
        copy(self.blocks[1], self.block)


def new_sampled(hop: int, tape_hops: int, filter: SampleFilter) -> Sampled:
    inner_hop, core, (ticker, watch, block, _) = min(hop, INNER_HOP), zeros(1, CORE), filter.build()
    core[["hop", "inner_hop", "lags"]] = hop, inner_hop, filter.length // inner_hop
    watch["careful"] = True
    ratio, frames, window = hop / inner_hop, new_frames(inner_hop), new_frames(hop).window
    frames.window[:] = ratio * np.interp(np.arange(len(frames.window)) * ratio, np.arange(len(window)), window)
    blocks, echo_tape = np.stack([block] * 2), zeros((tape_hops + OVERLAP) * inner_hop)
    far_powers = zeros((RING_HOPS, tile_count(hop) * WIDTH))
    return Sampled(core, ticker, watch, blocks, block, sinc_table(ratio), echo_tape, frames, far_powers)


@kernel
def safe_echo(core: Record, mic: float, echo: float) -> float:
    """Scale the estimate back while it makes the mic louder. The monitor's verdict would come a hop too late."""
    core.mic_power += 0.01 * (mic * mic + TINY - core.mic_power)
    core.error_power += 0.01 * ((mic - echo) ** 2 + TINY - core.error_power)
    return echo * float(min(1.25 * core.mic_power / core.error_power, 1)) ** 2


@kernel
def sample_at(tape: Floats, place: float, sincs: Floats, hop: int, between: bool) -> float:
    """The signal at a fractional place. Reading `between` samples looks a little ahead."""
    whole, length = int(np.floor(place)), OVERLAP * hop
    if not between:
        return np.float64(tape[frame_start(tape, whole + length, length)])
    first = frame_start(tape, whole + 1 - sincs.shape[1] // 2 + length, length)
    return dot(sincs[int((place - whole) * PHASES + 0.5)], tape[first:])


@kernel
def report(
    core: Record, watch: Record, frames: Frames, echoes: Audio, far_powers: Floats, bands: Records[Bands]
) -> None:
    coupling = min(watch.mic_level / watch.far_level, 1e10)
    youth = 30 * max(1 - core.age_hops / YOUTH_HOPS, 0)
    # Loudspeakers distort far more near their peaks, which a linear filter cannot follow.
    loudness = 0.0
    for t in range(SPEECH_TILES):
        loudness += total(read(far_powers, (core.newest + LEAD_HOPS) % RING_HOPS, t * WIDTH)) / (2 * core.hop)
    overdrive = 0.03 * min(loudness / watch.far_level, 2) ** 2
    for t, band in enumerate(bands):
        at, mic = t * WIDTH, read(frames.spectra, MIC, t * WIDTH)
        error = mic - read(echoes, 0, at) if at < echoes.shape[1] else mic
        reach = spread(0)
        for lag in range(8):
            reach = larger(reach, coupling * read(far_powers, (core.newest + lag) % RING_HOPS, at))
        last_lag = min(core.skip // core.hop + core.lags, RING_HOPS - 1)
        is_left_out = core.hop > core.inner_hop and at + WIDTH > 1.7 * core.inner_hop
        put(band.mic, mic)
        put(band.error, error)
        put(band.steady_error, error)
        put(band.path_echo_power, reach)
        put(band.tail_echo_power, coupling * read(far_powers, (core.newest + last_lag) % RING_HOPS, at))
        put(band.residual_echo_power, (youth + is_left_out + 0.001) * reach)
        put(band.clipped_power, overdrive * power(mic - error))


@kernel
def follow_drift(core: Record, link: Link, bands: Records[Bands]) -> None:
    """A phase-locked loop: an error that leads or lags the echo estimate says by how much the delay is off."""
    pull = stiffness = spread(0)
    for t in range(SPEECH_TILES):
        error = get(bands[t].error)
        echo = get(bands[t].mic) - error
        slope = echo * pair(0, (get(LANE_NUMBERS) + t * WIDTH) * (-2 * np.pi / (OVERLAP * core.hop)))
        weight = 1 / (power(error) + 0.03 * power(echo) + TINY)
        pull += weight * inner(error, slope)
        stiffness += weight * power(slope)
    off = total(pull) / (total(stiffness) + 100 * (INNER_HOP / core.hop) ** 2) * link.is_cancelling
    off *= 1 - link.is_frozen
    core.locked_hops += link.is_cancelling
    haste = max(400 / (400 + core.locked_hops), 0.1)  # a settled drift is sure enough to bridge a long silence
    core.fraction += 0.1 * off
    core.drift = link.drift = min(max(core.drift + 0.002 * haste**2 * off / core.hop, -MAX_DRIFT), MAX_DRIFT)
    whole = max(int(np.floor(core.fraction)), -link.delay - core.skip)
    core.fraction = max(core.fraction - whole, 0)
    core.skip += min(link.delay + whole, 0)
    link.delay = max(link.delay + whole, 0)
