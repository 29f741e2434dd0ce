"""How often real Pipecat and LiveKit bots interrupt themselves, beside AEC3, and what the adapters cost.

python -m benchmarks.agents [greetings] [turns] [barge-ins] [cpu] [--frameworks pipecat] [--systems hold_s=0 AEC3 none]

The calls run on a simulated clock, so the machine's load changes nothing. `--real-time` takes hours.
"""

import argparse
import asyncio
import time
from functools import partial
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import soxr
from livekit import rtc
from livekit.agents.voice import io
from pipecat.frames.frames import InputAudioRawFrame, TTSAudioRawFrame
from pipecat.transports.websocket.server import SingleClientWebsocketServerParams, SingleClientWebsocketServerTransport

from benchmarks.tables import show
from echocancel import EchoCanceller
from echocancel.dsp.audio_queue import AudioQueue
from echocancel.integrations import duplex
from echocancel.samples import from_floats
from tests.integrations import livekit_bot, pipecat_bot, simulated_time
from tests.integrations.caller import PACKET_FRAMES, PACKET_S, PCM, RATE, Phone, speech

DELAYS_MS, GREETINGS, GREETING_S = (50, 120, 200, 400, 700, 1500), 20, 3.5
CALLS, TURNS, TURN_S, PAUSE_S = 20, 10, 2.5, 0.3
LINES = {  # the phone's settings, and by how much its delay may grow for a turn
    "150 ms of jitter": ({"jitter_s": 0.15}, 0),
    "Delay changes by up to 300 ms": ({}, 0.3),
    "2% of mic packets lost": ({"lost_share": 0.02}, 0),
}
TURN_DELAY_S, BARGE_DELAY_S, BARGE_S = 0.12, 0.2, 1.5
ROOMS = "laptop", "office", "living-room", "meeting-room"
VOICE_RATE = 24000
SYSTEMS = "echocancel", "hold_s=0", "AEC3", "none"
BOTS = {"pipecat": pipecat_bot, "livekit": livekit_bot}
CPU_S, CPU_TRIES = 20, 5


class Aec3:
    """As much of `EchoCanceller` as the adapters use, so that AEC3 gets the far end just as well timed."""

    stats = duplex.NO_STATS

    def __init__(self, rate):
        self.rate, self._module = rate, rtc.AudioProcessingModule(echo_cancellation=True)
        self._queue = AudioQueue(rate, 1)
        self.queue_far, self.drop_far = lambda far, at=rate: self._queue.put(far, at), self._queue.clear

    @property
    def queued_s(self):
        return self._queue.frames / self.rate

    def process(self, mic):
        out, size = mic.flatten(), self.rate // 100
        for at in range(0, len(mic) - size + 1, size):
            far = from_floats(self._queue.take(size), PCM)
            self._module.process_reverse_stream(rtc.AudioFrame(bytearray(far), self.rate, 1, size))
            self._module.process_stream(frame := rtc.AudioFrame(bytearray(mic[at : at + size]), self.rate, 1, size))
            out[at : at + size] = frame.data
        self._queue.take(len(mic) % size)
        return out


def adapter_of(bots, system):
    class WithAec3(bots.EchoCancellation):
        def _build(self, rate, channels):
            return Aec3(rate)

    adapters = bots.EchoCancellation, partial(bots.EchoCancellation, hold_s=0), partial(WithAec3, hold_s=0), None
    return adapters[SYSTEMS.index(system)]


async def is_interrupted(bot, phone, seconds):
    before = bot.interruptions
    await bot.say(speech(seconds, VOICE_RATE, phone.random), VOICE_RATE)
    await asyncio.sleep(seconds + phone.delay_s + 2 * phone.jitter_s + PAUSE_S)
    return bot.interruptions > before


async def greeting(bots, adapter, seed, delay_ms):
    phone = Phone(delay_ms / 1000, room=ROOMS[seed % len(ROOMS)], seed=[seed, delay_ms])
    async with bots.answer(phone, adapter) as bot:
        return await is_interrupted(bot, phone, GREETING_S)


async def later_turns(bots, adapter, seed, settings, change_s):
    phone, count = Phone(TURN_DELAY_S, room=ROOMS[seed % len(ROOMS)], seed=seed, **settings), 0
    async with bots.answer(phone, adapter) as bot:
        await is_interrupted(bot, phone, GREETING_S)
        for _ in range(TURNS):
            phone.delay_s = TURN_DELAY_S + phone.random.uniform(0, change_s)
            count += await is_interrupted(bot, phone, TURN_S)
    return count


async def barge_in(bots, adapter, seed, turns_before):
    """Seconds until the bot stops for a caller who talks in the first second of its turn; infinite if it does not."""
    phone = Phone(BARGE_DELAY_S, room=ROOMS[seed % len(ROOMS)], seed=seed)
    async with bots.answer(phone, adapter) as bot:
        for _ in range(turns_before):
            await is_interrupted(bot, phone, TURN_S)
        await bot.say(speech(GREETING_S, VOICE_RATE, phone.random), VOICE_RATE)
        before = bot.interruptions
        await asyncio.sleep(seed / CALLS)
        phone.talk(BARGE_S)
        for step in range(round((BARGE_S + 0.5) / PACKET_S)):
            if bot.interruptions > before:
                return step * PACKET_S if step else np.inf  # if it had stopped already, that was for its own echo
            await asyncio.sleep(PACKET_S)
    return np.inf


def barge_ins_row(results):
    for turns_before in 0, 1:
        times_s = np.array(results(barge_in, CALLS, turns_before))
        yield f"{np.isfinite(times_s).sum()} in {np.median(times_s):.2f} s"


def greetings_row(results):
    return [str(sum(results(greeting, GREETINGS, delay_ms))) for delay_ms in DELAYS_MS]


def turns_row(results):
    return [str(sum(results(later_turns, CALLS, *line))) for line in LINES.values()]


def results_of(run, bots, adapter, call, calls, *settings):
    return [run(call(bots, adapter, seed, *settings)) for seed in range(calls)]


async def bare():
    canceller = EchoCanceller(RATE)

    async def play(pcm):
        canceller.queue_far(pcm, VOICE_RATE)

    async def hear(pcm):
        canceller.process(pcm)

    return None, play, hear


async def in_pipecat():
    """The frames are made and their events are sent as the transport would do it."""
    transport = SingleClientWebsocketServerTransport(SingleClientWebsocketServerParams())
    mic, speaker = transport.input(), transport.output()
    heard, said = InputAudioRawFrame(b"", RATE, 1), TTSAudioRawFrame(b"", VOICE_RATE, 1)

    async def play(pcm):
        said.audio = pcm
        await speaker._call_event_handler("on_before_process_frame", said)

    async def hear(pcm):
        heard.audio = pcm
        await mic._call_event_handler("on_before_push_frame", heard)
        await speaker._call_event_handler("on_before_process_frame", heard)

    return pipecat_bot.EchoCancellation(transport), play, hear


async def in_livekit():
    class Mic(io.AudioInput):
        async def __anext__(self):
            return rtc.AudioFrame(self.pcm, RATE, 1, PACKET_FRAMES)

    class Speaker(livekit_bot.Speaker):
        async def capture_frame(self, frame):
            pass

    session, mic = livekit_bot.new_session(), Mic(label="mic")
    session.input.audio, session.output.audio = mic, Speaker(None)

    async def play(pcm):
        await session.output.audio.capture_frame(rtc.AudioFrame(pcm, VOICE_RATE, 1, len(pcm) // 2))

    async def hear(pcm):
        mic.pcm = pcm
        await anext(session.input.audio)

    return livekit_bot.EchoCancellation(session), play, hear


async def core_share(make):
    """Of a call in which the bot never stops talking, in 200 ms frames."""
    phone, voice = Phone(TURN_DELAY_S), speech(CPU_S, VOICE_RATE, np.random.default_rng(0))
    phone.receive(soxr.resample(voice, VOICE_RATE, RATE), 0)
    packets = [phone.packet()[1].tobytes() for _ in range(round(CPU_S / PACKET_S))]
    aec, play, hear = await make()
    now_s = -1.0
    with patch.object(duplex, "time", SimpleNamespace(monotonic=lambda: now_s)):
        await hear(packets[0])
        if aec:
            await aec.ready()
        start_s, now_s = time.thread_time(), 0.0
        for frame in voice.reshape(-1, VOICE_RATE // 5):
            await play(frame.tobytes())
        for packet in packets:
            now_s += PACKET_S
            await hear(packet)
        return (time.thread_time() - start_s) / CPU_S


def cpu_rows():
    makers = {"`EchoCanceller`": bare, "Pipecat adapter": in_pipecat, "LiveKit adapter": in_livekit}
    shares = np.min([[asyncio.run(core_share(make)) for make in makers.values()] for _ in range(CPU_TRIES)], axis=0)
    yield "", "Share of a core", "Over the bare canceller", "Calls on one core"
    for name, share in zip(makers, shares, strict=True):
        yield name, f"{share:.2%}", f"{share / shares[0]:.2f}", f"{1 / share:.0f}"


def rows(options, row, headings):
    yield "", *headings
    run = asyncio.run if options.real_time else simulated_time.run
    for framework in options.frameworks:
        bots = BOTS[framework]
        for system in options.systems:
            yield f"{framework}, {system}", *row(partial(results_of, run, bots, adapter_of(bots, system)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=["greetings", "turns", "barge-ins", "cpu"])
    parser.add_argument("--frameworks", nargs="+", choices=BOTS, default=BOTS)
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=["echocancel", "AEC3"])
    parser.add_argument("--real-time", action="store_true")
    options = parser.parse_args()
    tables = {
        "greetings": rows(options, greetings_row, [f"{delay_ms} ms" for delay_ms in DELAYS_MS]),
        "turns": rows(options, turns_row, LINES),
        "barge-ins": rows(options, barge_ins_row, ["Heard in a greeting", "Heard in a later turn"]),
        "cpu": cpu_rows(),
    }
    for name in options.tables:
        show(tables[name])


if __name__ == "__main__":
    main()
