"""The compiled pipeline for one mic channel: hop by hop through align, filter and suppress."""

from typing import NamedTuple

import numpy as np

from . import align, monitor, steer
from .filters.bare import SampleFilter
from .filters.sampled import INNER_HOP, new_sampled
from .filters.slot import BANDS, LINK, Filter, Tapes, pass_through
from .filters.subband import new_subband
from .framing import FAR, FAR_NOW, MIC, OVERLAP, SIDE, SPARE, Frames, new_frames, overlap_add, tile_count
from .jit import Record, Records, kernel, record, release_gil, take_gil, zeros
from .samples import Floats
from .suppress import Suppressor, new_suppressor, suppress
from .tape import cut, frame_start, mix, peak, store

PRIME_HOPS = 48  # of far end, which a filter must hold before it can learn
AUDIBLE_HOPS = align.SEARCH_LAGS + 100  # the longest delay, and then a room's ringing
TAPE_HOPS = align.SEARCH_LAGS + steer.REPLAY_HOPS + PRIME_HOPS + 4 * OVERLAP

CORE = record(
    search=align.SEARCH,
    steering=steer.STEERING,
    monitor=monitor.MONITOR,
    link=LINK,
    catch_up_hops=np.int64,  # replayed on each hop, so that no one call takes long
    lookahead=np.int64,  # samples by which the hops are held back, for a filter that lowers the rate
    is_direct=np.bool_,  # the output is a per-sample filter's own, with no latency
    bypass=np.bool_,
    position=np.int64,  # on the tapes
    started=np.bool_,
    backlog_hops=np.int64,  # by which the filter is behind
)


class Pipeline(NamedTuple):
    core: Records
    tapes: Tapes
    removed: Floats  # what to take from the mic; where that is nothing, the mic passes to the bit
    mixed: Floats
    frames: Frames
    bands: Records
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
    tapes = Tapes(zeros(length), zeros(length), zeros(length * (far_channels > 1)), zeros(hop))
    removed, bands = zeros((OVERLAP + 1) * hop), zeros(tile_count(hop), BANDS)
    suppressor = new_suppressor(hop, suppress=suppress, denoise=denoise)
    return Pipeline(core, tapes, removed, zeros((2, hop)), new_frames(hop), bands, filter, suppressor)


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
        store(mic[done:end], state.tapes.mic, position, length)
        store_far(far[done:end], state.mixed, state.tapes, position, length)
        heard = state.tapes.mic[frame_start(state.tapes.mic, position + length - latency(core, length), length) :]
        removed, ready, share = state.removed[position % hop :], out[done:end], np.float32(1)
        if core.is_direct:
            removed, share = state.tapes.echo[position % hop :], np.float32(0)
            if not core.backlog_hops:
                state.filter.flow(link, state.tapes, position + len(ready))
                share = np.float32(core.steering.patience_hops > 0)
        share *= np.float32(not core.bypass)
        for i in range(len(ready)):
            ready[i] = heard[i] - share * removed[i]
        core.position, done = (position + len(ready)) % (TAPE_HOPS * hop), end
        if core.position % hop == 0:
            note_peaks(link, state.tapes, position + len(ready) - hop, position + len(ready))
            run_hop(state)
    if is_long:
        take_gil(thread)


@kernel
def store_far(far: Floats, mixed: Floats, tapes: Tapes, position: int, frame_length: int) -> None:
    if far.shape[1] == 1:
        store(far.flat, tapes.far, position, frame_length)
    else:
        mix(far, mixed)
        store(mixed[0, : len(far)], tapes.far, position, frame_length)
        store(mixed[1, : len(far)], tapes.side, position, frame_length)


@kernel
def note_peaks(link: Record, tapes: Tapes, start: int, end: int) -> None:
    far_peak = max(peak(tapes.far[start:end]), peak(tapes.side[start:end]) if len(tapes.side) else 0)
    link.mic_peak, link.far_peak = max(link.mic_peak, peak(tapes.mic[start:end])), max(link.far_peak, far_peak)
    is_audible = far_peak > 3e-4 * min(link.far_peak, 1)
    link.audible_hops = AUDIBLE_HOPS if is_audible else max(link.audible_hops - 1, 0)


@kernel
def run_hop(state: Pipeline) -> None:
    core, frames, bands = state.core[0], state.frames, state.bands
    steering, link = core.steering, core.link
    action = steer.CARRY_ON
    if not (run_filter(core, state.filter, state.tapes, frames, bands) and monitor.is_sane(bands)):
        if link.learn and not core.backlog_hops:
            action, steering.replay_hops = steer.RESTART, 0
        cut(state.tapes.mic, core.position - core.lookahead, frames.window, frames.samples[MIC])
        pass_through(frames, bands, 3.0)
    monitor.judge(core.monitor, bands)
    monitor.limit(core.monitor, bands)
    link.cancelling, link.is_settled = core.monitor.cancelling, steer.is_settled(steering, core.monitor)
    searched = align.listen(core.search, frames, link.is_settled, link.is_frozen)
    if link.learn and not core.backlog_hops and action == steer.CARRY_ON and not link.is_frozen:
        action = steer.steer(steering, core.search, searched, core.monitor, link, frames)
    if action == steer.RESTART or not core.started:
        state.filter.restart()
    elif action == steer.RECALL:
        state.filter.recall()
    if action != steer.CARRY_ON:
        core.backlog_hops = steering.replay_hops + PRIME_HOPS
    core.started = True
    removes = suppress(state.suppressor, core, bands, frames, SPARE)
    overlap_add(frames, SPARE, state.removed, not removes)


@kernel
def run_filter(core: Record, filter: Filter, tapes: Tapes, frames: Frames, bands: Records) -> bool:
    """Step through this hop and some of any backlog. Return whether `bands` holds this hop's results."""
    hop, link, replay_hops = len(frames.window) // OVERLAP, core.link, core.steering.replay_hops
    cut(tapes.far, core.position - core.lookahead, frames.window, frames.samples[FAR_NOW])
    core.backlog_hops += 1
    learned = 0
    while core.backlog_hops and learned < core.catch_up_hops:
        core.backlog_hops -= 1
        link.delay = min(link.delay, align.SEARCH_LAGS * hop)
        end = core.position - core.lookahead - core.backlog_hops * hop
        mic_is_on = cut(tapes.mic, end, frames.window, frames.samples[MIC])
        cut(tapes.far, end - link.delay, frames.window, frames.samples[FAR])
        if len(tapes.side):
            link.has_side = cut(tapes.side, end - link.delay, frames.window, frames.samples[SIDE])
        link.learn = core.started and mic_is_on and core.backlog_hops <= replay_hops
        filter.step(link, tapes, end, frames, bands)
        learned += link.learn
    return bool(link.learn and not core.backlog_hops)
