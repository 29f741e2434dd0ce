"""All that the audio callback does.

In: the rings that the input streams fill. Out: the output stream's block, and a journal of the mic, the cleaned mic and
the far end for the engine's thread.

The output stream sets the pace. It is the loudspeaker, whose samples are then the far end, or in a
call the virtual mic. The mic comes with it in a duplex stream, or else through a ring. Inside PipeWire's graph, the far
end comes with it too, as further channels.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from ..canceller import EchoCanceller
from ..compiled.jit import entry_point, kernel
from ..compiled.records import Record, Records, new_records, zeros
from ..dsp.ring import Ring, new_ring, put, take
from ..samples import Floats
from .drift_resampler import (
    STARTUP_S,
    WINDOW_S,
    DriftResampler,
    close_window,
    discard_window,
    expect_jump,
    jump,
    pull,
    regulate,
)

MAX_CALLBACK_S = 0.16  # of audio, with the backlog that is worked off; under the pipeline's LONG_BLOCK_S
MAX_CATCH_UP_S = 2  # of backlog that is cleaned after a stall; any more is skipped
RING_S = 4  # holds that backlog with room to spare
JOURNAL_MIC, JOURNAL_OUT, JOURNAL_FAR = range(3)  # channels; a stereo far end takes one more


class Timing(Record):
    """Keeps the input streams in step with the output."""

    is_call: bool
    rate: int
    mic: DriftResampler
    far: DriftResampler
    wanted_hold_s: float  # for a mic that leads the far end
    window_frames: int  # since the resamplers' window opened
    backlog_frames: int  # left by a stall, and still to be cleaned


class CallbackState(NamedTuple):
    timing: Records[Timing]
    mic_ring: Ring
    far_ring: Ring  # in a call, what the system plays; otherwise, what is queued to play
    journal: Ring
    # Scratch:
    mic: Floats
    far: Floats
    out: Floats
    entries: Floats


Step: TypeAlias = Callable[[CallbackState, Floats, Floats, float], None]


def new_callback_state(rate: int, mic_rate: int, far_rate: int | None, far_channels: int) -> CallbackState:
    """Only a call has a `far_rate`."""
    timing, frames = new_records(Timing), round(MAX_CALLBACK_S * rate)
    timing[0].is_call, timing[0].rate = bool(far_rate), rate
    timing[0].mic.nominal_step, timing[0].far.nominal_step = mic_rate / rate, (far_rate or rate) / rate
    mic_ring = new_ring(RING_S, 1, mic_rate, rate)
    far_ring = new_ring(RING_S, far_channels, far_rate or rate, far_rate and rate)
    journal = new_ring(RING_S, JOURNAL_FAR + far_channels, rate)
    mic, far, entries = (zeros((frames, channels)) for channels in (1, far_channels, JOURNAL_FAR + far_channels))
    return CallbackState(timing, mic_ring, far_ring, journal, mic, far, zeros(frames), entries)


def reconnected(state: CallbackState, rate: int, mic_rate: int, far_rate: int | None) -> CallbackState:
    """For new streams, which have clocks of their own. What is queued to play, and the journal, are kept."""
    new = new_callback_state(rate, mic_rate, far_rate, state.far.shape[1])
    return new._replace(journal=state.journal, far_ring=new.far_ring if far_rate else state.far_ring)


def hold_mic(state: CallbackState, seconds: float) -> None:
    """Delay the mic by so much, from the end of this window."""
    state.timing[0].wanted_hold_s = seconds


def count_dropouts(state: CallbackState) -> int:
    return int(state.timing[0].mic.dropouts + state.timing[0].far.dropouts)


def compiled_callback(canceller: EchoCanceller, example: CallbackState) -> Step:
    """The canceller is called between two small kernels, so that one compiled engine serves files and devices alike."""
    gather_inputs = entry_point(gather, example, example.far, example.far, 0.0)
    deliver_output = entry_point(deliver, example, example.far, 0, 0.0)

    def step(state: CallbackState, duplex_mic: Floats, output: Floats, now_s: float) -> None:
        frames = gather_inputs(state, duplex_mic, output, now_s)
        canceller.process_in_place(state.out[:frames], state.far[:frames])
        deliver_output(state, output, frames, now_s)

    return step


@kernel
def gather(state: CallbackState, duplex_mic: Floats, output: Floats, now_s: float) -> int:
    """Put the mic in `out` and the far end in `far`, and return their length, which includes some of any backlog.

    `duplex_mic` is empty unless the stream is duplex.
    """
    timing, frames = state.timing[0], len(output)
    extra = min(timing.backlog_frames, len(state.out) - frames)
    timing.backlog_frames -= extra
    mic, far = state.mic[: frames + extra], state.far[: frames + extra]
    if timing.is_call and len(duplex_mic):
        for i in range(frames):
            for channel in range(far.shape[1]):
                far[i, channel] = duplex_mic[i, 1 + channel]
    elif timing.is_call:
        pull(state.far_ring, timing.far, far, now_s)
    else:
        play(state.far_ring, far, output, len(duplex_mic) > 0 or timing.mic.age_s > STARTUP_S)
    if len(duplex_mic):
        mic = duplex_mic
    else:
        pull(state.mic_ring, timing.mic, mic, now_s)
    for i in range(len(far)):
        state.out[i] = state.entries[i, JOURNAL_MIC] = mic[i, 0]
        for channel in range(far.shape[1]):
            state.entries[i, JOURNAL_FAR + channel] = far[i, channel]
    return len(far)


@kernel
def deliver(state: CallbackState, output: Floats, frames: int, now_s: float) -> None:
    """So many frames have been cleaned. Those of a backlog go in the journal, but are not sent."""
    for i in range(frames):
        state.entries[i, JOURNAL_OUT] = state.out[i]
    put(state.journal, state.entries[:frames], now_s)
    if state.timing[0].is_call:
        send(state.out[:frames], output)
    advance_window(state.timing[0], len(output), state.mic_ring, state.far_ring)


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
def send(out: Floats, output: Floats) -> None:
    """Skip any extra frames by a crossfade from the start of `out` to its end."""
    frames, extra = len(output), len(out) - len(output)
    for i in range(frames):
        for channel in range(output.shape[1]):
            output[i, channel] = out[i] + (i + 1) / frames * (out[extra + i] - out[i])


@kernel
def advance_window(timing: Timing, frames: int, mic_ring: Ring, far_ring: Ring) -> None:
    """Nothing is measured while a stall's backlog is being worked off."""
    timing.window_frames += frames
    if timing.backlog_frames:
        timing.window_frames = 0
        discard_window(timing.mic)
        discard_window(timing.far)
    elif timing.window_frames >= WINDOW_S * timing.rate:
        timing.window_frames = 0
        keep_in_step(timing, mic_ring, far_ring)


@kernel
def keep_in_step(timing: Timing, mic_ring: Ring, far_ring: Ring) -> None:
    """The far end first moves with the mic, which keeps the echo's delay, and only then by itself."""
    close_window(timing.mic)
    close_window(timing.far)
    late_s = regulate(mic_ring, timing.mic)
    expect_jump(timing.mic, late_s)
    timing.backlog_frames = int(min(max(late_s, 0), MAX_CATCH_UP_S) * timing.rate)
    jump_s = late_s - timing.backlog_frames / timing.rate
    jump(mic_ring, timing.mic, jump_s + timing.mic.hold_s - timing.wanted_hold_s)
    timing.mic.hold_s = timing.wanted_hold_s
    if timing.far.has_started:
        expect_jump(timing.far, late_s)
        own_s = regulate(far_ring, timing.far)
        expect_jump(timing.far, own_s)
        jump(far_ring, timing.far, jump_s + own_s)
