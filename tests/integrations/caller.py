"""A mock caller on a speakerphone, who speaks Twilio's media protocol: 8 kHz µ-law in JSON, on a WebSocket."""

import asyncio
import base64
import io
import json
import time

import numpy as np
import soundfile as sf

from echocancel.samples import amplitude, from_floats, to_floats
from echocancel.simulate.sources import echo_path, signal

RATE, PACKET_FRAMES, PACKET_S = 8000, 160, 0.02
PCM = np.dtype(np.int16)
VOICE_DBFS, ECHO_DB, NOISE_DBFS = -20, -6, -60
BUFFER_S = 0.06  # a packet may be this late without a gap in what the caller plays
LONGEST_S = 120
MULAW = {"format": "RAW", "subtype": "ULAW"}
_DECODED = sf.read(io.BytesIO(bytes(range(256))), dtype="int16", samplerate=RATE, channels=1, **MULAW)[0]
sf.write(_file := io.BytesIO(), np.arange(2**16, dtype=np.uint16).view(PCM), RATE, **MULAW)
_ENCODED = np.frombuffer(_file.getvalue(), np.uint8)


def media(samples):
    payload = base64.b64encode(_ENCODED[samples.view(np.uint16)]).decode()
    return json.dumps({"event": "media", "media": {"payload": payload}})


def samples_of(message):
    return _DECODED[np.frombuffer(base64.b64decode(message["media"]["payload"]), np.uint8)]


def speech(seconds, rate, random, voice="speech"):
    """A stretch of a bundled voice, which begins with sound."""
    sound = signal(voice, rate, round((seconds + 2) * rate), VOICE_DBFS, random)
    start = min(np.argmax(abs(sound) > amplitude(VOICE_DBFS)), 2 * rate)
    return from_floats(sound[start : start + round(seconds * rate)], PCM)


class Phone:
    """The caller's network and room. Times count from the start of the call.

    Each mic packet is late by up to `jitter_s`. So is the start of what the bot says, which then also waits in a
    jitter buffer of that length. `lost_share` of the mic's packets never arrive.
    """

    def __init__(self, delay_s, jitter_s=0.0, lost_share=0.0, room="office", seed=0):
        self.delay_s, self.jitter_s, self.lost_share = delay_s, jitter_s, lost_share
        self.random = np.random.default_rng(seed)
        self._path = echo_path(room, RATE)[::-1] * np.float32(amplitude(ECHO_DB))
        self._played, self._said = np.zeros((2, LONGEST_S * RATE), np.float32)
        self._play_at = self._mic_at = 0

    def receive(self, samples, now_s):
        if self._play_at <= (now_s + max(self.delay_s - BUFFER_S, 0)) * RATE:
            self._play_at = round((now_s + self.delay_s + self.jitter_s * self.random.uniform(1, 2)) * RATE)
        self._played[len(self._path) + self._play_at :][: len(samples)] = to_floats(samples)
        self._play_at += len(samples)

    def clear(self, now_s):
        cut = round((now_s + self.delay_s) * RATE)
        self._played[len(self._path) + cut : len(self._path) + self._play_at] = self._play_at = 0

    def talk(self, seconds):
        voice = to_floats(speech(seconds, RATE, self.random, "talker"))
        self._said[self._mic_at :][: len(voice)] = voice

    @property
    def packet_due_s(self):
        """When the next packet will have been recorded."""
        return (self._mic_at + PACKET_FRAMES) / RATE

    def packet(self):
        """When it arrives, and its samples, which are None if it is lost."""
        at, arrival_s = self._mic_at, self.packet_due_s + self.random.uniform(0, self.jitter_s)
        self._mic_at += PACKET_FRAMES
        echo = np.correlate(self._played[at + 1 : self._mic_at + len(self._path)], self._path)
        mic = echo + self._said[at : self._mic_at] + self.random.normal(0, amplitude(NOISE_DBFS), PACKET_FRAMES)
        return arrival_s, None if self.random.random() < self.lost_share else from_floats(mic, PCM)

    async def call(self, socket):
        start_s = time.monotonic()

        async def listen():
            async for text in socket:
                if (message := json.loads(text))["event"] == "media":
                    self.receive(samples_of(message), time.monotonic() - start_s)
                elif message["event"] == "clear":
                    self.clear(time.monotonic() - start_s)

        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(listen())
            while True:
                await asyncio.sleep(start_s + self.packet_due_s - time.monotonic())
                arrival_s, samples = self.packet()
                if (wait_s := start_s + arrival_s - time.monotonic()) > 0:
                    await asyncio.sleep(wait_s)
                if samples is not None:
                    await socket.send(media(samples))
