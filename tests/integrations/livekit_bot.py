"""A LiveKit agent that takes one call on loopback, and stops talking when Silero hears a voice."""

import asyncio
import json
import time
from contextlib import asynccontextmanager, suppress

import numpy as np
from livekit import rtc
from livekit.agents import Agent, AgentSession
from livekit.agents.voice import io
from websockets import ConnectionClosed
from websockets.asyncio.client import connect
from websockets.asyncio.server import serve

from echocancel.integrations.livekit import EchoCancellation

from .caller import RATE, media, samples_of


class Mic(io.AudioInput):
    def __init__(self, line):
        super().__init__(label="line")
        self._line = line

    async def __anext__(self):
        samples = samples_of(json.loads(await self._line.recv()))
        return rtc.AudioFrame(samples.tobytes(), RATE, 1, len(samples))


class Speaker(io.AudioOutput):
    """It sends speech as fast as it comes."""

    def __init__(self, line):
        super().__init__(label="line", capabilities=io.AudioOutputCapabilities(pause=False), sample_rate=RATE)
        self._line, self._sent_s, self._timer = line, 0.0, None

    async def capture_frame(self, frame):
        await super().capture_frame(frame)
        if not self._sent_s:
            self._start_s = time.time()
            self.on_playback_started(created_at=self._start_s)
        self._sent_s += frame.duration
        await self._line.send(media(np.asarray(frame.data)))

    def flush(self):
        super().flush()
        if self._sent_s and not self._timer:
            self._timer = asyncio.get_running_loop().call_later(self._start_s + self._sent_s - time.time(), self._end)

    def clear_buffer(self):
        self._clearing = asyncio.create_task(self._clear())
        self._end(interrupted=True)

    async def _clear(self):
        with suppress(ConnectionClosed):
            await self._line.send(json.dumps({"event": "clear"}))

    def _end(self, interrupted=False):
        if self._timer:
            self._timer.cancel()
        if self._sent_s:
            self._sent_s, self._timer = 0.0, None
            self.on_playback_finished(playback_position=time.time() - self._start_s, interrupted=interrupted)


def new_session():
    interruption = {"mode": "vad", "resume_false_interruption": False}
    return AgentSession(turn_handling={"turn_detection": "vad", "interruption": interruption}, aec_warmup_duration=None)


async def frames(samples, rate):
    for at in range(0, len(samples), rate // 5):
        part = samples[at : at + rate // 5]
        yield rtc.AudioFrame(part.tobytes(), rate, 1, len(part))


class Bot(Agent):
    def __init__(self):
        super().__init__(instructions="")
        self._speeches, self.aec = [], None

    @property
    def interruptions(self):
        return sum(speech.interrupted for speech in self._speeches)

    async def say(self, samples, rate):
        self._speeches.append(self.session.say("", audio=frames(samples, rate)))


@asynccontextmanager
async def answer(phone, adapter=EchoCancellation):
    session, bot, lines = new_session(), Bot(), asyncio.Queue()
    if adapter:
        bot.aec = adapter(session)
        await bot.aec.ready()

    async def hold(line):
        lines.put_nowait(line)
        await line.wait_closed()

    async with (
        serve(hold, "127.0.0.1", 0, compression=None) as server,
        asyncio.TaskGroup() as tasks,
        connect(f"ws://127.0.0.1:{server.sockets[0].getsockname()[1]}", proxy=None) as callers_end,
    ):
        line = await lines.get()
        session.input.audio, session.output.audio = Mic(line), Speaker(line)
        await session.start(bot)
        calling = tasks.create_task(phone.call(callers_end))
        yield bot
        await session.aclose()
        calling.cancel()
