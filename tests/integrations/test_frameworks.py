"""Real bots with their Silero detectors, called on loopback."""

import asyncio
from unittest.mock import AsyncMock, Mock

import numpy as np
import pytest

from tests.integrations.caller import Phone, speech
from tests.integrations.simulated_time import run

TRIES = 3  # for the one test in real time, which a stall can spoil
PATIENCE_S = 20
VOICE_RATE = 24000
ROOM_FRAME_S = 0.05


async def until(condition):
    async with asyncio.timeout(PATIENCE_S):
        while not condition():
            await asyncio.sleep(0.02)


def test_without_the_adapter_the_bot_interrupts_itself(bots):
    async def call():
        async with bots.answer(phone := Phone(0.12), adapter=None) as bot:
            await bot.say(speech(30, VOICE_RATE, phone.random), VOICE_RATE)
            await until(lambda: bot.interruptions)

    run(call())


@pytest.mark.parametrize("line", [{}, {"jitter_s": 0.03, "lost_share": 0.01}], ids=["clean", "rough"])
def test_with_it_only_the_caller_does(bots, line):
    async def call():
        async with bots.answer(phone := Phone(0.12, **line)) as bot:
            await bot.say(speech(30, VOICE_RATE, phone.random), VOICE_RATE)
            await asyncio.sleep(5)
            assert bot.interruptions == 0
            assert bot.aec.stats.echo_found
            phone.talk(1.5)
            await until(lambda: bot.aec.near_talks)
            await asyncio.sleep(3)
            assert (before := bot.interruptions) > 0
            await bot.say(speech(4, VOICE_RATE, phone.random), VOICE_RATE)
            await asyncio.sleep(5)
            assert bot.interruptions == before

    run(call())


def test_pipecat_at_its_default_rates_on_a_phone_line(pipecat):
    async def call():
        async with pipecat.answer(phone := Phone(0.2), in_rate=16000, out_rate=24000) as bot:
            await bot.say(speech(4, VOICE_RATE, phone.random), VOICE_RATE)
            await asyncio.sleep(4)
            assert bot.interruptions == 0
            assert bot.aec.stats.echo_found

    run(call())


def test_pipecat_audio_for_another_destination_is_not_the_far_end(pipecat):
    async def call():
        async with pipecat.answer(Phone(0.1)) as bot:
            bot.aec.play = Mock()
            for destination, channels in ("music", 1), (None, 2):
                frame = pipecat.TTSAudioRawFrame(bytes(1600), 8000, channels)
                frame.transport_destination, frame.interruptible = destination, False
                await bot.push_frame(frame)
            await until(lambda: bot.aec.play.called)
            bot.aec.play.assert_called_once_with(bytes(1600), 8000, 2, False)

    run(call())


def test_livekit_hears_a_greeting_from_on_enter(livekit):
    class Greeter(livekit.Bot):
        async def on_enter(self):
            await self.say(np.ones(800, np.int16), 8000)

    async def call():
        session = livekit.new_session()
        aec = livekit.EchoCancellation(session)
        aec.play = Mock()
        session.input.audio = livekit.Mic(Mock(recv=asyncio.Event().wait))
        session.output.audio = livekit.Speaker(AsyncMock())
        await session.start(Greeter())
        await until(lambda: aec.play.called)
        await session.aclose()

    run(call())


def test_livekit_follows_a_pause_of_a_real_rooms_output(livekit):
    """What the room's track plays after a pause must not come before the adapter's far end does."""
    from livekit import rtc
    from livekit.agents.voice.room_io._output import _ParticipantAudioOutput

    async def call():
        room = Mock()
        room.local_participant.publish_track = AsyncMock(return_value=AsyncMock())
        speaker = _ParticipantAudioOutput(
            room, sample_rate=VOICE_RATE, num_channels=1, track_publish_options=rtc.TrackPublishOptions()
        )
        await speaker.start()
        session, runs = livekit.new_session(), []
        session.input.audio, session.output.audio = livekit.Mic(None), speaker
        aec, output = livekit.EchoCancellation(session), session.output.audio
        output.on("playback_progressed", runs.append)
        times_ms = (np.arange(20 * VOICE_RATE) * 1000 // VOICE_RATE).astype(np.int16)  # each sample says its own
        async for frame in livekit.frames(times_ms, VOICE_RATE):
            await output.capture_frame(frame)
        output.flush()
        await asyncio.sleep(0.4)
        output.pause()
        await asyncio.sleep(0.3)
        played = len(aec._playout.pieces)
        runs.clear()
        output.resume()
        resumed = list(aec._playout.pieces)[played:]
        await asyncio.sleep(0.3)
        output.clear_buffer()
        await asyncio.wait_for(output.wait_for_playout(), PATIENCE_S)
        await speaker.aclose()
        return runs[0].offset - resumed[0].samples[0] / 1000

    assert any(asyncio.run(call()) < ROOM_FRAME_S for _ in range(TRIES))
