"""A Pipecat bot that takes one call on loopback, and stops talking when Silero hears a voice."""

import asyncio
import socket
from contextlib import asynccontextmanager

from loguru import logger
from pipecat.audio.vad.silero import SileroVADAnalyzer
from pipecat.frames.frames import InputAudioRawFrame, TTSAudioRawFrame, TTSStoppedFrame, VADUserStartedSpeakingFrame
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineParams, PipelineWorker
from pipecat.processors.audio.vad_processor import VADProcessor
from pipecat.processors.frame_processor import FrameProcessor
from pipecat.serializers.twilio import TwilioFrameSerializer
from pipecat.transports.websocket.server import SingleClientWebsocketServerParams, SingleClientWebsocketServerTransport
from pipecat.workers.runner import WorkerRunner
from websockets.asyncio.client import connect

from echocancel.integrations.pipecat import EchoCancellation

from .caller import RATE

logger.disable("pipecat")


class Bot(FrameProcessor):
    def __init__(self):
        super().__init__(enable_direct_mode=True)
        self.interruptions, self.aec = 0, None

    async def say(self, samples, rate):
        for at in range(0, len(samples), rate // 5):
            await self.push_frame(TTSAudioRawFrame(samples[at : at + rate // 5].tobytes(), rate, 1))
        await self.push_frame(TTSStoppedFrame())

    async def process_frame(self, frame, direction):
        await super().process_frame(frame, direction)
        if isinstance(frame, InputAudioRawFrame):
            return
        if isinstance(frame, VADUserStartedSpeakingFrame):
            self.interruptions += 1
            await self.broadcast_interruption()
        await self.push_frame(frame, direction)


@asynccontextmanager
async def answer(phone, adapter=EchoCancellation, in_rate=RATE, out_rate=RATE):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    serializer = TwilioFrameSerializer("call", params=TwilioFrameSerializer.InputParams(auto_hang_up=False))
    params = SingleClientWebsocketServerParams(audio_in_enabled=True, audio_out_enabled=True, serializer=serializer)
    transport, bot = SingleClientWebsocketServerTransport(params, "127.0.0.1", port), Bot()
    if adapter:
        bot.aec = adapter(transport)
        await bot.aec.ready()
    listens, connected = asyncio.Event(), asyncio.Event()
    transport.add_event_handler("on_websocket_ready", lambda *_: listens.set())
    transport.add_event_handler("on_client_connected", lambda *_: connected.set())
    detector = VADProcessor(vad_analyzer=SileroVADAnalyzer())
    worker = PipelineWorker(
        Pipeline([transport.input(), detector, bot, transport.output()]),
        params=PipelineParams(audio_in_sample_rate=in_rate, audio_out_sample_rate=out_rate),
        enable_rtvi=False,
        enable_turn_tracking=False,
        idle_timeout_secs=None,
    )
    runner = WorkerRunner(handle_sigint=False)
    await runner.add_workers(worker)
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(runner.run())
        await listens.wait()
        async with connect(f"ws://127.0.0.1:{port}", compression=None, proxy=None) as line:
            calling = tasks.create_task(phone.call(line))
            await connected.wait()
            yield bot
            calling.cancel()
        await worker.cancel()
