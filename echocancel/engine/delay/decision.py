"""What the delay controller wants done after a hop."""

from ...compiled.jit import kernel
from ...compiled.records import Record

(
    CARRY_ON,
    RESTART,  # forget the path, and keep the delay
    MOVE,  # forget the path, and start at a peak
    RECALL,  # take a remembered path to the matched filter's delay
    ADD_SECOND,  # start the second path
) = range(5)
NO_SIGNATURE, LONG_SIGNATURE, SHORT_SIGNATURE = range(3)


class Decision(Record):
    action: int
    replay_hops: int  # of past audio, to learn from again after the latest action other than CARRY_ON
    signature: int  # which memory's cross-spectrum is that of the filter's echo,
    signature_lag: int  # and at what lag
    keeps_path: bool
    forgets_long: bool  # the long memory's evidence is stale


@kernel
def carry_on(decision: Decision) -> None:
    decision.action, decision.signature = CARRY_ON, NO_SIGNATURE
    decision.keeps_path = decision.forgets_long = False


@kernel
def restart(decision: Decision) -> None:
    decision.action, decision.replay_hops, decision.keeps_path = RESTART, 0, False
