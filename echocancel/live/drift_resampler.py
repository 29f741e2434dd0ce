"""The drift resampler: read a ring that another clock fills, at a rate that keeps its backlog where it is.

In: a ring, and the time of each read. Out: blocks on the reader's clock.

It is an asynchronous sample-rate converter, whose ratio is set by a second-order phase-locked loop on the backlog.
Blocks arrive whole, so the backlog is measured as if the writer had gone on steadily since its last one, and averaged
over a window. A large error is put right by a jump, but only when two windows agree, as a stall often mends itself.
"""

import numpy as np

from ..compiled.jit import kernel
from ..compiled.records import Record
from ..dsp.ring import Ring, capacity, ready, sample
from ..limits import MAX_DRIFT
from ..samples import Floats

WINDOW_S = 0.2  # longer averages out more jitter, and notices a stall later
TOLERANCE_S = 0.012  # a larger error in the backlog is put right at once
STARTUP_S = 2.5 * WINDOW_S  # streams start unevenly, so until then every error is put right at once
MAX_BACKLOG_S = 1  # the most to start with, and the value from which a window's lowest is sought
COUNT_DROPOUTS_FROM_S = 1  # earlier ones are part of starting

# The cushion is the backlog that is kept against late blocks. All of it is latency.
CUSHION_S = 0.013  # a writer's block, and a little for jitter
MAX_EXTRA_CUSHION_S = 0.25
CUSHION_MARGIN_S = 0.003  # it grows by this much more than was missing
CUSHION_SHRINK_RATE = 5e-5  # seconds a second, while it is not needed: 50 ppm, which the loop follows as drift
UNDERRUN_MEMORY = 0.98  # per window: about 10 s
MAX_UNDERRUN_WINDOWS = 2  # with more in that memory, the cushion grows
JITTER_SHORTFALL_S = 0.03  # a longer underrun is more likely a stall, and counts for less
TINY_S = 1e-9  # keeps a division finite

# The loop. The canceller must follow every change of rate, so the time constant grows with age and with jitter.
MIN_LOOP_S, MAX_LOOP_S = 3, 60
AGE_PER_LOOP_S = 4  # the time constant is at least the age over this
JITTER_RATE_ERROR = 1e-4  # and so long that jitter changes the rate by no more than this
JITTER_MEMORY = 0.99  # per window: about 20 s
ERROR_FILTER_SPEED = 4  # the error's low-pass filter is this many times faster than the loop


class DriftResampler(Record):
    nominal_step: float  # the writer's frames for each of the reader's, with no drift
    has_started: bool
    extra_cushion_s: float  # on top of CUSHION_S, for a writer that is seen to need it
    hold_s: float  # on top of that, on request
    fade_frames: float  # back to where the reader was before it jumped; the next block crossfades from there
    # Of the open window. The excess is the backlog beyond what is wanted.
    excess_sum_s: float
    reads: int
    lowest_backlog_s: float
    # Of the closed windows.
    excess_s: float  # the mean over the last one
    previous_excess_s: float
    shortfall_s: float  # by which the reader overtook the writer in the last one
    underrun_windows: float  # a decaying count
    jitter_s: float
    age_s: float
    error_s: float  # the excess, smoothed
    drift: float  # the loop's integrator
    dropouts: int
    is_underrun: bool


@kernel
def pull(ring: Ring, resampler: DriftResampler, out: Floats, now_s: float) -> None:
    """After an underrun the reader goes on regardless, so that it is still in step when the late samples come."""
    marks = ring.marks[0]
    if not resampler.has_started:
        resampler.has_started, resampler.lowest_backlog_s = marks.written > 0, MAX_BACKLOG_S
        backlog_s = min(wanted_backlog_s(ring, resampler, now_s), MAX_BACKLOG_S)
        marks.position += ready(ring) - len(out) * marks.step - backlog_s * marks.rate * resampler.has_started
    for i in range(len(out)):
        place, old_share = marks.position + i * marks.step, 1 - (i + 1) / len(out)
        for channel in range(out.shape[1]):
            out[i, channel] = sample(ring, channel, place)
            if resampler.fade_frames:
                out[i, channel] += old_share * (sample(ring, channel, place + resampler.fade_frames) - out[i, channel])
    marks.position += len(out) * marks.step
    resampler.fade_frames = 0
    if resampler.has_started:
        measure_backlog(ring, resampler, now_s)


@kernel
def measure_backlog(ring: Ring, resampler: DriftResampler, now_s: float) -> None:
    backlog_s = ready(ring) / ring.marks[0].rate
    resampler.excess_sum_s += backlog_s - wanted_backlog_s(ring, resampler, now_s)
    resampler.reads += 1
    if ends_in_silence(ring):  # an idle loopback comes in bursts, but overtaking those loses nothing
        backlog_s = max(backlog_s, 0)
    resampler.lowest_backlog_s = min(resampler.lowest_backlog_s, backlog_s)
    resampler.dropouts += backlog_s < 0 and not resampler.is_underrun and resampler.age_s > COUNT_DROPOUTS_FROM_S
    resampler.is_underrun = backlog_s < 0


@kernel
def ends_in_silence(ring: Ring) -> bool:
    last = (ring.marks[0].written - 1) % capacity(ring)
    return bool(ring.samples[0, last] == 0 and ring.samples[-1, last] == 0)


@kernel
def wanted_backlog_s(ring: Ring, resampler: DriftResampler, now_s: float) -> float:
    """What should be left after a read."""
    return float(CUSHION_S + resampler.extra_cushion_s + resampler.hold_s - (now_s - ring.marks[0].written_at_s))


@kernel
def close_window(resampler: DriftResampler) -> None:
    if not resampler.reads:
        return
    resampler.previous_excess_s, resampler.excess_s = resampler.excess_s, resampler.excess_sum_s / resampler.reads
    resampler.shortfall_s = max(-resampler.lowest_backlog_s, 0)
    # A stall causes one underrun, and no cushion would have helped. Jitter does it again and again.
    is_jitter = resampler.shortfall_s > 0 and resampler.excess_s > -TOLERANCE_S and resampler.age_s > STARTUP_S
    weight = min(JITTER_SHORTFALL_S / (resampler.shortfall_s + TINY_S), 1)
    resampler.underrun_windows = UNDERRUN_MEMORY * resampler.underrun_windows + is_jitter * weight
    if resampler.lowest_backlog_s > CUSHION_S + resampler.hold_s:
        resampler.extra_cushion_s = max(resampler.extra_cushion_s - CUSHION_SHRINK_RATE * WINDOW_S, 0)
    discard_window(resampler)
    resampler.lowest_backlog_s = MAX_BACKLOG_S
    resampler.age_s += WINDOW_S


@kernel
def discard_window(resampler: DriftResampler) -> None:
    """Start the mean again."""
    resampler.excess_sum_s, resampler.reads = 0, 0


@kernel
def regulate(ring: Ring, resampler: DriftResampler) -> float:
    """After a window: adjust the rate, or return by how many seconds the reader must move on at once."""
    excess_s, change_s = resampler.excess_s, abs(resampler.excess_s - resampler.previous_excess_s)
    if resampler.age_s < STARTUP_S or (abs(excess_s) > TOLERANCE_S and change_s < TOLERANCE_S):
        return excess_s
    if resampler.underrun_windows > MAX_UNDERRUN_WINDOWS and resampler.shortfall_s:
        return -grow_cushion(resampler)
    if max(abs(excess_s), change_s) < TOLERANCE_S:
        ring.marks[0].step = resampler.nominal_step * run_loop(resampler, change_s)
    return 0.0


@kernel
def grow_cushion(resampler: DriftResampler) -> float:
    """Return by how many seconds."""
    more_s = min(resampler.shortfall_s + CUSHION_MARGIN_S, MAX_EXTRA_CUSHION_S - resampler.extra_cushion_s)
    resampler.extra_cushion_s += more_s
    resampler.excess_s -= more_s
    resampler.underrun_windows = 0
    return more_s


@kernel
def run_loop(resampler: DriftResampler, change_s: float) -> float:
    """One step of a critically damped proportional-integral loop. Return the rate over the nominal one."""
    resampler.jitter_s = max(JITTER_MEMORY * resampler.jitter_s, change_s)
    loop_s = min(max(resampler.age_s / AGE_PER_LOOP_S, resampler.jitter_s / JITTER_RATE_ERROR, MIN_LOOP_S), MAX_LOOP_S)
    resampler.error_s += ERROR_FILTER_SPEED * WINDOW_S / loop_s * (resampler.excess_s - resampler.error_s)
    resampler.drift += WINDOW_S * resampler.error_s / (2 * loop_s) ** 2
    resampler.drift = min(max(resampler.drift, -MAX_DRIFT), MAX_DRIFT)
    return 1 + resampler.drift + resampler.error_s / loop_s


@kernel
def expect_jump(resampler: DriftResampler, seconds: float) -> None:
    """The backlog is about to shrink by so much."""
    if seconds:
        resampler.excess_s = resampler.previous_excess_s = resampler.excess_s - seconds


@kernel
def jump(ring: Ring, resampler: DriftResampler, seconds: float) -> None:
    frames = np.rint(seconds * ring.marks[0].rate)
    ring.marks[0].position += frames
    resampler.fade_frames -= frames
