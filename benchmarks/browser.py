"""A call in Chromium, with each canceller that a Linux laptop can have.

A page plays the far end and records the mic by getUserMedia. The far end talks alone, then both talk, and then the
local person talks alone. It needs `chromium` on the PATH.

tools/room.sh pipewire python benchmarks/browser.py [--runs 3]
"""

import json
import os
import queue
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import soundfile
import typer
from tables import show

from echocancel.dsp.track import Track
from echocancel.measure import measure_tracks
from echocancel.samples import amplitude, decibels, rms
from echocancel.simulate.sources import signal as source

RATE = 48000
FAR_ALONE_S, BOTH_S, NEAR_ALONE_S = (4, 10), (11, 17), (19, 23)  # what is scored; the first 4 s are for settling
NEAR_STARTS_S, FAR_ENDS_S, CALL_S = 10.5, 17.5, 24
FAR_DBFS, NEAR_DBFS, NOISE_DBFS = -25, -26, -70
PROMPT_PERCENTILE = 5  # of the blocks' arrivals: the rest were held up on the way
PATIENCE_S = 180  # the engine may have to compile
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update "
    "--disable-sync --use-fake-ui-for-media-stream --autoplay-policy=no-user-gesture-required"
)
PAGE = """<!doctype html><script type="module">
const post = (path, body) => fetch(path, {method: "POST", body});
try {
  const call = await (await fetch("call.json")).json();
  const audio = {echoCancellation: call.cancels, noiseSuppression: false, autoGainControl: false, channelCount: 1};
  const [track] = (await navigator.mediaDevices.getUserMedia({audio})).getAudioTracks();
  if (track.getSettings().echoCancellation !== call.cancels) throw "echoCancellation was not honoured";
  const far = new Audio("far.wav"), blocks = [], starts = [];
  await far.play();
  post("playing", "");
  const reader = new MediaStreamTrackProcessor({track, maxBufferSize: 1000}).readable.getReader();
  for (let frames = 0; frames < call.seconds * call.rate; ) {
    const {value} = await reader.read(), now = (performance.timeOrigin + performance.now()) / 1000;
    if (value.sampleRate !== call.rate) throw `the mic is at ${value.sampleRate} Hz`;
    blocks.push(new Float32Array(value.numberOfFrames));
    value.copyTo(blocks.at(-1), {planeIndex: 0, format: "f32-planar"});
    frames += value.numberOfFrames;
    starts.push(now - frames / call.rate);
    value.close();
  }
  await post("starts", JSON.stringify(starts));
  await post("samples", new Blob(blocks));
} catch (error) {
  post("error", String(error));
}
</script>"""


class Recording(NamedTuple):
    samples: np.ndarray
    start_s: float  # when the first sample would have arrived, had it been as prompt as the last ones


def recording(data, starts_s):
    last = starts_s[round(len(starts_s) * NEAR_ALONE_S[0] / CALL_S) :]
    return Recording(np.frombuffer(data, np.float32, CALL_S * RATE), np.percentile(last, PROMPT_PERCENTILE))


def pactl(*arguments):
    return subprocess.check_output(["pactl", *arguments], text=True).strip()


@contextmanager
def running(*command, **options):
    """In a group of its own, so that Chromium's helpers end with it."""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGTERM)


def choose(mic, speaker):
    """As the defaults, which is what a page gets."""
    deadline_s = time.monotonic() + PATIENCE_S
    while (pactl("get-default-source"), pactl("get-default-sink")) != (mic, speaker):
        if time.monotonic() > deadline_s:
            sys.exit(f"{mic} and {speaker} did not become the defaults")
        for kind, name in ("source", mic), ("sink", speaker):
            subprocess.run(["pactl", f"set-default-{kind}", name], capture_output=True)  # it may not be there yet
        time.sleep(0.3)


@contextmanager
def ours():
    with running(sys.executable, "-m", "echocancel", "live", "--call", "--input-device", "mic"):
        choose("echocancel_mic", "speaker")
        yield


@contextmanager
def pipewires():
    """PipeWire's PulseAudio server answers this by loading libpipewire-module-echo-cancel."""
    names = "source_name=their_mic sink_name=their_speaker source_master=mic sink_master=speaker"
    number = pactl("load-module", "module-echo-cancel", f"{names} aec_method=webrtc channels=1 channel_map=mono")
    try:
        choose("their_mic", "their_speaker")
        yield
    finally:
        pactl("unload-module", number)


SYSTEMS = {  # what runs beside the page, and whether the page asks for echo cancellation
    "The raw mic": (nullcontext, False),
    "`echocancel live --call`": (ours, False),
    "PipeWire's module (WebRTC)": (pipewires, False),
    "Chromium's own": (nullcontext, True),
}


@contextmanager
def serving(folder):
    """Gives the address, and a function that waits for the page's next message."""
    posts = queue.Queue()

    class Handler(SimpleHTTPRequestHandler):
        def do_POST(self):
            posts.put((self.path, self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_):
            pass

    def message():
        try:
            path, body = posts.get(timeout=PATIENCE_S)
        except queue.Empty:
            sys.exit("the page does not answer")
        return sys.exit(f"the page failed: {body.decode()}") if path == "/error" else body

    with ThreadingHTTPServer(("127.0.0.1", 0), lambda *request: Handler(*request, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/", message
        finally:
            server.shutdown()


def real_mic():
    settings = f"-d mic --raw --format=float32le --channels=1 --rate={RATE} --latency-msec=10"
    with subprocess.Popen(["parec", *settings.split()], stdout=subprocess.PIPE) as parec:
        data, starts_s = bytearray(), []
        while len(data) < 4 * RATE * CALL_S and (block := parec.stdout.read1()):
            data += block
            starts_s.append(time.time() - len(data) / 4 / RATE)
        parec.kill()
    return recording(data, starts_s)


def call(folder, cancels):
    """The real mic, and what the page got."""
    (folder / "call.json").write_text(json.dumps({"cancels": cancels, "seconds": CALL_S, "rate": RATE}))
    flags = [*FLAGS.split(), f"--user-data-dir={tempfile.mkdtemp(dir=folder)}", *["--no-sandbox"] * (os.geteuid() == 0)]
    with serving(folder) as (address, message), running("chromium", *flags, address, stderr=subprocess.DEVNULL):
        message()
        with running("paplay", "-d", "air", folder / "near.wav"), ThreadPoolExecutor() as pool:
            mic, starts_s = pool.submit(real_mic), json.loads(message())
            return mic.result(), recording(message(), starts_s)


def part(samples, times_s):
    return samples[times_s[0] * RATE : times_s[1] * RATE]


def lag(mic, page, times_s):
    """In samples, by whitened cross-correlation."""
    cross = np.fft.rfft(part(page.samples, times_s)) * np.fft.rfft(part(mic.samples, times_s)).conj()
    likeness = np.fft.fftshift(np.fft.irfft(cross / np.sqrt(abs(cross) + 1e-20)))
    return int(likeness.argmax()) - len(likeness) // 2


def score(mic, page, far):
    """Latency in ms, the output in dBFS while the far end talks alone, and the voice lost in double talk in dB."""
    late = lag(mic, page, NEAR_ALONE_S)
    left_dbfs = decibels(rms(part(np.roll(page.samples, -late), FAR_ALONE_S)) ** 2)
    # A dropout may have changed the lag, and a voice that is cut may hide it. The canceller gets the better of the two.
    lost_db = min(voice_lost_db(mic, np.roll(page.samples, -n), far) for n in {late, lag(mic, page, BOTH_S)})
    return 1000 * (late / RATE + page.start_s - mic.start_s), left_dbfs, lost_db


def voice_lost_db(mic, out, far):
    signals = {"mic": mic.samples, "far": far, "out": out}
    tracks = {name: Track.of(samples[: BOTH_S[1] * RATE], RATE) for name, samples in signals.items()}
    return measure_tracks(tracks, aligned=True).voice_lost_db


def write_page(folder):
    """Return the far end."""
    random, start = np.random.default_rng(0), round(NEAR_STARTS_S * RATE)
    far = source("speech", RATE, round(FAR_ENDS_S * RATE), FAR_DBFS, random)
    near = amplitude(NOISE_DBFS) * random.standard_normal((CALL_S + 1) * RATE)
    near[start:] += source("talker", RATE, len(near) - start, NEAR_DBFS, random)
    # In mono, it would come out 3 dB louder with Chromium's canceller than without.
    soundfile.write(folder / "far.wav", np.stack([far, far], axis=1), RATE)
    soundfile.write(folder / "near.wav", near, RATE, "FLOAT")
    (folder / "index.html").write_text(PAGE)
    return far


def spread(values, digits):
    median, least, most = (f"{value:z.{digits}f}" for value in np.percentile(values, (50, 0, 100)))
    return median if least == most else f"{median} ({least} to {most})"


def main(runs: Annotated[int, typer.Option(min=1)] = 3):
    if os.environ.get("ROOM_DEVICE") != "pulse" or not shutil.which("chromium"):
        sys.exit("this changes the default devices, so run it by `tools/room.sh pipewire`; it needs chromium too")
    scores = {name: [] for name in SYSTEMS}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        far = write_page(Path(folder))
        for _ in range(runs):
            for name, (system, cancels) in SYSTEMS.items():
                choose("mic", "speaker")
                with system():
                    recordings = call(Path(folder), cancels)
                scores[name].append(score(*recordings, far))
    raw_ms = np.median([latency_ms for latency_ms, *_ in scores["The raw mic"]])
    rows = [["Median (range)", "Latency added, ms", "Echo and noise left, dBFS", "Voice lost in double talk, dB"]]
    for name, results in scores.items():
        latencies_ms, left_dbfs, lost_db = np.array(results, float).T
        rows.append([name, spread(latencies_ms - raw_ms, 0), spread(left_dbfs, 0), spread(lost_db, 1)])
    show(rows)
    print(
        f"The raw mic reaches the page {raw_ms:z.0f} ms later than it reaches parec. The noise is at {NOISE_DBFS} dBFS."
    )


if __name__ == "__main__":
    typer.run(main)
