"""The private names of sounddevice that we lean on, against the real package and a real server."""

import sys

from rooms import room

SCRIPT = """
import gc, threading, types
from echocancel import EchoCancelError
from echocancel.live import portaudio

gc.disable()
sd = portaudio.sounddevice()
initialize, starts = sd._initialize, []
sd._initialize = lambda: (starts.append(1), initialize())

def count_starts():
    portaudio.rescan()
    print(len(starts))

for kind in sd.InputStream, sd.OutputStream, sd.Stream, sd.RawStream:
    stream = kind(device="pulse")
    portaudio.rescan()
    stream.close()
print(len(starts))
try:
    sd.InputStream(device="pulse", channels=999, callback=print)
except sd.PortAudioError:
    pass
count_starts()

def refuse():
    raise sd.PortAudioError("no server")

counting, sd._initialize = sd._initialize, refuse
try:
    portaudio.rescan()
except EchoCancelError:
    sd._initialize = counting
count_starts()
sd.query_devices()

portaudio.CLOSE_TIMEOUT_S, sd._terminate = 0.01, threading.Event().wait
portaudio.close(types.SimpleNamespace(close=sd._terminate))
"""


def test_it_starts_again_unless_a_stream_is_open_and_a_stuck_one_does_not_hold_up_the_exit():
    with room("pipewire") as server:
        assert server.output(sys.executable, "-c", SCRIPT).split() == ["0", "1", "2"]
