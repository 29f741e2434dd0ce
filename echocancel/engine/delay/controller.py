"""The delay controller: decide whether there is an echo, where the linear filter sits, and when it starts again.

In: a `DelayEstimate`, the monitor's `FilterReport` and the far end's power. Out: the bulk delays in the `Link`, a
`Decision` for the pipeline, and a `DelayReport` for the suppressor. On each hop, call `observe` and then `decide`.

It turns what it sees into the events of the state machine in `states`. It is a set of rules, not a published method.
Its place is that of the render delay controller in WebRTC's AEC3.
"""

from ...compiled.jit import kernel
from ...compiled.records import Record
from ...dsp.stft import HOPS_PER_S
from ..linear.interface import Link
from ..reports import DelayReport, FilterReport
from . import levels, second_echo, states
from .decision import ADD_SECOND, CARRY_ON, LONG_SIGNATURE, MOVE, RECALL, SHORT_SIGNATURE, Decision, restart
from .estimate import SUSPECT_SCORE, DelayEstimate, Evidence, Match, peak_score
from .history import MIC_HOPS
from .levels import FarLevel
from .placing import LEAD_HOPS, beats_covered, covered_score, delay_for, place, reaches
from .second_echo import SecondEcho
from .states import ABSENT, ACQUIRING, LOST, TRACKING, UNDECIDED, Belief, is_placed, signal

# What the filter's own results show. Shares are of the error's power over the mic's.
REMOVING_SHARE = 0.6  # 2 dB confirms an echo at a peak,
STARTUP_S = 0.5  # unless the filter is younger than this, and can fit anything for a moment
# With no peak it takes 10 dB, for this long in a row, as a filter can also follow a voice of the far end's pitch.
PLAINLY_REMOVING_SHARE, PLAINLY_REMOVING_S = 0.1, 0.1
REMOVING_OVERESTIMATE = 0.15  # with more, its estimate is largely made up
IDLE_SHARE = 0.9  # with over 0.5 dB left, it removes nothing
MISSING_OVERESTIMATE, MISSING_SHARE = 0.3, 0.5  # both are exceeded when the echo estimate stops matching the mic
COLLAPSED_ESTIMATE = 0.05  # of the mic's power; a path that predicts less has learned that there is no echo

# Placing the filter at a peak.
LONG_REPEATS, ENVELOPE_REPEATS = 4, 40  # more would lock later, and fewer more often by chance
STRONGER_ECHO_RATIO = 3  # of scores
RECENT_LOSS_S = 0.1  # a filter that has not cancelled for longer is taken to have lost the echo at that time
MIN_REPLAY_S = 0.2  # after such a loss. More converges further, and risks audio that had the old delay.
YOUNG_S = 0.3  # since a move. Until then the error holds the first echo, and a far end that repeats shows false ones.

# A stuck filter removes nothing, although its echo shows. Fewer would restart more filters in double talk.
STUCK_LONG_ESTIMATES, STUCK_SHORT_ESTIMATES = 150, 8  # 3 s and 0.16 s

# Going back to a remembered path.
REACQUISITION_S = 0.6  # after a loss, in which that path is looked for on every few hops
MATCH_INTERVAL_S = 0.015
MIN_MATCH_FIT = 0.5  # lower would fire sooner, and more often by chance
SURE_MATCH_FIT = 0.75  # two rooms whose direct sound is strong can fit each other nearly so well
MATCH_FIT_MARGIN = 0.2  # over the fit at the old delay, as a held vowel also fits one pitch period away
RECALL_REPLAY_S = 0.02  # a recalled path has little to learn
KEEP_PERIOD_S, KEEP_AFTER_S = 0.1, 0.025  # of unbroken cancelling: between copies of the path, and before the first

PROVEN_S = 0.2  # a filter that has cancelled for this long has learned a real echo, and outlasts a louder far end
# A settled filter lets the estimator and the filter do less work.
SETTLED_S = 1.0  # of cancelling
SETTLED_OVERESTIMATE = 0.2  # either way

STARTUP_HOPS = round(STARTUP_S * HOPS_PER_S)
PLAINLY_REMOVING_HOPS = round(PLAINLY_REMOVING_S * HOPS_PER_S)
MAX_REPLAY_HOPS = MIC_HOPS
RECENT_LOSS_HOPS = round(RECENT_LOSS_S * HOPS_PER_S)
MIN_REPLAY_HOPS = round(MIN_REPLAY_S * HOPS_PER_S)
YOUNG_HOPS = round(YOUNG_S * HOPS_PER_S)
REACQUISITION_HOPS = round(REACQUISITION_S * HOPS_PER_S)
MATCH_INTERVAL_HOPS = round(MATCH_INTERVAL_S * HOPS_PER_S)
RECALL_REPLAY_HOPS = round(RECALL_REPLAY_S * HOPS_PER_S)
KEEP_PERIOD_HOPS, KEEP_AFTER_HOPS = round(KEEP_PERIOD_S * HOPS_PER_S), round(KEEP_AFTER_S * HOPS_PER_S)
PROVEN_HOPS = round(PROVEN_S * HOPS_PER_S)
SETTLED_HOPS = round(SETTLED_S * HOPS_PER_S)


class Controller(Record):
    belief: Belief
    far: FarLevel
    second: SecondEcho
    filter_age_hops: int  # of the oldest audio that the filter has learned from
    since_action_hops: int
    since_cancelling_hops: int
    cancelling_hops: int  # in a row
    removing_hops: int  # in a row
    proven_hops: int  # for which the filter has cancelled the echo that was found
    has_proved: bool  # that has been long enough at some time
    stuck_long_estimates: int
    stuck_short_estimates: int


@kernel
def observe(
    controller: Controller, far_power: float, short: Evidence, monitor: FilterReport, link: Link, decision: Decision
) -> bool:
    """Take in a hop. Return whether the matched filter must run before `decide`."""
    belief = controller.belief
    levels.follow(controller.far, far_power, controller.filter_age_hops < STARTUP_HOPS)
    count_hop(controller, monitor)
    levels.decay_peaks(link, controller.since_cancelling_hops)
    states.advance(belief, levels.is_active(controller.far, link))
    second_echo.advance(controller.second, link, levels.is_active(controller.far, link))
    judge_filter(controller, monitor, decision)
    if link.second_is_loop and controller.second.idle_hops == 1:
        signal(belief, states.IS_CONFIRMED)
    controller.proven_hops *= is_placed(belief)
    controller.has_proved |= controller.proven_hops >= PROVEN_HOPS
    link.has_second &= is_placed(belief) or link.second_is_loop
    if is_reacquiring(controller):
        return belief.state_hops % MATCH_INTERVAL_HOPS == 0
    lacks_path = belief.state == LOST or not is_placed(belief) or has_collapsed(monitor)
    return lacks_path and short.is_new and peak_score(short) > SUSPECT_SCORE


@kernel
def count_hop(controller: Controller, monitor: FilterReport) -> None:
    controller.filter_age_hops += 1
    controller.since_action_hops += 1
    controller.since_cancelling_hops = (controller.since_cancelling_hops + 1) * (not monitor.is_cancelling)
    controller.cancelling_hops = (controller.cancelling_hops + 1) * monitor.is_cancelling
    controller.proven_hops += monitor.is_cancelling
    controller.stuck_long_estimates *= not monitor.is_cancelling
    controller.stuck_short_estimates *= leaves(monitor, IDLE_SHARE)


@kernel
def judge_filter(controller: Controller, monitor: FilterReport, decision: Decision) -> None:
    """Tones, and faint echo under a loud voice, can be cancelled without ever showing a delay."""
    belief = controller.belief
    share = (
        REMOVING_SHARE if is_placed(belief) and controller.filter_age_hops > STARTUP_HOPS else PLAINLY_REMOVING_SHARE
    )
    is_removing = not leaves(monitor, share) and monitor.overestimate < REMOVING_OVERESTIMATE
    controller.removing_hops = (controller.removing_hops + 1) * is_removing
    if controller.removing_hops > (PLAINLY_REMOVING_HOPS if belief.state in (ABSENT, UNDECIDED) else 0):
        signal(belief, states.IS_CONFIRMED)
    misses = monitor.overestimate > MISSING_OVERESTIMATE and leaves(monitor, MISSING_SHARE)
    if monitor.is_cancelling:
        signal(belief, states.FILTER_CANCELS)
    elif belief.state == TRACKING and misses and controller.since_action_hops > RECALL_REPLAY_HOPS:
        signal(belief, states.FILTER_MISSES)
        decision.forgets_long = True
    decision.keeps_path = is_placed(belief) and controller.cancelling_hops % KEEP_PERIOD_HOPS == KEEP_AFTER_HOPS


@kernel
def leaves(monitor: FilterReport, share: float) -> bool:
    return monitor.error_power > share * monitor.mic_power


@kernel
def has_collapsed(monitor: FilterReport) -> bool:
    return monitor.echo_power < COLLAPSED_ESTIMATE * monitor.mic_power


@kernel
def is_reacquiring(controller: Controller) -> bool:
    return controller.belief.state == LOST and controller.belief.state_hops < REACQUISITION_HOPS


@kernel
def decide(
    controller: Controller, estimate: DelayEstimate, monitor: FilterReport, link: Link, hop: int, decision: Decision
) -> None:
    """Fill in `decision`, and set the delays in `link`. `hop` is in samples. The quickest evidence comes first."""
    envelope, was_placed, old_delay = estimate.envelope, is_placed(controller.belief), link.delay
    if estimate.match.is_new and is_match(controller, estimate.match, monitor, link, hop):
        recall(controller, estimate.match.delay_samples, link, hop, decision)
    elif estimate.short.is_new and estimate.short.peak_repeats:
        follow_short_peak(controller, estimate, monitor, link, hop, decision)
    elif estimate.long.is_new and estimate.long.peak_repeats >= LONG_REPEATS and not decision.forgets_long:
        follow_long_peak(controller, estimate.long, monitor, link, hop, decision)
    elif envelope.is_new and envelope.peak_repeats >= ENVELOPE_REPEATS:
        if not is_placed(controller.belief):
            move(controller, envelope.peak_lag, MIN_REPLAY_HOPS, LONG_SIGNATURE, link, hop, decision)
        signal(controller.belief, states.IS_GLIMPSED)
    if estimate.long.is_new and controller.since_action_hops > STARTUP_HOPS and is_placed(controller.belief):
        confirm(controller.belief, estimate, link, hop)
    if decision.action == CARRY_ON and levels.has_begun(controller.far) and not controller.has_proved:
        # What the filter learned from noise or a click, before the far end really began, is worthless.
        controller.far.initial_power, controller.filter_age_hops = controller.far.power, 0
        signal(controller.belief, states.FAR_END_BEGINS)
        restart(decision)
    if was_placed and not reaches(old_delay, link.delay // hop + LEAD_HOPS, hop):
        second_echo.note_leaving(controller.second, link)
    if decision.action != CARRY_ON:
        controller.since_action_hops = controller.stuck_long_estimates = controller.stuck_short_estimates = 0


@kernel
def is_match(controller: Controller, match: Match, monitor: FilterReport, link: Link, hop: int) -> bool:
    """While the filter has an echo, one far from it may be a second, unless it is plainly the same one moved."""
    is_reached = reaches(link.delay, match.delay_samples // hop + LEAD_HOPS, hop)
    if controller.second.torn_hops and is_placed(controller.belief) and not is_reached:
        return False
    if controller.belief.state in (ACQUIRING, TRACKING) and not is_reached:
        return match.is_own and match.fit >= SURE_MATCH_FIT and not link.has_second
    return match.fit >= max(MIN_MATCH_FIT, 0 if has_collapsed(monitor) else match.old_delay_fit + MATCH_FIT_MARGIN)


@kernel
def confirm(belief: Belief, estimate: DelayEstimate, link: Link, hop: int) -> None:
    """Chance gives far less at one given delay than at the best of all. A mic that has been processed gives no more."""
    if max(covered_score(estimate.long, link, hop), covered_score(estimate.envelope, link, hop)) > SUSPECT_SCORE:
        signal(belief, states.IS_CONFIRMED)


@kernel
def follow_short_peak(
    controller: Controller, estimate: DelayEstimate, monitor: FilterReport, link: Link, hop: int, decision: Decision
) -> None:
    """The filter is leaving an echo: its own, which it may be stuck on, or another."""
    belief, short = controller.belief, estimate.short
    lag, is_young = short.peak_lag, controller.since_action_hops < YOUNG_HOPS
    signal(belief, states.IS_GLIMPSED)
    is_other = not reaches(link.delay, lag, hop) and beats_covered(short, link, hop)
    if is_other and controller.second.torn_hops and is_placed(belief):
        controller.second.torn_hops = second_echo.HANGOVER_HOPS
        return
    if (
        reaches(link.second_delay, lag, hop)
        and second_echo.is_busy(controller.second, link)
        and not link.second_is_loop
    ):
        return
    controller.stuck_short_estimates += leaves(monitor, IDLE_SHARE)
    is_stuck = controller.stuck_short_estimates > STUCK_SHORT_ESTIMATES
    has_own_echo = belief.state == TRACKING or (
        belief.state == ACQUIRING and covered_score(estimate.long, link, hop) > SUSPECT_SCORE
    )
    replay_hops = min(estimate.onset_hops, controller.filter_age_hops)
    if is_other and has_own_echo:
        if link.allows_second and not is_young:
            add_second(controller, lag, replay_hops, link, hop, decision)
    elif (
        not is_placed(belief)
        or is_stuck
        or (is_other and not has_own_echo)
        or (belief.state == LOST and has_collapsed(monitor))
    ):
        move(controller, lag, replay_hops, SHORT_SIGNATURE, link, hop, decision)


@kernel
def follow_long_peak(
    controller: Controller, long: Evidence, monitor: FilterReport, link: Link, hop: int, decision: Decision
) -> None:
    """Move there, unless the filter has an echo of its own and is not stuck."""
    belief, lag, replay_hops = controller.belief, long.peak_lag, min(controller.filter_age_hops, MAX_REPLAY_HOPS)
    if is_placed(belief) and controller.since_cancelling_hops > RECENT_LOSS_HOPS:  # earlier audio had another delay
        replay_hops = min(replay_hops, max(controller.since_cancelling_hops, MIN_REPLAY_HOPS))
    # The estimator also sees the echo of faint far-end noise, which no filter can be expected to remove.
    controller.stuck_long_estimates += levels.is_loud(controller.far, link) and leaves(monitor, IDLE_SHARE)
    is_elsewhere, is_reached = beats_covered(long, link, hop), reaches(link.delay, lag, hop)
    has_own_echo = covered_score(long, link, hop) > SUSPECT_SCORE or controller.since_cancelling_hops < STARTUP_HOPS
    has_own_echo = has_own_echo and belief.state != LOST and not second_echo.is_alone(controller.second)
    # A filter with one path goes to the other echo only if that is much the stronger.
    is_rival = link.allows_second or peak_score(long) < STRONGER_ECHO_RATIO * covered_score(long, link, hop)
    stays = controller.second.torn_hops > 0 and controller.since_cancelling_hops < second_echo.ALONE_HOPS
    is_second = is_elsewhere and not is_reached and ((has_own_echo and is_rival) or stays)
    if (
        not is_placed(belief)
        or (is_elsewhere and not is_second)
        or controller.stuck_long_estimates > STUCK_LONG_ESTIMATES
    ):
        move(controller, lag, replay_hops, LONG_SIGNATURE, link, hop, decision)
    elif is_second and link.allows_second and not link.has_second and leaves(monitor, REMOVING_SHARE):
        add_second(controller, lag, MIN_REPLAY_HOPS, link, hop, decision)
    elif monitor.is_cancelling and is_reached:
        decision.signature, decision.signature_lag = LONG_SIGNATURE, lag
    signal(belief, states.IS_SEEN)


@kernel
def move(
    controller: Controller, lag: int, replay_hops: int, signature: int, link: Link, hop: int, decision: Decision
) -> None:
    decision.action, decision.replay_hops, decision.keeps_path = MOVE, replay_hops, False
    decision.signature, decision.signature_lag = signature, lag
    place(link, delay_for(lag, hop), hop)
    link.peak_offset = lag * hop - link.delay
    controller.filter_age_hops = replay_hops
    signal(controller.belief, states.FILTER_IS_MOVED)


@kernel
def recall(controller: Controller, delay_samples: int, link: Link, hop: int, decision: Decision) -> None:
    decision.action, decision.replay_hops, decision.keeps_path = RECALL, RECALL_REPLAY_HOPS, False
    decision.forgets_long = True
    place(link, delay_samples, hop)
    controller.filter_age_hops = max(controller.filter_age_hops, STARTUP_HOPS)
    controller.proven_hops = max(controller.proven_hops, PROVEN_HOPS)
    signal(controller.belief, states.PATH_IS_RECALLED)


@kernel
def add_second(controller: Controller, lag: int, replay_hops: int, link: Link, hop: int, decision: Decision) -> None:
    if not second_echo.is_busy(controller.second, link) and not link.second_is_loop:
        second_echo.start(controller.second, link, delay_for(lag, hop), False)
        decision.action, decision.replay_hops = ADD_SECOND, replay_hops


@kernel
def break_loop(controller: Controller, lag: int, latency: int, link: Link, hop: int, decision: Decision) -> None:
    """The output comes back after that lag. A howl is worse than an echo, so it may take an idle second path."""
    is_running = link.second_is_loop and reaches(link.second_delay + latency, lag, hop)
    if not is_running and not second_echo.is_busy(controller.second, link):
        second_echo.start(controller.second, link, max((lag - LEAD_HOPS) * hop - latency, 0), True)
        decision.action, decision.replay_hops = ADD_SECOND, min(MAX_REPLAY_HOPS, controller.filter_age_hops)
        signal(controller.belief, states.IS_ANNOUNCED)


@kernel
def is_settled(controller: Controller, monitor: FilterReport) -> bool:
    still_fits = abs(monitor.overestimate) < SETTLED_OVERESTIMATE
    return controller.proven_hops > SETTLED_HOPS and controller.belief.state == TRACKING and still_fits


@kernel
def trusts_filter(controller: Controller) -> bool:
    """If not, the estimator watches the mic itself, as the error may hold an echo that the filter has made up."""
    return controller.belief.state not in (ABSENT, UNDECIDED, LOST)


@kernel
def publish(controller: Controller, estimate: DelayEstimate, link: Link, report: DelayReport) -> None:
    state = controller.belief.state
    report.echo_found, report.has_second = is_placed(controller.belief), link.has_second
    report.is_torn = controller.second.torn_hops > 0
    report.expects_echo, report.has_echo = state != ABSENT, state not in (ABSENT, UNDECIDED)
    report.is_reacquiring, report.is_lost = is_reacquiring(controller), state == LOST
    report.since_cancelling_s = controller.since_cancelling_hops / HOPS_PER_S
    report.filter_age_s = controller.filter_age_hops / HOPS_PER_S
    report.long_score, report.short_score = peak_score(estimate.long), peak_score(estimate.short)
    report.envelope_score = peak_score(estimate.envelope)
    report.far_power, report.mean_far_power = controller.far.power, controller.far.mean_power


def expect_echo(controller: Controller, report: DelayReport) -> None:
    """With effect from the next sample."""
    signal(controller.belief, states.IS_ANNOUNCED)
    report.expects_echo = report.has_echo = True


def shift_delay(link: Link, samples: int) -> None:
    """Move the bulk delays by a known amount, and keep the paths."""
    link.delay, link.second_delay = (
        max(link.delay + samples, 0),
        max(link.second_delay + samples * (not link.second_is_loop), 0),
    )
