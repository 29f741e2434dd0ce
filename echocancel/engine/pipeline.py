"""The compiled pipeline for one mic channel: hop by hop through align, filter and suppress."""

from typing import NamedTuple

import numpy as np

from ..compiled.jit import Record, kernel, record, release_gil, take_gil
from ..compiled.records import Records, new_records, zeros
from ..dsp.delay_line import cut, frame_start, mix, peak, store
from ..dsp.stft import FAR, FAR_NOW, MIC, OVERLAP, SIDE, SPARE, Frames, new_frames, overlap_add, tile_count
from ..filters.base import SampleFilter
from ..samples import Floats
from .delay import controller, estimator
from .linear import monitor
from .linear.interface import Bands, DelayLines, Filter, Link, pass_through
from .linear.per_sample import INNER_HOP, new_sampled
from .linear.subband.filter import new_subband
from .reports import DelayReport, FilterReport
from .suppress import Suppressor, new_suppressor, suppress

PRIME_HOPS = 48  # of far end, which a filter must hold before it can learn
AUDIBLE_HOPS = estimator.SEARCH_LAGS + 100  # the longest delay, and then a room's ringing
TAPE_HOPS = estimator.SEARCH_LAGS + controller.REPLAY_HOPS + PRIME_HOPS + 4 * OVERLAP

CORE = record(
    search=estimator.SEARCH,
    steering=controller.STEERING,
    monitor=monitor.MONITOR,
    link=Link,
    delay_report=DelayReport,
    filter_report=FilterReport,
    catch_up_hops=np.int64,  # replayed on each hop, so that no one call takes long
    lookahead=np.int64,  # samples by which the hops are held back, for a filter that lowers the rate
    is_direct=np.bool_,  # the output is a per-sample filter's own, with no latency
    bypass=np.bool_,
    position=np.int64,  # on the lines
    started=np.bool_,
    backlog_hops=np.int64,  # by which the filter is behind
)


class Pipeline(NamedTuple):
    core: Records
    lines: DelayLines
    removed: Floats  # what to take from the mic; where that is nothing, the mic passes to the bit
    mixed: Floats
    frames: Frames
    bands: Records[Bands]
    filter: Filter
    suppressor: Suppressor


def new_pipeline(
    hop: int, per_sample: SampleFilter | None, far_channels: int, *, suppress: bool, denoise: bool
) -> Pipeline:
    """With no per-sample filter, the subband one."""
    core = zeros(1, CORE)
    core["catch_up_hops"] = 6 if per_sample else 24
    core["lookahead"] = hop * bool(per_sample and hop > INNER_HOP)
    core["is_direct"] = bool(per_sample and hop <= INNER_HOP and not suppress)
    filter = new_sampled(hop, TAPE_HOPS, per_sample) if per_sample else new_subband(hop, far_channels > 1, suppress)
    length = (TAPE_HOPS + OVERLAP) * hop
    lines = DelayLines(zeros(length), zeros(length), zeros(length * (far_channels > 1)), zeros(hop))
    removed, bands = zeros((OVERLAP + 1) * hop), new_records(Bands, tile_count(hop))
    suppressor = new_suppressor(hop, suppress=suppress, denoise=denoise)
    return Pipeline(core, lines, removed, zeros((2, hop)), new_frames(hop), bands, filter, suppressor)


def latency_of(state: Pipeline) -> int:
    return latency(state.core[0], len(state.frames.window))


def echo_delay(state: Pipeline) -> float | None:
    """Samples from the far end to the peak of its echo, if one has been found."""
    core, hop = state.core[0], len(state.frames.window) // OVERLAP
    if not core["steering"]["found"]:
        return None
    return float(core["link"]["delay"] + core["steering"]["anchor"] + hop * estimator.peak_offset_hops(core["search"]))


def drift(state: Pipeline) -> float:
    return float(state.core["link"]["drift"][0])


def shift_delay(state: Pipeline, samples: int) -> None:
    link, search = state.core["link"], state.core["search"]
    link["delay"] = np.maximum(link["delay"] + samples, 0)
    search["cross"] = search["far"] = search["chance"] = search["wins"] = 0


def is_bypassed(state: Pipeline) -> bool:
    return bool(state.core["bypass"][0])


def set_bypass(state: Pipeline, bypass: bool) -> None:
    state.core["bypass"] = bypass


def freeze(state: Pipeline, is_frozen: bool) -> None:
    state.core["link"]["is_frozen"] = is_frozen


def expect_echo(state: Pipeline) -> None:
    state.core["steering"]["patience_hops"] = controller.TRUST_HOPS


@kernel
def latency(core: Record, frame_length: int) -> int:
    """In samples."""
    return 0 if core["is_direct"] else frame_length + int(core["lookahead"])


@kernel
def process(state: Pipeline, mic: Floats, far: Floats, out: Floats) -> None:
    """`far` is [frame, channel]. `out` lags `mic` by the latency, and may be the same array."""
    core, length, done = state.core[0], len(state.frames.window), 0
    # An audio callback must keep the GIL, as it can take milliseconds to get back; a long block must share it.
    is_long = len(mic) > 10 * length
    if is_long:
        thread = release_gil()
    hop, link = length // OVERLAP, core.link
    while done < len(mic):
        position = core.position
        end = min(done + hop - position % hop, len(mic))
        store(mic[done:end], state.lines.mic, position, length)
        store_far(far[done:end], state.mixed, state.lines, position, length)
        heard = state.lines.mic[frame_start(state.lines.mic, position + length - latency(core, length), length) :]
        removed, ready, share = state.removed[position % hop :], out[done:end], np.float32(1)
        if core.is_direct:
            removed, share = state.lines.echo[position % hop :], np.float32(0)
            if not core.backlog_hops:
                state.filter.flow(link, state.lines, position + len(ready))
                share = np.float32(core.steering.patience_hops > 0)
        share *= np.float32(not core.bypass)
        for i in range(len(ready)):
            ready[i] = heard[i] - share * removed[i]
        core.position, done = (position + len(ready)) % (TAPE_HOPS * hop), end
        if core.position % hop == 0:
            note_peaks(link, state.lines, position + len(ready) - hop, position + len(ready))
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
def note_peaks(link: Link, lines: DelayLines, start: int, end: int) -> None:
    far_peak = max(peak(lines.far[start:end]), peak(lines.side[start:end]) if len(lines.side) else 0)
    link.mic_peak, link.far_peak = max(link.mic_peak, peak(lines.mic[start:end])), max(link.far_peak, far_peak)
    is_audible = far_peak > 3e-4 * min(link.far_peak, 1)
    link.audible_hops = AUDIBLE_HOPS if is_audible else max(link.audible_hops - 1, 0)


@kernel
def run_hop(state: Pipeline) -> None:
    core, frames, bands = state.core[0], state.frames, state.bands
    steering, link = core.steering, core.link
    action = controller.CARRY_ON
    if not (run_filter(core, state.filter, state.lines, frames, bands) and monitor.is_sane(bands)):
        if link.learns and not core.backlog_hops:
            action, steering.replay_hops = controller.RESTART, 0
        cut(state.lines.mic, core.position - core.lookahead, frames.window, frames.samples[MIC])
        pass_through(frames, bands, 3.0)
    monitor.judge(core.monitor, bands)
    monitor.limit(core.monitor, bands)
    link.is_cancelling, link.is_settled = core.monitor.is_cancelling, controller.is_settled(steering, core.monitor)
    searched = estimator.listen(core.search, frames, link.is_settled, link.is_frozen)
    if link.learns and not core.backlog_hops and action == controller.CARRY_ON and not link.is_frozen:
        action = controller.steer(steering, core.search, searched, core.monitor, link, frames)
    if action == controller.RESTART or not core.started:
        state.filter.restart()
    elif action == controller.RECALL:
        state.filter.recall()
    if action != controller.CARRY_ON:
        core.backlog_hops = steering.replay_hops + PRIME_HOPS
    core.started = True
    controller.publish(steering, core.search, core.delay_report)
    monitor.publish(core.monitor, core.filter_report)
    removes = suppress(
        state.suppressor, core.delay_report, core.filter_report, link.audible_hops > 0, bands, frames, SPARE
    )
    overlap_add(frames, SPARE, state.removed, not removes)


@kernel
def run_filter(core: Record, filter: Filter, lines: DelayLines, frames: Frames, bands: Records[Bands]) -> bool:
    """Step through this hop and some of any backlog. Return whether `bands` holds this hop's results."""
    hop, link, replay_hops = len(frames.window) // OVERLAP, core.link, core.steering.replay_hops
    cut(lines.far, core.position - core.lookahead, frames.window, frames.samples[FAR_NOW])
    core.backlog_hops += 1
    learned = 0
    while core.backlog_hops and learned < core.catch_up_hops:
        core.backlog_hops -= 1
        link.delay = min(link.delay, estimator.SEARCH_LAGS * hop)
        end = core.position - core.lookahead - core.backlog_hops * hop
        mic_is_on = cut(lines.mic, end, frames.window, frames.samples[MIC])
        cut(lines.far, end - link.delay, frames.window, frames.samples[FAR])
        if len(lines.side):
            link.has_side = cut(lines.side, end - link.delay, frames.window, frames.samples[SIDE])
        link.learns = core.started and mic_is_on and core.backlog_hops <= replay_hops
        filter.step(link, lines, end, frames, bands)
        learned += link.learns
    return bool(link.learns and not core.backlog_hops)
