"""The far end that a program gives ahead of time, and a watch for the usual ways of giving it wrongly."""

import logging

import numpy as np

from .dsp.audio_queue import AudioQueue
from .limits import MAX_DELAY_MS
from .samples import Floats

REVIEW_S = 1  # of mic, between two looks at whether an echo has been found
NO_ECHO_S = 20  # of far-end sound
SOUND_LEVEL = 1e-3  # of full scale
GAP_S, GAPS = 0.2, 20  # so many gaps shorter than this, each in mid-sound, mean that the queue runs dry
MAX_BACKLOG_S = 120  # more than a long answer holds

_SAME_RATE = "Check that `queue_far` is given the audio's true rate"
ADVICE = {
    "no echo": f"no echo was found in {NO_ECHO_S} s of far end. That is normal with headphones, or if the caller's own "
    f"device cancels it. Otherwise the far end has the wrong rate, is not the audio that is played, is taken after "
    f"it has been played, or comes back over {MAX_DELAY_MS / 1000:g} s later.",
    "dry": f"the queued far end keeps running out in mid-sound, so its echo cannot be followed. {_SAME_RATE}, and "
    "gets the audio as soon as it is handed over for playing.",
    "grows": f"over {MAX_BACKLOG_S} s of far end is queued, and no echo of it is found. {_SAME_RATE}, that `drop_far` "
    "is called on an interruption, and that `process` gets all of the mic.",
}


class FarQueue(AudioQueue):
    """Each piece of advice is logged once."""

    def __init__(self, rate: int, channels: int) -> None:
        super().__init__(rate, channels)
        self._advised, self._has_had_echo = set[str](), False
        self._unreviewed_frames = self._sounding_frames = self._gaps = 0
        self._gap_frames: int | None = None  # since the queue ran out in mid-sound
        self._last: Floats = np.zeros((0, channels), np.float32)

    def take(self, frames: int) -> Floats:
        had = self.frames
        if had and self._gap_frames is not None:
            self._gaps, self._gap_frames = self._gaps + (0 < self._gap_frames < GAP_S * self.rate), None
        taken = self._last = super().take(frames)
        self._unreviewed_frames += frames
        if self._gap_frames is not None:
            self._gap_frames += frames
        elif 0 < had <= frames and abs(taken[:had]).max() > SOUND_LEVEL:
            self._gap_frames = frames - had
        return taken

    @property
    def is_review_due(self) -> bool:
        return self._unreviewed_frames >= REVIEW_S * self.rate

    def review(self, echo_found: bool) -> None:
        """The last block stands for all since the last review, which keeps the watch cheap."""
        sounds = abs(self._last).max(initial=0) > SOUND_LEVEL
        self._sounding_frames, self._unreviewed_frames = self._sounding_frames + sounds * self._unreviewed_frames, 0
        self._has_had_echo |= echo_found
        faults = {
            "dry": self._gaps >= GAPS,
            "grows": self.frames > MAX_BACKLOG_S * self.rate and not echo_found,
            "no echo": self._sounding_frames > NO_ECHO_S * self.rate and not (self._has_had_echo or self._advised),
        }
        for fault in sorted(fault for fault, holds in faults.items() if holds and fault not in self._advised):
            self._advised.add(fault)
            logging.getLogger("echocancel").warning("echocancel: %s", ADVICE[fault])
