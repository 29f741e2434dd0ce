"""A LiveKit agent on your mic and loudspeaker, which reads aloud until you talk over it. It needs no key or server.

pip install ".[livekit]"
python examples/livekit_agent.py

`Mic` and `Speaker` stand in for a room. An agent that joins a room needs neither.
"""

import asyncio
import time

import sounddevice
import soundfile
from livekit import rtc
from livekit.agents import Agent, AgentSession
from livekit.agents.voice import io

from echocancel.assets import ASSETS
from echocancel.integrations.livekit import EchoCancellation

RATE, BLOCK_FRAMES, SPEECH_S = 48000, 960, 12


class Mic(io.AudioInput):
    def __init__(self):
        super().__init__(label="mic")
        self.blocks = asyncio.Queue()

    async def __anext__(self):
        block = await self.blocks.get()
        return rtc.AudioFrame(block, RATE, 1, len(block) // 2)


class Speaker(io.AudioOutput):
    def __init__(self):
        super().__init__(label="speaker", capabilities=io.AudioOutputCapabilities(pause=False), sample_rate=RATE)
        self.waiting, self.start_s, self.is_flushed = bytearray(), None, False

    async def capture_frame(self, frame):
        await super().capture_frame(frame)
        self.waiting += frame.data
        if self.start_s is None:
            self.start_s, self.is_flushed = time.time(), False
            self.on_playback_started(created_at=self.start_s)

    def flush(self):
        super().flush()
        self.is_flushed = True

    def clear_buffer(self):
        self.waiting.clear()
        self.finish(interrupted=True)

    def finish(self, interrupted=False):
        if self.start_s is not None and (interrupted or (self.is_flushed and not self.waiting)):
            played_s, self.start_s = time.time() - self.start_s, None
            self.on_playback_finished(playback_position=played_s, interrupted=interrupted)


async def voice():
    """In place of a text-to-speech service."""
    samples, rate = soundfile.read(ASSETS / "speech/far.flac", dtype="int16")
    for second in samples[: SPEECH_S * rate].reshape(-1, rate):
        yield rtc.AudioFrame(second.tobytes(), rate, 1, rate)


async def main():
    interruption = {"mode": "vad", "resume_false_interruption": False}
    session = AgentSession(
        turn_handling={"turn_detection": "vad", "interruption": interruption}, aec_warmup_duration=None
    )
    aec = EchoCancellation(session)
    await aec.ready()

    mic, speaker, loop = Mic(), Speaker(), asyncio.get_running_loop()

    def exchange(heard, played, *_):
        played[:] = speaker.waiting[: len(played)].ljust(len(played), b"\0")
        del speaker.waiting[: len(played)]
        loop.call_soon_threadsafe(mic.blocks.put_nowait, bytes(heard))
        loop.call_soon_threadsafe(speaker.finish)

    session.input.audio, session.output.audio = mic, speaker
    await session.start(Agent(instructions=""))
    with sounddevice.RawStream(RATE, BLOCK_FRAMES, channels=1, dtype="int16", callback=exchange):
        speech = await session.say("", audio=voice())
        print("You interrupted." if speech.interrupted else "It read to the end.", aec.stats)
        await session.aclose()


asyncio.run(main())
