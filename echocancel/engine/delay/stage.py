"""The delay stage's work on each hop: its parts, joined.

In: the frames, the filter's `Bands` and the monitor's report. Out: the delays in the `Link`, a `DelayReport`, and a
`Decision` that `carry_out` puts to the filter. Call `begin`, `follow`, `watch_output` and `carry_out`, in that order.
"""

from ...compiled.jit import kernel
from ...compiled.lanes import WIDTH, get, read, write
from ...compiled.records import Record, Records
from ...dsp.stft import HOPS_PER_S, OVERLAP, SPARE, SPEECH_TILES, Frames
from ..linear import interface
from ..linear.interface import Bands, Filter, Link
from ..reports import DelayReport, FilterReport
from . import controller, estimator, feedback, memory, placing, second_echo
from .controller import Controller
from .correlator import score_at
from .decision import ADD_SECOND, CARRY_ON, LONG_SIGNATURE, MOVE, RECALL, RESTART, Decision, carry_on
from .estimate import SEARCH_LAGS, SUSPECT_SCORE, peak_score
from .estimator import STRIDE_HOPS, Estimator
from .feedback import REPEATS, Feedback, find_loop
from .growth import follow_growth
from .history import Past, store_played
from .levels import measure_power
from .memory import Memory
from .states import LOST
from .weights import HINT_SPAN_HOPS, weigh_lags

# So much output holds an echo if it matches the far end so many times better than chance.
LEAK_S, LEAK_RATIO = 0.14, 1.7
LEAK_HOPS = round(LEAK_S * HOPS_PER_S)


class DelayStage(Record):
    estimator: Estimator
    memory: Memory
    output: Past
    feedback: Feedback
    controller: Controller
    decision: Decision
    report: DelayReport


@kernel
def begin(stage: DelayStage) -> None:
    carry_on(stage.decision)


@kernel
def follow(
    stage: DelayStage, frames: Frames, bands: Records[Bands], has_results: bool, monitor: FilterReport, link: Link
) -> None:
    """Without `has_results` the bands are not the filter's, and nothing is decided. The SPARE row is scratch."""
    hop, share = len(frames.window) // OVERLAP, monitor.safe_share * controller.trusts_filter(stage.controller)
    for t in range(SPEECH_TILES):
        mic = get(bands[t].mic)
        write(frames.spectra, SPARE, t * WIDTH, mic - share * (mic - get(bands[t].steady_error)))
    is_deciding, link.is_settled = has_results and not link.is_frozen, controller.is_settled(stage.controller, monitor)
    estimator.update(stage.estimator, frames, SPARE, link.is_settled, not (is_deciding and link.audible_hops > 0))
    estimate = stage.estimator.estimate
    if is_deciding:
        if controller.observe(stage.controller, measure_power(frames), estimate.short, monitor, link, stage.decision):
            past, lag, is_lost = stage.estimator.history, estimate.short.peak_lag, stage.controller.belief.state == LOST
            memory.find_match(stage.memory, past, frames, SPARE, lag, link.delay, is_lost, estimate.match)
        controller.decide(stage.controller, estimate, monitor, link, hop, stage.decision)
    follow_growth(stage.feedback.growth, monitor.error_power)
    stage.report.output_has_echo &= link.audible_hops > 0 and not link.is_frozen
    controller.publish(stage.controller, estimate, link, stage.report)
    if stage.estimator.has_looked and stage.report.echo_found:
        weigh_lags(estimate, link.delay // hop + placing.LEAD_HOPS, 0, stage.report.lag_weights)
    elif stage.estimator.has_looked:
        weigh_lags(estimate, stage.estimator.hint_lag, HINT_SPAN_HOPS, stage.report.lag_weights)


@kernel
def watch_output(
    stage: DelayStage, frames: Frames, bands: Records[Bands], latency: int, link: Link, share: float
) -> None:
    """The SPARE row holds what is removed, times `share`, and is used up. `latency` is the output's, in samples."""
    for t in range(SPEECH_TILES):
        write(frames.spectra, SPARE, t * WIDTH, get(bands[t].mic) - share * read(frames.spectra, SPARE, t * WIDTH))
    output, far, short = stage.output, stage.estimator.history.far, stage.estimator.estimate.short
    output.newest = far.newest + 1  # in step with the estimator, which renews its error on every second hop
    store_played(output, frames, SPARE)
    if stage.estimator.has_looked:
        hop, paths = len(frames.window) // OVERLAP, stage.memory
        own_lag = min(max((link.delay + paths.offset_samples[paths.slot] + hop // 2) // hop, 0), SEARCH_LAGS)
        lag = short.peak_lag if peak_score(short) > SUSPECT_SCORE and share else own_lag
        is_like_far = score_at(output, far, lag, LEAK_HOPS, STRIDE_HOPS) > LEAK_RATIO
        stage.report.output_has_echo = is_like_far and stage.report.has_echo
    lag = find_loop(stage.feedback, stage.estimator.error, output, link.is_settled) if link.allows_second else 0
    if lag == REPEATS:
        second_echo.stop_loop(link)
    elif lag and stage.decision.action == CARRY_ON:
        controller.break_loop(stage.controller, lag, latency, link, len(frames.window) // OVERLAP, stage.decision)


@kernel
def carry_out(stage: DelayStage, filter: Filter, delay_samples: int, hop: int) -> None:
    decision, paths, search = stage.decision, stage.memory, stage.estimator
    if decision.action == RECALL:
        paths.slot = search.estimate.match.slot
        interface.recall(filter, paths.slot)
    elif decision.action in (RESTART, MOVE):
        memory.start_path(paths)
        interface.restart(filter)
    if decision.signature:
        sums = search.long.cross if decision.signature == LONG_SIGNATURE else search.short.cross
        memory.save_signature(paths, sums[decision.signature_lag], decision.signature_lag * hop - delay_samples)
    if decision.keeps_path:
        interface.keep(filter, paths.slot)
        memory.note_kept(paths, delay_samples)
    if decision.forgets_long:
        estimator.forget_long(search)
    if decision.action in (MOVE, RECALL, ADD_SECOND):
        estimator.forget_error(search)
        feedback.forget(stage.feedback)
