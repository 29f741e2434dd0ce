"""Live timing in a virtual room: tools/room.sh pipewire python benchmarks/live.py. See docs/live.md."""

import resource
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import typer

from echocancel import LiveCanceller
from echocancel.assets import ASSETS
from echocancel.io.audiofile import open_track
from echocancel.live.callback import hold_mic
from echocancel.live.engine import Engine

RATE = 48000


def callbacks(seconds: float = 600):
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


if __name__ == "__main__":
    typer.run(callbacks)
