"""The compiled pipeline for one mic channel.

In: blocks of the mic and the far end, of any length. Out: the mic without its echo.

Samples go into delay lines. After each hop the stages run in this order: linear filter, monitor, delay stage,
suppressor. Only what is removed is synthesised, by overlap-add, and it is taken from the delayed mic.

A filter that restarts is taken back along the delay lines to learn from the past again. It works off that backlog over
several hops, and removes nothing until it has caught up.
"""

from typing import NamedTuple

import numpy as np

from ..compiled.jit import kernel, release_gil, take_gil
from ..compiled.lanes import WIDTH, pair, read, write
from ..compiled.records import Record, Records, new_records, zeros
from ..dsp.delay_line import cut, frame_start, mix, peak, store
from ..dsp.stft import (
    FAR,
    FAR_NOW,
    HOPS_PER_S,
    MIC,
    OVERLAP,
    SIDE,
    SPARE,
    Frames,
    analyse,
    new_frames,
    overlap_add,
    tile_count,
)
from ..filters.base import SampleFilter
from ..samples import Floats
from .delay import controller, estimator, memory, stage
from .delay.controller import MAX_REPLAY_HOPS
from .delay.decision import CARRY_ON, restart
from .delay.estimate import SEARCH_LAGS
from .delay.stage import DelayStage
from .linear import interface, monitor
from .linear.interface import Bands, DelayLines, Filter, Link, pass_through
from .linear.monitor import Monitor
from .linear.per_sample import INNER_HOP, PASSBAND_BANDS, new_sampled
from .linear.subband.pair import new_pair
from .reports import FilterReport
from .suppress import Suppressor, new_suppressor, suppress
from .suppress.erle import reading_db

PRIME_S = 0.24  # of far end, which a filter must hold before it can learn
REVERBERATION_S = 0.5  # for which a room may ring on, after the longest delay
AUDIBLE_SHARE = 3e-4  # of the far end's peak (-70 dB); anything fainter is taken to make no echo
UNFILTERED_ECHO_SHARE = 3.0  # of the mic's power, given as residual echo while the filter has no results: errs high
# The most hops that a filter learns from on one hop. More catches up sooner, and makes the longest call longer.
SUBBAND_CATCH_UP_HOPS, PER_SAMPLE_CATCH_UP_HOPS = 10, 6
SUBBAND_PRIMING_COST = 0.4  # of a hop that only takes in the far end; beside per-sample learning, it is nothing
LONG_BLOCK_S = 0.2  # a longer block cannot be an audio callback's, and releases the GIL

PRIME_HOPS = round(PRIME_S * HOPS_PER_S)
AUDIBLE_HOPS = SEARCH_LAGS + round(REVERBERATION_S * HOPS_PER_S)
LONG_BLOCK_HOPS = round(LONG_BLOCK_S * HOPS_PER_S)
MARGIN_HOPS = 4 * OVERLAP  # for the frame itself, and the lookahead
DELAY_LINE_HOPS = SEARCH_LAGS + MAX_REPLAY_HOPS + PRIME_HOPS + MARGIN_HOPS


class Control(Record):
    """The stages that supervise the filter, the records that pass between stages, and the pipeline's own counters."""

    delay: DelayStage
    monitor: Monitor
    link: Link
    filter_report: FilterReport
    catch_up_hops: int
    priming_cost: float
    lookahead_samples: int  # by which the hops are held back, for a filter that lowers the rate
    is_direct: bool  # the output is a per-sample filter's own, with no latency
    is_bypassed: bool
    position: int  # of the next sample on the delay lines
    has_started: bool
    backlog_hops: int  # by which the filter is behind


class Pipeline(NamedTuple):
    control: Records[Control]
    lines: DelayLines
    removed: Floats  # what to take from the mic; where that is nothing, the mic passes to the bit
    mixed: Floats  # scratch: the mean and the half difference of a hop of the far end's channels
    frames: Frames
    bands: Records[Bands]
    filter: Filter
    suppressor: Suppressor


def new_pipeline(
    hop: int,
    per_sample: SampleFilter | None,
    far_channels: int,
    *,
    latency: int,
    suppress: bool,
    denoise: bool,
    hint_hops: int | None,
) -> Pipeline:
    """With no per-sample filter, the subband one. `latency` is that of the synthesis, in samples."""
    control = new_records(Control)
    control[0].catch_up_hops = PER_SAMPLE_CATCH_UP_HOPS if per_sample else SUBBAND_CATCH_UP_HOPS
    control[0].priming_cost = 0 if per_sample else SUBBAND_PRIMING_COST
    control[0].lookahead_samples = hop * bool(per_sample and hop > INNER_HOP)
    control[0].is_direct = bool(per_sample and hop <= INNER_HOP and not suppress)
    control[0].link.allows_second = not per_sample
    control[0].delay.estimator.hint_lag = -1 if hint_hops is None else hint_hops
    is_stereo, length = far_channels > 1, (DELAY_LINE_HOPS + OVERLAP) * hop
    filter = new_sampled(hop, DELAY_LINE_HOPS, per_sample) if per_sample else new_pair(hop, is_stereo, suppress)
    lines = DelayLines(zeros(length), zeros(length), zeros(length * is_stereo), zeros(length), zeros(hop))
    removed, bands = zeros((OVERLAP + 1) * hop), new_records(Bands, tile_count(hop))
    frames = new_frames(hop, latency)
    filtered_tiles = PASSBAND_BANDS // WIDTH if control[0].lookahead_samples else len(bands)
    suppressor = new_suppressor(frames, filtered_tiles, suppress=suppress, denoise=denoise)
    return Pipeline(control, lines, removed, zeros((2, hop)), frames, bands, filter, suppressor)


def latency_of(state: Pipeline) -> int:
    """In samples."""
    return int(latency_samples(state.control[0], state.frames))


def echo_delay(state: Pipeline) -> float | None:
    """Samples from the far end to the peak of its echo, if one has been found."""
    control, hop = state.control[0], len(state.frames.window) // OVERLAP
    if not control.delay.report.echo_found:
        return None
    return float(control.link.delay + memory.peak_offset_samples(control.delay.memory, hop))


def erle_db(state: Pipeline) -> float | None:
    return None if state.control[0].delay.report.is_lost else reading_db(state.suppressor.common[0].erle)


def echo_leaks(state: Pipeline) -> bool:
    return bool(state.suppressor.common[0].erle.leak_hops)


def recent_output(state: Pipeline, samples: int) -> Floats:
    line_samples = DELAY_LINE_HOPS * len(state.frames.window) // OVERLAP
    return state.lines.out[:line_samples].take(np.arange(-samples, 0) + state.control[0].position, mode="wrap")


def drift(state: Pipeline) -> float:
    """Seconds of delay gained a second."""
    return float(state.control[0].link.drift)


def shift_delay(state: Pipeline, samples: int) -> None:
    """The far end will from now on be fed so many samples earlier."""
    control = state.control[0]
    controller.shift_delay(control.link, samples)
    memory.shift_delay(control.delay.memory, samples)
    estimator.forget_far_end(control.delay.estimator)


def is_bypassed(state: Pipeline) -> bool:
    return bool(state.control[0].is_bypassed)


def set_bypass(state: Pipeline, bypass: bool) -> None:
    state.control[0].is_bypassed = state.suppressor.common[0].erle.is_bypassed = bypass


def freeze(state: Pipeline, is_frozen: bool) -> None:
    state.control[0].link.is_frozen = is_frozen


def expect_echo(state: Pipeline) -> None:
    control = state.control[0]
    controller.expect_echo(control.delay.controller, control.delay.report)


@kernel
def latency_samples(control: Control, frames: Frames) -> int:
    return 0 if control.is_direct else len(frames.dual_window) + control.lookahead_samples


@kernel
def process(state: Pipeline, mic: Floats, far: Floats, out: Floats) -> None:
    """`far` is [frame, channel]. `out` lags `mic` by the latency, and may be the same array."""
    control, length, done = state.control[0], len(state.frames.window), 0
    hop = length // OVERLAP
    # An audio callback must keep the GIL, as it can take milliseconds to get back; a long block must share it.
    is_long = len(mic) > LONG_BLOCK_HOPS * hop
    if is_long:
        thread = release_gil()
    while done < len(mic):
        position = control.position
        end = min(done + hop - position % hop, len(mic))
        store(mic[done:end], state.lines.mic, position, length)
        store_far(far[done:end], state.mixed, state.lines, position, length)
        mic_end = position + length - latency_samples(control, state.frames)
        delayed_mic = state.lines.mic[frame_start(state.lines.mic, mic_end, length) :]
        removed, piece, share = state.removed[position % hop :], out[done:end], np.float32(1)
        if control.is_direct:
            removed, share = state.lines.echo[position % hop :], np.float32(0)
            if not control.backlog_hops:
                interface.flow(state.filter, control.link, state.lines, position + len(piece))
                share = np.float32(control.delay.report.expects_echo)
        share *= np.float32(not control.is_bypassed)
        for i in range(len(piece)):
            piece[i] = delayed_mic[i] - share * removed[i]
        store(piece, state.lines.out, position, length)
        control.position, done = (position + len(piece)) % (DELAY_LINE_HOPS * hop), end
        if control.position % hop == 0:
            measure_peaks(control.link, state.lines, position + len(piece) - hop, position + len(piece))
            run_hop(state)
    if is_long:
        take_gil(thread)


@kernel
def store_far(far: Floats, mixed: Floats, lines: DelayLines, position: int, frame_length: int) -> None:
    if far.shape[1] == 1:
        store(far.flat, lines.far, position, frame_length)
    else:
        mix(far, mixed)
        store(mixed[0, : len(far)], lines.far, position, frame_length)
        store(mixed[1, : len(far)], lines.side, position, frame_length)


@kernel
def measure_peaks(link: Link, lines: DelayLines, start: int, end: int) -> None:
    far_peak = max(peak(lines.far[start:end]), peak(lines.side[start:end]) if len(lines.side) else 0)
    link.mic_peak, link.far_peak = max(link.mic_peak, peak(lines.mic[start:end])), max(link.far_peak, far_peak)
    is_audible = far_peak > AUDIBLE_SHARE * min(link.far_peak, 1)
    link.audible_hops = AUDIBLE_HOPS if is_audible or link.second_is_loop else max(link.audible_hops - 1, 0)


@kernel
def run_hop(state: Pipeline) -> None:
    control, frames, bands, length = state.control[0], state.frames, state.bands, len(state.frames.window)
    delay, link, filter_report = control.delay, control.link, control.filter_report
    now, far_is_audible = control.position - control.lookahead_samples, link.audible_hops > 0
    stage.begin(delay)
    has_results = run_filter(control, state.filter, state.lines, frames, bands)
    if not control.has_started or (has_results and monitor.has_diverged(bands)):
        control.has_started, has_results = True, False
        restart(delay.decision)
    if not has_results:
        cut(state.lines.mic, now, frames.window, frames.samples[MIC])
        pass_through(frames, bands, UNFILTERED_ECHO_SHARE)
    if len(state.lines.side) and far_is_audible:
        add_side(state.lines.side, now, frames)

    monitor.update(control.monitor, bands, filter_report)
    link.is_cancelling = filter_report.is_cancelling
    stage.follow(delay, frames, bands, has_results, filter_report, link)
    removes = suppress(state.suppressor, delay.report, filter_report, far_is_audible, bands, frames, SPARE)
    overlap_add(frames, SPARE, state.removed, not removes)

    if far_is_audible and not link.is_frozen:
        stage.watch_output(delay, frames, bands, latency_samples(control, frames), link, 1.0 - control.is_bypassed)
    stage.carry_out(delay, state.filter, link.delay, length // OVERLAP)
    if delay.decision.action != CARRY_ON:
        control.backlog_hops = delay.decision.replay_hops + PRIME_HOPS


@kernel
def run_filter(control: Control, filter: Filter, lines: DelayLines, frames: Frames, bands: Records[Bands]) -> bool:
    """Step through this hop and some of any backlog. Return whether `bands` holds this hop's results."""
    hop, link, now = len(frames.window) // OVERLAP, control.link, control.position - control.lookahead_samples
    cut(lines.far, now, frames.window, frames.samples[FAR_NOW])
    control.backlog_hops += 1
    learned_hops = 0.0
    while control.backlog_hops and learned_hops < control.catch_up_hops:
        control.backlog_hops -= 1
        link.delay, link.second_delay = min(link.delay, SEARCH_LAGS * hop), min(link.second_delay, SEARCH_LAGS * hop)
        end = now - control.backlog_hops * hop
        mic_is_on = cut(lines.mic, end, frames.window, frames.samples[MIC])
        cut(lines.far, end - link.delay, frames.window, frames.samples[FAR])
        if len(lines.side):
            link.has_side = cut(lines.side, end - link.delay, frames.window, frames.samples[SIDE])
        link.learns = control.has_started and mic_is_on and control.backlog_hops <= control.delay.decision.replay_hops
        interface.step(filter, link, lines, end, frames, bands)
        learned_hops += (1 if link.learns else control.priming_cost) * (1 + link.has_second)
    return bool(link.learns and not control.backlog_hops)


@kernel
def add_side(side_line: Floats, now: int, frames: Frames) -> None:
    """Add the loudspeakers' difference to FAR_NOW, a quarter of a cycle on, so that no mix of them can cancel out."""
    if cut(side_line, now, frames.window, frames.samples[SPARE]):
        analyse(frames, SPARE, SPARE + 1)
        for at in range(0, frames.spectra.shape[1], WIDTH):
            both = read(frames.spectra, FAR_NOW, at) + pair(0, 1) * read(frames.spectra, SPARE, at)
            write(frames.spectra, FAR_NOW, at, both)
