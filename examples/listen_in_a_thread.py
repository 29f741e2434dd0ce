"""Play a file, and save what the mic hears meanwhile, without the file's echo.

python examples/listen_in_a_thread.py PLAY.wav OUT.wav [DEVICE]
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import soundfile

from echocancel import LiveCanceller


def main(play_file, out_file, device=None):
    audio, rate = soundfile.read(play_file, always_2d=True)
    audio = audio[:, :2]  # for the left and the right loudspeaker
    live = LiveCanceller(16000, input_device=device, output_device=device, far_channels=audio.shape[1])
    with ThreadPoolExecutor() as pool, live:
        blocks = pool.submit(list, live)  # ends when the canceller closes
        live.play(audio, rate)
        time.sleep(len(audio) / rate)
    soundfile.write(out_file, np.concatenate(blocks.result()), live.read_rate)


main(*sys.argv[1:])
