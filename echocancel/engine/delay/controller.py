"""The delay controller: decide where the linear filter sits, when it starts again, and whether there is an echo at all.

In: a `DelayEstimate`, the monitor's `FilterReport` and the far end's power. Out: the bulk delay in the `Link`, a
`Decision` for the pipeline, and a `DelayReport` for the suppressor. On each hop, call `observe` and then `decide`.

It is a set of rules, not a published method. Its place is that of the render delay controller in WebRTC's AEC3.
"""

from ...compiled.jit import TINY, kernel
from ...compiled.lanes import WIDTH, power, read, spread, total
from ...compiled.records import Record
from ...dsp.stft import FAR_NOW, HOPS_PER_S, SPEECH_TILES, Frames
from ..linear.interface import Link
from ..reports import DelayReport, FilterReport
from .estimate import SEARCH_LAGS, DelayEstimate

# Levels.
FAR_POWER_RATE = 0.3  # per hop: about 15 ms
MEAN_FAR_POWER_RATE = 0.02  # per hop: about 250 ms
SILENT_POWER = 1e4 * TINY  # clear of the floor that the smoothed powers decay to
ACTIVE_FAR_SHARE = 0.01  # of the far end's peak squared; above it the far end is playing, and the hangover runs down
MIC_PEAK_DECAY = 0.9998  # per hop: about 25 s
FAR_PEAK_DECAY = 0.9995  # per hop of cancelling: about 10 s
OVERLOAD_PEAK_DECAY = 0.97  # per hop: about 160 ms, for a peak beyond full scale
OVERLOAD_WAIT_S = 1.5  # without cancelling, after which such a peak is taken for a bang

# The hangover: seconds of active far end for which an echo is still expected. Longer rides out more double talk, and
# leaves the suppressor at work for longer after headphones are plugged in.
ASSUMED_HANGOVER_S = 1.5  # with no clear peak: time for one to show
FOUND_HANGOVER_S = 10.0  # after a clear peak
REMOVING_ERROR_SHARE = 0.6  # of the mic's power (2 dB); a smaller error shows an echo even without a peak
STARTUP_S = 0.5  # a younger filter's results are no such evidence, and the far end's initial power is being measured

# Placing the filter at a peak.
MIN_PEAK_REPEATS = 4  # more would lock later, and fewer more often by chance
LEAD_S = 0.02  # of path kept ahead of the peak: a frame smears each echo over its neighbours
COVERED_BEFORE_S, COVERED_AFTER_S = 0.005, 0.01  # a peak this near to its intended place needs no move
MOVE_SCORE_RATIO = 1.3  # hysteresis: a peak elsewhere must be this many times the best covered score
MAX_REPLAY_S = 0.8  # of past audio that a moved filter learns from: the estimator's memory
LOST_S = 0.1  # a filter that has not cancelled for longer is taken to have lost the echo at that time
MIN_REPLAY_S = 0.2  # after such a loss. More converges further, and risks audio that had the old delay.

# A stuck filter removes nothing, although the far end is loud and the estimator sees its echo.
STUCK_ESTIMATES = 150  # 3 s at the estimator's usual stride. Fewer would restart more filters in double talk.
STUCK_ERROR_SHARE = 0.9  # of the mic's power (0.5 dB)
LOUD_MEAN_SHARE, LOUD_PEAK_SHARE = 0.3, 1e-3  # a loud far end exceeds these shares of its mean power and peak squared

# Reacquisition.
LOST_OVERESTIMATE, LOST_ERROR_SHARE = 0.3, 0.5  # both are exceeded when the echo estimate stops matching the mic
REACQUISITION_S = 0.6  # after this, a new delay is left to the estimator
MATCH_INTERVAL_S = 0.015  # the matched filter costs an inverse FFT for every lag
MIN_MATCH_FIT = 0.5  # lower would fire sooner, and more often by chance
MATCH_FIT_MARGIN = 0.2  # over the fit at the old delay, as a held vowel also fits one pitch period away
RECALL_REPLAY_S = 0.02  # a recalled path has little to learn

# The far end's real start.
ONSET_POWER_RATIO = 30  # 15 dB over its initial power
PROVEN_S = 0.2  # a filter that has cancelled for this long has learned a real echo, and is kept

# A settled filter lets the estimator and the filter do less work.
SETTLED_S = 1.0  # of cancelling
SETTLED_OVERESTIMATE = 0.2  # either way

OVERLOAD_WAIT_HOPS = round(OVERLOAD_WAIT_S * HOPS_PER_S)
ASSUMED_HANGOVER_HOPS = round(ASSUMED_HANGOVER_S * HOPS_PER_S)
FOUND_HANGOVER_HOPS = round(FOUND_HANGOVER_S * HOPS_PER_S)
STARTUP_HOPS = round(STARTUP_S * HOPS_PER_S)
LEAD_HOPS = round(LEAD_S * HOPS_PER_S)
FIRST_COVERED_LAG = LEAD_HOPS - round(COVERED_BEFORE_S * HOPS_PER_S)
LAST_COVERED_LAG = LEAD_HOPS + round(COVERED_AFTER_S * HOPS_PER_S)
MAX_REPLAY_HOPS = round(MAX_REPLAY_S * HOPS_PER_S)
LOST_HOPS = round(LOST_S * HOPS_PER_S)
MIN_REPLAY_HOPS = round(MIN_REPLAY_S * HOPS_PER_S)
REACQUISITION_HOPS = round(REACQUISITION_S * HOPS_PER_S)
MATCH_INTERVAL_HOPS = round(MATCH_INTERVAL_S * HOPS_PER_S)
RECALL_REPLAY_HOPS = round(RECALL_REPLAY_S * HOPS_PER_S)
PROVEN_HOPS = round(PROVEN_S * HOPS_PER_S)
SETTLED_HOPS = round(SETTLED_S * HOPS_PER_S)

CARRY_ON = 0
RESTART = 1  # forget the path, and keep the delay
MOVE = 2  # forget the path, and start at the estimator's peak
RECALL = 3  # take the last good path to the matched filter's delay


class Decision(Record):
    """What the pipeline must do after this hop."""

    action: int
    replay_hops: int  # of past audio, to learn from again after the latest action other than CARRY_ON
    saves_signature: bool  # the estimator's peak is the echo that the filter has


class Controller(Record):
    echo_found: bool
    hangover_hops: int  # at zero no echo is expected, and the mic passes untouched
    signature_offset_samples: int  # from the bulk delay to the lag at which the signature was saved
    filter_age_hops: int  # of the oldest audio that the filter has learned from
    since_cancelling_hops: int
    proven_hops: int  # for which the filter has cancelled the echo that was found
    reacquisition_hops: int  # that are left; zero unless the echo has just been lost
    is_locked: bool  # the filter has cancelled the echo that was found, and has not lost it since
    stuck_estimates: int
    far_power: float
    mean_far_power: float
    initial_far_power: float  # when the filter started


@kernel
def measure_far_power(frames: Frames) -> float:
    """As it is played, up to 4 kHz."""
    far_power = spread(TINY)
    for tile in range(SPEECH_TILES):
        far_power += power(read(frames.spectra, FAR_NOW, tile * WIDTH))
    return float(total(far_power))


@kernel
def observe(controller: Controller, far_power: float, monitor: FilterReport, link: Link) -> bool:
    """Take in a hop. Return whether the matched filter must run before `decide`."""
    smooth_far_power(controller, far_power)
    far_is_active = controller.far_power > ACTIVE_FAR_SHARE * link.far_peak**2 + SILENT_POWER
    count_cancelling(controller, monitor)
    decay_peaks(controller, monitor, link)
    update_hangover(controller, monitor, far_is_active)
    return schedule_match(controller, monitor)


@kernel
def smooth_far_power(controller: Controller, far_power: float) -> None:
    controller.far_power += FAR_POWER_RATE * (far_power - controller.far_power)
    if controller.filter_age_hops < STARTUP_HOPS:
        sustained_power = min(controller.mean_far_power, controller.far_power)
        controller.initial_far_power = max(controller.initial_far_power, sustained_power)
    controller.mean_far_power += MEAN_FAR_POWER_RATE * (controller.far_power - controller.mean_far_power)


@kernel
def count_cancelling(controller: Controller, monitor: FilterReport) -> None:
    controller.filter_age_hops += 1
    controller.since_cancelling_hops += 1
    if monitor.is_cancelling:
        controller.since_cancelling_hops = controller.reacquisition_hops = controller.stuck_estimates = 0
        controller.proven_hops += controller.echo_found
        controller.is_locked = controller.echo_found


@kernel
def decay_peaks(controller: Controller, monitor: FilterReport, link: Link) -> None:
    """The far end's peak is its reference level. Neither the noise in a long pause nor a bang may become that."""
    link.mic_peak *= MIC_PEAK_DECAY
    if monitor.is_cancelling:
        link.far_peak *= FAR_PEAK_DECAY
    elif controller.since_cancelling_hops > OVERLOAD_WAIT_HOPS and link.far_peak > 1:
        link.far_peak *= OVERLOAD_PEAK_DECAY


@kernel
def update_hangover(controller: Controller, monitor: FilterReport, far_is_active: bool) -> None:
    controller.hangover_hops = max(controller.hangover_hops - far_is_active, 0)
    # Tones, and faint echo under a loud voice, can be cancelled without ever showing a delay.
    if controller.filter_age_hops > STARTUP_HOPS and monitor.error_power < REMOVING_ERROR_SHARE * monitor.mic_power:
        controller.hangover_hops = max(controller.hangover_hops, ASSUMED_HANGOVER_HOPS)
    if controller.hangover_hops == 0:
        controller.echo_found, controller.proven_hops = False, 0


@kernel
def schedule_match(controller: Controller, monitor: FilterReport) -> bool:
    """Begin reacquisition when a locked filter loses the echo. Return whether the matched filter is due."""
    is_lost = monitor.overestimate > LOST_OVERESTIMATE and monitor.error_power > LOST_ERROR_SHARE * monitor.mic_power
    if controller.is_locked and is_lost:
        controller.is_locked, controller.reacquisition_hops = False, REACQUISITION_HOPS
    if controller.reacquisition_hops == 0:
        return False
    controller.reacquisition_hops -= 1
    return controller.reacquisition_hops % MATCH_INTERVAL_HOPS == 0


@kernel
def decide(
    controller: Controller, estimate: DelayEstimate, monitor: FilterReport, link: Link, hop: int, decision: Decision
) -> None:
    """Fill in `decision`, and set `link.delay`. `hop` is in samples."""
    carry_on(decision)
    if estimate.has_match and estimate.match_fit >= max(MIN_MATCH_FIT, estimate.old_delay_fit + MATCH_FIT_MARGIN):
        recall_at_match(controller, estimate, link, decision)
    elif estimate.is_new and estimate.peak_repeats >= MIN_PEAK_REPEATS:
        follow_peak(controller, estimate, monitor, link, hop, decision)
    if decision.action == CARRY_ON and far_end_has_begun(controller):
        # What the filter learned from noise or a click, before the far end really began, is worthless.
        controller.initial_far_power, controller.hangover_hops = controller.far_power, ASSUMED_HANGOVER_HOPS
        controller.echo_found, controller.filter_age_hops = False, 0
        restart(decision)


@kernel
def carry_on(decision: Decision) -> None:
    decision.action, decision.saves_signature = CARRY_ON, False


@kernel
def restart(decision: Decision) -> None:
    decision.action, decision.replay_hops = RESTART, 0


@kernel
def far_end_has_begun(controller: Controller) -> bool:
    is_onset = controller.far_power > ONSET_POWER_RATIO * controller.initial_far_power + SILENT_POWER
    return is_onset and controller.proven_hops < PROVEN_HOPS


@kernel
def recall_at_match(controller: Controller, estimate: DelayEstimate, link: Link, decision: Decision) -> None:
    link.delay = max(estimate.match_delay_samples - controller.signature_offset_samples, 0)
    controller.reacquisition_hops, controller.is_locked = 0, True
    decision.action, decision.replay_hops = RECALL, RECALL_REPLAY_HOPS


@kernel
def follow_peak(
    controller: Controller, estimate: DelayEstimate, monitor: FilterReport, link: Link, hop: int, decision: Decision
) -> None:
    """The estimator has a clear peak: move there, unless the filter already covers it and is not stuck."""
    controller.hangover_hops = FOUND_HANGOVER_HOPS
    controller.stuck_estimates += looks_stuck(controller, monitor, link)
    is_elsewhere = estimate.scores[estimate.peak_lag] > MOVE_SCORE_RATIO * best_covered_score(estimate, link, hop)
    if not controller.echo_found or is_elsewhere or controller.stuck_estimates > STUCK_ESTIMATES:
        move_to_peak(controller, estimate, link, hop, decision)
    if decision.action == MOVE or monitor.is_cancelling:
        controller.signature_offset_samples = estimate.peak_lag * hop - link.delay
        decision.saves_signature = True


@kernel
def looks_stuck(controller: Controller, monitor: FilterReport, link: Link) -> bool:
    """The estimator also sees the echo of faint far-end noise, which no filter can be expected to remove."""
    loud_power = max(LOUD_MEAN_SHARE * controller.mean_far_power, LOUD_PEAK_SHARE * link.far_peak**2)
    return controller.far_power > loud_power and monitor.error_power > STUCK_ERROR_SHARE * monitor.mic_power


@kernel
def best_covered_score(estimate: DelayEstimate, link: Link, hop: int) -> float:
    """With no bulk delay the filter cannot move any earlier, so it then covers its first lags too."""
    start, best = link.delay // hop, 0.0
    first = start + FIRST_COVERED_LAG * (link.delay > hop // 2)
    for lag in range(first, min(start + LAST_COVERED_LAG + 1, SEARCH_LAGS)):
        best = max(best, estimate.scores[lag])
    return best


@kernel
def move_to_peak(controller: Controller, estimate: DelayEstimate, link: Link, hop: int, decision: Decision) -> None:
    replay_hops = min(controller.filter_age_hops, MAX_REPLAY_HOPS)
    if controller.echo_found and controller.since_cancelling_hops > LOST_HOPS:  # earlier audio had another delay
        replay_hops = min(replay_hops, max(controller.since_cancelling_hops, MIN_REPLAY_HOPS))
    decision.action, decision.replay_hops = MOVE, replay_hops
    link.delay = max(estimate.peak_lag - LEAD_HOPS, 0) * hop
    link.peak_offset = estimate.peak_lag * hop - link.delay
    controller.echo_found, controller.is_locked, controller.filter_age_hops = True, False, replay_hops
    controller.stuck_estimates = controller.reacquisition_hops = 0


@kernel
def signature_delay_samples(controller: Controller, link: Link) -> int:
    """The delay at which the echo's signature should now be seen."""
    return link.delay + controller.signature_offset_samples


@kernel
def is_settled(controller: Controller, monitor: FilterReport) -> bool:
    still_fits = abs(monitor.overestimate) < SETTLED_OVERESTIMATE
    return controller.proven_hops > SETTLED_HOPS and controller.is_locked and still_fits


@kernel
def publish(controller: Controller, estimate: DelayEstimate, report: DelayReport) -> None:
    report.echo_found, report.expects_echo = controller.echo_found, controller.hangover_hops > 0
    report.is_reacquiring = controller.reacquisition_hops > 0
    report.since_cancelling_s = controller.since_cancelling_hops / HOPS_PER_S
    report.filter_age_s, report.proven_s = controller.filter_age_hops / HOPS_PER_S, controller.proven_hops / HOPS_PER_S
    report.peak_score, report.peak_repeats = estimate.scores[estimate.peak_lag], estimate.peak_repeats
    report.far_power, report.mean_far_power = controller.far_power, controller.mean_far_power


def expect_echo(controller: Controller, report: DelayReport) -> None:
    """Renew the hangover as a clear peak would, with effect from the next sample."""
    controller.hangover_hops, report.expects_echo = FOUND_HANGOVER_HOPS, True


def shift_delay(link: Link, samples: int) -> None:
    """Move the bulk delay by a known amount, and keep the path."""
    link.delay = max(link.delay + samples, 0)
