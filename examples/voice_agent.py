"""A voice agent that does not hear itself, and stops talking when it is interrupted.

python examples/voice_agent.py SPEECH.wav [DEVICE]
"""

import asyncio
import sys

import soundfile

from echocancel import LiveCanceller


async def main(speech_file, device=None):
    speech, rate = soundfile.read(speech_file, dtype="float32", always_2d=True)
    with LiveCanceller(16000, input_device=device, output_device=device) as live:
        for start in range(0, len(speech), rate // 2):  # in bursts, as text-to-speech gives it
            live.play(speech[start : start + rate // 2, 0], rate)
        async for _block in live:  # 10 ms each, ready for a speech recogniser
            if live.near_talks:
                print(f"Interrupted, with {live.interrupt():.1f} s unsaid.")
                break
            if not live.queued_s:
                print("Finished without being interrupted.")
                break


asyncio.run(main(*sys.argv[1:]))
