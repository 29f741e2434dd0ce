"""All that the audio callback does, as one kernel.

The output stream sets the pace. It is the loudspeaker, whose samples are then the far end, or in a
call the virtual mic. The mic comes with it in a duplex stream, or else through a ring.
"""

from typing import NamedTuple

import numpy as np

from ..compiled.jit import Record, kernel, record
from ..compiled.records import Records, zeros
from ..dsp.ring import Ring, new_ring, put, take
from ..engine import pipeline
from ..engine.pipeline import Pipeline
from ..samples import Floats
from .drift_resampler import ELASTIC, SETTLE_S, WINDOW_S, close_window, discount, jump, pull, review

MAX_TURN_S = 0.16  # with the backlog that is worked off; under the length at which the pipeline releases the GIL

CORE = record(
    is_call=np.bool_,
    rate=np.int64,
    mic=ELASTIC,
    far=ELASTIC,
    wanted_hold_s=np.float64,  # for a mic that leads the far end
    window_frames=np.int64,
    backlog_frames=np.int64,
)


class Turn(NamedTuple):
    core: Records
    pipeline: Pipeline
    mic_ring: Ring
    far_ring: Ring  # in a call, what the system plays; otherwise, what is queued to play
    journal: Ring  # channels: mic, out, far
    mic: Floats
    far: Floats
    out: Floats
    entries: Floats


def new_turn(state: Pipeline, rate: int, mic_rate: int, far_rate: int | None, far_channels: int) -> Turn:
    """Only a call has a `far_rate`."""
    core, frames = zeros(1, CORE), round(MAX_TURN_S * rate)
    mic_ring, far_ring = new_ring(4, 1, mic_rate, rate), new_ring(4, far_channels, far_rate or rate, far_rate and rate)
    core["is_call"], core["rate"] = bool(far_rate), rate
    core["mic"]["step"], core["far"]["step"] = mic_ring.marks["step"], far_ring.marks["step"]
    mic, far, entries = (zeros((frames, channels)) for channels in (1, far_channels, 2 + far_channels))
    return Turn(core, state, mic_ring, far_ring, new_ring(4, 2 + far_channels, rate), mic, far, zeros(frames), entries)


@kernel
def turn(state: Turn, heard: Floats, output: Floats, now_s: float) -> None:
    """`heard` is empty unless the stream is duplex. After a stall, the backlog is cleaned too, but not sent."""
    core, frames = state.core[0], len(output)
    extra = min(core.backlog_frames, len(state.out) - frames)
    core.backlog_frames -= extra
    mic, far, out = state.mic[: frames + extra], state.far[: frames + extra], state.out[: frames + extra]
    if core.is_call:
        pull(state.far_ring, core.far, far, now_s)
    else:
        play(state.far_ring, far, output, len(heard) > 0 or core.mic.age_s > SETTLE_S)
    if len(heard):
        mic = heard
    else:
        pull(state.mic_ring, core.mic, mic, now_s)
    entries = state.entries[: len(out)]
    for i in range(len(out)):
        out[i] = entries[i, 0] = mic[i, 0]
        for channel in range(far.shape[1]):
            entries[i, 2 + channel] = far[i, channel]
    pipeline.process(state.pipeline, out, far, out)
    for i in range(len(out)):
        entries[i, 1] = out[i]
    put(state.journal, entries, now_s)
    for i in range(frames * core.is_call):
        for channel in range(output.shape[1]):
            output[i, channel] = out[i] + (i + 1) / frames * (out[extra + i] - out[i])
    core.window_frames += frames
    if core.backlog_frames:
        core.window_frames = core.mic.reads = core.far.reads = core.mic.total_s = core.far.total_s = 0
    elif core.window_frames >= WINDOW_S * core.rate:
        core.window_frames = 0
        keep_in_step(core, state.mic_ring, state.far_ring)


@kernel
def play(queued: Ring, far: Floats, output: Floats, mic_is_ready: bool) -> None:
    """Any extra frames stand for a stall, in which the loudspeaker was silent."""
    extra = len(far) - len(output)
    for i in range(len(far)):
        for channel in range(far.shape[1]):
            far[i, channel] = 0
    if mic_is_ready:
        take(queued, far[extra:])
    for i in range(len(output)):
        for channel in range(output.shape[1]):
            output[i, channel] = min(max(far[extra + i, min(channel, far.shape[1] - 1)], -1), 1)


@kernel
def keep_in_step(core: Record, mic_ring: Ring, far_ring: Ring) -> None:
    """The far end first moves with the mic, which keeps the echo's delay, and only then by itself."""
    close_window(core.mic)
    close_window(core.far)
    late_s = review(mic_ring, core.mic)
    discount(core.mic, late_s)
    core.backlog_frames = int(min(max(late_s, 0), 2) * core.rate)
    jump_s = late_s - core.backlog_frames / core.rate
    jump(mic_ring, core.mic, jump_s + core.mic.hold_s - core.wanted_hold_s)
    core.mic.hold_s = core.wanted_hold_s
    if core.far.started:
        discount(core.far, late_s)
        own_s = review(far_ring, core.far)
        discount(core.far, own_s)
        jump(far_ring, core.far, jump_s + own_s)
