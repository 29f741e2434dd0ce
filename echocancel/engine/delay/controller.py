"""Decide, from the searches and the monitor, when the filter must move, start again or stand aside."""

import numpy as np

from ...compiled.jit import TINY, Record, kernel, record
from ...compiled.lanes import WIDTH, power, read, spread, total
from ...dsp.stft import FAR_NOW, HOPS_PER_S, OVERLAP, SPARE, SPEECH_TILES, Frames
from ..linear.interface import Link
from ..reports import DelayReport
from . import estimator
from .estimator import SEARCH_LAGS

CARRY_ON, RESTART, RECALL = range(3)
LEAD_HOPS = 4  # of path kept ahead of the peak: a frame smears each echo over its neighbours
REPLAY_HOPS = 160  # the most that a restarted filter learns from again
GRACE_HOPS = 300  # of far end, for which an echo is assumed
TRUST_HOPS = 2000  # of far end, for which an echo that was found is still believed in
HUNT_HOPS = 120
STUCK_SEARCHES = 150

STEERING = record(
    found=np.bool_,
    patience_hops=np.int64,  # at zero there is no echo, and the mic passes untouched
    anchor=np.int64,  # samples from the bulk delay to the signature's frame
    replay_hops=np.int64,
    age_hops=np.int64,  # since what the filter has learned from began
    bad_hops=np.int64,  # since the filter last cancelled
    proven_hops=np.int64,
    hunt_hops=np.int64,
    may_hunt=np.bool_,
    stuck_searches=np.int64,
    far_power=np.float64,
    far_mean=np.float64,
    start_power=np.float64,  # the far end's, when the filter started
)


@kernel
def steer(steering: Record, search: Record, searched: bool, monitor: Record, link: Link, frames: Frames) -> int:
    """Set `link.delay`, and return what the filter must do about it."""
    take_stock(steering, monitor, link, frames)
    if steering.hunt_hops and hunt(steering, search, link, frames):
        return RECALL
    if searched and search.wins >= 4 and place(steering, search, monitor, link, frames):
        return RESTART
    # What the filter made of hiss or a click, before the far end really began, is worthless.
    if steering.proven_hops < 40 and steering.far_power > 30 * steering.start_power + 1e4 * TINY:
        steering.start_power, steering.patience_hops, steering.found = steering.far_power, GRACE_HOPS, False
        steering.age_hops = steering.replay_hops = 0
        return RESTART
    return CARRY_ON


@kernel
def is_settled(steering: Record, monitor: Record) -> bool:
    return bool(steering.proven_hops > 200 and steering.may_hunt and abs(monitor.overestimate) < 0.2)


@kernel
def take_stock(steering: Record, monitor: Record, link: Link, frames: Frames) -> None:
    far_power = spread(TINY)
    for t in range(SPEECH_TILES):
        far_power += power(read(frames.spectra, FAR_NOW, t * WIDTH))
    steering.far_power += 0.3 * (total(far_power) - steering.far_power)
    if steering.age_hops < 100:
        steering.start_power = max(steering.start_power, min(steering.far_mean, steering.far_power))
    steering.far_mean += 0.02 * (steering.far_power - steering.far_mean)
    far_is_active = steering.far_power > 0.01 * link.far_peak**2 + 1e4 * TINY

    steering.age_hops += 1
    steering.bad_hops += 1
    steering.patience_hops = max(steering.patience_hops - far_is_active, 0)
    link.mic_peak *= 0.9998
    if monitor.is_cancelling:
        steering.bad_hops = steering.hunt_hops = steering.stuck_searches = 0
        steering.proven_hops += steering.found
        steering.may_hunt = steering.found
        link.far_peak *= 0.9995  # only now: in a long silence, hiss must not become the measure of the far end
    elif steering.bad_hops > GRACE_HOPS and link.far_peak > 1:  # a bang beyond full scale is no measure either
        link.far_peak *= 0.97
    # Tones, and faint echo under a loud voice, can be cancelled without ever showing a delay.
    if steering.age_hops > 100 and monitor.error_power < 0.6 * monitor.mic_power:
        steering.patience_hops = max(steering.patience_hops, GRACE_HOPS)
    if steering.patience_hops == 0:
        steering.found, steering.proven_hops = False, 0
    if steering.may_hunt and monitor.overestimate > 0.3 and monitor.error_power > 0.5 * monitor.mic_power:
        steering.may_hunt, steering.hunt_hops = False, HUNT_HOPS


@kernel
def hunt(steering: Record, search: Record, link: Link, frames: Frames) -> bool:
    """The filter has just lost the echo: see whether the same echo is at another delay."""
    steering.hunt_hops -= 1
    if steering.hunt_hops % 3:
        return False
    delay, fit, held = estimator.match(search, frames, SPARE, link.delay + steering.anchor)
    if fit < max(0.5, held + 0.2):  # a held vowel also fits one pitch period away
        return False
    link.delay = max(delay - steering.anchor, 0)
    steering.hunt_hops, steering.may_hunt, steering.replay_hops = 0, True, 4
    estimator.clear(search)
    return True


@kernel
def place(steering: Record, search: Record, monitor: Record, link: Link, frames: Frames) -> bool:
    """The search has a clear peak: start again there, unless the filter already has it in hand."""
    hop = len(frames.window) // OVERLAP
    covered = 0.0
    first = link.delay // hop
    for lag in range(first + (LEAD_HOPS - 1) * (link.delay > hop // 2), min(first + LEAD_HOPS + 3, SEARCH_LAGS)):
        covered = max(covered, search.score[lag])
    steering.patience_hops = TRUST_HOPS
    # The search also hears the echo of hiss, far under the noise, where no filter can be expected to remove anything.
    far_is_loud = steering.far_power > max(0.3 * steering.far_mean, 1e-3 * link.far_peak**2)
    steering.stuck_searches += far_is_loud and monitor.error_power > 0.9 * monitor.mic_power
    move = not steering.found or search.score[search.peak_lag] > 1.3 * covered
    move |= steering.stuck_searches > STUCK_SEARCHES
    if move:
        steering.replay_hops = min(steering.age_hops, REPLAY_HOPS)
        if steering.found and steering.bad_hops > 20:  # what came before the trouble had another delay
            steering.replay_hops = min(steering.replay_hops, max(steering.bad_hops, 40))
        link.delay = max(search.peak_lag - LEAD_HOPS, 0) * hop
        link.peak_offset = search.peak_lag * hop - link.delay
        steering.found, steering.may_hunt, steering.age_hops = True, False, steering.replay_hops
        steering.stuck_searches = steering.hunt_hops = search.wins = 0
    if move or monitor.is_cancelling:
        steering.anchor = search.peak_lag * hop - link.delay
        estimator.keep_signature(search)
    return bool(move)


@kernel
def publish(steering: Record, search: Record, report: DelayReport) -> None:
    report.echo_found, report.expects_echo = steering.found, steering.patience_hops > 0
    report.is_reacquiring = steering.hunt_hops > 0
    report.since_cancelling_s = steering.bad_hops / HOPS_PER_S
    report.filter_age_s, report.proven_s = steering.age_hops / HOPS_PER_S, steering.proven_hops / HOPS_PER_S
    report.peak_score, report.peak_repeats = search.score[search.peak_lag], search.wins
    report.far_power, report.mean_far_power = steering.far_power, steering.far_mean
