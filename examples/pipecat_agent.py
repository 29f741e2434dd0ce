"""A Pipecat bot on your mic and loudspeaker, which reads aloud until you talk over it. It needs no API key.

pip install ".[pipecat]" "pipecat-ai[local]"
python examples/pipecat_agent.py
"""

import asyncio

import soundfile
from pipecat.audio.vad.silero import SileroVADAnalyzer
from pipecat.frames.frames import EndFrame, TTSAudioRawFrame, VADUserStartedSpeakingFrame
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineWorker
from pipecat.processors.audio.vad_processor import VADProcessor
from pipecat.processors.frame_processor import FrameProcessor
from pipecat.transports.local.audio import LocalAudioTransport, LocalAudioTransportParams
from pipecat.workers.runner import WorkerRunner

from echocancel.assets import ASSETS
from echocancel.integrations.pipecat import EchoCancellation

SPEECH_S = 12


class StopForTheUser(FrameProcessor):
    async def process_frame(self, frame, direction):
        await super().process_frame(frame, direction)
        if isinstance(frame, VADUserStartedSpeakingFrame):
            print("You interrupted.")
            await self.broadcast_interruption()
        await self.push_frame(frame, direction)


async def main():
    transport = LocalAudioTransport(LocalAudioTransportParams(audio_in_enabled=True, audio_out_enabled=True))
    aec = EchoCancellation(transport)
    await aec.ready()

    detector = VADProcessor(vad_analyzer=SileroVADAnalyzer())
    worker = PipelineWorker(Pipeline([transport.input(), detector, StopForTheUser(), transport.output()]))
    runner = WorkerRunner()
    await runner.add_workers(worker)
    running = asyncio.create_task(runner.run())

    voice, rate = soundfile.read(ASSETS / "speech/far.flac", dtype="int16")  # in place of a text-to-speech service
    await worker.queue_frame(TTSAudioRawFrame(voice[: SPEECH_S * rate].tobytes(), rate, 1))
    await asyncio.wait([running], timeout=SPEECH_S)
    print(aec.stats)
    await worker.queue_frame(EndFrame())
    await running


asyncio.run(main())
