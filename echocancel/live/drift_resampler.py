"""Read a ring that another clock fills: bend the rate a little, so that the backlog stays where it is.

Blocks arrive whole, so the backlog is measured as if the writer had gone on steadily since its last one.
The reader jumps only when two windows agree, because a stall often mends itself.
"""

import numpy as np

from ..compiled.jit import Record, kernel, record
from ..dsp.ring import Ring, ready, sample
from ..limits import MAX_DRIFT
from ..samples import Floats

WINDOW_S = 0.2
CUSHION_S = 0.013  # a writer's block, and a little for jitter
TOLERANCE_S = 0.012  # more than this is put right at once
SETTLE_S = 2.5 * WINDOW_S  # streams start unevenly

ELASTIC = record(
    step=np.float64,  # the ring's, unbent
    started=np.bool_,
    cushion_s=np.float64,  # on top of CUSHION_S, for a writer that is seen to need it
    hold_s=np.float64,  # on top of that, on request
    fade_frames=np.float64,  # back to where the reader was before it jumped
    total_s=np.float64,
    reads=np.int64,
    lowest_s=np.float64,
    excess_s=np.float64,  # the mean over the last window, of the backlog beyond what is wanted
    last_excess_s=np.float64,
    shortfall_s=np.float64,
    dry_windows=np.float64,
    jitter_s=np.float64,
    age_s=np.float64,
    error_s=np.float64,
    drift=np.float64,
    dropouts=np.int64,
    is_dry=np.bool_,
)


@kernel
def pull(ring: Ring, elastic: Record, out: Floats, now_s: float) -> None:
    """A reader that runs dry goes on regardless, so that it is still in step when the late samples come."""
    marks = ring.marks[0]
    if not elastic.started:
        elastic.started, elastic.lowest_s = marks.written > 0, 1
        marks.position += (
            ready(ring) - len(out) * marks.step - min(wanted_s(ring, elastic, now_s), 1) * marks.rate * elastic.started
        )
    for i in range(len(out)):
        place, old_share = marks.position + i * marks.step, 1 - (i + 1) / len(out)
        for channel in range(out.shape[1]):
            out[i, channel] = sample(ring, channel, place)
            if elastic.fade_frames:
                out[i, channel] += old_share * (sample(ring, channel, place + elastic.fade_frames) - out[i, channel])
    marks.position += len(out) * marks.step
    elastic.fade_frames = 0
    if elastic.started:
        left_s = ready(ring) / marks.rate
        elastic.total_s += left_s - wanted_s(ring, elastic, now_s)
        elastic.reads += 1
        elastic.lowest_s = min(elastic.lowest_s, left_s)
        elastic.dropouts += left_s < 0 and not elastic.is_dry and elastic.age_s > 1
        elastic.is_dry = left_s < 0


@kernel
def wanted_s(ring: Ring, elastic: Record, now_s: float) -> float:
    """What should be left after a read."""
    return float(CUSHION_S + elastic.cushion_s + elastic.hold_s - (now_s - ring.marks[0].written_at_s))


@kernel
def close_window(elastic: Record) -> None:
    if elastic.reads:
        elastic.last_excess_s, elastic.excess_s = elastic.excess_s, elastic.total_s / elastic.reads
        elastic.shortfall_s = max(-elastic.lowest_s, 0)
        # A stall runs dry once, and no cushion would have helped. Jitter does it again and again.
        is_jitter = elastic.shortfall_s > 0 and elastic.excess_s > -TOLERANCE_S and elastic.age_s > SETTLE_S
        elastic.dry_windows = 0.98 * elastic.dry_windows + is_jitter * min(0.03 / (elastic.shortfall_s + 1e-9), 1)
        if elastic.lowest_s > CUSHION_S + elastic.hold_s:
            elastic.cushion_s = max(elastic.cushion_s - 5e-5 * WINDOW_S, 0)
        elastic.total_s, elastic.reads, elastic.lowest_s = 0, 0, 1
        elastic.age_s += WINDOW_S


@kernel
def review(ring: Ring, elastic: Record) -> float:
    """Bend the rate, or return by how many seconds the reader must move on at once."""
    excess_s, change_s = elastic.excess_s, abs(elastic.excess_s - elastic.last_excess_s)
    if elastic.age_s < SETTLE_S or (abs(excess_s) > TOLERANCE_S and change_s < TOLERANCE_S):
        return float(excess_s)
    if elastic.dry_windows > 2 and elastic.shortfall_s:
        more_s = min(elastic.shortfall_s + 0.003, 0.25 - elastic.cushion_s)
        elastic.cushion_s, elastic.excess_s, elastic.dry_windows = elastic.cushion_s + more_s, excess_s - more_s, 0
        return float(-more_s)
    if max(abs(excess_s), change_s) < TOLERANCE_S:
        # A phase-locked loop. The canceller must follow every change of rate, so it slows with age and with jitter.
        elastic.jitter_s = max(0.99 * elastic.jitter_s, change_s)
        settle_s = min(max(elastic.age_s / 4, elastic.jitter_s / 1e-4, 3), 60)
        elastic.error_s += 4 * WINDOW_S / settle_s * (excess_s - elastic.error_s)
        elastic.drift += WINDOW_S * elastic.error_s / (2 * settle_s) ** 2
        elastic.drift = min(max(elastic.drift, -MAX_DRIFT), MAX_DRIFT)
        ring.marks[0].step = elastic.step * (1 + elastic.drift + elastic.error_s / settle_s)
    return 0.0


@kernel
def discount(elastic: Record, seconds: float) -> None:
    """The backlog is about to shrink by so much."""
    if seconds:
        elastic.excess_s = elastic.last_excess_s = elastic.excess_s - seconds


@kernel
def jump(ring: Ring, elastic: Record, seconds: float) -> None:
    frames = np.rint(seconds * ring.marks[0].rate)
    ring.marks[0].position += frames
    elastic.fade_frames -= frames
