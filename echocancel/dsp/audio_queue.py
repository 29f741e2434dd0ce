"""Audio that arrives in bursts at any rate, and leaves steadily at one."""

from collections import deque

import numpy as np

from ..errors import EchoCancelError
from ..limits import MAX_QUEUE_S, check_rate
from ..samples import Audio, Floats, check_audio, columns, to_floats
from . import ring

PIECE_FRAMES = 2048  # resampled in one call, which holds the GIL


class AudioQueue:
    """Resampling holds back only 16 samples. soxr would keep the end of each sentence until the next one came."""

    def __init__(self, rate: int, channels: int) -> None:
        self.rate, self.channels = rate, channels
        self.clear()

    def clear(self) -> None:
        self.frames = 0
        self._blocks: deque[Floats] = deque()
        self._converter: ring.Ring | None = None

    def put(self, audio: Audio, rate: int) -> None:
        """Mono goes to every channel."""
        audio, rate = np.asarray(audio), check_rate(rate)
        check_audio(audio, "the audio")
        if columns(audio).shape[1] not in (1, self.channels):
            raise EchoCancelError(f"the audio has {audio.shape[1]} channels; it must have 1 or {self.channels}")
        if self.frames / self.rate + len(audio) / rate > MAX_QUEUE_S:
            raise EchoCancelError(f"over {MAX_QUEUE_S} s of audio would be queued; wait until some has been used")
        for start in range(0, len(audio), PIECE_FRAMES):
            piece = to_floats(columns(audio[start : start + PIECE_FRAMES]))
            piece = np.array(np.broadcast_to(piece, (len(piece), self.channels)), order="C")
            self._blocks.append(piece if rate == self.rate else self._convert(piece, rate))
            self.frames += len(self._blocks[-1])

    def take(self, frames: int) -> Floats:
        """[frame, channel], with silence after the end of the queue."""
        out, done = np.zeros((frames, self.channels), np.float32), 0
        while done < frames and self._blocks:
            block = self._blocks.popleft()
            if len(block) > frames - done:
                self._blocks.appendleft(block[frames - done :])
            used = min(len(block), frames - done)
            out[done : done + used] = block[:used]
            done += used
        self.frames -= done
        return out

    def _convert(self, piece: Floats, rate: int) -> Floats:
        if self._converter is None or self._converter.marks[0].rate != rate:
            self._converter = ring.new_ring(2 * PIECE_FRAMES / rate, self.channels, rate, self.rate)
        ring.compiled()[0](self._converter, piece, 0.0)
        return ring.drain(self._converter)
