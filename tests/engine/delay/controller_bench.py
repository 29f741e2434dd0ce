"""The delay controller on its own: its kernels run as plain Python, on made-up evidence."""

import pytest

from echocancel.compiled.records import new_records
from echocancel.dsp.stft import HOPS_PER_S
from echocancel.engine.delay import controller, decision
from echocancel.engine.delay.controller import Controller
from echocancel.engine.delay.decision import ADD_SECOND, MOVE, Decision
from echocancel.engine.delay.estimate import SUSPECT_SCORE, DelayEstimate
from echocancel.engine.delay.placing import LEAD_HOPS
from echocancel.engine.delay.states import ABSENT, TRACKING
from echocancel.engine.linear.interface import Link
from echocancel.engine.reports import DelayReport, FilterReport

HOP, LAG, OTHER_LAG = 80, 30, 90
DELAY, OTHER_DELAY = (LAG - LEAD_HOPS) * HOP, (OTHER_LAG - LEAD_HOPS) * HOP
ONSET_HOPS, STRIDE_HOPS, ONE_HOP_S = 17, 4, 1 / HOPS_PER_S
SUSPECT = (SUSPECT_SCORE + 1) / 2
# The error's share of the mic's power, the overestimate, and the echo estimate's share.
CANCELLING, REMOVING_A_LITTLE, REMOVING_NOTHING = (0.01, 0, 1), (0.5, 0, 0.5), (1, 0, 0.2)
MISSING, COLLAPSED = (2, 0.8, 1), (1, 0, 0)


class Bench:
    """Starts with the far end playing, at a power and a peak of 1, and with no echo found."""

    def __init__(self, state=ABSENT, allows_second=True):
        kinds = Controller, Link, Decision, DelayReport
        self.state, self.link, self.decision, self.report = (new_records(kind)[0] for kind in kinds)
        self.link.far_peak, self.link.allows_second, self.matches = 1, allows_second, 0
        far, self.belief = self.state.far, self.state.belief
        far.power = far.mean_power = far.initial_power = 1
        self.state.filter_age_hops = controller.STARTUP_HOPS
        self.belief.state, self.belief.hangover_hops = state, HOPS_PER_S * (state != ABSENT)

    def run(self, seconds, filter=REMOVING_NOTHING, *, repeats=99, far_power=1.0, match=(0, 0, 0), **peaks):
        """Stop at the first action, and return it.

        `long`, `short` and `envelope` are scores by lag. `match` is a delay, its fit, and the old delay's fit.
        """
        estimate, monitor = new_records(DelayEstimate)[0], new_records(FilterReport)[0]
        monitor.mic_power, monitor.is_cancelling = 1, filter == CANCELLING
        monitor.error_power, monitor.overestimate, monitor.echo_power = filter
        estimate.match.delay_samples, estimate.match.fit, estimate.match.old_delay_fit = match
        estimate.onset_hops = ONSET_HOPS
        for name, scores in peaks.items():
            evidence = estimate[name]
            evidence.scores[list(scores)] = list(scores.values())
            evidence.peak_lag, evidence.peak_repeats = max(scores, key=scores.get), repeats * (max(scores.values()) > 1)
        for hop in range(round(seconds * HOPS_PER_S)):
            estimate.long.is_new = hop % STRIDE_HOPS == 0
            estimate.short.is_new = estimate.envelope.is_new = hop % STRIDE_HOPS == 2
            decision.carry_on(self.decision)
            wants_match = controller.observe(self.state, far_power, estimate.short, monitor, self.link, self.decision)
            estimate.match.is_new, self.matches = wants_match, self.matches + wants_match
            controller.decide(self.state, estimate, monitor, self.link, HOP, self.decision)
            controller.publish(self.state, estimate, self.link, self.report)
            self.is_settled = controller.is_settled(self.state, monitor)
            if self.decision.action != decision.CARRY_ON:
                return self.decision.action
        return None

    def break_loop(self, lag):
        decision.carry_on(self.decision)
        controller.break_loop(self.state, lag, 4 * HOP, self.link, HOP, self.decision)
        return self.decision.action

    def has_hangover(self, seconds):
        return self.belief.hangover_hops == pytest.approx(seconds * HOPS_PER_S, abs=STRIDE_HOPS)


def acquiring(**settings):
    bench = Bench(**settings)
    assert bench.run(0.1, short={LAG: 2}) == MOVE
    return bench


def tracking(**settings):
    """It has cancelled an echo at LAG for a little over half a second."""
    bench = acquiring(**settings)
    assert bench.run(0.6, CANCELLING, long={LAG: 5}) is None
    assert bench.belief.state == TRACKING
    return bench


def with_second():
    bench = tracking()
    assert bench.run(0.1, short={OTHER_LAG: 2}) == ADD_SECOND
    return bench
