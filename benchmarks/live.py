"""Live timing in a virtual room: tools/room.sh pipewire python benchmarks/live.py TABLE. See docs/live.md."""

import argparse
import os
import resource
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from echocancel import LiveCanceller
from echocancel.assets import ASSETS
from echocancel.io.audiofile import open_track
from echocancel.live.callback import hold_mic
from echocancel.live.engine import Engine
from echocancel.live.virtual_mic import SINK, SOURCE, virtual_mic

RATE = 48000


def callbacks(seconds):
    """The main thread never rests. Once a minute the mic is held back by another amount, so the delay jumps."""
    times_ms, count, run_callback = np.ones((round(seconds * 101), 2)), [0], Engine._run_callback

    def timed(*arguments):
        wall_s, cpu_s = time.perf_counter(), time.thread_time()
        run_callback(*arguments)
        times_ms[count[0] % len(times_ms)] = 1e3 * (time.perf_counter() - wall_s), 1e3 * (time.thread_time() - cpu_s)
        count[0] += 1

    Engine._run_callback = timed
    speech, peaks_mb = open_track(ASSETS / "speech/far.flac").at_rate(RATE).read(), []
    with ThreadPoolExecutor() as pool, LiveCanceller(RATE, device_rate=RATE) as live:
        frames = pool.submit(lambda: sum(map(len, live)))
        start_s = time.perf_counter()
        while (elapsed_s := time.perf_counter() - start_s) < seconds:
            if live.queued_s < 2:
                live.play(speech, RATE)
                peaks_mb.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
            hold_mic(live.engine.state, 0.1 * (elapsed_s // 60 % 2))
            sum(i * i for i in range(20000))
        dropouts = live.status.dropouts
    wall_ms, cpu_ms = times_ms[: count[0]].T
    print(f"callback: median {np.median(wall_ms):.2f} ms, 99.9th percentile {np.percentile(wall_ms, 99.9):.2f} ms")
    print(f"most CPU in one callback: {cpu_ms.max():.2f} ms")
    print(f"{frames.result() / RATE:.2f} s read in {elapsed_s:.2f} s; {dropouts} dropouts")
    print(f"peak memory: {peaks_mb[len(peaks_mb) // 10]:.0f} MB early on, {peaks_mb[-1]:.0f} MB at the end")


def arrivals(source, seconds):
    """Samples from a source, and the time at which the first would have arrived, had it come as promptly as any."""
    command = [
        "parec",
        "-d",
        source,
        "--raw",
        "--format=float32le",
        "--channels=1",
        f"--rate={RATE}",
        "--latency-msec=10",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as parec:
        data, starts_s = bytearray(), []
        while len(data) < 4 * RATE * seconds:
            data += parec.stdout.read1()
            starts_s.append(time.perf_counter() - len(data) / 4 / RATE)
        parec.kill()
    return np.frombuffer(data, np.float32, round(RATE * seconds)), np.percentile(starts_s[len(starts_s) // 2 :], 5)


def voice_delay_ms():
    with subprocess.Popen(["paplay", "-d", "air", ASSETS / "speech/near.flac"]) as voice, ThreadPoolExecutor() as pool:
        (mic, mic_s), (out, out_s) = pool.map(arrivals, ("mic", SOURCE), (6, 6))
        voice.kill()
    mic, out = mic[-3 * RATE :], out[-3 * RATE :]
    lag = np.fft.fftshift(np.fft.irfft(np.fft.rfft(out) * np.fft.rfft(mic).conj())).argmax() - len(mic) // 2
    return 1000 * (lag / RATE + out_s - mic_s)


def latency(_):
    """From the mic to the call app, against a duplex PortAudio stream that only copies."""
    import sounddevice

    with virtual_mic(None, None, None):
        os.environ.update(PULSE_SOURCE="mic", PULSE_SINK=SINK)
        with sounddevice.Stream(
            RATE, RATE // 100, "pulse", 1, latency="low", callback=lambda a, b, *_: np.copyto(b, a)
        ):
            plain_ms = voice_delay_ms()
        del os.environ["PULSE_SOURCE"], os.environ["PULSE_SINK"]
    with subprocess.Popen([sys.executable, "-m", "echocancel", "live", "--call"], stdout=subprocess.PIPE) as call:
        call.stdout.readline()
        subprocess.run(["timeout", "5", "paplay", ASSETS / "speech/far.flac"])  # lets it settle on an echo
        ours_ms = voice_delay_ms()
        call.terminate()
    print(f"pass-through {plain_ms:.0f} ms, echocancel {ours_ms:.0f} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["callbacks", "latency"])
    parser.add_argument("--seconds", type=float, default=600)
    arguments = parser.parse_args()
    globals()[arguments.table](arguments.seconds)
